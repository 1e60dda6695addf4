"""Fuzzy ARTMAP: fuzzy ART in which each category belongs to a class."""

from typing import Annotated, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from lattinet._base import Array, Count, Jobs, Labels, Range, derived, read_labels
from lattinet._base.validation import Rows
from lattinet._text import listing
from lattinet.competitive._art import BoxResonance, Vigilance
from lattinet.competitive._resonance import Categories
from lattinet.errors import InputError


class FuzzyARTMAP(ClassifierMixin, BoxResonance):
    """Adaptive resonance with labels. Each category is a box that holds rows of one class.

    A row searches as in `FuzzyART`. If the category that takes it has another class, the vigilance
    rises just past that category's match, ``|min(t, x)| / |x|``, and the search goes on. This is
    match tracking. A row that equals an earlier one of another class is not learned.

    Parameters
    ----------
    vigilance : float
        The vigilance with which each search starts. 0 gives the fewest and largest boxes.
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
    classes_ : array
        The labels.
    category_classes_ : array of shape (n_categories_,)
        Each category's index in `classes_`.
    weights_ : array of shape (n_categories_, 2 * n_features)
        The complement-coded templates.
    boxes_ : array of shape (n_categories_, n_features, 2)
        Each category's low and high in each column, in the data's units.
    hits_ : array of shape (n_categories_,)
        How many training rows each category took.
    converged_ : bool
        Whether the last of the `n_epochs_` passes changed nothing.

    References
    ----------
    Carpenter, Grossberg, Markuzon, Reynolds and Rosen, "Fuzzy ARTMAP: a neural network architecture
    for incremental supervised learning of analog multidimensional maps", 1992. This is its form for
    classes, in which the labels stand in for the second ART module.

    Examples
    --------
    >>> model = FuzzyARTMAP(0).fit([[0], [2], [5], [9], [10]], ["out", "out", "in", "out", "out"])
    >>> model.predict([[1], [5], [99]]).tolist()
    ['out', 'in', 'out']
    """

    _targets = "labels"
    _state: ClassVar = BoxResonance._state | {
        "classes_": Labels("classes"),
        "category_classes_": Array("int64", ("categories",), indexes="classes"),
    }

    classes_: np.ndarray
    category_classes_: np.ndarray

    def __init__(
        self,
        vigilance: Vigilance = 0.75,
        *,
        alpha: Annotated[float, Range(0, strict=True)] = 0.001,
        beta: Annotated[float, Range(0.001, 1)] = 1.0,
        bounds: tuple[float, float] | None = None,
        max_epochs: Count | None = None,
        n_jobs: Jobs = None,
    ) -> None:
        super().__init__(
            vigilance, alpha=alpha, beta=beta, bounds=bounds, max_epochs=max_epochs, n_jobs=n_jobs
        )

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike | None = None, classes: ArrayLike | None = None
    ) -> Self:
        """Make one pass over more rows. They may bring labels that `classes` did not list."""
        reset = not self.__sklearn_is_fitted__()
        return self._learn(X, y, reset=reset, one_pass=True, classes=classes)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give the label of the category that each row chooses first, whatever the vigilance."""
        # Past all the boxes, a value is equally much farther from each, and says no more.
        rows = self._code(X, reset=False).clip(*self._hull)
        found = self._categories.match(rows, self._rule()._replace(vigilance=-np.inf), self.n_jobs)
        return self.classes_[self.category_classes_[found]]

    @derived
    def _hull(self) -> tuple[np.ndarray, np.ndarray]:
        return self.scaled_boxes_[..., 0].min(axis=0), self.scaled_boxes_[..., 1].max(axis=0)

    def _fit(
        self,
        X: Rows,
        y: Rows,
        *,
        reset: bool,
        one_pass: bool = False,
        classes: ArrayLike | None = None,
    ) -> None:
        rows = self._code(X, reset=reset, learning=True)
        given, codes = read_labels(y, len(rows))
        if reset:
            self.classes_, self.category_classes_ = given, np.zeros(0, np.int64)
            self.hits_, self.n_epochs_ = np.zeros(0, np.int64), 0
            self._name_targets(y)
        before = self.classes_
        self.classes_ = _union(before, given, given if classes is None else np.ravel(classes))
        known = np.searchsorted(self.classes_, before)[self.category_classes_]
        categories = Categories(self._templates(), known)
        targets = np.searchsorted(self.classes_, given)[codes]
        self._train(categories, rows, targets, one_pass)
        self.category_classes_ = categories.classes[: categories.count].copy()

    def _category_name(self, category: int) -> str:
        return f"{category}, {self.classes_[self.category_classes_[category]]}"


def _union(*labels: np.ndarray) -> np.ndarray:
    """NumPy would turn numbers into text, to join them to text."""
    if len({isinstance(each[0], str) for each in labels if len(each)}) > 1:
        raise InputError(
            "The labels mix text and numbers. Give them in the form of the first ones: "
            f"{listing(map(repr, labels[0].tolist()))}."
        )
    return np.unique(np.concatenate([each for each in labels if len(each)]))
