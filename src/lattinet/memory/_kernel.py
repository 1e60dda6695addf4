"""Ritter's kernel method, which chains M and W to correct mixed noise."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from lattinet._base import Array, Command, Jobs, Model, Value, derived
from lattinet._base.validation import Rows
from lattinet._kernels.nearest import nearest
from lattinet._kernels.product import Packed, product
from lattinet._kernels.threads import spans
from lattinet._progress import progress
from lattinet._text import count, listing, number
from lattinet.errors import CellError, InputError
from lattinet.memory._stored import check_stored, row_codes

_CELLS_AT_ONCE = 2**20
# Relative to the largest value: the most that rounding moves the few sums taken here.
_ROUNDING = 2.0**-48
_REMEDY = "Leave it out, or use RobustMemory or PairwiseMemory, which store any patterns."


class KernelMemory(OneToOneFeatureMixin, TransformerMixin, Model):
    """Ritter's kernel method: recall is W(M_ZZ(z)), where Z is a kernel of the patterns.

    Each pattern's kernel row keeps one key cell, and has the least stored value elsewhere. For
    bits, the key is a bit that no other pattern sets, W is W_ZY, and any noise that spares all the
    keys is corrected. For other values, W is W_XY and the key is a cell j for which
    W_ij + x_j = y_i in every output i; a probe z is corrected if it is nowhere below the kernel
    row, and M_ZZ(z) is nowhere above the pattern. The choice of kernel is our reconstruction.

    Parameters
    ----------
    heteroassociative : bool
        Recall the targets given to `fit`. Otherwise they are ignored, and X recalls itself.
    n_jobs : int or None
        Threads to use. By default, all cores.

    Attributes
    ----------
    kernel_ : ndarray of shape (n_patterns, n_features)
        Z, with a row for each distinct pattern.
    keys_ : ndarray of shape (n_patterns,)
        The column of each pattern's key cell.

    References
    ----------
    Ritter, Sussner and Díaz de León, "Morphological associative memories", 1998.

    Examples
    --------
    >>> memory = KernelMemory().fit([[1, 0, 1, 1, 0], [0, 1, 1, 0, 1]])
    >>> memory.recall([[1, 0, 0, 1, 1]])
    array([[1., 0., 1., 1., 0.]])
    """

    # M_ZZ gives the same value in every column that holds no key. So `key_weights_` needs only a
    # row of W' for each key column, in rising order, and the maximum of the other rows.
    _state: ClassVar = {
        "kernel_": Array("float64", ("patterns", "inputs")),
        "keys_": Array("int64", ("patterns",)),
        "key_weights_": Array("float64", ("groups", "outputs")),
        "targets_": Array("float64", ("patterns", "outputs")),
        "flat_": Value(bool),
    }
    _recalls = True
    _set_by_target = "heteroassociative"
    _fixed_by_fit = ("heteroassociative",)

    def __init__(self, heteroassociative: bool = False, *, n_jobs: Jobs = None) -> None:
        self.heteroassociative = heteroassociative
        self.n_jobs = n_jobs

    def recall(self, Z: ArrayLike) -> np.ndarray:
        """Give W(M_ZZ(z)) for each row z of `Z`."""
        recalled = self._recall(Z)
        return recalled[:, 0] if self.flat_ else recalled

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The same as `recall`, but always a matrix."""
        return self._recall(X)

    @available_if(lambda memory: memory.heteroassociative)
    def predict(self, X: ArrayLike) -> np.ndarray:
        """The same as `recall`, for a heteroassociative memory."""
        return self.recall(X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the columns that `transform` gives."""
        names = super().get_feature_names_out(input_features)
        if self.heteroassociative:
            return np.array(self._output_names(self.targets_.shape[1]), dtype=object)
        return names

    @property
    def _command(self) -> Command:
        return "predict" if self.heteroassociative else "recall"

    def _describe(self) -> list[str]:
        names, values = self._input_names(), self.kernel_[np.arange(len(self.keys_)), self.keys_]
        keys = (f"{names[key]} = {number(x)}" for key, x in zip(self.keys_, values, strict=True))
        patterns = count(len(self.keys_), "distinct pattern")
        return [f"Stores {patterns}, each known by one key cell:", listing(keys, 10)]

    def _recall(self, Z: ArrayLike) -> np.ndarray:
        probes = self._read(Z).values
        columns, inner, outer = self._stages
        reduced = product(_grouped(probes, columns), inner, "min_plus", self.n_jobs)
        recalled = product(reduced, outer, "max_plus", self.n_jobs)
        if self._tolerance:
            found, distances = nearest(recalled, self.targets_, "chebyshev", self.n_jobs)
            rounded = distances <= self._tolerance
            recalled[rounded] = self.targets_[found[rounded]]
        return recalled

    @derived
    def _stages(self) -> tuple[np.ndarray, Packed, Packed]:
        columns = np.unique(self.keys_)
        kernel = _grouped(self.kernel_, columns)
        inner = product(-kernel.T, kernel, "max_plus", self.n_jobs)
        return columns, Packed.of(inner), Packed.of(self.key_weights_)

    @derived
    def _tolerance(self) -> float:
        return _tolerance(self.kernel_, self.key_weights_, self.targets_)

    def _fit(self, X: Rows, y: Rows, *, reset: bool) -> None:
        inputs = targets = self._read(X, reset=True).values
        self.flat_ = False
        if self.heteroassociative:
            table = self._read_targets(y, len(inputs), reset=True)
            targets, self.flat_ = table.values, table.flat
        rows = row_codes(np.hstack([inputs, targets]) if self.heteroassociative else inputs)[0]
        inputs, targets = inputs[rows], targets[rows]
        bits = len(rows) > 1 and all(((v == 0) | (v == 1)).all() for v in (inputs, targets))
        keys = _private_bits(inputs) if bits else _supporting_cells(inputs, targets, self.n_jobs)
        if (keys < 0).any():
            row = int(rows[(keys < 0).argmax()])
            lack = (
                "no bit is set in it alone" if bits else "no one cell of it supports every output"
            )
            raise CellError(row, None, f"this pattern has no kernel: {lack}. {_REMEDY}")
        self.keys_, self.targets_ = keys.astype(np.int64), targets
        self.kernel_ = np.full_like(inputs, inputs.min())
        self.kernel_[np.arange(len(rows)), keys] = inputs[np.arange(len(rows)), keys]
        self.key_weights_ = _key_weights(
            self.kernel_ if bits else inputs, targets, keys, self.n_jobs
        )

    def _check_state(self) -> None:
        check_stored(self.kernel_, self.key_weights_, self.targets_)
        columns, width = np.unique(self.keys_), self.n_features_in_
        if (
            columns[0] < 0
            or columns[-1] >= width
            or len(self.key_weights_) != min(len(columns) + 1, width)
            or not (self.heteroassociative or (self.targets_.shape[1] == width and not self.flat_))
        ):
            raise InputError("the kernel does not match its weights")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = bool(self.heteroassociative)
        return tags


def _private_bits(inputs: np.ndarray) -> np.ndarray:
    """Each pattern's first bit that no other sets, or -1."""
    private = (inputs == 1) & (inputs.sum(axis=0) == 1)
    return np.where(private.any(axis=1), private.argmax(axis=1), -1)


def _supporting_cells(inputs: np.ndarray, targets: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Each pattern's largest cell that alone recalls its target. Stops at a -1, for none.

    Cell j does so if it leads every other pattern's by as much as any output leads.
    """
    keys, tolerance = np.zeros(len(inputs), np.intp), _tolerance(inputs, targets)
    lowered, packed = Packed.of(-targets.T), Packed.of(inputs)
    for part in spans(len(inputs), _CELLS_AT_ONCE // max(inputs.shape) + 1):
        leads = product(targets[part], lowered, "max_plus", n_jobs)
        enough = inputs[part] >= product(leads, packed, "max_plus", n_jobs) - tolerance
        best = np.where(enough, inputs[part], -np.inf).argmax(axis=1)
        keys[part] = np.where(enough.any(axis=1), best, -1)
        if keys[part].min() < 0:
            break
    return keys


def _key_weights(
    inputs: np.ndarray, targets: np.ndarray, keys: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """The rows of W' at the keys, then the maximum of its other rows, taken a block at a time."""
    columns, packed = np.unique(keys), Packed.of(targets)
    weights = product(-inputs.T[columns], packed, "min_plus", n_jobs)
    others = np.delete(inputs.T, columns, axis=0)
    if not others.size:
        return weights
    others, highest = others[row_codes(others)[0]], np.full(targets.shape[1], -np.inf)
    with progress("Storing", len(others)) as advance:
        for part in spans(len(others), _CELLS_AT_ONCE // targets.shape[1] + 1):
            block = product(-others[part], packed, "min_plus", n_jobs)
            highest = np.maximum(highest, block.max(axis=0))
            advance(len(block))
    return np.vstack([weights, highest])


def _grouped(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Keep the key columns, and stand one column in for all the rest.

    That column is the whole row's minimum. The keys may count towards it, because no entry of M_ZZ
    in a key's column is above the entry in a column without a key.
    """
    keys = rows.take(columns, axis=1)
    return keys if len(columns) == rows.shape[1] else np.column_stack([keys, rows.min(axis=1)])


def _tolerance(*arrays: np.ndarray) -> float:
    """How far rounding can move a result. Whole numbers of modest size do not round."""
    largest = max(max(-array.min(), array.max()) for array in arrays)
    whole = largest < 2**50 and all((array == np.rint(array)).all() for array in arrays)
    return 0.0 if whole else float(_ROUNDING * largest)
