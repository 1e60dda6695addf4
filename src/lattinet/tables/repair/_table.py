"""The models of all the columns, and how they are learned."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self, cast

import numpy as np

from lattinet._base.state import Array, require, within
from lattinet._holdout import deal_folds, group_rows, hash_rows
from lattinet._kernels import threads
from lattinet._progress import progress
from lattinet.columns import Feature
from lattinet.columns.clocks import advancing_columns
from lattinet.tables.learners.part import N_FOLDS
from lattinet.tables.repair._categories import CategoryModel
from lattinet.tables.repair._conditional import Selection
from lattinet.tables.repair._design import Design, DesignRows
from lattinet.tables.repair._learner import TrainingSet
from lattinet.tables.repair._marginal import Marginal
from lattinet.tables.repair._numbers import NumberModel
from lattinet.tables.repair._screening import hide_gross_errors
from lattinet.tables.repair._sums import Sum, find_sums

_OFTEN = 0.02  # Rarer gaps leave no trace in the held-out errors that set the threshold.
_USEFUL = 0.02  # A model of less skill gives much the same answer for any row.
_FEWEST_JUDGED = 20  # Fewer values say too little of what a column may hold.


@dataclass(frozen=True, kw_only=True)
class Table:
    """A column has no model if it had no values, or no category that occurred twice."""

    design: Design
    models: list[NumberModel | CategoryModel | None]
    sums: list[Sum]
    # For each column, the features that its model takes, and the few that its reasons name.
    predictors: list[Annotated[np.ndarray, Array("int64", ("predictors",), indexes="encoded")]]
    top_predictors: list[Annotated[np.ndarray, Array("int64", ("predictors",), indexes="inputs")]]
    # The features whose gaps the other columns' models have met often enough to allow for.
    often_missing: Annotated[np.ndarray, Array("bool", ("encoded",))]
    judged: Annotated[np.ndarray, Array("bool", ("inputs",))]  # The columns that may have suspects.
    # The rows that were learned from, sorted by their hashes, and the fold of each.
    hashes: Annotated[np.ndarray, Array("uint64", ("fitted",))]
    folds: Annotated[np.ndarray, Array("int32", ("fitted",))]

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        features: Sequence[Feature],
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> Self:
        columns = [each for each in features if each.kind in ("number", "category", "time")]
        groups = group_rows(values, features)
        folds = deal_folds(groups, N_FOLDS, rng)
        hashes, firsts = np.unique(hash_rows(values), return_index=True)
        judged = ~advancing_columns(values, columns) & [each.kind != "time" for each in columns]
        judged &= (values == values).sum(axis=0)[: len(columns)] >= _FEWEST_JUDGED
        is_category = np.array([each.kind == "category" for each in columns])
        given, amounts = values, np.flatnonzero(judged & ~is_category)
        values = hide_gross_errors(given, amounts, np.flatnonzero(is_category))
        marginals = [
            None if each.kind == "category" else Marginal.fit(cells, is_time=each.kind == "time")
            for each, cells in zip(columns, values.T, strict=False)
        ]
        design = Design.fit(values, marginals, n_jobs)
        rows, rngs = design.rows(values, folds), rng.spawn(len(columns))
        others, top_predictors = design.predictors(len(values))
        calendar = range(len(columns), len(features))
        predictors = [
            np.array([*each, *(at for at in calendar if features[at].source != index)], np.int64)
            for index, each in enumerate(others)
        ]

        def learn(index: int) -> NumberModel | CategoryModel | None:
            cells, marginal = values[:, index], marginals[index]
            present = np.flatnonzero(cells == cells if marginal else cells >= 0)
            training = TrainingSet(
                rows=rows.given(design.select(predictors[index]), present),
                groups=groups[present],
                features=features,
                predictors=predictors[index],
                rng=rngs[index],
            )
            advance(1)
            if not len(present):
                return None
            if marginal:
                return NumberModel.fit(training, cells[present], marginal, judged[index])
            return CategoryModel.fit(training, cells[present], len(columns[index].levels))

        with progress("Learning columns", len(columns)) as advance:
            models = threads.run(learn, range(len(columns)), n_jobs)
        judged &= [model is not None for model in models]
        numbers = {at: each for at, each in enumerate(marginals) if each and judged[at]}
        sums = find_sums(values, given, numbers, predictors)
        top_predictors = [
            each if model and model.skill > _USEFUL else each[:0]
            for each, model in zip(top_predictors, models, strict=True)
        ]
        return cls(
            design=design,
            models=models,
            sums=sums,
            predictors=predictors,
            top_predictors=top_predictors,
            often_missing=np.isnan(values).sum(axis=0) >= max(_FEWEST_JUDGED, _OFTEN * len(values)),
            judged=judged,
            hashes=hashes,
            folds=folds[firsts],
        )

    def check(self, features: Sequence[Feature]) -> None:
        """Refuse a saved state that could send a compiled loop out of bounds."""
        design = self.design
        lists: list[list] = [self.models, self.predictors, self.top_predictors, design.marginals]
        require({*map(len, lists), len(design.indicated)} == {len(self.judged)}, "models")
        require(len(self.often_missing) == len(features), "often_missing")
        require(len(design.means) == sum(map(len, design.spans)), "design")
        require(within(self.folds, 0, N_FOLDS), "folds")
        for index, (model, selection) in enumerate(zip(self.models, self._selections, strict=True)):
            # A guess at a gap goes to the rules, which look a category's code up unchecked.
            column, codes = features[index], range(len(features[index].levels))
            require((design.marginals[index] is None) == (column.kind == "category"), "marginals")
            require(np.isin(design.indicated[index], codes).all(), "indicated")
            if isinstance(model, CategoryModel):
                by_code = model.counts, model.rare.frequencies if model.rare else codes
                require({*map(len, by_code)} == {len(codes)}, "counts")
                model.learner.check(features, selection, int(model.classes.max()) + 1)
            elif model:
                for learner in filter(None, [model.by_value, model.by_score]):
                    learner.check(features, selection, 1)

    def folds_of(self, values: np.ndarray) -> np.ndarray:
        """Give the fold of each row that was learned from, and -1 for the others."""
        hashes = hash_rows(values)
        places = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        return np.where(self.hashes[places] == hashes, self.folds[places], -1)

    def fill(self, values: np.ndarray, likeliest: np.ndarray) -> None:
        """Fill the gaps of the columns that have models, in place.

        A sum goes by the `values`. A prediction goes by the `likeliest` ones, in which the suspects
        are corrected too.
        """
        empty = np.isnan(values)
        self._fill_sums(values)
        likeliest = np.where(empty, values, likeliest)
        gaps = np.isnan(values[:, : len(self.models)]) & [each is not None for each in self.models]
        holed = np.flatnonzero(gaps.any(axis=1))
        # No model learned a row's gap, so all the folds' models may be used.
        rows = self.design_rows(likeliest[holed], np.full(len(holed), -1))
        # A town must lie in the region that was just filled in. So the finer categories come last,
        # and take the coarser as known.
        sizes = [len(getattr(model, "counts", ())) for model in self.models]
        for index in sorted(np.flatnonzero(gaps.any(axis=0)).tolist(), key=sizes.__getitem__):
            chosen = np.flatnonzero(gaps[holed, index])
            cells = self.predict(index, self.given(index, rows, chosen))
            values[holed[chosen], index] = cells
            if sizes[index]:
                self.design.set_codes(rows, chosen, index, cells)
        for relation in self.sums:  # Where two members were gaps, their guesses must add up too.
            members = gaps[:, relation.columns]
            at = np.flatnonzero(members.sum(axis=1) > 1)
            trial = values[at]
            trial[np.arange(len(at)), relation.columns[members[at].argmax(axis=1)]] = np.nan
            self._fill_sums(trial)
            values[at] = np.where(np.isnan(trial), values[at], trial)

    def design_rows(self, values: np.ndarray, folds: np.ndarray) -> DesignRows:
        """A later time, or a higher serial number, counts as the last that was learned from."""
        values = values.copy()
        for index, marginal in enumerate(self.design.marginals):
            if marginal and not self.judged[index]:
                values[:, index] = np.clip(values[:, index], marginal.low, marginal.high)
        return self.design.rows(values, folds)

    def has_guesses(self, index: int, gaps: np.ndarray) -> np.ndarray:
        """Mark the rows whose `gaps`, features by rows, may make this model err more than usual."""
        unmet = self.predictors[index][~self.often_missing[self.predictors[index]]]
        return gaps[np.append(unmet, self.top_predictors[index])].any(axis=0)

    def given(self, index: int, rows: DesignRows, chosen: np.ndarray) -> DesignRows:
        """What a column's model is to know of the `chosen` rows."""
        return rows.given(self._selections[index], chosen)

    @cached_property
    def _selections(self) -> list[Selection]:
        return list(map(self.design.select, self.predictors))

    def _fill_sums(self, values: np.ndarray) -> None:
        """Give each gap that is alone in a sum its exact value."""
        for relation in self.sums * 2:  # One sum may complete another, such as a subtotal's.
            rows = np.flatnonzero(np.isnan(values[:, relation.columns]).sum(axis=1) == 1)
            members = zip(relation.columns, relation.implied(values[rows]).T, strict=True)
            for column, implied in members:
                marginal = self.marginal(column)
                is_zero = abs(implied) <= relation.tolerance  # A ledger leaves its zeros blank.
                implied[is_zero & ~marginal.is_near(implied)] = 0
                fits = np.isnan(values[rows, column]) & (marginal.is_near(implied) | is_zero)
                values[rows[fits], column] = marginal.rounded(implied[fits])

    def marginal(self, index: int) -> Marginal:
        return cast(Marginal, self.design.marginals[index])

    def predict(self, index: int, rows: DesignRows) -> np.ndarray:
        if isinstance(model := self.models[index], NumberModel):
            return model.predict(rows, self.marginal(index))
        return cast(CategoryModel, model).predict(rows)
