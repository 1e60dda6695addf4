"""The imputer."""

import warnings
from typing import Annotated, ClassVar, cast

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state

from lattinet._base import Array, Command, Jobs, Range, Seed, Value, derived
from lattinet._base.parameters import check_parameters
from lattinet._base.state import Field
from lattinet._base.validation import Rows
from lattinet._text import count, listing, number
from lattinet.columns import TableModel
from lattinet.tables.learners.part import require
from lattinet.tables.repair._corrections import Correction
from lattinet.tables.repair._packing import pack, unpack
from lattinet.tables.repair._repairing import Repairer, Repairs, row_evidence
from lattinet.tables.repair._table import Table
from lattinet.tables.repair._threshold import threshold
from lattinet.tables.repair._writing import select_columns, with_changes

# A fit learns from a sample. More rows lower the error little, and a wide table must stay quick.
_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 20_000, 1_000_000, 3000


class LatticeImputer(OneToOneFeatureMixin, TransformerMixin, TableModel):
    """Fills gaps and mends bad cells, in numbers and categories, and says why.

    Each column is predicted from the others, by a linear model and boosted rules. A cell x is
    judged by the likelihood ratio ::

        sum over v of P(v | rest of the row) P(x | v was damaged)  /  P(x | rest of the row)

    where the damage is a slip of a power of ten or of the sign, another row's value, or a wild
    one. A slip, a misspelt category and a broken sum give back the exact value. Otherwise the
    cell gets its prediction, within the column's range and decimals.

    The fitted rows need not be clean. Each is judged by models that never saw it, so a table can
    be fitted and then repaired.

    Parameters
    ----------
    false_repair_rate : float
        The share of clean rows in which a repair may change a cell.
    random_state : int, RandomState or None
        The seed.
    n_jobs : int or None
        The number of threads. None is all cores.

    Attributes
    ----------
    skills_ : ndarray
        For each column, the share of the mean's squared error, or of the mode's mistakes, that its
        model removes on held-out rows.
    categories_ : list
        For each column, its categories, or None if it holds numbers or times.

    References
    ----------
    Filling follows Stekhoven and Bühlmann's missForest. The judging of cells is our own.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> imputer = LatticeImputer(random_state=0).fit(load_iris().data)
    >>> imputer.repair([[5.0, 34.0, 1.5, np.nan]])
    array([[5. , 3.4, 1.5, 0.2]])
    """

    _state: ClassVar[dict[str, Field]] = TableModel._state | {
        "n_rows_": Value(int),
        "layout_": Value(list),
        "arrays_": Array("uint8", ("bytes",)),
        "calibration_": Array("float32", ("calibration",)),
    }

    def __init__(
        self,
        false_repair_rate: Annotated[float, Range(0, 0.5, strict=True)] = 0.001,
        *,
        random_state: Seed = None,
        n_jobs: Jobs = None,
    ) -> None:
        self.false_repair_rate = false_repair_rate
        self.random_state = random_state
        self.n_jobs = n_jobs

    def transform(self, X: Rows) -> Rows:
        """Give the fitted columns of `X`, in their fitted order, with only their gaps filled."""
        filled = self._written(X, self._repairs(X, mend=False, lenient=False))
        places = self._places(X)
        # The next step of a pipeline may go by position.
        return filled if places == list(range(filled.shape[1])) else select_columns(filled, places)

    def repair(self, X: Rows) -> Rows:
        """Give a copy of `X` with its gaps filled, and its bad cells mended."""
        return self._written(X, self._repairs(X))

    def explain(self, X: Rows) -> list[Correction]:
        """Give a `Correction` for each cell that `repair` changes, in the order of the rows."""
        return self._repairs(X).explain()

    @property
    def skills_(self) -> np.ndarray:
        return np.array([max(model.skill, 0) if model else 0 for model in self._table.models])

    @property
    def _command(self) -> Command:
        return "repair"

    def _fit(self, X: Rows, y: object, *, reset: bool) -> None:
        values = self._encode(X, reset=True, lenient=True).values
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31, size=4))
        self.n_rows_ = len(values)
        size = int(np.clip(_MOST_CELLS // self.n_features_in_, _FEWEST_ROWS, _MOST_ROWS))
        if len(values) > size:
            values = values[np.sort(rng.choice(len(values), size, replace=False))]
        table = Table.fit(values, self._encoder.features, rng, self.n_jobs)
        self.layout_, self.arrays_ = pack(table)
        self.calibration_ = np.sort(row_evidence(table, values, self.n_jobs)).astype(np.float32)
        for column in self._encoder.columns:
            if (
                column.kind == "category"
                and not column.levels
                and np.isnan(values[:, column.source]).any()
            ):
                problem = "has no value that occurs twice, so its gaps will stay."
                warnings.warn(f"Column {column.name!r} {problem}", stacklevel=4)
        if empty := [each.name for each in self._encoder.columns if each.low != each.low]:
            warnings.warn(
                f"There are no values to learn from in {listing(map(repr, empty))}. "
                "`transform` fills such a column with 0.",
                stacklevel=4,
            )

    def _repairs(
        self, X: Rows, *, mend: bool = True, lenient: bool = True, empty: bool = True
    ) -> Repairs:
        """With `lenient`, a word among numbers is a bad cell, and not an error.

        With `empty`, a column that had no values to learn from is filled with 0, since the next
        step of a pipeline may take no gaps.
        """
        table = self._table
        check_parameters(self)
        self._places(X)
        least = threshold(self.calibration_, self.false_repair_rate) if mend else None
        repairer = Repairer(table, self._encoder.columns, least, empty, self.n_jobs)
        return repairer.repair(self._encode(X, lenient=lenient))

    def _written(self, X: Rows, repairs: Repairs) -> Rows:
        places = self._places(X)
        changed = {places[each.column.source]: each for each in repairs.by_column()}
        return with_changes(X, changed)

    def _places(self, X: Rows) -> list[int]:
        """Where each fitted column lies in `X`. An absent one is an error."""
        return cast(list[int], self._encoder.places(X) or list(range(self.n_features_in_)))

    @derived
    def _table(self) -> Table:
        return unpack(self.layout_, self.arrays_, self._encoder.features)

    def _describe(self) -> list[str]:
        names, table, skills = self._input_names(), self._table, self.skills_
        best = [
            f"{names[at]} ({skills[at]:.0%})"
            for at in np.argsort(-skills, kind="stable")
            if skills[at] >= 0.1
        ]
        modelled = count(sum(map(bool, table.models)), "column")
        lines = [
            f"Models of {modelled}, from {count(self.n_rows_, 'row')}.",
            f"A repair may touch {number(100 * self.false_repair_rate)}% of clean rows.",
            f"Best told by the other columns: {listing(best) or 'none'}.",
        ]
        if table.sums:
            lines.append(f"Sums: {'; '.join(each.formula(names) for each in table.sums)}.")
        return lines + self._describe_columns()

    def _check_state(self) -> None:
        super()._check_state()
        require(len(self._table.models) == self.n_features_in_, "layout_")
        require(len(self.calibration_) and np.isfinite(self.calibration_).all(), "calibration_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
