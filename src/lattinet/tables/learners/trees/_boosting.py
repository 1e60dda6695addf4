"""Boosting one fold's model, a round of trees at a time."""

from dataclasses import dataclass

import numpy as np

from lattinet.tables.learners.losses import Loss
from lattinet.tables.learners.trees._growing import COPIES, Grown, Newton, Rows, grow, refit
from lattinet.tables.learners.trees._inputs import Inputs
from lattinet.tables.learners.trees._splitting import Plan, Scratch
from lattinet.tables.learners.trees._trees import MOST_DEPTH, N_BINS, Trees

_ROUND = 32  # Trees between looks at the held-out loss: enough to hide Python's overhead.
_RIDGE = 0.7  # In rows' curvature. More was no better on noisy tables, and worse on clean ones.
_LONGEST_STEP = 1.0  # In logits. A rare class's small curvature makes Newton's step overshoot.
# The rate grows by its first value in this many trees. Noisy tables stop early, while it is low,
# and the others would need several times the trees at that rate.
_RATE_GROWTH, _HIGHEST_RATE = 70, 0.5
# Refitted leaves see all the rows and are averaged over models, so they can take longer steps.
_REFIT_RATE = 1.4
# Cuts are chosen on this fraction of the rows, within bounds. Larger samples chose no better.
_SAMPLE_FRACTION, _SAMPLE_BOUNDS = 0.5, (600, 24_000)
# A tree sees half the inputs, within these bounds, but never so few that a round would miss many.
_INPUT_BOUNDS, _LEAST_INPUT_FRACTION = (6, 32), 1 / 8
_MOST_BUCKETS = 64  # For an input in one tree.
_MOST_INPUTS = 2**16 // (_MOST_BUCKETS + 3)  # A bucket's number has 16 bits.
# This fraction of the inputs is drawn by recent gains, which fade by this factor each round.
_BY_GAIN = 0.7
_SINGLE_LEVELS = 0.7  # How often a category is cut by one level, and not by how common it is.
_WINDOWS = 4096


@dataclass(frozen=True, kw_only=True)
class Effort:
    """How long to boost. `patience` is the trees without progress after which it stops.

    `rate` is the first trees', and `depth` is for tables of ordinary length. With `sums`, trees may
    also cut on sums of columns. With `refit`, the leaves are learned again from all the rows, which
    is more accurate, but leaves no model that has not seen a fold.
    """

    rate: float
    most_trees: int
    patience: int
    depth: int
    sums: bool = False
    refit: bool = False

    @property
    def round(self) -> int:
        return min(_ROUND, self.patience)

    def rate_in(self, round_: int) -> float:
        grown = self.rate * (1 + round_ * self.round / _RATE_GROWTH)
        return min(grown, max(self.rate, _HIGHEST_RATE))


FULL = Effort(rate=0.04, most_trees=704, patience=64, depth=6, sums=True, refit=True)
QUICK = Effort(rate=0.18, most_trees=128, patience=16, depth=6)


class Booster:
    """One fold's model while it grows. It is a `stopping.FoldLearner`."""

    def __init__(
        self, rows: Rows, loss: Loss, inputs: Inputs, effort: Effort, rng: np.random.Generator
    ) -> None:
        self.rows, self.effort, self.rng, self.n_bins = rows, effort, rng, inputs.n_bins
        self.loss = loss
        self.uniforms = rng.random(rows.n_trained + _WINDOWS, np.float32)
        self.is_category = np.zeros(len(self.n_bins), bool)
        self.is_category[list(inputs.levels.spans)] = True
        self.shifts = np.ceil(np.log2(self.n_bins / _MOST_BUCKETS)).clip(0).astype(np.int64)
        self.usable = np.flatnonzero(rows.by_input.min(axis=1) < rows.by_input.max(axis=1))
        self.gains = np.zeros(len(self.n_bins))
        self.rounds: list[Grown] = []

    def advance(self) -> None:
        n_trees, depth = self.effort.round, self.effort.depth
        depths = np.full(n_trees, depth, np.uint8)
        shape, room = (n_trees, MOST_DEPTH), n_trees << depth
        trees = Trees(depths, np.zeros(shape, np.int32), *np.zeros((2, *shape), np.uint8))
        values = np.zeros((len(self.rows.scores), room), np.float32)
        grown = Grown(trees, values, np.empty(room, np.float32))
        plan, rate = self._draw_plan(), self.effort.rate_in(len(self.rounds))
        newton = _newton(self.rows, self.loss, rate)
        self.gains *= _BY_GAIN
        n_leaves = grow(self.rows, plan, newton, self._scratch(plan), grown, self.gains)
        self.rounds.append(Grown(trees, values[:, :n_leaves].copy(), grown.covers[:n_leaves]))

    def held_loss(self) -> float:
        rows, held = self.rows, slice(self.rows.n_trained, None)
        losses = self.loss.of(rows.scores[:, held], rows.targets[held])
        return float((losses * rows.weights[held]).sum(dtype=np.float64))

    def keep(self) -> None:
        self.kept = self.rounds.copy()
        self.held_scores = self.rows.scores[:, self.rows.n_trained :].copy()

    def _draw_plan(self) -> Plan:
        rng, n_trees, n_usable = self.rng, self.effort.round, len(self.usable)
        fewest, most = _INPUT_BOUNDS
        most = min(max(most, int(n_usable * _LEAST_INPUT_FRACTION)), _MOST_INPUTS)
        gains = self.gains[self.usable]
        appeal = (1 - _BY_GAIN) + _BY_GAIN * gains / (gains.mean() or 1)
        order = np.argsort(rng.standard_exponential((n_trees, n_usable)) / appeal, axis=1)
        chosen = self.usable[order[:, : min(max(n_usable // 2, fewest), most)]]
        single = self.is_category[chosen] & (rng.random(chosen.shape) < _SINGLE_LEVELS)
        directions = rng.standard_normal((n_trees, len(self.rows.scores)), np.float32)
        fewest, most = _SAMPLE_BOUNDS
        return Plan(
            inputs=chosen.astype(np.uint32),
            shifts=self.shifts[chosen],
            draws=rng.integers(256, size=chosen.shape),
            single=single,
            n_bins=self.n_bins,
            directions=directions - directions.mean(axis=1, keepdims=True),
            uniforms=self.uniforms,
            windows=rng.integers(_WINDOWS, size=n_trees),
            sample_size=float(min(max(_SAMPLE_FRACTION * self.rows.n_trained, fewest), most)),
        )

    def _scratch(self, plan: Plan) -> Scratch:
        """Room for a sample of every row. Only the pages that are used take memory."""
        n_rows, n_chosen = self.rows.n_trained, plan.inputs.shape[1]
        n_buckets = int(((plan.n_bins[plan.inputs] >> plan.shifts) + 3).sum(axis=1).max())
        n_nodes = 1 << (self.effort.depth - 1)
        return Scratch(
            sketch=np.empty((2, n_rows), np.float32),
            sample=np.empty(n_rows + 1, np.uint32),
            weighted=np.empty((2, n_rows), np.float32),
            entries=np.empty(n_rows, np.int64),
            buckets=np.empty((n_rows, n_chosen), np.uint16),
            nodes=np.empty(n_rows, np.uint8),
            moved=np.empty(n_rows + 1, np.uint32),
            bucket_of=np.empty((n_chosen, N_BINS), np.uint16),
            starts=np.empty(n_chosen + 1, np.uint32),
            histograms=np.empty((n_nodes, n_buckets), np.int64),
            totals=np.empty(n_nodes, np.int64),
            leaving=np.empty(n_nodes, np.bool_),
            gains=np.empty(n_buckets, np.float32),
            signs=np.empty(n_buckets, np.float32),
        )


def refit_leaves(rows: Rows, loss: Loss, rounds: list[Grown], effort: Effort) -> None:
    """Replace the values of a model's leaves by boosting on other rows."""
    newton = _newton(rows, loss, 0.0)
    for index, grown in enumerate(rounds):
        refit(rows, newton._replace(rate=effort.rate_in(index) * _REFIT_RATE), grown)


def _newton(rows: Rows, loss: Loss, rate: float) -> Newton:
    shape = len(rows.scores), rows.n_trained
    return Newton(
        rate=float(rate),
        ridge=_RIDGE,
        longest_step=_LONGEST_STEP if loss.is_logarithmic else np.inf,
        residuals=np.empty(shape, np.float32),
        curvatures=np.empty(shape, np.float32),
        leaves=np.empty(len(rows.targets), np.uint8),
        sums=np.empty(2 * COPIES << MOST_DEPTH, np.float32),
    )
