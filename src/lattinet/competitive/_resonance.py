"""The resonance loop of ART1, fuzzy ART and fuzzy ARTMAP.

Trying categories by falling choice value until one passes the vigilance test is the same as taking
the best of those that pass, so one sweep does. Match tracking sweeps again at a higher vigilance,
which every category tried so far fails. A template is held in one of two ways:

- ART1 packs its bits into words.
- Fuzzy ART holds the box that a complement-coded template stands for, as each column's low and
  high. The overlap with a row is then the number of columns less the box's size once it is grown
  to hold the row, which is exact for a row inside and needs no clipping for one far outside.

Numba compiles a loop for each, and `isinstance` leaves the other's branch out of it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from lattinet._kernels.budget import ensure_room
from lattinet._kernels.compile import compiled, inner
from lattinet._kernels.lanes import WIDTH, Lanes, at_most, doubles, if_less, least, maximum, minimum
from lattinet._kernels.threads import batches, run
from lattinet._kernels.units import count_ones, from_tiles, load, shared_bits, to_tiles

_ENTRIES_A_CALL = 2**30  # Under a second, so that Ctrl-C and the progress bar get their turn.
# 0.55 * 100 rounds to just above 55. An overlap of 55 must pass.
_LENIENCE = 1 - 1e-14
# Slow learning nears its limit for ever. A move under this does not count as one.
_SETTLED = 1e-9
_TRACKING_STEP = 1e-10  # How far match tracking raises the vigilance past a wrong category's match.
_COLUMNS_BETWEEN_CHECKS = 8  # A check for an early stop costs about as much as a column.

NO_TARGETS = np.zeros(0, np.int64)


class ResonanceRule(NamedTuple):
    """The vigilance, the choice parameter and the learning rate."""

    vigilance: float
    alpha: float
    beta: float


class Categories:
    """Templates laid out for the loop, with room to grow. `sizes` is each template's |t|."""

    count: int
    tiles: np.ndarray
    sizes: np.ndarray

    def __init__(self, templates: np.ndarray, classes: np.ndarray = NO_TARGETS) -> None:
        if templates.dtype == np.uint64:
            sizes = np.bitwise_count(templates).sum(axis=1, dtype=float)
        else:  # Summed in order, as the loop does, so that a size is the same after saving.
            sides = templates[:, 1::2] - templates[:, ::2]
            sizes = sides.shape[1] - sides.cumsum(axis=1)[:, -1]
        self.classes = classes
        self._lay_out(templates, sizes, 4 * WIDTH)

    @property
    def templates(self) -> np.ndarray:
        return from_tiles(self.tiles, self.count)

    def learn(
        self,
        rows: np.ndarray,
        targets: np.ndarray,
        rule: ResonanceRule,
        labels: np.ndarray,
        advance: Callable[[float], None],
    ) -> bool:
        """Present each row once, fill in `labels`, and say whether any template changed.

        `targets` has each row's class, or is empty.
        """
        done, changed = 0, False
        while done < len(rows):
            if self.count == len(self.tiles) * WIDTH:
                remedy = "Lower the vigilance, so that there are fewer categories."
                ensure_room("The templates", 2 * self.count, self.tiles.shape[1], remedy)
                self._lay_out(self.templates, self.sizes.ravel(), 2 * self.count)
            part = slice(done, done + self._rows_a_call())
            n_rows, self.count, moved = _resonate(
                rows[part], targets[part], *self._layout, rule, True, labels[part]
            )
            done, changed = done + n_rows, changed or moved
            advance(n_rows)
        return changed

    def match(self, rows: np.ndarray, rule: ResonanceRule, n_jobs: int | None) -> np.ndarray:
        """Give each row's category, or -1."""
        labels = np.empty(len(rows), np.int64)

        def work(part: slice) -> None:
            _resonate(rows[part], NO_TARGETS, *self._layout, rule, False, labels[part])

        steps = len(rows) * self.tiles.size / WIDTH
        run(work, batches(len(rows), steps, n_jobs, self._rows_a_call()), n_jobs)
        return labels

    @property
    def _layout(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        return self.tiles, self.sizes, self.classes, self.count

    def _lay_out(self, templates: np.ndarray, sizes: np.ndarray, room: int) -> None:
        self.count = len(templates)
        self.tiles = to_tiles(templates, room=room)
        self.sizes = to_tiles(sizes[:, None], np.nan, room)
        self.classes = np.resize(self.classes, self.sizes.size)

    def _rows_a_call(self) -> int:
        return max(1, _ENTRIES_A_CALL // self.tiles.size)


@compiled(_nrt=False)
def _resonate(
    rows: np.ndarray,
    targets: np.ndarray,
    tiles: np.ndarray,
    sizes: np.ndarray,
    classes: np.ndarray,
    count: int,
    rule: ResonanceRule,
    learn: bool,
    labels: np.ndarray,
) -> tuple[int, int, bool]:
    """Give the rows done, which are fewer if room ran out, the new count, and any change."""
    vigilance, alpha, beta = rule.vigilance * _LENIENCE, rule.alpha, rule.beta
    changed = False
    for index in range(len(rows)):
        row = rows[index]
        norm = _norm(row)
        needed = vigilance * norm if norm else np.inf  # A row of no bits matches nothing.
        while True:
            winner, overlap = _search(row, tiles, sizes, count, needed, alpha)
            is_wrong = winner >= 0 and len(targets) > 0 and classes[winner] != targets[index]
            needed = overlap + _TRACKING_STEP * norm
            if not is_wrong or needed > norm:  # No category, even a new one, could match better.
                break
        if learn and not is_wrong:
            is_new = winner < 0
            if is_new:
                if count == len(tiles) * WIDTH:
                    return index, count, changed
                winner, count = count, count + 1
                classes[winner] = targets[index] if len(targets) else 0
            tile, lane = winner // WIDTH, winner % WIDTH
            sizes[tile, 0, lane], moved = _update(row, tiles[tile, :, lane], beta, is_new)
            changed |= moved | is_new
        labels[index] = winner
    return len(rows), count, changed


@inner(forceinline=True)
def _search(
    row: np.ndarray, tiles: np.ndarray, sizes: np.ndarray, count: int, needed: float, alpha: float
) -> tuple[int, float]:
    """Give the first choice of the categories with the `needed` overlap, and its overlap."""
    best, winner = -np.inf, -1
    for tile in range((count + WIDTH - 1) // WIDTH):
        denominators = load(sizes, tile, 0) + alpha
        # The least overlap with which a category would both pass and lead.
        useful = maximum(needed, denominators * (best * _LENIENCE))
        overlaps = _overlaps(row, tiles, tile, useful)
        if at_most(useful, overlaps):
            choices = if_less(overlaps, needed, -np.inf, overlaps / denominators)
            choice = -least(0.0 - choices)
            if choice > best:
                best, winner = choice, tile * WIDTH + trailing_zeros(at_most(choice, choices))
    return winner, best * (sizes[winner // WIDTH, 0, winner % WIDTH] + alpha)


@inner(forceinline=True)
def _norm(row: np.ndarray) -> int:
    if isinstance(row[0], float):
        return len(row)
    ones = 0
    for word in row:
        ones += count_ones(word)
    return ones


@inner(forceinline=True)
def _overlaps(row: np.ndarray, tiles: np.ndarray, tile: int, useful: Lanes) -> Lanes:
    """Boxes stop early, with too high a figure, once no overlap can be `useful`."""
    width, total = len(row), doubles(0.0)
    if not isinstance(row[0], float):
        for word in range(width):
            total = total + shared_bits(tiles, tile, word, row[word])
        return total
    for column in range(width):
        low = minimum(load(tiles, tile, 2 * column), row[column])
        total = total + (maximum(load(tiles, tile, 2 * column + 1), row[column]) - low)
        if (column + 1) % _COLUMNS_BETWEEN_CHECKS == 0 and not at_most(useful, width - total):
            break
    return width - total


@inner(forceinline=True)
def _update(row: np.ndarray, template: np.ndarray, beta: float, is_new: bool) -> tuple[float, bool]:
    """Give the template's new size, and whether it moved."""
    extent, moved = 0.0, False
    if not isinstance(row[0], float):
        for word in range(len(row)):
            common = row[word] if is_new else row[word] & template[word]
            moved |= common != template[word]
            template[word] = common
        return float(_norm(template)), moved
    for column in range(len(row)):
        low, high, value = template[2 * column], template[2 * column + 1], row[column]
        new_low = value if is_new else min(low, value)
        new_high = value if is_new else max(high, value)
        moved |= (low - new_low) + (new_high - high) > _SETTLED
        if beta < 1 and not is_new:
            new_low, new_high = low + beta * (new_low - low), high + beta * (new_high - high)
        template[2 * column], template[2 * column + 1] = new_low, new_high
        extent += new_high - new_low
    return len(row) - extent, moved
