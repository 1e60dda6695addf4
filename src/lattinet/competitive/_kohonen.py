"""The self-organising map."""

import warnings
from numbers import Integral
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags

from lattinet._base import Array, Count, Incremental, Jobs, Range, Seed, Table, Value, derived
from lattinet._base.state import Saved
from lattinet._base.validation import Rows
from lattinet._kernels.budget import ensure_room
from lattinet._text import count, number
from lattinet.columns.scaling import Moments
from lattinet.competitive._distances import (
    LARGEST_SQUARABLE,
    Points,
    divisors,
    dominant_column,
    require_squarable,
)
from lattinet.competitive._grid import Grid, grid_of
from lattinet.competitive._online import Schedule, train
from lattinet.competitive._placement import generator, revive, start, unit_length
from lattinet.errors import CellError, InputError

Rate = Annotated[float, Range(0, 1, strict=True)]
Radius = Annotated[float, Range(0, 1e6)]

_MOST_UNITS = 2**22  # The grid's own tables take about 400 MB at this size.
# A stream's first batch may be one row, and a schedule that short could not order the map.
_LEAST_STREAMED_STEPS_A_UNIT = 20


def _from_2(saved: Saved) -> Saved:
    """Version 2 kept each column's sum of squares in place of its deviation."""
    if (moments := saved.state.get("moments_")) is None:
        return saved
    counts, means, squares = moments
    moments = np.array([counts, means, np.sqrt(squares / counts)])
    return saved._replace(state=saved.state | {"moments_": moments})


class KohonenMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Incremental):
    """A Kohonen layer on a grid: a self-organising map or, with no radius, winner takes all.

    For each row x the nearest unit wins, and a unit at distance d from it on the grid moves by
    `rate * activity * (x - w)`, with `activity = max(0, 1 - d**2 / (1 + radius)**2) ** 2`. The rate
    and the radius shrink on a schedule of ours. At the end of `fit`, units that win no row are
    moved until they do, if there are rows enough. A row with gaps finds its winner on the columns
    that it has, and moves only those.

    Parameters
    ----------
    shape : (int, int)
        The grid's rows and columns. Units are numbered row by row, from 0.
    n_epochs : int
        The passes that `fit` makes over the rows.
    metric : {"euclidean", "cosine"}
        The distance, in training and in every method. Only "euclidean" takes gaps.
    standardize : bool
        Measure each column in its own standard deviations, so that its units do not matter.
    grid : {"square", "hexagonal"}
        The arrangement of the units.
    radius : float, optional
        The radius at the start, by default a third of the longer side. With 0, only the winner
        learns.
    final_radius : float
        The radius at the end. Less fits the rows more closely, and more gives a smoother map.
    learning_rate : float
        The rate at the start.
    final_learning_rate : float
        The rate at the end, and in any training after it.
    n_steps : int, optional
        The length of the schedule in rows presented, in place of a number of epochs.
    shuffle : bool
        Present the rows in a new order in each pass.
    random_state : int, optional
        The seed for the starting weights and the shuffling.
    n_jobs : int, optional
        The threads that find rows' winners. Training takes one row at a time, on one thread.

    Attributes
    ----------
    weights_ : array of shape (n_units, n_features)
        Each unit's prototype, in the data's units. With the cosine metric, it is a direction.
    labels_ : array of shape (n_samples,)
        The winners of the rows last learned from. A model file does not keep them.
    hits_ : array of shape (n_units,)
        How many training rows each unit won.
    n_steps_, schedule_length_ : int
        The rows presented so far, and the number at which the rate and the radius stop shrinking.

    References
    ----------
    Kohonen, "Self-organized formation of topologically correct feature maps", 1982.

    Examples
    --------
    >>> rows = [[0.0], [1.0], [10.0], [11.0]]
    >>> layer = KohonenMap(shape=(1, 2), radius=0, random_state=0).fit(rows)
    >>> layer.hits_, round(layer.quantization_error(rows), 2)
    (array([2, 2]), 0.5)
    """

    _state: ClassVar = {
        "weights_": Array("float64", ("units", "inputs")),
        "hits_": Array("int64", ("units",)),
        "n_steps_": Value(int),
        "schedule_length_": Value(int),
        "moments_": Array("float64", (len(Moments._fields), "inputs"), optional=True, finite=True),
    }
    _fixed_by_fit = ("shape", "metric", "standardize", "grid")
    _upgrades: ClassVar = {2: _from_2}
    _takes_missing = True

    n_steps_: int
    moments_: np.ndarray
    _dominant: tuple[int, float] | None = None  # Found by a fit, for its remark. It is not saved.

    def __init__(
        self,
        shape: tuple[Count, Count] = (10, 10),
        n_epochs: Count = 10,
        metric: Literal["euclidean", "cosine"] = "euclidean",
        *,
        standardize: bool = False,
        grid: Literal["square", "hexagonal"] = "square",
        radius: Radius | None = None,
        final_radius: Radius = 0.62,
        learning_rate: Rate = 0.2,
        final_learning_rate: Rate = 0.005,
        n_steps: Count | None = None,
        shuffle: bool = True,
        random_state: Seed = None,
        n_jobs: Jobs = None,
    ) -> None:
        self.shape = shape
        self.n_epochs = n_epochs
        self.metric = metric
        self.standardize = standardize
        self.grid = grid
        self.radius = radius
        self.final_radius = final_radius
        self.learning_rate = learning_rate
        self.final_learning_rate = final_learning_rate
        self.n_steps = n_steps
        self.shuffle = shuffle
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn a new map, with a warning if one column's units decide it."""
        self._learn(X, y, reset=True)
        for remark in self._imbalance("standardize=True"):
            warnings.warn(remark, stacklevel=2)
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Present each row once, and carry on the schedule from where it stands.

        A first call sets the schedule's length to `n_steps` or, failing that, to `n_epochs` calls
        of this size, and at least 20 steps for each unit. `standardize` goes by all rows so far.
        """
        return self._learn(X, y, reset=not self.__sklearn_is_fitted__(), one_pass=True)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give each row's winning unit, or -1 if it has no values.

        `divmod(unit, shape[1])` is a unit's place on the grid.
        """
        return self._points(self._read(X)).winners(self._units, self.n_jobs)[0]

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Give the distance from each row to each unit, scaled up for the row's gaps."""
        points, remedy = self._points(self._read(X)), "Pass fewer rows at a time."
        ensure_room("The distances", len(points.values), len(self.weights_), remedy)
        return self._distances(points.squares(self._units, self.n_jobs))

    def quantization_error(self, X: ArrayLike) -> float:
        """Give the mean distance from a row to its winner."""
        points, _ = self._points(self._read(X)).without_empty_rows()
        return float(self._distances(points.winners(self._units, self.n_jobs)[1]).mean())

    def topographic_error(self, X: ArrayLike) -> float:
        """Give the fraction of rows whose two nearest units do not touch, even at a corner."""
        points, _ = self._points(self._read(X)).without_empty_rows()

        def best_two(squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            winners = squares.argmin(axis=1)
            squares[np.arange(len(winners)), winners] = np.inf
            return winners, squares.argmin(axis=1)

        return float(
            np.mean(~self._grid.touch(*points.reduced(best_two, self._units, self.n_jobs)))
        )

    def score(self, X: ArrayLike, y: ArrayLike | None = None) -> float:
        """Give the quantization error negated, so that higher is better."""
        return -self.quantization_error(X)

    def u_matrix(self) -> np.ndarray:
        """Give each unit's mean distance to those that it touches, in the shape of the grid."""
        units, neighbours = self._units, self._grid.neighbours
        totals = np.zeros(len(units))
        for others in neighbours.T:
            totals += self._distances(np.square(units - units[others]).sum(axis=1))
        n_others = (neighbours != np.arange(len(totals))[:, None]).sum(axis=1)
        return (totals / np.maximum(n_others, 1)).reshape(self.shape)

    def cluster_units(self, n_clusters: int | None = None) -> np.ndarray:
        """Give each unit's cluster, from 0. Each cluster is one patch of the map.

        The prototypes are joined by Ward's method. By default, the number of clusters is the one
        from 2 to 8 with the best Calinski-Harabasz index, in which a unit counts once for each hit.
        """
        from lattinet.competitive._clusters import cluster  # scikit-learn's is slow to import.

        units = self._units
        if n_clusters is not None and not (
            isinstance(n_clusters, Integral) and 1 <= n_clusters <= len(units)
        ):
            raise InputError(
                f"The map has {count(len(units), 'unit')}, which cannot make {n_clusters!r} "
                f"clusters. Give a whole number from 1 to {len(units):,}."
            )
        return cluster(units, self.hits_, None if self.radius == 0 else self._grid, n_clusters)

    @property
    def positions_(self) -> np.ndarray:
        """Each unit's x and y on a drawing of the grid, in which neighbours are 1 apart."""
        self._check_fitted()
        return self._grid.places * [1, np.sqrt(self._grid.squash)]

    def _describe(self) -> list[str]:
        (height, width), hits = self.shape, self.hits_
        busiest = int(hits.argmax())
        columns = " on standardised columns" if self.standardize else ""
        return [
            f"A {height} x {width} {self.grid} grid, with the {self.metric} metric{columns}, "
            f"trained for {count(self.n_steps_, 'step')}.",
            f"The {count(int(hits.sum()), 'training row')} went to {np.count_nonzero(hits):,} of "
            f"its {count(len(hits), 'unit')}. Unit {busiest} won the most, {hits[busiest]:,}.",
            f"Neighbouring units are {number(self.u_matrix().mean(), 3)} apart on average.",
        ]

    def _remarks(self, X: Rows, y: Rows, *, is_all: bool) -> list[str]:
        return self._imbalance("--standardize")

    def _imbalance(self, remedy: str) -> list[str]:
        """Name a column that drowns out the rest."""
        if self._dominant is None:
            return []
        column, fraction = self._dominant
        return [
            f"Column {self._input_names()[column]!r} holds {min(fraction, 0.99):.0%} of the "
            f"variance{' or more' if fraction > 0.99 else ''}, so it decides the map. "
            f"Pass {remedy} to make every column count alike."
        ]

    def _fit(self, X: Rows, y: Rows, *, reset: bool, one_pass: bool = False) -> None:
        table, grid, spherical = self._read(X, reset=reset), self._grid, self.metric == "cosine"
        self._measure(table, reset)
        points, kept = self._points(table).without_empty_rows()
        n_rows, width = points.values.shape
        radius = max(self.shape) / 3 if self.radius is None else self.radius
        rng = generator(self.random_state, 0 if reset else self.n_steps_)
        if reset:
            ensure_room("The weights", grid.size, width, "Choose a smaller shape.")
            fewest = _LEAST_STREAMED_STEPS_A_UNIT * grid.size if one_pass else 1
            self.schedule_length_ = int(self.n_steps or max(self.n_epochs * n_rows, fewest))
            self.n_steps_, self.hits_ = 0, np.zeros(grid.size, np.int64)
        units = start(points, grid, rng, ordered=radius > 0) if reset else self._placed_weights()
        schedule = Schedule(
            self.schedule_length_,
            self.learning_rate,
            min(self.final_learning_rate, self.learning_rate),
            radius,
            min(self.final_radius, radius),
        )
        steps = range(self.n_steps_, self.n_steps_ + n_rows if one_pass else self.schedule_length_)
        shuffler = rng if self.shuffle else None
        units = train(points, units, grid, schedule, steps, shuffler, spherical=spherical)
        if one_pass:
            labels = points.winners(units, self.n_jobs)[0]
        else:
            labels = revive(points, units, grid if radius else None, spherical, self.n_jobs)
        if self.standardize:
            moments = Moments(*self.moments_)
            units = units * divisors(moments) + moments.means
        self.weights_, self.n_steps_ = units, steps.stop
        self.labels_ = np.full(len(table.values), -1)
        self.labels_[kept] = labels
        self.hits_ = self.hits_ + np.bincount(labels, minlength=grid.size)

    def _measure(self, table: Table, reset: bool) -> None:
        """Check training rows, and take note of their columns' spread."""
        require_squarable(table, training=reset)
        rows = table.values
        if reset and table.has_missing and (empty := np.isnan(rows).all(axis=0)).any():
            name = self._input_names()[empty.argmax()]
            raise InputError(f"Column {name!r} has no values for the map to start from. Drop it.")
        if self.standardize:
            found = Moments.of(rows)
            self.moments_ = np.array(found if reset else Moments(*self.moments_).joined(found))
        if reset:
            plain = self.metric == "euclidean" and not self.standardize
            self._dominant = dominant_column(rows) if plain else None

    def _points(self, table: Table) -> Points:
        """Check rows, and put them where the metric is Euclidean."""
        require_squarable(table, training=False)
        if self.metric == "cosine" and table.has_missing:
            remedy = "Use the Euclidean metric, or fill it in."
            table.refuse(np.isnan(table.values), f"is a gap, so the row has no direction. {remedy}")
        rows = self._placed(table.values)
        if self.metric == "cosine" and not (directed := np.isfinite(rows[:, 0])).all():
            origin = "the columns' means" if self.standardize else "zeros"
            problem = f"a row of {origin} has no direction. Drop it, or use the Euclidean metric."
            raise CellError(int(directed.argmin()), None, problem)
        return Points(rows, table.has_missing)

    def _placed(self, values: np.ndarray) -> np.ndarray:
        if self.standardize:
            moments = Moments(*self.moments_)
            values = (values - moments.means) / divisors(moments)
        return unit_length(values) if self.metric == "cosine" else values

    def _placed_weights(self) -> np.ndarray:
        return self._placed(self.weights_) if self.standardize else self.weights_

    def _distances(self, squares: np.ndarray) -> np.ndarray:
        """Turn squared distances into the metric's. On the sphere, 1 - cosine is half of one."""
        if self.metric == "cosine":
            return np.multiply(squares, 0.5, out=squares)
        return np.sqrt(squares, out=squares)

    @property
    def _grid(self) -> Grid:
        height, width = map(int, self.shape)
        if height * width > _MOST_UNITS:
            raise InputError(f"shape is {self.shape}. A map has at most {_MOST_UNITS:,} units.")
        return grid_of(height, width, self.grid == "hexagonal")

    @derived
    def _units(self) -> np.ndarray:
        return np.asfortranarray(self._placed_weights())  # The products read them by columns.

    @property
    def _n_features_out(self) -> int:
        return len(self.weights_)

    def _check_state(self) -> None:
        if len(self.weights_) != self._grid.size or not self.weights_.size:
            raise InputError("the weights do not match the shape of the grid")
        if not (np.abs(self.weights_) <= 2 * LARGEST_SQUARABLE).all():
            raise InputError("the weights are not all finite")
        if not (0 <= self.n_steps_ < 2**62 and 0 < self.schedule_length_ < 2**62):
            raise InputError("the schedule is out of range")
        moments = getattr(self, "moments_", None)
        if bool(self.standardize) != (moments is not None and moments[0].min() >= 1):
            raise InputError("the columns' means and deviations are missing, or make no sense")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.metric == "euclidean"
        return tags
