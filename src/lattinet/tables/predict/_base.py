"""What the classifier and the regressor have in common: a blend of parts, and its contributions."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import ClassVar, Self, TypeVar

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from lattinet._base import Array, Jobs, Seed, Value, derived
from lattinet._base.state import Field, require
from lattinet._base.validation import Rows
from lattinet._holdout import read_groups, training_rows
from lattinet._kernels.budget import ensure_room
from lattinet._kernels.threads import run_with_progress, spans
from lattinet._text import count, listing
from lattinet.columns import Encoded, TableModel
from lattinet.columns.categories import Texts
from lattinet.columns.scaling import contiguous
from lattinet.columns.targets import read_weights
from lattinet.errors import InputError
from lattinet.tables.learners.fuzzy import Fuzzy
from lattinet.tables.learners.losses import Loss
from lattinet.tables.learners.part import N_FOLDS, Task
from lattinet.tables.learners.text import Text, TextAttribution, identified, rows_of
from lattinet.tables.learners.trees import FULL, Effort, Rules
from lattinet.tables.learners.units import Units
from lattinet.tables.predict._attribution import Attribution
from lattinet.tables.predict._ensemble import PART_NAMES, AnyPart, Ensemble
from lattinet.tables.predict._marginals import N_QUANTILES, measure_quantiles, reference_rows
from lattinet.tables.predict._monotone import Monotonic, describe_signs, read_signs
from lattinet.tables.predict._sweeps import Trials
from lattinet.tables.predict._validation import Validation
from lattinet.tables.predict.dates import Backtest, DatedAttribution, Timeline, learn_timeline

Result = TypeVar("Result")

# Rows times features times outputs, explained at once. The sweeps take a hundred times as much.
_BLOCK_ENTRIES = 2**16
_LEAST_BLOCK_ROWS = 64


class Predictor(TableModel):
    """Scores a row by an ensemble of parts, through a timeline if the table has dates.

    Free text comes last, and adds to those scores. The methods take `values` with the effects of
    the rows' texts attached, as `_with_text` gives them.
    """

    _takes_weights = True
    _takes_groups = True
    _takes_free_text = True
    _part_names: ClassVar[tuple[str, ...]]
    _state: ClassVar[dict[str, Field]] = TableModel._state | {
        "n_rows_": Value(int),
        "quantiles_": Array("float64", ("features", N_QUANTILES)),
        "_ensemble": Value(Ensemble),
        "_timeline": Value(Timeline, optional=True),
        "_text": Value(Text, optional=True),
        "_validations": Value(list[Validation]),
        "_signs": Value(list[tuple[int, int]]),
    }

    parts: tuple[str, ...]
    monotonic_cst: Monotonic
    text_features: list[str | int] | None
    random_state: Seed
    n_jobs: Jobs
    n_rows_: int
    quantiles_: np.ndarray
    _ensemble: Ensemble
    _timeline: Timeline | None = None
    _text: Text | None = None
    _validations: list[Validation]
    _signs: list[tuple[int, int]]  # Each monotone column's index, with 1 or -1.

    def fit(  # type: ignore[override]
        self,
        X: Rows,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from the rows of `X`, forgetting anything learned before.

        Parameters
        ----------
        X : table
            An array or a data frame, with numbers, categories, dates and gaps.
        y : array-like
            Each row's target.
        sample_weight : array-like or None
            How much each row counts, or the exposure of which `y` is a rate. Only the ratios
            matter, and 0 leaves a row out.
        groups : array-like or None
            The customer, patient or site behind each row, if the model will meet new ones. A group
            is held out whole, and a column of `X` that repeats the groups is not used.
        """
        return self._learn(X, y, reset=True, sample_weight=sample_weight, groups=groups)

    @derived
    def parts_(self) -> list[str]:
        """The names of the fitted parts."""
        return [PART_NAMES[type(part)] for part in self._ensemble.parts]

    @derived
    def blend_weights_(self) -> np.ndarray:
        """The weight of each of `parts_`."""
        return self._ensemble.weights

    @derived
    def held_out_score_(self) -> float:
        """The `score` on held-out rows: on later ones, if the table has dates."""
        return self._validations[-1].score if self._validations else np.nan

    @derived
    def feature_importances_(self) -> np.ndarray:
        """How much each column's contribution varies from row to row. They sum to 1."""
        usual = self._by_column(self._usual_contributions)
        spreads = (usual / (np.abs(usual).max() or 1)).std(axis=0).mean(axis=1)
        return spreads / (spreads.sum() or 1)

    def _fit(
        self, X: Rows, y: Rows, *, reset: bool, sample_weight: Rows = None, groups: Rows = None
    ) -> None:
        if not self.parts or len(set(self.parts)) < len(self.parts):
            raise InputError(
                f"parts is {self.parts!r}. Name one or more of {listing(self._part_names)}, "
                "each once."
            )
        encoded = self._encode(X, reset=True)
        self._fit_encoded(encoded, y, read_weights(sample_weight, len(encoded.values)), groups)
        self._name_targets(y)

    def _fit_encoded(self, encoded: Encoded, y: Rows, weights: np.ndarray, groups: Rows) -> None:
        raise NotImplementedError

    def _task(
        self, encoded: Encoded, targets: np.ndarray, weights: np.ndarray, groups: Rows, loss: Loss
    ) -> Task:
        self._signs = [
            *read_signs(self.monotonic_cst, self._encoder.columns, loss.n_classes).items()
        ]
        values, features, codes = read_groups(groups, encoded.values, self._encoder.features)
        if groups is not None:
            self._keep_features(features)
        self.n_rows_ = len(values)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31, size=4))
        texts = {at: each for at, each in encoded.texts.items() if features[at].kind == "text"}
        kept = training_rows(
            *identified(values, features, texts),
            targets,
            weights,
            n_folds=N_FOLDS,
            rng=rng,
            groups=codes,
            stratify=loss.n_classes > 0,
        )
        return Task(
            values=values.take(kept.rows, axis=0),
            features=features,
            targets=targets[kept.rows],
            loss=loss,
            groups=kept.groups,
            folds=kept.folds,
            rng=rng,
            weights=kept.weights,
            n_jobs=self.n_jobs,
            has_groups=groups is not None,
            positions=kept.rows,
            monotone=dict(self._signs),
            texts={at: rows_of(each, kept.rows) for at, each in texts.items()},
        )

    def _learn_task(self, task: Task) -> tuple[np.ndarray, Backtest | None]:
        """Give each row's scores by parts that never saw it, or NaN, and any backtest."""
        self.quantiles_ = measure_quantiles(task)
        # A month or a weekday comes round again, so it cannot keep the order of its date.
        cycles = enumerate(task.features[self.n_features_in_ :], self.n_features_in_)
        task = task.without([at for at, each in cycles if each.source in task.monotone])
        if dated := learn_timeline(task, self._learn_parts):
            self._ensemble, self._timeline, held_out, backtest = dated
        else:
            (self._ensemble, held_out), backtest = self._learn_parts(task, True, FULL), None
        # On later dates and new groups a part's models differ more, and text lowers the loss.
        if not (dated or task.has_groups or task.texts):
            self._ensemble = self._ensemble.thinned(task, held_out)
        return self._learn_text(task, held_out, backtest) if task.texts else (held_out, backtest)

    def _learn_text(
        self, task: Task, held_out: np.ndarray, backtest: Backtest | None
    ) -> tuple[np.ndarray, Backtest | None]:
        start, unscored = held_out.copy(), np.isnan(held_out).any(axis=1)
        start[unscored] = self._scores(task.values[unscored])
        if not (fitted := Text.fit(task, start)):
            return held_out, backtest
        self._text, added = fitted
        if backtest:
            scores = self._text.rest * backtest.scores + added[backtest.rows]
            backtest = backtest._replace(scores=scores)
        return self._text.rest * held_out + added, backtest

    def _shift_scores(self, shifts: np.ndarray | float) -> None:
        if self._text:
            self._text = replace(self._text, offsets=self._text.offsets + shifts)
        else:
            self._ensemble = replace(self._ensemble, offsets=self._ensemble.offsets + shifts)

    def _learn_parts(self, task: Task, smooth: bool, effort: Effort) -> tuple[Ensemble, np.ndarray]:
        if (task.targets == task.targets[0]).all():
            offsets = np.zeros(task.n_classes) if task.n_classes else Units.of(task).offsets
            held_out = offsets if len(task.targets) > 1 else np.nan * offsets
            return Ensemble([], np.zeros(0), offsets), np.tile(held_out, (len(task.targets), 1))
        if all(feature.kind == "text" for feature in task.features):
            offsets = Units.of(task).offsets
            return Ensemble([], np.zeros(0), offsets), np.tile(offsets, (len(task.targets), 1))
        names = [name for name in self.parts if smooth or name != "fuzzy"] or self.parts
        # Each part keeps its place in the order and its own stream, whichever others are fitted.
        streams = zip(self._part_names, task.rng.spawn(len(self._part_names)), strict=True)
        fitted = [
            self._fit_part(name, replace(task, rng=rng), effort)
            for name, rng in streams
            if name in names
        ]
        if list(names) == ["cells"]:  # They calibrate themselves.
            return Ensemble.alone(fitted[0][0], task.n_outputs), fitted[0][1]
        return Ensemble.blended(task, fitted)

    def _fit_part(self, name: str, task: Task, effort: Effort) -> tuple[AnyPart, np.ndarray]:
        return Rules.fit(task, effort) if name == "rules" else Fuzzy.fit(task)

    def _values(self, X: Rows) -> np.ndarray:
        encoded = self._encode(X)
        return self._with_text(encoded.values, encoded.texts)

    def _with_text(
        self, values: np.ndarray, texts: Mapping[int, Texts], rows: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Give some encoded rows, with the effects of their texts attached."""
        values = self._text.attached(values, texts, rows) if self._text else values[rows]
        return contiguous(values)

    def _without_text(self, values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(values[:, : len(self.quantiles_)])

    def _scores(self, values: np.ndarray) -> np.ndarray:
        """Give rows by outputs."""
        features = self._without_text(values)
        if self._timeline:
            scores = self._timeline.scores(features, self._ensemble, self.n_jobs)
        else:
            scores = self._ensemble.scores(features, self.n_jobs)
        return self._text.scores(scores, values) if self._text else scores

    def _answers(self, scores: np.ndarray) -> np.ndarray:
        """Bring the scores within what an answer can be."""
        return scores

    @derived
    def _attribution(self) -> Attribution | DatedAttribution | TextAttribution:
        others = (
            DatedAttribution(self._timeline, self._ensemble, self.quantiles_)
            if self._timeline
            else Attribution(self._ensemble, self.quantiles_)
        )
        return TextAttribution(self._text, others) if self._text else others

    @derived
    def _baseline(self) -> np.ndarray:
        return self._attribution.baseline

    def _effects(self, values: np.ndarray) -> np.ndarray:
        """Give each feature's contributions, rows by features by outputs, from `_baseline`."""
        return self._centred(self._attribution.contributions(values, self.n_jobs))

    def _centred(self, changes: np.ndarray) -> np.ndarray:
        """Take from changes to the outputs whatever has no bearing on the answer."""
        return changes

    def _contributions(self, values: np.ndarray) -> np.ndarray:
        """Give rows by columns by outputs."""
        shape = len(values), self.n_features_in_, len(self._ensemble.offsets)
        ensure_room(
            "The contributions", shape[0], shape[1] * shape[2], "Give fewer rows at a time."
        )
        total = np.empty(shape)

        def fill(rows: slice) -> None:
            answers = self._answers(self._scores(values[rows]))
            total[rows] = self._by_column(self._exact_effects(answers, values[rows]))

        self._by_blocks("Finding contributions", len(values), fill)
        return total

    def _as_frame(self, X: Rows, table: np.ndarray) -> Rows:
        """Name the columns of `table`, in a frame of `X`'s library, or else of pandas."""
        given = nw.from_native(X, eager_only=True, pass_through=True)
        columns = dict(zip(self._input_names(), table.T, strict=True))
        if not isinstance(given, nw.DataFrame):
            return nw.from_dict(columns, backend="pandas").to_native()
        frame = nw.from_dict(columns, backend=given.implementation).to_native()
        return frame if (index := nw.maybe_get_index(given)) is None else frame.set_index(index)

    def _exact_effects(self, answers: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Spread over the effects, by size, what `_answers` cut off and what rounding lost."""
        effects, wanted = self._effects(values), self._centred(answers - self._baseline)
        sizes = np.abs(effects).sum(axis=2, keepdims=True)
        sizes /= sizes.sum(axis=1, keepdims=True).clip(np.finfo(float).tiny)
        return effects + sizes * (wanted - effects.sum(axis=1))[:, None]

    def _by_column(self, effects: np.ndarray) -> np.ndarray:
        """Give each time column the effects of its month, weekday and hour too."""
        width = self.n_features_in_
        total = effects[:, :width].copy()
        for feature, source in enumerate(self._encoder.sources[width:], width):
            total[:, source] += effects[:, feature]
        return total

    @derived
    def _usual_contributions(self) -> np.ndarray:
        """The effects in made-up rows, in which each feature takes each of its quantiles."""
        rows = reference_rows(self.quantiles_, N_QUANTILES)
        rows = self._text.with_usual(rows) if self._text else rows
        return self._centred(self._attribution.contributions(rows, self.n_jobs))

    @derived
    def _trials(self) -> Trials:
        return Trials(self._encoder.features, self.quantiles_)

    def _explained(self, X: Rows, task: Callable[[Encoded, slice], list[Result]]) -> list[Result]:
        encoded = self._encode(X)
        encoded = replace(encoded, values=self._with_text(encoded.values, encoded.texts))
        blocks = self._by_blocks("Explaining", len(encoded.values), partial(task, encoded))
        return [each for block in blocks for each in block]

    def _by_blocks(self, label: str, n_rows: int, task: Callable[[slice], Result]) -> list[Result]:
        width = len(self.quantiles_) * len(self._ensemble.offsets)
        blocks = spans(n_rows, max(_BLOCK_ENTRIES // width, _LEAST_BLOCK_ROWS))
        return run_with_progress(label, task, blocks, 1)  # The parts thread within each block.

    def _remarks(self, X: Rows, y: Rows, *, is_all: bool) -> list[str]:
        return [each.sentence(self._loss) for each in self._validations if np.isfinite(each.score)]

    @derived
    def _loss(self) -> Loss:
        raise NotImplementedError

    def _describe_signs(self, answer: str) -> list[str]:
        return describe_signs(dict(self._signs), self._encoder.columns, answer)

    def _describe(self) -> list[str]:
        names, sizes = self._input_names(), self.feature_importances_
        ranked = [f"{names[i]} ({sizes[i]:.0%})" for i in np.argsort(-sizes, kind="stable")]
        weights = self.blend_weights_ / (self.blend_weights_.sum() or 1)
        parts = [
            f"{name} ({weight:.0%})" for name, weight in zip(self.parts_, weights, strict=True)
        ]
        blend = f"A blend of {listing(parts, last=' and ')}" if parts else "One constant answer"
        if self._text:
            blend = f"{blend}, with a model of the text" if parts else "A model of the text"
        return [
            f"{blend}, from {count(self.n_rows_, 'row')}.",
            *self._remarks(None, None, is_all=True),
            f"Columns by importance: {listing(ranked)}.",
            *self._describe_columns(),
            *([self._timeline.describe(self._encoder.features)] if self._timeline else []),
        ]

    def _check_state(self) -> None:
        super()._check_state()
        features, n_outputs = self._encoder.features, len(getattr(self, "classes_", [0]))
        require(len(self.quantiles_) == len(features), "quantiles_")
        for feature, values in zip(features, self.quantiles_, strict=True):
            most = len(feature.levels) if feature.kind == "category" else np.inf
            require(not (np.isinf(values) | (values >= most)).any(), "quantiles_")
        require(set(self.parts_) <= set(self._part_names), "parts_")
        require(all(0 <= at < self.n_features_in_ for at, _ in self._signs), "_signs")
        self._ensemble.check(features, n_outputs)
        if self._timeline:
            self._timeline.check(features, n_outputs)
        if self._text:
            self._text.check(features, n_outputs)
