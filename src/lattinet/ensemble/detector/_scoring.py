"""A row's oddness, and each column's part in it.

Oddness has three parts: the members' mean log residual, the worst surprise to the envelope, and
the worst strain on a relation between columns. The last two are zero for nearly all normal rows.
"""

from typing import NamedTuple

import numpy as np

from lattinet.ensemble._cells import LOG_UNIT, LOGS, TOP, project
from lattinet.ensemble._coordinates import Coordinates
from lattinet.ensemble._relations import held_out_strains
from lattinet.ensemble.detector._calibration import (
    Roll,
    call_roll,
    count_copies,
    held_out_residuals,
)
from lattinet.ensemble.detector._envelope import BREACH, Envelope
from lattinet.ensemble.detector._members import Members, least_logs

_STRAINED_SHARE, _LEAST_STRAIN_LIMIT = 0.0125, 3.0
_STRAIN_WEIGHT, _FAULT_WEIGHT = 3.0, 0.5


class Blame(NamedTuple):
    """Rows by columns, for each part of the oddness. The last two are shares of the limit."""

    reliefs: np.ndarray
    surprises: np.ndarray
    strains: np.ndarray
    faults: np.ndarray

    def total(self) -> np.ndarray:
        return self.reliefs + self.surprises + _FAULT_WEIGHT * self.faults


class Scorer(NamedTuple):
    """A fitted detector, short of its alarm. `centres` are the members' usual log residuals."""

    known: Coordinates
    members: Members
    envelope: Envelope
    centres: np.ndarray
    strain_limit: float
    roll: Roll

    def oddness(self, values: np.ndarray) -> np.ndarray:
        coordinates = self.known.of(values)
        logs = self.members.log_residuals(coordinates)
        residuals = (logs.sum(axis=0) - self.centres.sum()) / (LOG_UNIT * len(logs))
        strains = self.known.relations.worst(coordinates) / self.strain_limit
        oddness = residuals + self.envelope.worst(values) + overstrain(strains)
        return self.roll.restore(coordinates, oddness)

    def estimated(self, values: np.ndarray) -> np.ndarray:
        """Mark the missing numbers, which the members saw only as estimates."""
        return np.isnan(values) & (self.envelope.scales > 0)

    def blame(self, values: np.ndarray) -> Blame:
        coordinates = self.known.of(values)
        reliefs = self._reliefs(coordinates, values.shape[1])
        surprises, strains, faults = np.zeros((3, *values.shape))
        rows, columns, scores = self.envelope.surprises(values)
        surprises[rows, columns] = scores
        places, spreads_off = self.known.relations.strains(coordinates)
        np.maximum.at(strains.T, self.known.columns[places], spreads_off / self.strain_limit)
        mendable = self.known.relations.faults(coordinates)
        np.maximum.at(faults.T, self.known.columns, mendable / self.strain_limit)
        guessed = self.estimated(values)
        reliefs[guessed] = strains[guessed] = faults[guessed] = 0
        # A new category or an unexpected gap is the fault, whatever relations it upsets.
        faults[(surprises == BREACH).any(axis=1)] = 0
        return Blame(reliefs, surprises, strains, faults)

    def _reliefs(self, coordinates: np.ndarray, width: int) -> np.ndarray:
        """Give how far the mean log residual falls when the bounds on each column are lifted.

        The nearest cell is found afresh, so it is the one that the rest of the row resembles.
        """
        totals = np.zeros((width, coordinates.shape[1]), np.int64)
        for terms, weights, bounds, penalties in self.members.each():
            values = project(coordinates, terms, weights)
            whole = least_logs(values, bounds, penalties, LOGS)
            used = np.where(weights != 0, self.known.columns[terms], -1)
            for column in np.unique(used[used >= 0]):
                lifted, touching = bounds.copy(), (used == column).any(axis=1)
                lifted[:, 0, touching], lifted[:, 1, touching] = 0, TOP
                totals[column] += whole - least_logs(values, lifted, penalties, LOGS)
        return totals.T / (LOG_UNIT * len(self.centres))


def overstrain(strains: np.ndarray) -> np.ndarray:
    """The oddness that strains add, given as shares of the limit."""
    return _STRAIN_WEIGHT * np.log(strains.clip(1))


def calibrate(
    known: Coordinates,
    seen: np.ndarray,
    coordinates: np.ndarray,
    logs: np.ndarray,
    surprises: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float, Roll]:
    """Give the training rows' held-out oddness, and a `Scorer`'s last three fields."""
    prints, copies = count_copies(coordinates)
    judged, residuals, centres = held_out_residuals(logs, seen, copies == 1)
    strains = held_out_strains(coordinates, known.columns)
    limit = max(float(np.quantile(strains, 1 - _STRAINED_SHARE)), _LEAST_STRAIN_LIMIT)
    oddness = residuals + (surprises + overstrain(strains / limit))[judged]
    return oddness, centres, limit, call_roll(prints[judged], copies[judged], oddness)
