"""The self-organising map."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin

from lattinet._base import Array, Count, Incremental, Jobs, Range, Seed, Table, Value, derived
from lattinet._kernels.budget import ensure_room
from lattinet._kernels.nearest import nearest
from lattinet._kernels.product import Packed, product
from lattinet._kernels.threads import spans
from lattinet._text import count, number
from lattinet.competitive._grid import Grid, grid_of
from lattinet.competitive._online import Schedule, train
from lattinet.competitive._placement import (
    generator,
    ordered_start,
    revive,
    scattered_start,
    unit_length,
)
from lattinet.errors import CellError, InputError

Rate = Annotated[float, Range(0, 1, strict=True)]
Radius = Annotated[float, Range(0, 1e6)]

# Between these sizes, squares and their squares neither overflow nor vanish.
LARGEST = 1e60
_MOST_UNITS = 2**22
_LEAST_STREAMED_STEPS_A_UNIT = 20
_CELLS_A_BLOCK = 2**18


class KohonenMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Incremental):
    """A Kohonen layer on a grid: a self-organising map or, with no radius, winner takes all.

    For each row x the nearest unit wins, and a unit at distance d from it on the grid moves by
    `rate * activity * (x - w)`, with `activity = max(0, 1 - d**2 / (1 + radius)**2) ** 2`. The rate
    and the radius shrink on a schedule of ours. At the end of `fit`, units that win no row are
    moved until they do, if there are rows enough.

    Parameters
    ----------
    shape : (int, int)
        The grid's rows and columns. Units are numbered row by row, from 0.
    n_epochs : int
        The passes that `fit` makes over the rows.
    metric : {"euclidean", "cosine"}
        The distance, in training and in every method. The columns are not rescaled.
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
        Each unit's prototype. With the cosine metric, they have length 1.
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
    }
    _fixed_by_fit = ("shape", "metric", "grid")

    n_steps_: int

    def __init__(
        self,
        shape: tuple[Count, Count] = (10, 10),
        n_epochs: Count = 10,
        metric: Literal["euclidean", "cosine"] = "euclidean",
        *,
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
        self.grid = grid
        self.radius = radius
        self.final_radius = final_radius
        self.learning_rate = learning_rate
        self.final_learning_rate = final_learning_rate
        self.n_steps = n_steps
        self.shuffle = shuffle
        self.random_state = random_state
        self.n_jobs = n_jobs

    def partial_fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Present each row once, and carry on the schedule from where it stands.

        A first call sets the schedule's length to `n_steps` or, failing that, to `n_epochs` calls
        of this size, and at least 20 steps for each unit.
        """
        return self._learn(X, y, reset=not self.__sklearn_is_fitted__(), one_pass=True)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give each row's winning unit. `divmod(unit, shape[1])` is its place on the grid."""
        return nearest(self._rows(X), self._packed, "sqeuclidean", self.n_jobs)[0]

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Give the distance from each row to each unit."""
        rows = self._rows(X)
        ensure_room("The distances", len(rows), len(self.weights_), "Pass fewer rows at a time.")
        return self._distances(product(rows, self._packed, "sqeuclidean", self.n_jobs))

    def quantization_error(self, X: ArrayLike) -> float:
        """Give the mean distance from a row to its winner."""
        squares = nearest(self._rows(X), self._packed, "sqeuclidean", self.n_jobs)[1]
        return float(self._distances(squares).mean())

    def topographic_error(self, X: ArrayLike) -> float:
        """Give the share of rows whose two nearest units do not touch, even at a corner."""
        rows, n_apart = self._rows(X), 0
        for part in spans(len(rows), max(1, _CELLS_A_BLOCK // len(self.weights_))):
            squares = product(rows[part], self._packed, "sqeuclidean", self.n_jobs)
            winners = squares.argmin(axis=1)
            squares[np.arange(len(winners)), winners] = np.inf
            n_apart += int((~self._grid.touch(winners, squares.argmin(axis=1))).sum())
        return n_apart / len(rows)

    def score(self, X: ArrayLike, y: ArrayLike | None = None) -> float:
        """Give the quantization error negated, so that higher is better."""
        return -self.quantization_error(X)

    def u_matrix(self) -> np.ndarray:
        """Give each unit's mean distance to those that it touches, in the shape of the grid."""
        self._check_fitted()
        neighbours, totals = self._grid.neighbours, np.zeros(len(self.weights_))
        for others in neighbours.T:
            totals += self._distances(np.square(self.weights_ - self.weights_[others]).sum(axis=1))
        n_others = (neighbours != np.arange(len(totals))[:, None]).sum(axis=1)
        return (totals / np.maximum(n_others, 1)).reshape(self.shape)

    @property
    def positions_(self) -> np.ndarray:
        """Each unit's x and y on a drawing of the grid, in which neighbours are 1 apart."""
        self._check_fitted()
        return self._grid.places * [1, np.sqrt(self._grid.squash)]

    def _describe(self) -> list[str]:
        (height, width), hits = self.shape, self.hits_
        busiest = int(hits.argmax())
        return [
            f"A {height} x {width} {self.grid} grid, with the {self.metric} metric, "
            f"trained for {count(self.n_steps_, 'step')}.",
            f"The {count(int(hits.sum()), 'training row')} went to {np.count_nonzero(hits):,} of "
            f"its {count(len(hits), 'unit')}. Unit {busiest} won the most, {hits[busiest]:,}.",
            f"Neighbouring units are {number(self.u_matrix().mean(), 3)} apart on average.",
        ]

    def _fit(self, X: Any, y: Any, *, reset: bool, one_pass: bool = False) -> None:
        rows, grid, spherical = self._rows(X, reset), self._grid, self.metric == "cosine"
        radius = max(self.shape) / 3 if self.radius is None else self.radius
        rng = generator(self.random_state, 0 if reset else self.n_steps_)
        if reset:
            ensure_room("The weights", grid.size, rows.shape[1], "Choose a smaller shape.")
            fewest = _LEAST_STREAMED_STEPS_A_UNIT * grid.size if one_pass else 1
            self.schedule_length_ = int(self.n_steps or max(self.n_epochs * len(rows), fewest))
            self.n_steps_, self.hits_ = 0, np.zeros(grid.size, np.int64)
            self.weights_ = (ordered_start if radius else scattered_start)(rows, grid, rng)
        schedule = Schedule(
            self.schedule_length_,
            self.learning_rate,
            min(self.final_learning_rate, self.learning_rate),
            radius,
            min(self.final_radius, radius),
        )
        steps = range(self.n_steps_, self.n_steps_ + len(rows) if one_pass else schedule.length)
        shuffler = rng if self.shuffle else None
        weights = train(rows, self.weights_, grid, schedule, steps, shuffler, spherical)
        if one_pass:
            self.labels_ = nearest(rows, weights, "sqeuclidean", self.n_jobs)[0]
        else:
            self.labels_ = revive(rows, weights, grid if radius else None, spherical, self.n_jobs)
        self.weights_, self.n_steps_ = weights, steps.stop
        self.hits_ = self.hits_ + np.bincount(self.labels_, minlength=grid.size)

    def _rows(self, X: Any, reset: bool = False) -> np.ndarray:
        """Check rows, and put them where the metric is Euclidean."""
        table = self._read(X, reset=reset)
        require_squarable(table, reset)
        if self.metric == "euclidean":
            return table.values
        rows = unit_length(table.values)
        if not (directed := np.isfinite(rows[:, 0])).all():
            problem = "a row of zeros has no direction. Drop it, or use the Euclidean metric."
            raise CellError(int(directed.argmin()), None, problem)
        return rows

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
    def _packed(self) -> Packed:
        return Packed(self.weights_.T)

    @property
    def _n_features_out(self) -> int:
        return len(self.weights_)

    def _check_state(self) -> None:
        if len(self.weights_) != self._grid.size or not self.weights_.size:
            raise InputError("the weights do not match the shape of the grid")
        if not (np.abs(self.weights_) <= 2 * LARGEST).all():
            raise InputError("the weights are not all finite")
        if not (0 <= self.n_steps_ < 2**62 and 0 < self.schedule_length_ < 2**62):
            raise InputError("the schedule is out of range")


def require_squarable(table: Table, training: bool) -> None:
    """Refuse values whose distances would overflow or, in training, all round to zero."""
    table.require_within(-LARGEST, LARGEST, "Rescale the column.")
    if training and 0 < max(-table.low, table.high) < 1 / LARGEST:
        raise InputError(f"Every value of X is within {1 / LARGEST:g} of zero. Rescale them.")
