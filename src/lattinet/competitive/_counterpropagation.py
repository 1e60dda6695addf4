"""A Kohonen layer feeding an outstar layer."""

from math import isqrt
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from lattinet._base import Array, Count, Jobs, Labels, Seed, Value, derived, read_labels
from lattinet._base.either import LabelsOrNumbers, Task
from lattinet._base.state import require, within
from lattinet._base.validation import Rows
from lattinet._kernels.budget import ensure_room
from lattinet._kernels.nearest import nearest
from lattinet._kernels.product import Packed
from lattinet._text import count, listing, number
from lattinet.columns.scaling import Moments
from lattinet.competitive._distances import LARGEST_SQUARABLE, divisors, require_squarable
from lattinet.competitive._kohonen import KohonenMap

_MOST_SHOWN = 6  # Units, and columns of each, that `describe` has room for.


class Counterpropagation(LabelsOrNumbers):
    """Forward-only counterpropagation: a lookup table that a Kohonen layer learns to index.

    A winner-takes-all layer learns prototypes of the inputs. Then each winner's outstar learns the
    targets of its rows at a rate of 1 / (rows seen), which makes it their mean. Numeric targets
    give numbers. Text or True and False are taken as classes, and give the winner's commonest.

    Parameters
    ----------
    n_units : int, optional
        The units in the Kohonen layer. By default, 3 times the square root of the number of rows,
        from 32 to 1,024. Units that win no row are dropped.
    n_epochs : int
        The passes that the Kohonen layer makes over the rows.
    task : {"auto", "classification", "regression"}
        Whether the targets are labels or numbers. "auto" takes text and booleans as labels.
    standardize : bool
        Measure distances in each column's standard deviations, so that its units do not matter.
    random_state : int, optional
        The seed for the Kohonen layer.
    n_jobs : int, optional
        The threads that find rows' winners.

    Attributes
    ----------
    weights_ : array of shape (n_units, n_features)
        The Kohonen layer's prototypes, in the data's units.
    outstar_weights_ : array of shape (n_targets, n_units)
        Each unit's mean target or, for classes, the fraction of its rows in each.
    hits_ : array of shape (n_units,)
        How many training rows each unit won.
    classes_ : array
        The labels, if the targets were classes.

    References
    ----------
    Hecht-Nielsen, "Counterpropagation networks", 1987.

    Examples
    --------
    >>> corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> Counterpropagation().fit(corners, [0, 5, 5, 0]).predict([[0.1, 0.9]])
    array([5.])
    >>> Counterpropagation().fit(corners, ["same", "odd", "odd", "same"]).predict([[0.9, 0.8]])
    array(['same'], dtype='<U4')
    """

    _state: ClassVar = {
        "weights_": Array("float64", ("units", "inputs"), finite=True),
        "outstar_weights_": Array("float64", ("outputs", "units"), finite=True),
        "scale_": Array("float64", ("inputs",), finite=True),
        "hits_": Array("int64", ("units",)),
        "classes_": Labels("outputs", optional=True),
        "flat_": Value(bool),
    }

    def __init__(
        self,
        n_units: Count | None = None,
        n_epochs: Count = 10,
        *,
        task: Task = "auto",
        standardize: bool = True,
        random_state: Seed = None,
        n_jobs: Jobs = None,
    ) -> None:
        self.n_units = n_units
        self.n_epochs = n_epochs
        self.task = task
        self.standardize = standardize
        self.random_state = random_state
        self.n_jobs = n_jobs

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give the target that each row's winner learned."""
        table = self._read(X)
        require_squarable(table, training=False)
        rows = table.values / self.scale_
        return self._answers[nearest(rows, self._packed, "sqeuclidean", self.n_jobs)[0]]

    def _describe(self) -> list[str]:
        lines = [f"{count(len(self.hits_), 'unit')}, each with its own answer. The busiest:"]
        for unit in np.argsort(-self.hits_, kind="stable")[:_MOST_SHOWN]:
            if hasattr(self, "classes_"):
                answer = f"{self._output_names(1)[0]} = {self._answers[unit]}"
            else:
                outputs = self.outstar_weights_[:, unit]
                answer = _listed(self._output_names(len(outputs)), outputs)
            place, rows = _listed(self._input_names(), self.weights_[unit]), self.hits_[unit]
            lines.append(f"Near {place} ({count(rows, 'row')}): {answer}.")
        return lines

    def _fit(self, X: Rows, y: Rows, *, reset: bool) -> None:
        table = self._read(X, reset=True)
        require_squarable(table, training=True)
        values, n_rows = table.values, len(table.values)
        targets = self._read_answers(y, n_rows)
        self.scale_ = divisors(Moments.of(values)) if self.standardize else np.ones(len(values.T))
        n_units = min(self.n_units or min(max(32, isqrt(9 * n_rows)), 1024), n_rows)
        layer = KohonenMap(
            (1, n_units),
            self.n_epochs,
            radius=0,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
        ).fit((values - values[0]) / self.scale_)
        used = np.flatnonzero(layer.hits_)
        ensure_room("The outstars", targets.shape[1], n_units, "Use fewer units, or fewer classes.")
        wins = csr_array((np.ones(n_rows), (layer.labels_, np.arange(n_rows))))[used]
        totals = wins @ targets
        totals = totals.toarray() if hasattr(self, "classes_") else totals
        self.weights_ = layer.weights_[used] * self.scale_ + values[0]
        self.hits_ = layer.hits_[used]
        self.outstar_weights_ = np.ascontiguousarray(totals.T / self.hits_)

    def _read_answers(self, y: Rows, n_rows: int) -> np.ndarray | csr_array:
        """Give numeric targets as they are, and classes as a sparse column of 1s for each."""
        if not self._are_labels(np.asarray(y)):
            table = self._read_targets(y, n_rows, reset=True)
            self.flat_ = table.flat
            return table.values
        self.classes_, codes = read_labels(y, n_rows)
        self.flat_ = True
        self._name_targets(y)
        return csr_array((np.ones(n_rows), (np.arange(n_rows), codes)))

    @derived
    def _packed(self) -> Packed:
        return Packed.of((self.weights_ / self.scale_).T)

    @derived
    def _answers(self) -> np.ndarray:
        if hasattr(self, "classes_"):
            return self.classes_[self.outstar_weights_.argmax(axis=0)]
        return self.outstar_weights_[0] if self.flat_ else self.outstar_weights_.T.copy()

    def _check_state(self) -> None:
        require(self.outstar_weights_.size, "outstar_weights_")
        require(within(self.scale_, 1 / LARGEST_SQUARABLE, np.inf), "scale_")


def _listed(names: list[str], values: np.ndarray) -> str:
    pairs = zip(names, values, strict=True)
    return listing((f"{name} = {number(value, 4)}" for name, value in pairs), _MOST_SHOWN)
