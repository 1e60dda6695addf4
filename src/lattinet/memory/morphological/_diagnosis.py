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


@dataclass(frozen=True)
class Margins:
    """For each probe: its coded limits, the inputs past them, and the outputs that fall short."""

    limits: np.ndarray
    past_limit: np.ndarray
    unsupported: np.ndarray

    @classmethod
    def measure(
        cls, recaller: Recaller, coding: Coding, Z: Table, Y: Table, n_jobs: int | None
    ) -> "Margins":
        exact = recaller.store.whole and coding.is_whole(Z) and coding.is_whole(Y)

        def eased(coded: np.ndarray, direction: int) -> np.ndarray:
            """Move a term by its rounding allowance, in the direction that favours recall."""
            if coding.logarithmic:
                return coded + direction * _LOG_SLACK
            return coded if exact else coded * (1 + direction * _RELATIVE_SLACK * np.sign(coded))

        probes, targets = coding.inputs(Z.values), coding.outputs(Y.values)
        limits, generous = np.full((2, *probes.shape), np.inf)
        reached, lifted = np.empty(targets.shape), eased(probes, 1)
        for band in recaller.store.bands():
            weights = recaller.weights(band)
            _tighten(limits, targets[:, band], weights, n_jobs)
            _tighten(generous, eased(targets[:, band], 1), eased(weights, -1), n_jobs)
            reached[:, band] = product(lifted, eased(weights, 1), "max_plus", n_jobs)
        return cls(
            limits=limits,
            past_limit=eased(probes, -1) > generous,
            unsupported=reached < eased(targets, -1),
        )

    @property
    def recalled(self) -> np.ndarray:
        return ~np.asarray(self.past_limit.any(axis=1) | self.unsupported.any(axis=1))

    def records(
        self, probes: np.ndarray, coding: Coding, inputs: list[str], outputs: list[str]
    ) -> list[RecallDiagnosis]:
        limits = coding.to_inputs(self.limits)
        input_names, output_names = np.array(inputs, object), np.array(outputs, object)
        return [
            RecallDiagnosis(row=row, recalled=True)
            if recalled
            else RecallDiagnosis(
                row=row,
                recalled=False,
                past_limit=tuple(input_names[self.past_limit[row]]),
                values=tuple(probes[row, self.past_limit[row]].tolist()),
                limits=tuple(limits[row, self.past_limit[row]].tolist()),
                unsupported=tuple(output_names[self.unsupported[row]]),
            )
            for row, recalled in enumerate(self.recalled)
        ]


def coded_limits(recaller: Recaller, targets: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """The highest coded value of each input that lifts no output above its target."""
    limits = np.full((len(targets), recaller.store.shape[0]), np.inf)
    for band in recaller.store.bands():
        _tighten(limits, targets[:, band], recaller.weights(band), n_jobs)
    return limits


def _tighten(
    limits: np.ndarray, targets: np.ndarray, weights: np.ndarray, n_jobs: int | None
) -> None:
    product(targets, -weights.T, "min_plus", n_jobs, into=limits)
