"""Finding the stored image behind a probe that was shifted or resized, and weighing the match."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lattinet._kernels.threads import batches, run
from lattinet.memory.robust._correlation import MATCH, climb, overlay
from lattinet.memory.robust._images import unit_colours
from lattinet.memory.robust._pyramid import REACH, Band, detail_of, plan

# How many patterns go on to each finer level.
_BEAMS = (192, 24, 6)
# The winner must beat this many rivals. More would change nothing, since the closest decides.
_RIVALS = 5
# Detail stays within about 5, so this many steps to a unit fill a byte.
_CODES = 24
# The filters make about this many neighbouring pixels as good as one independent sample.
_PIXELS_A_SAMPLE = 7.0
# This many pixels away, a pattern shares only lines and long edges with itself.
_SIDELOBE = 4.0
# The nats by which the winner must beat each rival. Under 1% of mirrored photographs manage it.
MARGIN = 3.5
# Two images whose detail nowhere differs by more than this are one picture, saved twice. A changed
# digit on a page moves it further.
_SAME = 0.2
# Scattered values keep this much weight, in case a probe has no others.
_LEAST_WEIGHT = 0.02


class Alignment(NamedTuple):
    """The likeliest pattern, and the probe's shift as fractions of its height and width."""

    pattern: int
    evidence: float
    above_chance: bool
    correlation: float
    down: float
    across: float
    distance: float  # The shift's length on the finest grid.


class Aligner:
    """The detail of each stored image, at one byte a pixel. Images may have any size."""

    def __init__(
        self, images: Sequence[np.ndarray], shape: Sequence[int], n_jobs: int | None
    ) -> None:
        self.levels = plan(shape[0], shape[1])
        self.stored = np.empty((len(images), self.levels["length"].sum()), np.int8)
        self.norms = np.empty((len(self.levels), len(images)))
        # How common the two extreme values are in a stored image, judged on sixteen of them.
        some = map(unit_colours, images[:: -(-len(images) // 16)])
        self.usual = np.mean([(np.mean(image == 0), np.mean(image == 1)) for image in some], axis=0)

        def fill(part: slice) -> None:
            for index in range(part.start, part.stop):
                detail = detail_of(unit_colours(images[index]), [], self.levels)
                detail = np.rint(_CODES * detail)
                self.stored[index] = detail.clip(-127, 127)
                self.norms[:, index] = np.sqrt(np.add.reduceat(detail**2, self.levels["start"])) + 1

        run(fill, batches(len(images), 10 * self.stored.size, n_jobs, 64), n_jobs)

    def align(self, image: np.ndarray) -> Alignment:
        """Search, and if that recognises nothing, search again without the commonest values."""
        image = unit_colours(image)
        found = self._search(detail_of(image, _extreme_bands(image, self.usual), self.levels))
        if found.evidence <= 0 and (band := _commonest_band(image)):
            again = self._search(detail_of(image, [band], self.levels))
            found = again if again.evidence > 0 else found
        return found

    def _search(self, probe: np.ndarray) -> Alignment:
        levels = self.levels
        matches = np.zeros(len(self.stored), MATCH)
        matches["pattern"] = np.arange(len(matches))
        leaders = []
        for depth, level in enumerate(levels):
            if depth:
                matches = matches[: _BEAMS[depth - 1]].copy()
                matches["down"] *= level["height"] / levels[depth - 1]["height"]
                matches["across"] *= level["width"] / levels[depth - 1]["width"]
            climb(probe, self.stored, self.norms[depth], level, matches)
            matches = matches[np.argsort(-matches["score"], kind="stable")]
            leaders.append(matches[: 1 + _RIVALS])
        found = self._evidence(probe, levels[-1], leaders[-1])
        if found.evidence <= 0 and len(levels) > 1:
            # A blurred copy has lost its finest detail, but may be known on the level before.
            coarser = self._evidence(probe, levels[-2], leaders[-2])
            if coarser.pattern == found.pattern and coarser.evidence > 2 * MARGIN:
                return coarser
        return found

    def _evidence(self, probe: np.ndarray, level: np.record, matches: np.ndarray) -> Alignment:
        """The winner must beat chance, and each rival by half as much as a true copy would.

        A copy with correlation c has c * r with a rival whose correlation with the winner is r.
        A new image has about c with both, whatever background they share.
        """
        scores, _ = overlay(probe, self.stored, level, matches)
        matches = matches[np.argsort(-scores, kind="stable")]
        codes = self.stored[matches["pattern"], -self.levels[-1]["length"] :].astype(np.int16)
        rivals = np.flatnonzero(np.abs(codes - codes[0]).max(axis=1) > _SAME * _CODES)
        matches = matches[[0, *rivals, 0, 0]]
        # The winner out of place is a rival too, which matters when little else is stored.
        for sidelobe, axis in zip(matches[-2:], ("down", "across"), strict=True):
            sidelobe[axis] -= math.copysign(_SIDELOBE, sidelobe[axis])
        scores, likeness = overlay(probe, self.stored, level, matches)
        best, likeness = max(scores[0], 1e-9), likeness[1:].clip(0)

        samples = level["height"] * level["width"] / _PIXELS_A_SAMPLE
        # Interpolation alone leaves 5% of the detail unexplained.
        strength = samples * best**2 / max(1 - best**2, 0.05) / 2
        against_chance = strength - math.log(len(self.stored) * (1 + samples * 4 * REACH**2)) - 2
        # A normal law's log-likelihood ratio, for a lead of c * (1 - r) against a lead of 0.
        leads = 1 - scores[1:] / best - (1 - likeness) / 2
        against_rivals = strength * leads.min() - MARGIN
        pattern, down, across, _ = matches[0].item()
        return Alignment(
            pattern=pattern,
            evidence=float(min(against_chance, against_rivals)),
            above_chance=bool(against_chance > 0),
            correlation=best,
            down=down / level["height"],
            across=across / level["width"],
            distance=math.hypot(down, across),
        )


def _extreme_bands(image: np.ndarray, usual: np.ndarray) -> list[Band]:
    """Weigh the two extreme values, which is where erosion, dilation and impulses leave pixels.

    One loses weight if it is commoner than `usual`, and scattered too: salt is, and a sky is not.
    """
    seen = image == image
    pairs, hits = seen[:, 1:] & seen[:, :-1], (image == 0, image == 1)
    rates = np.array([np.count_nonzero(hit) + 1 for hit in hits]) / (np.count_nonzero(seen) + 3)
    borders = np.array([np.count_nonzero((hit[:, 1:] != hit[:, :-1]) & pairs) for hit in hits])
    scatter = borders / (np.count_nonzero(pairs) + 1) / (2 * rates * (1 - rates))
    genuine = usual / rates * (1 - rates.sum()) / max(1 - usual.sum(), 1e-3)
    weights = np.maximum(genuine, 1 - scatter).clip(_LEAST_WEIGHT, 1)
    return [(0, 0, weights.item(0)), (1, 1, weights.item(1))]


def _commonest_band(image: np.ndarray) -> Band | None:
    """A narrow band that holds most values, as when erased pixels got a little noise on top."""
    values = image.ravel()[:: image.size // 4096 | 1]
    values = values[values == values]
    if not values.size:
        return None
    middle = float(np.median(values))
    reach = 5 * float(np.median(np.abs(values - middle)))  # Over three standard deviations.
    return (middle - reach, middle + reach, 0) if 0 < reach < 0.25 else None
