"""The search for one probe: shortlist, score each kind of damage, and test the winner."""

from typing import NamedTuple

import numpy as np

from lattinet._kernels.compile import compiled, inner
from lattinet._kernels.lanes import (
    WIDTH,
    Lanes,
    highest,
    if_less,
    in_lane,
    load,
    maximum,
    numbers,
    store,
    total,
)
from lattinet._kernels.vector import aligned
from lattinet.memory.robust._cells import (
    DECISIVE,
    FINEST,
    TRIAL,
    Fit,
    chances_by_column,
    chances_by_probe,
)
from lattinet.memory.robust._codebook import Codebook
from lattinet.memory.robust._curves import BLUR, LIGHT, TONE, CurveTerms, fill_terms
from lattinet.memory.robust._evidence import (
    against_blend,
    chance_score,
    evidence,
    leader,
    runner_up,
)
from lattinet.memory.robust._lattice import score_lattice
from lattinet.memory.robust._noise import NOISE, ROOT, VALUE, Noise, score_noise
from lattinet.memory.robust._screen import N_COSTS, shortlist

# Each kind of damage after the first, which is `score_lattice`'s, and what `explain` calls it.
# The likeliest come first, since a decisive kind ends the search. A table has fewer cells to pay
# for a parameter with, so its penalties are higher.
_PIXEL_NOISES = {
    "added noise": Noise(penalty=0.0),
    "added noise and replaced cells": Noise(width=0.05, inliers=0.4, rounds=4, weighted=True),
    "a change of tone": Noise(offset=1.0, first=0.25, second=0.02, rounds=4),
    "shot noise": Noise(follows=ROOT, rounds=2),
    "blur": Noise(curve=BLUR, first=1.0, second=1.0),
    "uneven light": Noise(curve=LIGHT, offset=1.0, first=0.25, second=0.25),
}
_TABLE_NOISES = {
    "added noise": Noise(penalty=0.0),
    "added noise and replaced cells": Noise(width=0.1, inliers=0.6, rounds=2),
    "noise in proportion to the value": Noise(follows=VALUE, rounds=1, penalty=3.0),
    "a gain or an offset": Noise(offset=100.0, first=0.1, rounds=1, penalty=3.0),
}

RESULT = np.dtype(
    [
        ("pattern", np.int64),
        ("evidence", np.float64),
        ("kind", np.int64),
        ("lead", np.float64),  # Over the runner-up, or over chance if that does better.
        ("shortlist", np.int64, WIDTH),
        ("scores", np.float32, WIDTH),
    ]
)


class _Workspace(NamedTuple):
    """Working arrays, so that the compiled code allocates nothing."""

    cells: np.ndarray  # The probe's cells that are not missing.
    costs: np.ndarray
    whole: np.ndarray  # The shortlist, in every column.
    values: np.ndarray  # The shortlist, in the columns of `cells`.
    spare: np.ndarray
    terms: CurveTerms
    fits: tuple[Fit, Fit]  # The best kind's, and that of the kind being tried.
    gram: np.ndarray


def damage_names(pixels: bool) -> list[str]:
    """What each `kind` of a result is called."""
    noises = _PIXEL_NOISES if pixels else _TABLE_NOISES
    return ["erosion, dilation or replaced cells", *noises]


def search(book: Codebook, probes: np.ndarray) -> np.ndarray:
    """Give a `RESULT` on each probe. Its patterns are numbered as they were stored."""
    values, size = book.standardised(probes), len(book.columns)
    cells = np.tile(book.cells, (len(values), 1))
    cells["value"] = values
    if book.pixels:
        chances_by_probe(values, values.argsort(), cells)
    else:
        chances_by_column(values, book.ranked, cells)
    whole, seen, t, u, *fits = aligned((8, size, WIDTH), np.float32)
    work = _Workspace(
        cells=np.empty_like(book.cells),
        costs=aligned((len(book.blocks), N_COSTS, WIDTH), np.float32),
        whole=whole,
        values=seen,
        spare=aligned((3, size, WIDTH), np.float32),
        terms=CurveTerms(t, u),
        fits=(Fit(*fits[:2]), Fit(*fits[2:])),
        gram=aligned((WIDTH + 1, WIDTH), np.float32),
    )
    # The kinds that need a grid come last, so leaving them out renumbers no other.
    kinds = (_PIXEL_NOISES if book.pixels else _TABLE_NOISES).values()
    noises = np.array([each for each in kinds if each.curve == TONE or book.neighbours.size], NOISE)
    results = np.zeros(len(values), RESULT)
    _search(cells, book, noises, work, results)
    for field in "pattern", "shortlist":
        results[field] = book.rows[results[field]]
    return results


@compiled(_nrt=False)
def _search(
    probes: np.ndarray, book: Codebook, noises: np.ndarray, work: _Workspace, results: np.ndarray
) -> None:
    n_patterns, values, (fit, other_fit) = len(book.rows), work.values, work.fits
    present = if_less(numbers(), n_patterns, 1, 0)
    absent = if_less(numbers(), n_patterns, 0, -np.inf)
    for row in range(len(probes)):
        seen = 0
        for cell in probes[row]:
            work.cells[seen] = cell
            seen += cell.value != np.inf
        cells, result = work.cells[:seen], results[row]
        if not seen:
            result.evidence = -chance_score(n_patterns, seen)
            continue

        # A few cells are enough to find a largely intact pattern. If they fail, screen them all.
        try_few = n_patterns >= 2 * TRIAL and seen >= 3 * TRIAL
        for screened in (TRIAL if try_few else seen, seen):
            _fill_shortlist(cells, screened, book, work, result.shortlist)
            scores, best_trial = score_lattice(cells, values, fit)
            scores += absent
            is_clear = _is_clear(cells, values, scores)
            if is_clear or screened == seen:
                break

        gain, curved, blend = 1.0, False, -np.inf
        for kind in range(len(noises) + 1):
            last = is_clear or kind == len(noises)
            if last:
                # A blend of several rivals explains a new image better if its tone is refitted.
                curved |= not book.ranked.size and n_patterns > 3
            else:
                noise = noises[kind]
                if noise.first or not kind:
                    fill_terms(cells, work.whole, book.neighbours, noise, work.spare, work.terms)
                found, first, best_trial = score_noise(
                    cells, values, work.terms, other_fit, noise, best_trial
                )
                improved = highest(found + absent) > highest(scores)
                scores = maximum(found + absent, scores)
                if not improved:
                    continue
                result.kind, fit, other_fit = kind + 1, other_fit, fit
                gain = 1.0 + (noise.curve == TONE) * total(in_lane(leader(scores), first, 0))
                curved = noise.offset + noise.first > 0
                if highest(scores) - runner_up(scores) < DECISIVE or n_patterns <= WIDTH:
                    continue
            blend = against_blend(
                cells, values, fit, leader(scores), present, gain, curved, work.spare[0], work.gram
            )
            # If the rivals do not explain the leader's residual, no further kind will favour them.
            if last or blend > DECISIVE / 3:
                break

        store(result.scores, 0, scores)
        result.lead = max(highest(scores) - max(runner_up(scores), 0), 0)
        result.pattern = result.shortlist[leader(scores)]
        result.evidence = evidence(cells, values, scores, present, blend, n_patterns)


@inner(forceinline=True)
def _fill_shortlist(
    cells: np.ndarray, screened: int, book: Codebook, work: _Workspace, chosen: np.ndarray
) -> None:
    """Choose sixteen patterns by the first `screened` cells, and bring their values into `work`."""
    whole, blocks = work.whole, book.blocks
    shortlist(cells[:screened], blocks, len(book.rows), work.costs, chosen)
    for place in range(WIDTH):
        block, lane = divmod(chosen[place], WIDTH)
        for column in range(len(whole)):
            whole[column, place] = blocks[block, column, lane]
    for j in range(len(cells)):
        store(work.values, j, load(whole, cells[j].column))


@inner
def _is_clear(cells: np.ndarray, values: np.ndarray, scores: Lanes) -> bool:
    """Whether the leader has every cell intact, or many and a decisive lead."""
    first = leader(scores)
    intact = changed = 0.0
    for j, cell in enumerate(cells):
        same = abs(values[j, first] - cell.value) < FINEST
        intact += cell.trust * same
        changed += cell.trust * (not same)
    lead = highest(scores) - runner_up(scores)
    return not changed or (intact > changed / 3 and lead > max(DECISIVE, highest(scores) / 3))
