"""From probes to a verdict on each: shortlist, weigh every kind of damage, and test the winner."""

import math
from typing import NamedTuple

import numpy as np

from lattinet._kernels.compile import compiled
from lattinet.memory.robust.cells import FINEST, read_pixels, read_table
from lattinet.memory.robust.codebook import Codebook, aligned
from lattinet.memory.robust.damage import (
    BLUR,
    LIGHT,
    NOISE,
    ROOT,
    TONE,
    UNIT,
    VALUE,
    Noise,
    fill_terms,
    weigh_lattice,
    weigh_noise,
)
from lattinet.memory.robust.evidence import against_blend, from_exact_cells
from lattinet.memory.robust.grid import blur
from lattinet.memory.robust.lanes import (
    WIDTH,
    Lanes,
    highest,
    if_less,
    in_lane,
    inner,
    lanes,
    load,
    most,
    numbers,
    store,
    total,
)
from lattinet.memory.robust.screen import N_COSTS, measure, shortlist

# Each kind of damage after the first, which is `weigh_lattice`'s, and what `explain` calls it.
_PIXEL_NOISES = (
    ("added noise", Noise(price=0.0)),
    ("added noise and replaced cells", Noise(width=0.05, share=0.4, rounds=4, wary=True)),
    ("an offset", Noise(offset=1.0)),
    ("a change of tone", Noise(offset=1.0, first=0.25, second=0.02, rounds=4)),
    ("noise in proportion to the value", Noise(follows=VALUE, rounds=2)),
    ("shot noise", Noise(follows=ROOT, rounds=2)),
    ("blur", Noise(curve=BLUR, first=1.0, second=1.0)),
    ("uneven light", Noise(curve=LIGHT, offset=1.0, first=0.25, second=0.25)),
)
_TABLE_NOISES = (
    ("added noise", Noise(price=0.0)),
    ("added noise and replaced cells", Noise(width=0.1, share=0.6, rounds=2)),
    ("noise in proportion to the value", Noise(follows=VALUE, rounds=1, price=3.0)),
    ("added noise", Noise(follows=UNIT, rounds=1, price=3.0)),
    ("a gain", Noise(first=0.1, rounds=1, price=3.0)),
    ("a gain and an offset", Noise(offset=100.0, first=0.1, rounds=1, price=3.0)),
)
# A lead, in nats, that no further cells or kinds of damage are likely to overturn.
DECISIVE = 30.0
_GLANCE = 128
# How many times the runner-up's score marks a pattern out as stored.
_STANDS_OUT = 3.0

VERDICT = np.dtype(
    [
        ("pattern", np.int64),
        ("evidence", np.float64),
        ("kind", np.int64),
        ("shortlist", np.int64, WIDTH),
        ("scores", np.float32, WIDTH),
    ]
)


class _Room(NamedTuple):
    """Working arrays, so that the compiled code allocates nothing."""

    cells: np.ndarray
    targets: np.ndarray
    costs: np.ndarray
    leaders: np.ndarray
    tables: np.ndarray
    terms: np.ndarray
    fits: np.ndarray
    gram: np.ndarray


def damage_names(book: Codebook) -> list[str]:
    """What each `kind` of a verdict is called."""
    noises = _PIXEL_NOISES if book.pixels else _TABLE_NOISES
    return ["changed cells", *(name for name, _ in noises)]


def search(book: Codebook, probes: np.ndarray) -> np.ndarray:
    """Give a `VERDICT` on each probe. Its patterns are numbered as they were stored."""
    values = book.standardised(probes)
    size = len(book.columns)
    cells = np.tile(book.cells, (len(values), 1))
    # Only the reader that is needed gets compiled.
    if book.pixels:
        read_pixels(values, values.argsort(), cells)
    else:
        read_table(values, book.ranked, cells)
    room = _Room(
        cells=np.empty_like(book.cells),
        targets=np.empty((size, 5), np.float32),
        costs=aligned((len(book.blocks), N_COSTS, WIDTH)),
        leaders=aligned((2 * N_COSTS, WIDTH)),
        tables=aligned((5, size, WIDTH)),
        terms=aligned((2 * size, WIDTH)),
        fits=aligned((2, 2 * size, WIDTH)),
        gram=aligned((WIDTH + 1, WIDTH)),
    )
    noises = [
        noise
        for _, noise in (_PIXEL_NOISES if book.pixels else _TABLE_NOISES)
        if noise.curve == TONE or book.neighbours.size
    ]
    verdicts = np.zeros(len(values), VERDICT)
    table = np.array(noises, NOISE)
    _search(
        values,
        cells,
        book.blocks,
        len(book.rows),
        book.neighbours,
        book.energies,
        table,
        room,
        verdicts,
    )
    for field in "pattern", "shortlist":
        verdicts[field] = book.rows[verdicts[field]]
    return verdicts


@compiled(_nrt=False)
def _search(
    probes: np.ndarray,
    readings: np.ndarray,
    blocks: np.ndarray,
    n_patterns: int,
    neighbours: np.ndarray,
    energies: np.ndarray,
    noises: np.ndarray,
    room: _Room,
    verdicts: np.ndarray,
) -> None:
    whole, values, fit, spare = room.tables[0], room.tables[1], room.fits[0], room.fits[1]
    blurred = room.tables[2:]
    present = if_less(numbers(), n_patterns, 1, 0)
    absent = if_less(numbers(), n_patterns, 0, -np.inf)
    for row in range(len(probes)):
        seen = 0
        for column in range(probes.shape[1]):
            room.cells[seen] = readings[row, column]
            room.cells[seen].value = probes[row, column]
            seen += probes[row, column] != np.inf
        cells, verdict = room.cells[:seen], verdicts[row]
        # The price of having picked the best of many patterns and kinds of damage, and of cells
        # that agree by chance in runs.
        choice = math.log(n_patterns) + 2 + seen / 100
        verdict.evidence = -choice
        if not seen:
            continue
        # A glance at a few cells finds a pattern that is largely intact. If not, screen them all.
        glance = n_patterns >= 2 * _GLANCE and seen >= 3 * _GLANCE
        for screened in (_GLANCE if glance else seen, seen):
            blurs = screened == len(neighbours) and n_patterns > WIDTH
            if blurs:
                for j in range(seen):
                    store(whole, j, lanes(cells[j].value))
                blur(whole, neighbours, blurred)
            measure(cells[:screened], blocks, blurs, blurred, energies, room.targets, room.costs)
            shortlist(room.costs, n_patterns, room.leaders, verdict.shortlist)
            for place in range(WIDTH):
                block, lane = divmod(verdict.shortlist[place], WIDTH)
                for column in range(len(whole)):
                    whole[column, place] = blocks[block, column, lane]
            for j in range(seen):
                store(values, j, load(whole, cells[j].column))
            scores, bar = weigh_lattice(cells, values, fit)
            scores += absent
            settled = _settled(cells, values, scores)
            if settled or screened == seen:
                break

        gain, curved = 1.0, len(neighbours) > 0
        for kind in range(0 if settled else len(noises)):
            noise = noises[kind]
            if noise.first or not kind:
                fill_terms(cells, whole, neighbours, noise, blurred, room.terms)
            found, first, bar = weigh_noise(cells, values, room.terms, spare, noise, bar)
            found += absent
            if highest(found) > highest(scores):
                verdict.kind, fit, spare = kind + 1, spare, fit
                gain = 1.0 + (noise.curve == TONE) * total(in_lane(_leader(found), first, 0))
                curved = len(neighbours) > 0 or noise.offset + noise.first > 0
            scores = most(found, scores)
        store(verdict.scores, 0, scores)
        winner = _leader(scores)
        verdict.pattern = verdict.shortlist[winner]

        unique = from_exact_cells(cells, values, winner, present)
        if unique < DECISIVE:
            blend = against_blend(
                cells, values, fit, winner, present, gain, curved, whole, room.gram
            )
            unique = max(unique, blend)
        if n_patterns > WIDTH:
            # Among many patterns, the best match to a stranger is not far ahead of the next.
            rival = max(_runner_up(scores) - choice, 0.0)
            unique = max(unique, highest(scores) - choice - _STANDS_OUT * rival - 2)
        verdict.evidence = min(unique, highest(scores) - choice)


@inner(forceinline=True)
def _runner_up(scores: Lanes) -> float:
    return highest(in_lane(_leader(scores), -np.inf, scores))


@inner(forceinline=True)
def _leader(scores: Lanes) -> int:
    """The first lane with the highest score."""
    return int(-highest(if_less(scores, highest(scores), 1 - WIDTH, 0 - numbers())))


@inner
def _settled(cells: np.ndarray, values: np.ndarray, scores: Lanes) -> bool:
    """Whether the leader has every cell intact, or many and a decisive lead."""
    leader = _leader(scores)
    intact = changed = 0.0
    for j, cell in enumerate(cells):
        same = abs(values[j, leader] - cell.value) < FINEST
        intact += cell.trust * same
        changed += cell.trust * (not same)
    lead = highest(scores) - _runner_up(scores)
    return not changed or (intact > changed / 3 and lead > max(DECISIVE, highest(scores) / 3))
