"""Grossberg's instar and outstar, which are one rule with inputs and outputs swapped.

A *star* is a row of an instar's weights, or a column of an outstar's. Its *gate* (an output, or an
input) says how far it moves towards the *pattern* (all the inputs, or all the outputs).
"""

import warnings
from typing import Annotated, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from lattinet._base import Array, Count, Incremental, Jobs, Range, Table, Value
from lattinet._base.state import require
from lattinet._base.validation import Rows
from lattinet._kernels.budget import ensure_room
from lattinet._text import count, number
from lattinet.competitive._pull import pull
from lattinet.errors import CellError, InputError

T = TypeVar("T")

# With gates from 0 to 1 / rate, a star never outgrows its patterns. This many times is divergence.
_RUNAWAY = 100
# The default rate leaves exp(-7), under 0.1%, of the zeros that the stars start from.
_TIME_CONSTANTS = 7
_MOST_SHOWN = 8  # Stars, and weights of each, that `describe` has room for.


class _Stars(MultiOutputMixin, RegressorMixin, Incremental):
    _state: ClassVar = {
        "weights_": Array("float64", ("targets", "inputs"), finite=True),
        "learning_rate_": Value(float),
        "flat_": Value(bool),
    }
    _gated_by_inputs: ClassVar[bool]

    def __init__(
        self,
        learning_rate: Annotated[float, Range(0, strict=True)] | None = None,
        n_epochs: Count = 10,
        *,
        n_jobs: Jobs = None,
    ) -> None:
        self.learning_rate = learning_rate
        self.n_epochs = n_epochs
        self.n_jobs = n_jobs

    def partial_fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Make one pass over more rows. If they are refused, the model stays as it was."""
        return self._learn(X, y, reset=not self.__sklearn_is_fitted__(), one_pass=True)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give the layer's linear response, `X @ weights_.T`."""
        with np.errstate(over="ignore", invalid="ignore"):
            outputs = self._read(X).values @ self.weights_.T
        if not np.isfinite(outputs).all():
            row = int(np.isfinite(outputs).all(axis=1).argmin())
            raise CellError(row, None, "the response overflows. Rescale the data and fit again.")
        return outputs[:, 0] if self.flat_ else outputs

    def _describe(self) -> list[str]:
        gates, parts = self._as_roles(self._input_names(), self._output_names(len(self.weights_)))
        verb = "recalls" if self._gated_by_inputs else "responds to"
        lines = [f"Trained at a rate of {number(self.learning_rate_, 3)}."]
        for gate, star in zip(gates[:_MOST_SHOWN], self._turned(self.weights_), strict=False):
            shown = np.sort(np.argsort(-np.abs(star), kind="stable")[:_MOST_SHOWN])
            listed = ", ".join(f"{parts[part]} = {number(star[part], 4)}" for part in shown)
            rest = len(star) - len(shown)
            lines.append(f"{gate} {verb} {listed}" + (f", and {rest:,} smaller." if rest else "."))
        if len(gates) > _MOST_SHOWN:
            lines.append(f"And {count(len(gates) - _MOST_SHOWN, 'more star')}.")
        return lines

    def _fit(self, X: Rows, y: Rows, *, reset: bool, one_pass: bool = False) -> None:
        inputs = self._read(X, reset=reset)
        targets = self._read_targets(y, len(inputs.values), reset=reset)
        shape = targets.values.shape[1], self.n_features_in_
        if reset:
            ensure_room("The weights", *shape, "Use fewer columns.")
            self.weights_, self.flat_ = np.zeros(shape), targets.flat
        elif shape != self.weights_.shape:
            raise InputError(
                f"Y has {count(shape[0], 'column')}, but the model was fitted on "
                f"{len(self.weights_):,}. Give the same targets."
            )
        gates, patterns = self._as_roles(inputs, targets)
        rate = self.learning_rate_ = float(self.learning_rate or self._safe_rate(gates, reset))
        stars, n_epochs = self._turned(self.weights_), 1 if one_pass else self.n_epochs
        trained = pull(stars, gates.values, patterns.values, rate, n_epochs, self.n_jobs)
        if gates.low < 0 or rate * gates.high > 1:
            self._check_growth(trained, max(-patterns.low, patterns.high, abs(stars).max()), gates)
        self.weights_ = np.ascontiguousarray(self._turned(trained))

    def _safe_rate(self, gates: Table, reset: bool) -> float:
        """The least rate at which every star is learned, but never so high that one diverges."""
        strongest = max(gates.high, 1e-300)
        if gates.low < 0:
            # Negative gates make a star grow. Over the whole training, allow a factor of e.
            pushes = np.einsum("ij->j", np.minimum(gates.values, 0))
            strongest = max(strongest, -float(pushes.min()) * self.n_epochs)
        if not reset:
            return min(self.learning_rate_, 1 / strongest)
        totals = np.einsum("ij->j", gates.values)
        weakest = float(totals.min(initial=np.inf, where=totals > 0))
        rate = min(_TIME_CONSTANTS / self.n_epochs / weakest, 0.5 / strongest)
        return rate or 0.5 / max(strongest, 1)

    def _check_growth(self, stars: np.ndarray, scale: float, gates: Table) -> None:
        sizes = np.abs(stars).max(axis=1)
        if sizes.max() / _RUNAWAY <= scale:
            return
        star = int(sizes.argmax())
        rates = self.learning_rate_ * gates.values[:, star]
        if rates.max() > 2:
            row = rates.argmax()
            remedy = f"Lower learning_rate to {number(1 / gates.high, 2)}, or leave it unset."
        else:
            row = rates.argmin()
            remedy = "Negative activity pushes weights away: shift the column to 0 and above."
        column = gates.columns[star] if gates.columns else None if gates.flat else star
        problem = f"{number(gates.values[row, star])} makes the weights diverge. {remedy}"
        error = CellError(int(row), column, problem, gates.name)
        if not np.isfinite(sizes).all():
            raise error
        warnings.warn(str(error), ConvergenceWarning, stacklevel=5)

    def _as_roles(self, inputs: T, outputs: T) -> tuple[T, T]:
        """Give the gates, then the patterns."""
        return (inputs, outputs) if self._gated_by_inputs else (outputs, inputs)

    def _turned(self, matrix: np.ndarray) -> np.ndarray:
        """Turn weights into a row for each star, or back."""
        return matrix.T if self._gated_by_inputs else matrix

    def _check_state(self) -> None:
        require(self.weights_.size and not (self.flat_ and len(self.weights_) > 1), "weights_")
        require(0 < self.learning_rate_ < np.inf, "learning_rate_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags


class Instar(_Stars):
    """A layer of instars: each output learns the input that is present while it is active.

    From zero weights, and for each row in order, `W[i, j] += rate * Y[i] * (X[j] - W[i, j])`. The
    targets are forced activity, such as one column of 0s and 1s for each class.

    Parameters
    ----------
    learning_rate : float, optional
        By default, a rate at which every output learns its pattern and none overshoots.
    n_epochs : int
        The passes that `fit` makes over the rows.
    n_jobs : int, optional
        The threads to train on.

    Attributes
    ----------
    weights_ : array of shape (n_targets, n_features)
    learning_rate_ : float

    References
    ----------
    Grossberg, "Adaptive pattern classification and universal recoding, I", 1976.

    Examples
    --------
    >>> Instar(learning_rate=0.5, n_epochs=2).fit([[4, 8], [9, 9]], [1, 0]).weights_
    array([[3., 6.]])
    """

    _gated_by_inputs = False


class Outstar(_Stars):
    """A layer of outstars: each input learns the output that is present while it is active.

    From zero weights, and for each row in order, `W[i, j] += rate * (Y[i] - W[i, j]) * X[j]`. An
    input of 1, with the others at 0, then recalls its pattern.

    Parameters
    ----------
    learning_rate : float, optional
        By default, a rate at which every input learns its pattern and none overshoots.
    n_epochs : int
        The passes that `fit` makes over the rows.
    n_jobs : int, optional
        The threads to train on.

    Attributes
    ----------
    weights_ : array of shape (n_targets, n_features)
    learning_rate_ : float

    References
    ----------
    Grossberg, "Embedding fields: a theory of learning with physiological implications", 1969.

    Examples
    --------
    >>> Outstar(learning_rate=0.5, n_epochs=2).fit([[1], [0]], [[4, 8], [9, 9]]).predict([[1]])
    array([[3., 6.]])
    """

    _gated_by_inputs = True
