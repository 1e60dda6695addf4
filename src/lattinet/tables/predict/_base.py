"""What the classifier and the regressor share: a blend of parts, and each column's share in it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from lattinet._base import Array, Jobs, Seed, Value, derived
from lattinet._base.state import Field, require
from lattinet._base.validation import Rows
from lattinet._holdout import read_groups
from lattinet._kernels.budget import ensure_room
from lattinet._kernels.threads import run_with_progress, spans
from lattinet._text import count, listing
from lattinet.columns import TableModel
from lattinet.errors import InputError
from lattinet.tables.learners.blend import Blend
from lattinet.tables.learners.boxes import BoxEnsemble
from lattinet.tables.learners.fuzzy import Fuzzy
from lattinet.tables.learners.part import Part, Task
from lattinet.tables.learners.trees import Rules
from lattinet.tables.predict._attribution import Additive, additive
from lattinet.tables.predict._marginals import N_QUANTILES, measure_quantiles, reference_rows
from lattinet.tables.predict._reasons import Explainer
from lattinet.tables.predict._sweeps import Stops
from lattinet.tables.predict._training import make_task

Result = TypeVar("Result")

# Rows times features times outputs, explained at once. The sweeps take a hundred times as much.
_BLOCK_CELLS = 2**16
_LEAST_BLOCK_ROWS = 64


class Predictor(TableModel):
    """Scores a row by `blend_offsets_` plus its parts' scores times `blend_weights_`."""

    _takes_weights = True
    _takes_groups = True
    _part_types: ClassVar[Mapping[str, type[Part]]]
    _state: ClassVar[dict[str, Field]] = TableModel._state | {
        "n_rows_": Value(int),
        "parts_": Value(list[str]),
        "_parts": Value(list[BoxEnsemble | Rules | Fuzzy]),
        "blend_weights_": Array("float64", ("parts",), finite=True),
        "blend_offsets_": Array("float64", ("outputs",), finite=True),
        "quantiles_": Array("float64", ("features", N_QUANTILES)),
    }

    parts: tuple[str, ...]
    random_state: Seed
    n_jobs: Jobs
    n_rows_: int
    parts_: list[str]
    _parts: list[Part]
    blend_weights_: np.ndarray
    blend_offsets_: np.ndarray
    quantiles_: np.ndarray

    def fit(  # type: ignore[override]
        self,
        X: Rows,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from the rows of `X`. Only the weights' ratios count, and 0 leaves a row out."""
        return self._learn(X, y, reset=True, sample_weight=sample_weight, groups=groups)

    @derived
    def feature_importances_(self) -> np.ndarray:
        """How much each column's contribution varies from row to row, as a share of the total."""
        spreads = self._by_column(self._usual_contributions).std(axis=0).mean(axis=1)
        return spreads / (spreads.sum() or 1)

    def _task(
        self,
        values: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        groups: ArrayLike | None,
        n_classes: int = 0,
    ) -> Task:
        if not self.parts or len(set(self.parts)) < len(self.parts):
            raise InputError(
                f"parts is {self.parts!r}. Name one or more of {listing(self._part_types)}, "
                "each once."
            )
        values, features, codes = read_groups(groups, values, self._encoder.features)
        self._keep_features(features)
        self.n_rows_ = len(values)
        seed = check_random_state(self.random_state).randint(2**31, size=4)
        return make_task(
            values,
            self._encoder.features,
            targets,
            weights,
            n_classes=n_classes,
            rng=np.random.default_rng(seed),
            n_jobs=self.n_jobs,
            groups=codes,
        )

    def _learn_parts(self, task: Task) -> np.ndarray:
        """Fit the parts and their blend. Give each row's scores by parts that never saw it."""
        self.quantiles_ = measure_quantiles(task)
        if (task.targets == task.targets[0]).all():
            self.parts_, self._parts, self.blend_weights_ = [], [], np.zeros(0)
            self.blend_offsets_ = np.zeros(task.n_classes) if task.n_classes else task.targets[:1]
            return np.tile(self.blend_offsets_, (len(task.targets), 1))
        # Each part keeps its place in the order and its own stream, whichever others are fitted.
        streams = dict(zip(self._part_types, task.rng.spawn(len(self._part_types)), strict=True))
        self.parts_ = [name for name in streams if name in self.parts]
        fitted = [self._fit_part(name, replace(task, rng=streams[name])) for name in self.parts_]
        self._parts, held_out = [part for part, _ in fitted], [scores for _, scores in fitted]
        blend = self._fit_blend(task, held_out)
        self.blend_weights_, self.blend_offsets_ = blend.weights, blend.offsets
        return blend.scores(held_out)

    def _fit_part(self, name: str, task: Task) -> tuple[Part, np.ndarray]:
        return self._part_types[name].fit(task)

    def _fit_blend(self, task: Task, held_out: list[np.ndarray]) -> Blend:
        return Blend.fit(task, held_out)

    def _values(self, X: Rows) -> np.ndarray:
        # A read-only array would cost the loops a second compilation.
        return np.require(self._encode(X).values, requirements=["C", "W"])

    def _scores(self, values: np.ndarray) -> np.ndarray:
        """Give rows by outputs."""
        total = np.tile(self.blend_offsets_, (len(values), 1))
        for part, weight in zip(self._parts, self.blend_weights_, strict=True):
            if weight and len(values):
                total += weight * part.scores(values, self.n_jobs)
        return total

    @derived
    def _additives(self) -> list[tuple[float, Additive]]:
        weighted = zip(self.blend_weights_.tolist(), self._parts, strict=True)
        return [(weight, additive(part, self.quantiles_)) for weight, part in weighted if weight]

    @property
    def _baseline(self) -> np.ndarray:
        return self._blended_baseline

    @derived
    def _blended_baseline(self) -> np.ndarray:
        return self.blend_offsets_ + sum(weight * part.baseline for weight, part in self._additives)

    def _shares(self, values: np.ndarray) -> np.ndarray:
        """Give rows by features by outputs, which add up to the scores less `_baseline`."""
        return self._blended_shares(values)

    def _blended_shares(self, values: np.ndarray) -> np.ndarray:
        total = np.zeros((*values.shape, len(self.blend_offsets_)))
        for weight, part in self._additives:
            total += weight * part.contributions(values, self.n_jobs)
        return self._centred(total)

    def _centred(self, changes: np.ndarray) -> np.ndarray:
        """Take from changes to the outputs whatever has no bearing on the answer."""
        return changes

    def _contributions(self, values: np.ndarray) -> np.ndarray:
        """Give rows by columns by outputs."""
        shape = len(values), self.n_features_in_, len(self.blend_offsets_)
        ensure_room(
            "The contributions", shape[0], shape[1] * shape[2], "Give fewer rows at a time."
        )
        total = np.empty(shape)

        def fill(rows: slice) -> None:
            answers = self._answers(self._scores(values[rows]))
            total[rows] = self._by_column(self._shares_of(answers, values[rows]))

        self._by_blocks("Finding contributions", len(values), fill)
        return total

    def _answers(self, scores: np.ndarray) -> np.ndarray:
        """Bring the blend's scores within what an answer can be."""
        return scores

    def _shares_of(self, answers: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Share out by size what `_answers` cut off, and what single precision rounded away."""
        shares, wanted = self._shares(values), self._centred(answers - self._baseline)
        sizes = np.abs(shares).sum(axis=2, keepdims=True)
        sizes /= sizes.sum(axis=1, keepdims=True).clip(np.finfo(float).tiny)
        return shares + sizes * (wanted - shares.sum(axis=1))[:, None]

    def _by_column(self, shares: np.ndarray) -> np.ndarray:
        """Give each time column the shares of its month, weekday and hour too."""
        width = self.n_features_in_
        total = shares[:, :width].copy()
        for feature, source in enumerate(self._encoder.sources[width:], width):
            total[:, source] += shares[:, feature]
        return total

    @derived
    def _usual_contributions(self) -> np.ndarray:
        """The shares of made-up rows, in which each feature takes each of its quantiles."""
        return self._blended_shares(reference_rows(self.quantiles_, N_QUANTILES))

    @derived
    def _stops(self) -> Stops:
        return Stops.of(self._encoder.features, self.quantiles_)

    @property
    def _explainer(self) -> Explainer:
        return Explainer(self._scores, self._encoder.features, self._stops)

    def _by_blocks(self, label: str, n_rows: int, task: Callable[[slice], Result]) -> list[Result]:
        width = len(self.quantiles_) * len(self.blend_offsets_)
        blocks = spans(n_rows, max(_BLOCK_CELLS // width, _LEAST_BLOCK_ROWS))
        return run_with_progress(label, task, blocks, 1)  # The parts share out each block.

    def _describe(self) -> list[str]:
        names, shares = self._input_names(), self.feature_importances_
        ranked = [f"{names[i]} ({shares[i]:.0%})" for i in np.argsort(-shares, kind="stable")]
        weights = self.blend_weights_ / (self.blend_weights_.sum() or 1)
        parts = [
            f"{name} ({weight:.0%})" for name, weight in zip(self.parts_, weights, strict=True)
        ]
        blend = f"A blend of {listing(parts, last=' and ')}" if parts else "One constant answer"
        return [
            f"{blend}, from {count(self.n_rows_, 'row')}.",
            f"Columns by importance: {listing(ranked)}.",
            *self._describe_columns(),
        ]

    def _check_state(self) -> None:
        super()._check_state()
        kinds = [self._part_types.get(name) for name in self.parts_]
        require(kinds == list(map(type, self._parts)), "parts_")
        require(len(kinds) == len(self.blend_weights_), "blend_weights_")
        require(len(self.quantiles_) == len(self._encoder.features), "quantiles_")
        for feature, cells in zip(self._encoder.features, self.quantiles_, strict=True):
            most = len(feature.levels) if feature.kind == "category" else np.inf
            require(not (np.isinf(cells) | (cells >= most)).any(), "quantiles_")
        for part in self._parts:
            part.check(self._encoder.features, len(self.blend_offsets_))
