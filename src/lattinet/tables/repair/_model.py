"""The imputer."""

import warnings
from collections.abc import Callable, Iterable
from typing import Annotated, ClassVar, cast

import numpy as np
from sklearn import get_config
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state

from lattinet._base import Array, Command, Jobs, Range, Seed, Value, derived
from lattinet._base.parameters import check_parameters
from lattinet._base.state import Field, require
from lattinet._base.validation import Rows
from lattinet._text import count, listing, number
from lattinet.columns import Encoded, TableModel
from lattinet.tables.repair._accepted import as_edits, check_edits
from lattinet.tables.repair._categories import CategoryModel
from lattinet.tables.repair._corrections import Changes, Correction, Proposals
from lattinet.tables.repair._gaps import Gaps
from lattinet.tables.repair._proposals import Proposer, empty_cells, row_evidence, warn_of_changes
from lattinet.tables.repair._reasons import explain
from lattinet.tables.repair._spellings import Speller
from lattinet.tables.repair._table import Table
from lattinet.tables.repair._threshold import Threshold
from lattinet.tables.repair._upgrade import from_version_2
from lattinet.tables.repair._writing import in_library, select_columns, with_changes

# A fit learns from a sample. More rows lower the error little, and a wide table must stay quick.
_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 20_000, 1_000_000, 3000


class LatticeImputer(OneToOneFeatureMixin, TransformerMixin, TableModel):
    """Fills gaps, corrects what the table itself proves wrong, and lists the other suspects.

    Each column is predicted from the others, by a linear model and boosted rules. A cell x is
    judged by the likelihood ratio ::

        sum over v of P(v | rest of the row) P(x | v was damaged)  /  P(x | rest of the row)

    where the damage is a slip of a power of ten or of the sign, another row's value, or an
    arbitrary one. A rare true value has a high ratio too, so that only makes a suspect. A value is
    changed unasked only if it is a slip of what an exact sum gives, or is a word that differs
    only in case or spacing from a category that is ten times as common.

    The fitted rows need not be clean. Each is judged by models that never saw it, so a table can
    be fitted and then repaired.

    Parameters
    ----------
    false_repair_rate : float
        The fraction of clean rows in which a value may be suspected. It can be set after the fit.
    random_state : int, RandomState or None
        The seed.
    n_jobs : int or None
        The number of threads. None is all cores.

    Attributes
    ----------
    skills_ : ndarray
        For each column, the fraction of the mean's squared error, or of the mode's mistakes, that
        its model removes on held-out rows.
    categories_ : list
        For each column, its categories, or None if it holds numbers or times.

    References
    ----------
    Filling follows Stekhoven and Bühlmann's missForest. The judging of cells is our own.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> imputer = LatticeImputer(random_state=0).fit(load_iris().data)
    >>> rows = [[5.0, 34.0, 1.5, np.nan]]
    >>> imputer.repair(rows)
    array([[ 5. , 34. ,  1.5,  0.2]])
    >>> imputer.repair(rows, corrections=imputer.explain(rows))
    array([[5. , 3.4, 1.5, 0.2]])
    """

    _state: ClassVar[dict[str, Field]] = TableModel._state | {
        "n_rows_": Value(int),
        "_table": Value(Table),
        "calibration_": Array("float32", ("calibration",), finite=True),
        "_gaps": Value(Gaps, optional=True),
    }

    _upgrades: ClassVar = {2: from_version_2}

    _table: Table
    _gaps: Gaps | None = None  # A version 2 file has none.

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
        """Give the fitted columns of `X`, in their fitted order, with every gap filled.

        Nothing else changes. A pipeline's next step may take no gaps, so even one that means
        "does not apply" is filled, and a word among numbers is an error.
        """
        self._places(X)
        return self._filled(X, self._encode(X))

    def fit_transform(self, X: Rows, y: object = None) -> Rows:
        """Fit, and give what `transform(X)` gives, reading the table only once."""
        encoded = self._fit_and_encode(X)
        # Only a strict reading names a word among numbers.
        return self.transform(X) if encoded.words else self._filled(X, encoded)

    def _filled(self, X: Rows, encoded: Encoded) -> Rows:
        found = self._proposer().fill_all(encoded)
        filled = self._written(X, found.changes(found.chosen(accept=True)))
        # The next step of a pipeline may go by position.
        filled = select_columns(filled, self._places(X))
        asked = getattr(self, "_sklearn_output_config", {}).get("transform")
        return in_library(filled, asked or get_config()["transform_output"])

    def repair(self, X: Rows, corrections: Iterable[Correction] | Rows | None = None) -> Rows:
        """Give a copy of `X` with the given corrections applied, or else the sure ones.

        Parameters
        ----------
        X : table
            It has the fitted columns. Any others are carried along.
        corrections : list of Correction, data frame or None
            Any of the proposals from `explain(X)`, whose `new` values may be edited. A data frame
            needs the columns `row`, `column`, `old` and `new`. Only these are applied.

        Raises
        ------
        InputError
            If a cell does not hold its correction's `old` value.
        """
        encoded = self._encode_all(X)
        if corrections is not None:
            edits = as_edits(corrections)
            return self._written(X, check_edits(edits, encoded, self._encoder.columns))
        found = self._propose(encoded)
        return self._written(X, found.changes(found.chosen(accept=False)))

    def explain(self, X: Rows) -> list[Correction]:
        """Give every proposal: the sure ones by row, and then the suspects, strongest first."""
        found = self._propose(self._encode_all(X))
        return explain(found, self._table, found.chosen(accept=True))

    @property
    def skills_(self) -> np.ndarray:
        """For each column, the fraction of a constant guess's error that its model removes."""
        self._check_fitted()
        return np.array([max(model.skill, 0) if model else 0 for model in self._table.models])

    @property
    def _command(self) -> Command:
        return "repair"

    def _fit(
        self, X: Rows, y: object, *, reset: bool, keep: Callable[[Encoded], None] | None = None
    ) -> None:
        encoded = self._encode(X, reset=True, lenient=True)
        columns = self._encoder.columns
        values, empty = encoded.values, empty_cells(encoded, columns)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31, size=4))
        self.n_rows_ = len(values)
        size = int(np.clip(_MOST_CELLS // self.n_features_in_, _FEWEST_ROWS, _MOST_ROWS))
        if len(values) > size:
            sample = np.sort(rng.choice(len(values), size, replace=False))
            values, empty = values[sample], empty[sample]
        table = self._table = Table.fit(values, self._encoder.features, rng, self.n_jobs)
        self._gaps = Gaps.fit(values, empty, columns)
        self.calibration_ = np.sort(row_evidence(table, values, self.n_jobs)).astype(np.float32)
        for column in columns:
            if column.kind == "category" and not column.levels and empty[:, column.source].any():
                problem = "has no value that occurs twice, so its gaps will stay."
                warnings.warn(f"Column {column.name!r} {problem}", stacklevel=4)
        if unlearned := [each.name for each in columns if each.low != each.low]:
            warnings.warn(
                f"There are no values to learn from in {listing(map(repr, unlearned))}. "
                "`transform` fills such a column with 0.",
                stacklevel=4,
            )
        if keep:
            keep(encoded)

    def _fit_and_encode(self, X: Rows) -> Encoded:
        """Fit, and give the rows as the fit encoded them, for a caller that will repair them."""
        kept: list[Encoded] = []
        self._learn(X, None, reset=True, keep=kept.append)
        return kept[0]

    def _encode_all(self, X: Rows) -> Encoded:
        """Take words among numbers, but no absent column."""
        self._places(X)
        return self._encode(X, lenient=True)

    def _propose(self, encoded: Encoded) -> Proposals:
        found = self._proposer().propose(encoded)
        warn_of_changes(found)
        return found

    @derived
    def _threshold(self) -> Threshold:
        return Threshold(self.calibration_)

    @derived
    def _spellers(self) -> dict[int, Speller]:
        return {
            at: Speller(self._encoder.columns[at], model.counts)
            for at, model in enumerate(self._table.models)
            if isinstance(model, CategoryModel) and self._table.judged[at]
        }

    def _proposer(self) -> Proposer:
        check_parameters(self)
        least = self._threshold.at(self.false_repair_rate)
        features = self._encoder.features
        return Proposer(self._table, features, self._gaps, self._spellers, least, self.n_jobs)

    def _written(self, X: Rows, changes: Iterable[Changes]) -> Rows:
        places = self._places(X)
        return with_changes(X, {places[each.column.source]: each for each in changes})

    def _places(self, X: Rows) -> list[int]:
        """Where each fitted column lies in `X`. An absent one is an error."""
        return cast(list[int], self._encoder.places(X) or list(range(self.n_features_in_)))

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
            f"It may suspect {number(100 * self.false_repair_rate)}% of clean rows.",
            f"Best told by the other columns: {listing(best) or 'none'}.",
        ]
        if table.sums:
            lines.append(f"Sums: {'; '.join(each.formula(names) for each in table.sums)}.")
        if self._gaps and (kept := self._gaps.describe(self._encoder.columns)):
            lines.append(f"Gaps that mean something: {listing(kept)}.")
        return lines + self._describe_columns()

    def _check_state(self) -> None:
        super()._check_state()
        self._table.check(self._encoder.features)
        require(len(self.calibration_), "calibration_")
        for each in self._gaps.conditions if self._gaps else ():
            require({each.empty, each.column} <= set(range(self.n_features_in_)), "_gaps")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
