"""The cells, as a part of a classifier."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from lattinet._base.state import Array, require, within
from lattinet._holdout import deal_folds
from lattinet._kernels.boxes import PROJECTIONS
from lattinet._kernels.budget import ensure_room
from lattinet._kernels.threads import run, run_rows, spans
from lattinet._text import count
from lattinet.columns import Feature
from lattinet.tables.geometry.choosing import choose_coordinates
from lattinet.tables.geometry.coordinates import Coordinates
from lattinet.tables.geometry.members import Members
from lattinet.tables.geometry.projections import LOG_UNIT
from lattinet.tables.learners.boxes._growing import SAMPLE_ROWS, Forest, grow_members
from lattinet.tables.learners.boxes._means import TargetMeans
from lattinet.tables.learners.boxes._splitting import REGION, Nodes
from lattinet.tables.learners.boxes._voting import Regions, Voters
from lattinet.tables.learners.part import Task

# Each member leaves out one fold, in turn. A box remembers only rows that it has seen, so the
# cells deal the task's groups into more folds than other parts do.
_FOLDS = 12
_CALIBRATION_ROWS = 256  # From each fold. Plenty for one number.
_BLOCK_ROWS = 1984  # Whole tiles. A power of two would make rows collide in the cache.
_MEMBER_WORK = 100  # About the scalar operations' worth of time that a member spends on a row.
_SHARPNESSES = np.geomspace(1 / 16, 16, 65)  # From labels that are noise to ones that are certain.
_USUAL_SHARPNESS = 3.0
# The quantile of a class's weights from which a row is always kept. Were it the greatest, one
# heavy row would crowd out all the rest.
_FULL_WEIGHT = 0.9
_GOLDEN = (5**0.5 - 1) / 2  # Its multiples spread evenly over 0 to 1, however many are taken.


@dataclass(frozen=True)
class BoxEnsemble:
    """Members that each cut the rows into boxes of one class, and vote for the nearest.

    A row's residual for a class is the max-plus product ::

        min over its boxes of (penalty + max over projections of max(low - value, value - high))

    A member's vote is how far the logarithm of that lies under that of 20 times the least. The
    logits are `offsets` plus `sharpness` times the mean vote.
    """

    coordinates: Coordinates
    members: Members
    forest: Forest
    sharpness: float
    offsets: Annotated[np.ndarray, Array("float64", ("classes",))]

    @classmethod
    def fit(
        cls,
        task: Task,
        n_members: int = 60,
        *,
        most_boxes: int = 10_000,
        region_boxes: float = np.inf,
        score_all: bool = True,
    ) -> tuple[Self, np.ndarray]:
        """Give the part, and rows' scores by the members that never saw their group.

        A member has about `most_boxes` at most, of which a row meets about `region_boxes` at most.
        Without `score_all`, only a sample is scored.
        """
        ensure_room("The votes", _BLOCK_ROWS, task.n_classes, "Is the target really a class?")
        values, rng = task.values, task.rng
        sample = values[rng.permutation(len(values))[:SAMPLE_ROWS]]
        coordinates = choose_coordinates(values, task.features, sample, supervised=True)
        chances, offsets = _resampling(task)
        folds = _deal_folds(task, chances == 1)
        if means := TargetMeans.fit(task, folds):
            coordinates = means.added_to(coordinates, sample)
        phases = None if chances.min() == 1 else rng.random(len(values))

        def rows_of(member: int) -> np.ndarray:
            kept = folds != member % _FOLDS
            if phases is not None:
                kept &= (phases + member * _GOLDEN) % 1 < chances
            return np.flatnonzero(kept)

        grown = grow_members(
            task, coordinates.of(values), rows_of, n_members, most_boxes, region_boxes
        )
        part = cls(coordinates, *grown, sharpness=1.0, offsets=offsets)

        held = [
            rng.permutation(np.flatnonzero(folds == fold)) for fold in range(min(_FOLDS, n_members))
        ]
        votes = np.full((len(values), task.n_classes), np.nan)

        _ = part.regions  # Laid out once, before the threads need it.

        def score(fold: int) -> None:
            fresh = means.without(fold, coordinates) if means else coordinates
            voters = part.voters(np.arange(fold, n_members, _FOLDS))
            rows = held[fold][: None if score_all else _CALIBRATION_ROWS]
            for block in spans(len(rows), _BLOCK_ROWS):
                votes[rows[block]] = part._votes(voters, fresh.of(values[rows[block]]))

        run(score, range(len(held)), task.n_jobs if len(values) > 4 * _BLOCK_ROWS else 1)
        rows = np.concatenate([each[:_CALIBRATION_ROWS] for each in held])
        sharpness = _sharpness(votes[rows], offsets, task.targets[rows], task.unit_weights()[rows])
        votes *= sharpness
        votes += offsets
        return replace(part, sharpness=sharpness), votes

    def scores(self, values: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """Give rows by classes: the logits."""
        votes = np.empty((len(values), len(self.offsets)))

        def fill(rows: slice) -> None:
            votes[rows] = self._votes(self._everyone, self.coordinates.of(values[rows]))

        run_rows(fill, len(values), _MEMBER_WORK * self.n_models, n_jobs, _BLOCK_ROWS)
        return self.sharpness * votes + self.offsets

    @property
    def n_models(self) -> int:
        return len(self.forest.roots)

    def first(self, n_models: int) -> Self:
        """Only the first members, which must be fewer than all."""
        members, forest, kept = self.members, self.forest, slice(n_models)
        boxes, nodes = slice(members.stops[n_models - 1]), slice(forest.roots[n_models])
        return replace(
            self,
            members=Members(
                *(each[kept].copy() for each in members[:3]),
                *(each[boxes].copy() for each in members[3:]),
            ),
            forest=Forest(
                forest.roots[kept].copy(),
                Nodes(*(each[nodes].copy() for each in forest.nodes)),
                *(each[boxes].copy() for each in forest[2:]),
            ),
        )

    def voters(self, among: np.ndarray) -> Voters:
        """Some of the members, whose votes are added together."""
        members, lines = self.members, np.zeros(len(among), np.intp)
        return Voters(self.forest.roots[among], members.terms[among], members.weights[among], lines)

    @cached_property
    def regions(self) -> Regions:
        return Regions.of(self.members, self.forest)

    @cached_property
    def _everyone(self) -> Voters:
        return self.voters(np.arange(self.n_models))

    def describe(self) -> str:
        members, boxes = len(self.members.terms), len(self.members.bounds)
        return (
            f"{count(members, 'member')} with {count(boxes, 'cell')} in all, "
            f"on {PROJECTIONS} projections each"
        )

    def check(self, features: Sequence[Feature], n_outputs: int) -> None:
        """Refuse a loaded part that would send a compiled loop out of bounds."""
        self.coordinates.check(features)
        self.members.check(len(self.coordinates.scaling.kinds))
        forest, nodes, n_nodes = self.forest, self.forest.nodes, len(self.forest.nodes.projections)
        require(len(forest.roots) == len(self.members.stops), "cells_forest_roots_")
        require(len(forest.classes) == len(self.members.bounds), "cells_forest_classes_")
        require(len(self.offsets) == n_outputs, "cells_offsets_")
        require(0 < self.sharpness <= _SHARPNESSES[-1], "cells_sharpness_")
        require(within(forest.classes, 0, n_outputs), "cells_forest_classes_")
        require(within(forest.roots, 0, n_nodes), "cells_forest_roots_")
        # A fork's children come after it, so every descent ends.
        is_fork = (nodes.lefts > np.arange(n_nodes)) & (nodes.lefts < n_nodes - 1)
        is_region = (nodes.starts >= 0) & (nodes.starts < nodes.stops)
        is_region &= nodes.stops <= len(forest.classes)
        sound = np.where(nodes.projections == REGION, is_region, is_fork).all()
        require(sound and within(nodes.projections, REGION, PROJECTIONS), "cells_forest_nodes_")

    def _votes(self, voters: Voters, placed: np.ndarray) -> np.ndarray:
        """Give rows by classes: the mean vote, on coordinates by rows."""
        totals = self.regions.vote(voters, placed, len(self.offsets))
        return totals[0] / (LOG_UNIT * len(voters.roots))


def _resampling(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """Turn weights into each row's chance to be in a member, and an offset for each class's logit.

    Boxes cannot be weighted, so a row that is light for its class is left out of some members. A
    kept row then stands for its class's full weight, which the offset restores.
    """
    weights, labels = task.unit_weights(), task.targets
    if weights.min() == weights.max():
        return np.ones(len(labels)), np.zeros(task.n_classes)
    sizes = np.bincount(labels, minlength=task.n_classes)
    ranks = np.cumsum(sizes) - 1 - ((1 - _FULL_WEIGHT) * sizes).astype(int)
    full = weights[np.lexsort((weights, labels))[ranks]].clip(np.finfo(float).tiny)
    return (weights / full[labels]).clip(max=1), np.log(full)


def _deal_folds(task: Task, always_kept: np.ndarray) -> np.ndarray:
    """Give each row's fold, or -1 for rows without which some member would lack their class."""
    labels, n_classes = task.targets, task.n_classes
    folds = deal_folds(task.groups, _FOLDS, task.rng, labels)
    counts = np.bincount((labels * _FOLDS + folds)[always_kept], minlength=n_classes * _FOLDS)
    confined = np.count_nonzero(counts.reshape(n_classes, _FOLDS), axis=1) == 1
    return np.where(confined[labels] & always_kept, -1, folds)


def _sharpness(
    votes: np.ndarray, offsets: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> float:
    """The sharpness with the least log loss on held-out votes. A weak prior steadies small data."""
    votes, own = votes.T.copy(), (labels, np.arange(len(labels)))

    def loss(sharpness: float) -> float:
        logits = sharpness * votes + offsets[:, None]
        logits -= logits.max(axis=0)
        surprises = np.log(np.exp(logits).sum(axis=0)) - logits[own]
        return (weights * surprises).sum() + 2 * np.log(sharpness / _USUAL_SHARPNESS) ** 2

    # The loss has one minimum, so look for the first step at which it rises.
    def rises(step: int) -> bool:
        return loss(_SHARPNESSES[step + 1]) >= loss(_SHARPNESSES[step])

    return float(_SHARPNESSES[bisect_left(range(len(_SHARPNESSES) - 1), True, key=rises)])
