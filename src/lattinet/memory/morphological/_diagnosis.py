"""Why a recall worked or failed: Theorems 2 and 5 of the LEMAM paper, on the coded scale."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from lattinet._base import Table
from lattinet._kernels.product import product
from lattinet._records import Record
from lattinet._text import listing, number
from lattinet.memory.morphological._coding import Coding
from lattinet.memory.morphological._recall import Recaller

# What counts as equal: a distance on the log scales, and a fraction of each term on others.
_RELATIVE_SLACK, _LOG_SLACK = 1e-13, 1e-10
_NAMED = 4  # More names would bury the sentence.


@dataclass(frozen=True)
class RecallDiagnosis(Record):
    """Whether one probe recalls its target.

    `past_limit` names the inputs that pass their noise limit, with their `values` and `limits`.
    `unsupported` names the outputs that no input carries as far as their target.
    """

    row: int
    recalled: bool
    past_limit: tuple[str, ...] = ()
    values: tuple[float, ...] = ()
    limits: tuple[float, ...] = ()
    unsupported: tuple[str, ...] = ()

    @property
    def reason(self) -> str:
        """The sentence, without the row."""
        if self.recalled:
            return "recalls its target"
        past = zip(self.past_limit, self.values, self.limits, strict=True)
        causes = [
            f"{name} is {number(value)}, {'above' if value > limit else 'below'} its limit of "
            f"{number(limit)}"
            for name, value, limit in islice(past, _NAMED)
        ]
        if len(self.past_limit) > _NAMED:
            causes.append(f"{len(self.past_limit):,} inputs in all pass their limits")
        if self.unsupported:
            causes.append(f"no input supports {listing(self.unsupported, _NAMED)}")
        return "misses its target: " + "; ".join(causes)

    def sentence(self) -> str:
        return f"Row {self.row} {self.reason}."


def faults(
    recaller: Recaller, coding: Coding, Z: Table, Y: Table, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Flag each probe's inputs that are past their limits, and its outputs that fall short."""
    exact = recaller.store.whole and coding.is_whole(Z) and coding.is_whole(Y)

    def eased(coded: np.ndarray, direction: int) -> np.ndarray:
        """Move a term by its rounding allowance, in the direction that favours recall."""
        if coding.logarithmic:
            return coded + direction * _LOG_SLACK
        return coded if exact else coded * (1 + direction * _RELATIVE_SLACK * np.sign(coded))

    probes, targets = coding.inputs(Z.values), coding.outputs(Y.values)
    limits, reached = np.full(probes.shape, np.inf), np.empty(targets.shape)
    lifted = eased(probes, 1)
    for band in recaller.store.bands():
        weights = recaller.weights(band)
        product(eased(targets[:, band], 1), -eased(weights, -1).T, "min_plus", n_jobs, into=limits)
        reached[:, band] = product(lifted, eased(weights, 1), "max_plus", n_jobs)
    return eased(probes, -1) > limits, reached < eased(targets, -1)


def coded_limits(recaller: Recaller, targets: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """The highest coded value of each input that lifts no output above its target."""
    limits = np.full((len(targets), recaller.store.shape[0]), np.inf)
    for band in recaller.store.bands():
        product(targets[:, band], -recaller.weights(band).T, "min_plus", n_jobs, into=limits)
    return limits
