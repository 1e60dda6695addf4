"""The table as centred numbers, for linear guesses at gaps, and for choosing predictors."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, NamedTuple, Self

import numpy as np

from lattinet._base.state import Array
from lattinet._kernels import threads
from lattinet.columns.scaling import LEVEL, Input, Scaling, common_levels, contiguous
from lattinet.tables.repair._conditional import Selection, complete, select_rows
from lattinet.tables.repair._marginal import Marginal

_MOST_INDICATORS, _MOST_TERMS = 24, 2000  # For one category, and for all of them together.
_REFITS = 2  # Each fills the gaps, and measures the covariance again. More change little.
_FARTHEST = 30  # Standard deviations. One wrong value must not decide a whole regression.
_MOST_PREDICTORS = 24  # More slow the trees, and on wide tables did not lower the error.
_TOP_PREDICTORS = 3


class DesignRows(NamedTuple):
    """Rows, as encoded `values` and as a design's `terms`.

    `folds` has the fold of each row that was learned from, and -1 for a fresh one.
    """

    values: np.ndarray
    terms: np.ndarray
    folds: np.ndarray

    def take(self, rows: np.ndarray) -> "DesignRows":
        return DesignRows(self.values[rows], self.terms[rows], self.folds[rows])

    def given(self, selection: Selection, chosen: np.ndarray) -> "DesignRows":
        """Keep the `chosen` rows and one model's predictors, with a linear guess at each gap.

        The column to be predicted has no say. If it had, its model would learn to read it back
        from the guesses, which tell nothing of it when it is itself a gap.
        """
        values, terms = select_rows(self.values, self.terms, chosen, selection)
        return DesignRows(values, terms, self.folds[chosen])


@dataclass(frozen=True)
class Design:
    """A number has two terms: its value and its normal score. A category has an indicator for
    each of its `indicated` codes.
    """

    marginals: list[Marginal | None]  # None for a category.
    indicated: list[Annotated[np.ndarray, Array("float64", ("indicators",))]]  # Commonest first.
    means: Annotated[np.ndarray, Array("float64", ("terms",))]
    covariance: Annotated[np.ndarray, Array("float64", ("terms", "terms"))]

    @classmethod
    def fit(cls, values: np.ndarray, marginals: list[Marginal | None], n_jobs: int | None) -> Self:
        most = np.clip(_MOST_TERMS // (marginals.count(None) or 1), 2, _MOST_INDICATORS)
        indicated = [
            np.empty(0) if marginal else common_levels(cells, most).astype(float)
            for marginal, cells in zip(marginals, values.T, strict=False)
        ]
        draft = cls(marginals, indicated, means=np.zeros(1), covariance=np.eye(0))
        terms = draft.rows(values, np.empty(0)).terms
        means = np.nansum(terms, axis=0) / np.maximum((terms == terms).sum(axis=0), 1)
        terms -= means
        covariance = _covariance(np.nan_to_num(terms))
        for _ in range(_REFITS if np.isnan(terms).any() else 0):
            filled, precision = terms.copy(), np.linalg.inv(covariance)
            blocks = threads.batches(len(terms), 100 * terms.size, n_jobs, 256)
            parts = [filled[at] for at in blocks]
            threads.run(partial(complete, precision=precision), parts, n_jobs)
            covariance = _covariance(filled)
        return cls(marginals, indicated, means, covariance)

    @cached_property
    def spans(self) -> list[np.ndarray]:
        """Each column's terms."""
        sizes = [
            2 if m else len(codes) for m, codes in zip(self.marginals, self.indicated, strict=True)
        ]
        return np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])

    @cached_property
    def _scaling(self) -> Scaling:
        """A number's second input only keeps the place of its normal score."""
        inputs = []
        for index, marginal in enumerate(self.marginals):
            if marginal:
                inputs += [Input(index, offset=marginal.mean, scale=marginal.spread)] * 2
            inputs += [Input(index, LEVEL, code) for code in self.indicated[index]]
        return Scaling.from_inputs(inputs)

    def rows(self, values: np.ndarray, folds: np.ndarray) -> DesignRows:
        """Add the terms to encoded rows. Those of a gap are NaN."""
        terms = self._scaling.of(values, _FARTHEST, np.float64, keep_gaps=True)
        for index, marginal in enumerate(self.marginals):
            if marginal:
                terms[self.spans[index][1]] = marginal.scores(values[:, index])
        return DesignRows(contiguous(values), np.subtract(terms.T, self.means, order="C"), folds)

    def select(self, predictors: np.ndarray) -> Selection:
        """Find the terms of these predictors. Calendar features have none."""
        none = np.empty(0, int)
        spans = [self.spans[at] if at < len(self.spans) else none for at in predictors]
        own, scaling = np.concatenate([none, *spans]), self._scaling
        return Selection(
            columns=predictors.copy(),
            terms=own,
            places=np.repeat(np.arange(len(spans)), list(map(len, spans))),
            means=self.means[own],
            codes=np.where(scaling.kinds[own] == LEVEL, scaling.codes[own], -1),
            offsets=scaling.offsets[own],
            scales=scaling.scales[own],
            precision=np.linalg.inv(self.covariance[np.ix_(own, own)]),
        )

    def set_codes(
        self, rows: DesignRows, chosen: np.ndarray, index: int, codes: np.ndarray
    ) -> None:
        """Write categories into the `chosen` rows of one column."""
        span = self.spans[index]
        rows.values[chosen, index] = codes
        indicators = codes[:, None] == self.indicated[index]
        rows.terms[np.ix_(chosen, span)] = indicators - self.means[span]

    def predictors(self, n_rows: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Give each column the others that go with it most, and the few that add most to those."""
        width = len(self.spans)
        owners = np.repeat(np.eye(width), list(map(len, self.spans)), axis=0)
        ranks = []
        for matrix in (self.covariance, np.linalg.inv(self.covariance)):
            scales = np.sqrt(np.diag(matrix)) + 1e-12
            # Less what two unrelated terms show by chance, which would favour many indicators.
            squares = (matrix / scales / scales[:, None]) ** 2 - 1 / n_rows
            strengths = owners.T @ squares @ owners
            np.fill_diagonal(strengths, -np.inf)
            ranks.append(np.argsort(np.argsort(-strengths, kind="stable")))
        best = np.argsort(np.minimum(*ranks), kind="stable")[:, : min(_MOST_PREDICTORS, width - 1)]
        top_predictors = np.argsort(ranks[1])[:, : min(_TOP_PREDICTORS, width - 1)]
        return list(np.sort(best)), [
            each[row[each] >= min(row.max() / 4, row.max())]
            for each, row in zip(top_predictors, strengths, strict=True)
        ]


def _covariance(terms: np.ndarray) -> np.ndarray:
    covariance = terms.T @ terms / len(terms)
    # Shrink more when there are few rows for each term.
    return covariance + np.diag((0.005 + len(covariance) / len(terms)) * np.diag(covariance) + 1e-6)
