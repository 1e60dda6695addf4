"""A row's anomaly score, and each column's part in it.

The score has three terms: the members' mean log residual, the worst surprise to the envelope, and
the worst residual in a relation between columns. The last two are zero for nearly all normal rows.
"""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np

from lattinet._base.state import Array, require
from lattinet.columns import Feature
from lattinet.tables.geometry.coordinates import Coordinates
from lattinet.tables.geometry.members import Members
from lattinet.tables.geometry.projections import LOG_UNIT, TOP
from lattinet.tables.guard.rows._calibration import HeldOutScores
from lattinet.tables.guard.rows._envelope import BREACH, Envelope
from lattinet.tables.guard.rows._residuals import broken_bounds, gains, log_residuals

_RELATION_WEIGHT = 3.0  # A residual a quarter past its limit then makes a typical row an alarm.
_FAULT_WEIGHT = 0.5  # Lets the relations choose among columns that the members blame alike.
# The nearest of a member's first boxes is no nearer than the nearest of all 64. This many show 85%
# to 98% of normal rows to be normal, and only the other rows meet the rest.
_FIRST_BOXES = 8


class Block(NamedTuple):
    """Some rows: their `values`, rows by columns, and their `coordinates`, coordinates by rows."""

    values: np.ndarray
    coordinates: np.ndarray


class Blame(NamedTuple):
    """Rows by columns. `residuals` and `faults`, from the relations, are shares of the limit."""

    gains: np.ndarray
    surprises: np.ndarray
    residuals: np.ndarray
    faults: np.ndarray

    def total(self) -> np.ndarray:
        return self.gains + self.surprises + _FAULT_WEIGHT * self.faults


class Scorer(NamedTuple):
    """A fitted detector, short of its alarm.

    `centres` are the members' usual log residuals. A residual in a relation counts once it passes
    `residual_limit` spreads.
    """

    coordinates: Coordinates
    members: Members
    envelope: Envelope
    centres: Annotated[np.ndarray, Array("int32", ("members",))]
    residual_limit: float
    held_out: HeldOutScores

    def block(self, values: np.ndarray) -> Block:
        return Block(values, self.coordinates.of(values))

    def anomaly_scores(self, block: Block, least: float | None = None) -> np.ndarray:
        """Given the `least` score that matters, lower ones may be too high, but never above it."""
        surprises = self.envelope.worst(block.values)
        residuals = self.coordinates.relations.worst(block.coordinates) / self.residual_limit
        related = relation_scores(residuals)
        means = self._means(block.coordinates, TOP if least is None else _FIRST_BOXES)
        if least is not None and len(rows := np.flatnonzero(means + surprises + related > least)):
            means[rows] = self._means(block.coordinates.take(rows, axis=1), TOP)
        return self.held_out.restore(block.coordinates, means + surprises + related)

    def estimated(self, values: np.ndarray) -> np.ndarray:
        """Mark the missing numbers, which the members saw only as estimates."""
        return ~np.isfinite(values) & (self.envelope.scales > 0)

    def blame(self, block: Block) -> Blame:
        relations, columns = self.coordinates.relations, self.coordinates.scaling.columns
        lifted = gains(self.members, self._columns(), block.coordinates, block.values.shape[1])
        surprises, residuals, faults = np.zeros((3, *block.values.shape))
        rows, outside, scores = self.envelope.surprises(block.values)
        surprises[rows, outside] = scores
        places, spreads_off = relations.residuals(block.coordinates)
        np.maximum.at(residuals.T, columns[places], spreads_off / self.residual_limit)
        np.maximum.at(faults.T, columns, relations.faults(block.coordinates) / self.residual_limit)
        guessed = self.estimated(block.values)
        lifted[guessed] = residuals[guessed] = faults[guessed] = 0
        # A new category or an unexpected gap is the fault, whatever relations it breaks.
        faults[(surprises == BREACH).any(axis=1)] = 0
        return Blame(gains=lifted, surprises=surprises, residuals=residuals, faults=faults)

    def offers(self, block: Block, blamed: np.ndarray) -> np.ndarray:
        """Give each row's `broken_bounds` on its `blamed` column."""
        gaps = self.estimated(block.values)
        return broken_bounds(self.members, self._columns(), block.coordinates, blamed, gaps)

    def check(self, features: Sequence[Feature]) -> None:
        """Refuse a scorer that would send a compiled loop out of bounds, or makes no sense."""
        self.coordinates.check(features)
        self.members.check(len(self.coordinates.scaling.kinds))
        require((self.envelope.scales >= 0).all(), "envelope_scales_")
        require(self.residual_limit >= 1, "residual_limit_")

    def _means(self, coordinates: np.ndarray, n_boxes: int) -> np.ndarray:
        logs = log_residuals(self.members, coordinates, n_boxes)
        return (logs.sum(axis=0) - self.centres.sum()) / (LOG_UNIT * len(logs))

    def _columns(self) -> np.ndarray:
        members = self.members
        return np.where(members.weights != 0, self.coordinates.scaling.columns[members.terms], -1)


def relation_scores(residuals: np.ndarray) -> np.ndarray:
    """What residuals, given as shares of the limit, add to the anomaly score."""
    return _RELATION_WEIGHT * np.log(residuals.clip(1))
