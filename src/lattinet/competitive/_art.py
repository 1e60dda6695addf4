"""Adaptive resonance: clustering that opens a new category for whatever fits none."""

from typing import Annotated, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin

from lattinet._base import Array, Count, Incremental, Jobs, Range, Value, derived
from lattinet._base.state import Field
from lattinet._base.validation import Rows
from lattinet._progress import progress
from lattinet._text import count, listing, number
from lattinet.competitive._resonance import NO_TARGETS, Categories, ResonanceRule
from lattinet.errors import CellError, InputError

Vigilance = Annotated[float, Range(0, 1)]

_MOST_SHOWN = 6  # Categories, and traits of each, that `describe` has room for.
_RESONANCE_STATE: dict[str, Field] = {
    "hits_": Array("int64", ("categories",)),
    "n_epochs_": Value(int),
    "converged_": Value(bool),
}


class _Resonance(Incremental):
    """What the models have in common. Each says how it codes a row and how it holds a template."""

    vigilance: float
    alpha: float = 1
    beta: float = 1
    max_epochs: int | None
    n_jobs: int | None

    def partial_fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Make one pass over more rows. If they are refused, the model stays as it was."""
        return self._learn(X, y, reset=not self.__sklearn_is_fitted__(), one_pass=True)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give each row's category, or -1 where none resonates. Nothing is learned."""
        return self._categories.match(self._code(X, reset=False), self._rule(), self.n_jobs)

    @property
    def n_categories_(self) -> int:
        """The number of categories."""
        return len(self.hits_)

    def _rule(self) -> ResonanceRule:
        return ResonanceRule(float(self.vigilance), float(self.alpha), float(self.beta))

    @derived
    def _categories(self) -> Categories:
        return Categories(self._templates())

    def _category_name(self, category: int) -> str:
        return str(category)

    def _describe(self) -> list[str]:
        categories = count(self.n_categories_, "category", "categories")
        stable = "stable" if self.converged_ else "still changing"
        lines = [
            f"{categories} at vigilance {number(self.vigilance)}, "
            f"{stable} after {count(self.n_epochs_, 'pass', 'passes')}."
        ]
        for category in np.argsort(-self.hits_, kind="stable")[:_MOST_SHOWN]:
            listed = listing(self._traits(category), _MOST_SHOWN) or "nothing in common"
            rows = count(self.hits_[category], "row")
            lines.append(f"Category {self._category_name(category)} ({rows}): {listed}.")
        return lines

    def _fit(self, X: Rows, y: Rows, *, reset: bool, one_pass: bool = False) -> None:
        rows = self._code(X, reset=reset, learning=True)
        if reset:
            self.hits_, self.n_epochs_ = np.zeros(0, np.int64), 0
        self.labels_ = self._train(Categories(self._templates()), rows, NO_TARGETS, one_pass)

    def _train(
        self, categories: Categories, rows: np.ndarray, targets: np.ndarray, one_pass: bool
    ) -> np.ndarray:
        """Give the category that took each row in the last pass."""
        labels = np.empty(len(rows), np.int64)
        last_epoch = self.n_epochs_ + (1 if one_pass else self.max_epochs or np.inf)
        self.converged_ = False
        with progress("Finding categories", None) as advance:
            while not self.converged_ and self.n_epochs_ < last_epoch:
                self.converged_ = not categories.learn(rows, targets, self._rule(), labels, advance)
                self.n_epochs_ += 1
        self._keep(categories.templates)
        hits = np.bincount(labels, minlength=categories.count)
        hits[: len(self.hits_)] += self.hits_
        self.hits_ = hits
        return labels

    def _code(self, X: Rows, *, reset: bool, learning: bool = False) -> np.ndarray:
        """Check rows, and put them in the loop's form. With `reset`, start with no templates."""
        raise NotImplementedError

    def _templates(self) -> np.ndarray:
        raise NotImplementedError

    def _keep(self, templates: np.ndarray) -> None:
        raise NotImplementedError

    def _traits(self, category: int) -> list[str]:
        raise NotImplementedError


class ART1(ClusterMixin, _Resonance):
    """Adaptive resonance on bits. A category's template is the bits that all its rows share.

    A row x tries templates t by falling `|t AND x| / (1 + |t|)`, the oldest first in a tie. The
    first with `|t AND x| >= vigilance * |x|` takes it and becomes `t AND x`. If none does, x starts
    a new category. This is our simplified, fast-learning form of the network.

    Parameters
    ----------
    vigilance : float
        The fraction of a row's ones that its template must have. More gives more categories.
    threshold : float, optional
        Read values above this as 1, and the rest as 0. Without it, the data must be 0s and 1s.
    max_epochs : int, optional
        The most passes that `fit` makes. By default it goes on until a pass changes nothing.
    n_jobs : int, optional
        The threads that `predict` uses.

    Attributes
    ----------
    weights_ : array of shape (n_categories_, n_features)
        The templates, as 0s and 1s.
    labels_ : array of shape (n_samples,)
        The category that took each row in the last pass. A model file does not keep them.
    hits_ : array of shape (n_categories_,)
        How many training rows each category took.
    converged_ : bool
        Whether the last of the `n_epochs_` passes changed nothing.

    References
    ----------
    Carpenter and Grossberg, "A massively parallel architecture for a self-organizing neural
    pattern recognition machine", 1987.

    Examples
    --------
    >>> model = ART1(vigilance=0.6).fit([[1, 1, 0, 0], [1, 1, 1, 0], [0, 0, 1, 1]])
    >>> model.labels_, model.predict([[1, 0, 0, 1]])
    (array([0, 0, 1]), array([-1]))
    """

    _state: ClassVar = {"weights_": Array("uint8", ("categories", "inputs"))} | _RESONANCE_STATE
    _fixed_by_fit = ("threshold",)

    def __init__(
        self,
        vigilance: Vigilance = 0.5,
        *,
        threshold: float | None = None,
        max_epochs: Count | None = None,
        n_jobs: Jobs = None,
    ) -> None:
        self.vigilance = vigilance
        self.threshold = threshold
        self.max_epochs = max_epochs
        self.n_jobs = n_jobs

    def _code(self, X: Rows, *, reset: bool, learning: bool = False) -> np.ndarray:
        if isinstance(X, np.ndarray) and X.dtype == np.bool_:
            X = X.view(np.uint8)  # Or each value would be widened to eight bytes.
        table = self._read(X, reset=reset, dtype=None)
        if self.threshold is not None:
            bits = table.values > np.float64(self.threshold)
        else:
            bits = table.values != 0
            if table.low < 0 or table.high > 1 or table.values.dtype.kind == "f":
                remedy = "Set threshold to turn values into bits, or use FuzzyART."
                table.refuse(bits ^ (table.values == 1), f"is neither 0 nor 1. {remedy}")
        rows = _pack(bits)
        if learning and not (lit := rows.any(axis=1)).all():
            problem = "it has no 1s, and ART1 matches rows by their 1s. Drop it, or use FuzzyART."
            raise CellError(int(lit.argmin()), None, problem)
        if reset:
            self.weights_ = np.zeros((0, bits.shape[1]), np.uint8)
        return rows

    def _templates(self) -> np.ndarray:
        return _pack(self.weights_)

    def _keep(self, templates: np.ndarray) -> None:
        self.weights_ = np.unpackbits(templates.view(np.uint8), axis=1, count=self.n_features_in_)

    def _traits(self, category: int) -> list[str]:
        names = self._input_names()
        return [names[column] for column in np.flatnonzero(self.weights_[category])]

    def _check_state(self) -> None:
        if not self.weights_.size or self.weights_.max() > 1:
            raise InputError("the templates are empty, or not all 0s and 1s")


class BoxResonance(_Resonance):
    """Resonance on graded values, where a template is a box."""

    _state: ClassVar = {
        "scaled_boxes_": Array("float64", ("categories", "inputs", 2), finite=True),
        "origin_": Array("float64", ("inputs",), finite=True),
        "scale_": Array("float64", ("inputs",), finite=True),
    } | _RESONANCE_STATE
    _fixed_by_fit = ("bounds",)

    def __init__(
        self,
        vigilance: Vigilance = 0.7,
        *,
        alpha: Annotated[float, Range(0, strict=True)] = 0.001,
        beta: Annotated[float, Range(0.001, 1)] = 1.0,
        bounds: tuple[float, float] | None = None,
        max_epochs: Count | None = None,
        n_jobs: Jobs = None,
    ) -> None:
        self.vigilance = vigilance
        self.alpha = alpha
        self.beta = beta
        self.bounds = bounds
        self.max_epochs = max_epochs
        self.n_jobs = n_jobs

    @derived
    def weights_(self) -> np.ndarray:
        """The complement-coded templates."""
        return np.hstack([self.scaled_boxes_[..., 0], 1 - self.scaled_boxes_[..., 1]])

    @derived
    def boxes_(self) -> np.ndarray:
        """Each category's low and high in each column, in the data's units."""
        return self.origin_[:, None] + self.scale_[:, None] * self.scaled_boxes_

    def _code(self, X: Rows, *, reset: bool, learning: bool = False) -> np.ndarray:
        table = self._read(X, reset=reset)
        values, (low, high) = table.values, self.bounds or (0, 1)
        if learning and self.bounds:
            if not 0 < high - low < np.inf:
                raise InputError(f"bounds is {self.bounds}. Give a low and then a higher high.")
            table.require_within(low, high, "Widen bounds, or leave it unset.")
        if reset:
            lows, highs = (np.full(values.shape[1], end, np.float64) for end in (low, high))
            if table.low < low or table.high > high:
                lows, highs = values.min(axis=0), values.max(axis=0)
            self.origin_ = lows
            self.scale_ = np.where(highs > lows, highs - lows, np.maximum(np.abs(lows), 1))
            self.scaled_boxes_ = np.zeros((0, values.shape[1], 2))
        if not self.origin_.any() and (self.scale_ == 1).all():
            return values
        with np.errstate(over="ignore"):
            rows = values - self.origin_
            rows /= self.scale_
        if learning and not reset:
            table.refuse(np.isinf(rows), "is too far outside the range first learned. Fit again.")
        return rows

    def _templates(self) -> np.ndarray:
        return self.scaled_boxes_.reshape(-1, 2 * self.n_features_in_)

    def _keep(self, templates: np.ndarray) -> None:
        self.scaled_boxes_ = templates.reshape(len(templates), -1, 2)

    def _traits(self, category: int) -> list[str]:
        return [
            f"{name} {number(low, 4)}" + (f" to {number(high, 4)}" if high > low else "")
            for name, (low, high) in zip(self._input_names(), self.boxes_[category], strict=True)
        ]

    def _check_state(self) -> None:
        boxes = self.scaled_boxes_
        if not boxes.size or (self.scale_ <= 0).any() or (boxes[..., 0] > boxes[..., 1]).any():
            raise InputError("the boxes are empty or inside out")


class FuzzyART(ClusterMixin, BoxResonance):
    """Adaptive resonance on graded values. A category is a box that holds its rows.

    A row is scaled to [0, 1] and coded as x = (row, 1 - row). It tries templates t by falling
    `|min(t, x)| / (alpha + |t|)`. The first with `|min(t, x)| >= vigilance * |x|` takes it and
    becomes `beta * min(t, x) + (1 - beta) * t`. If none does, x starts a new category.

    Parameters
    ----------
    vigilance : float
        A box's sides may average up to 1 - vigilance. More gives more categories.
    alpha : float
        The choice parameter. Near 0, a row prefers a box that already holds it.
    beta : float
        The learning rate. At 1, a box grows to hold its row at once.
    bounds : (float, float), optional
        The values that stand for 0 and 1. By default, data within [0, 1] is taken as it is, and
        other data is scaled by each column's range in the first rows learned from.
    max_epochs : int, optional
        The most passes that `fit` makes. By default it goes on until a pass changes nothing.
    n_jobs : int, optional
        The threads that `predict` uses.

    Attributes
    ----------
    weights_ : array of shape (n_categories_, 2 * n_features)
        The complement-coded templates.
    boxes_ : array of shape (n_categories_, n_features, 2)
        Each category's low and high in each column, in the data's units.
    labels_ : array of shape (n_samples,)
        The category that took each row in the last pass. A model file does not keep them.
    hits_ : array of shape (n_categories_,)
        How many training rows each category took.
    converged_ : bool
        Whether the last of the `n_epochs_` passes changed nothing.

    References
    ----------
    Carpenter, Grossberg and Rosen, "Fuzzy ART: fast stable learning and categorization of analog
    patterns by an adaptive resonance system", 1991.

    Examples
    --------
    >>> model = FuzzyART(vigilance=0.8).fit([[10], [12], [29], [30]])
    >>> model.boxes_[:, 0]
    array([[10., 12.],
           [29., 30.]])
    >>> model.predict([[9], [20], [31]])
    array([ 0, -1,  1])
    """


def _pack(bits: np.ndarray) -> np.ndarray:
    n_rows, width = bits.shape
    padded = np.zeros((n_rows, -(-width // 64) * 64), np.bool_)
    padded[:, :width] = bits
    return np.packbits(padded).view(np.uint64).reshape(n_rows, padded.shape[1] // 64)
