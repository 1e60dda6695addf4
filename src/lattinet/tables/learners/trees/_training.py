"""From a task to trees: a pilot that looks for sums, a model for each fold, and the last fit."""

from dataclasses import replace

import numpy as np

from lattinet._base.stopping import train_in_step
from lattinet._kernels import threads
from lattinet.tables.learners.categories import Levels, mean_terms
from lattinet.tables.learners.part import Task
from lattinet.tables.learners.trees._boosting import Booster, Effort, refit_leaves
from lattinet.tables.learners.trees._growing import Grown, Rows
from lattinet.tables.learners.trees._inputs import Inputs
from lattinet.tables.learners.trees._sums import Sums, find_sums
from lattinet.tables.learners.trees._trees import MOST_DEPTH
from lattinet.tables.learners.units import Units, evidence

_TOLERANCE = 6e-5  # The fraction of the loss that a tree must gain to count as progress.
_DEEPER_FROM = (30_000, 120_000)  # Past each of these numbers of rows, trees have one more level.
# Enough trees to take out what single columns explain. More would also fit the sums.
_PILOT = Effort(rate=0.25, most_trees=16, patience=16, depth=5)
# No sum could be significant on fewer rows than the first, and the second find those that matter.
_FEWEST_SCREENED, _MOST_SCREENED = 100, 6000
_SCREENED_CLASSES = 3


class Training:
    """The rows of one task in bins, with each fold's own target means."""

    def __init__(self, task: Task, logits: np.ndarray | None = None) -> None:
        units = Units.of(task)
        self.task, self.targets = task, units.targets(task)
        start = units.for_loss(units.offsets[None] if logits is None else logits, task.n_classes)
        self.start = np.broadcast_to(start.astype(np.float32), (len(start), len(self.targets)))
        self.units = units if logits is None else units._replace(offsets=0 * units.offsets)
        self.weights = evidence(task, self.targets).astype(np.float32)
        self.terms = mean_terms(task, self.targets)
        self.levels, self.rngs = Levels.fit(task, self.terms), task.rng.spawn(task.n_folds)
        self.splits = [task.split(fold) for fold in range(task.n_folds)]
        self.inputs = Inputs.fit(task, self.levels, self._means(0, task.rng))
        self.feature_bins = self.inputs.feature_bins(task.values, task.n_jobs)
        self.sum_bins = self.feature_bins[:0]
        self.mean_bins = threads.run(
            lambda fold: self.inputs.mean_bins(self._means(fold, self.rngs[fold])),
            range(task.n_folds),
            task.n_jobs,
        )

    def run(self, effort: Effort) -> tuple[list[list[Grown]], np.ndarray]:
        """Give each fold's rounds of trees, and the out-of-fold scores."""
        deeper = sum(len(self.targets) > size for size in _DEEPER_FROM)
        effort = replace(effort, depth=min(effort.depth + deeper, MOST_DEPTH))
        if effort.sums:
            self.inputs = self.inputs.with_sums(self.task, _in_order(self._find_sums(), self.task))
            self.sum_bins = self.inputs.sum_bins(self.task.values)
        models, scores, _ = self._boost(effort)
        if effort.refit:
            self._refit(models, effort)
        return models, self.units.outputs((scores - self.start).T)

    def _means(self, fold: int, rng: np.random.Generator) -> np.ndarray:
        return self.levels.fold_means(self.task, self.terms, fold, rng)

    def _rows(self, mean_bins: np.ndarray, trained: np.ndarray, held: np.ndarray) -> Rows:
        order = np.concatenate([trained, held])
        bins = np.concatenate([self.feature_bins, mean_bins, self.sum_bins]).take(order, axis=1)
        return Rows(
            by_input=bins,
            by_row=np.ascontiguousarray(bins[:, : len(trained)].T),
            targets=self.targets[order],
            weights=self.weights[order],
            scores=self.start.take(order, axis=1),
            n_trained=len(trained),
            loss=self.task.loss.code,
            signs=self._signs(),
        )

    def _signs(self) -> np.ndarray:
        """For each input, the way in which the scores must go as it rises, or 0."""
        features = np.zeros(len(self.task.features) + len(self.mean_bins[0]))
        features[list(self.task.monotone)] = list(self.task.monotone.values())
        sums = _term_signs(self.inputs.sums, self.task).sum(axis=1)
        return np.sign(np.concatenate([features, sums])).astype(np.int8)

    def _boost(self, effort: Effort) -> tuple[list[list[Grown]], np.ndarray, np.ndarray]:
        """Give the models, the out-of-fold scores as the loss takes them, and the inputs' gains."""

        def start(fold: int) -> Booster:
            rows = self._rows(self.mean_bins[fold], *self.splits[fold])
            return Booster(rows, self.task.loss, self.inputs, effort, self.rngs[fold])

        boosters = threads.run(start, range(len(self.splits)), self.task.n_jobs)
        can_cut = all(len(booster.usable) for booster in boosters)
        train_in_step(
            boosters,
            label="Boosting",
            most_rounds=-(-effort.most_trees // effort.round) if can_cut else 0,
            patience=-(-effort.patience // effort.round),
            tolerance=_TOLERANCE * effort.patience,
            n_jobs=self.task.n_jobs,
        )
        held_out = np.full(self.start.shape, np.nan, np.float32)
        for (_, held), booster in zip(self.splits, boosters, strict=True):
            held_out[:, held] = booster.held_scores
        gains = np.sum([booster.gains for booster in boosters], axis=0)
        return [booster.kept for booster in boosters], held_out, gains

    def _find_sums(self) -> Sums:
        task, numeric = self.task, self.levels.numeric
        if len(numeric) < 2 or len(task.targets) < _FEWEST_SCREENED or not self.units.scale:
            return Sums.empty()
        _, scores, gains = self._boost(_PILOT)
        rows = task.rng.permutation(len(self.targets))[:_MOST_SCREENED]
        residuals = task.loss.residuals(scores[:, rows].astype(np.float64), self.targets[rows])
        n_outputs = min(max(task.n_classes - 1, 1), _SCREENED_CLASSES)
        residuals = residuals[np.argsort(-residuals.var(axis=1), kind="stable")[:n_outputs]]
        residuals = np.nan_to_num(residuals * self.weights[rows])
        residuals /= residuals.std() or 1
        # A group's rows have correlated residuals, so keep one of each if enough groups remain.
        first = np.unique(task.groups[rows], return_index=True)[1]
        kept = np.sort(first) if len(first) >= _FEWEST_SCREENED else np.arange(len(rows))
        ranked = sorted(numeric, key=lambda feature: -gains[feature])
        return find_sums(task.values[rows[kept]], ranked, residuals[:, kept])

    def _refit(self, models: list[list[Grown]], effort: Effort) -> None:
        everyone = np.arange(len(self.targets))

        def refit(fold: int) -> None:
            mean_bins = self.inputs.mean_bins(self._means(-1, self.rngs[fold]))
            rows = self._rows(mean_bins, everyone, everyone[:0])
            refit_leaves(rows, self.task.loss, models[fold], effort)

        threads.run(refit, range(len(models)), self.task.n_jobs)


def _term_signs(sums: Sums, task: Task) -> np.ndarray:
    """Sums by terms: the way in which a term's constraint needs the scores to go with its sum."""
    signs = np.array([task.monotone.get(at, 0) for at in range(len(task.features))])
    return signs[sums.features] * np.sign(sums.weights)


def _in_order(sums: Sums, task: Task) -> Sums:
    """Drop the sums whose constrained terms pull both ways, since no cut on one could comply."""
    signs = _term_signs(sums, task)
    return Sums(*(each[signs.min(axis=1) * signs.max(axis=1) >= 0] for each in sums))
