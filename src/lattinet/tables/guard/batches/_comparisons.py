"""Each column's distribution in the history and in the batch, in bins that can be drawn."""

import numpy as np

from lattinet.tables.guard.batches._profile import Profile
from lattinet.tables.guard.batches._report import Comparison
from lattinet.tables.guard.batches._summary import Summary
from lattinet.tables.guard.batches._tally import GAPS, POINTS

_RANGES, _CATEGORIES = 20, 6


def compare(profile: Profile, summary: Summary, index: int) -> Comparison:
    """Numbers are binned from percentiles and from a sample, so their shares are approximate."""
    column, sizes = summary.columns[index], np.array([profile.sizes[1], summary.n_rows])
    counts = np.array([profile.counts[index], summary.counts[index]]) / sizes[:, None]
    present = 1 - counts[:, GAPS]
    if column.kind == "category":
        shares = counts[:, POINTS:]
        # The commonest before, and those that have moved the most.
        order = np.argsort(-(shares[0] + 3 * abs(shares[1] - shares[0])), kind="stable")
        slots = np.sort(order[: min(_CATEGORIES, len(column.levels))])
        labels = [column.show(code) for code in profile.points[index, slots]]
        new = np.array([column.rare_share * present[0], summary.new[index].count / sizes[1]])
        shares, n_ranges = shares[:, slots], 0
        extras = {"(other)": present - shares.sum(axis=1) - new, "(new)": new}
    else:
        starts, shares = _ranges(profile.percentiles[index], summary.sample[:, index])
        labels = [column.show(start, 3) for start in starts]
        shares, n_ranges, extras = shares * present[:, None], len(starts), {}
    extras = {k: v for k, v in (extras | {"(missing)": 1 - present}).items() if v.max() > 1e-3}
    history, batch = np.column_stack([shares, *extras.values()]).clip(0, 1).round(4).tolist()
    return Comparison(column.name, (*labels, *extras), tuple(history), tuple(batch), n_ranges)


def _ranges(percentiles: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the start of each range, and both shares in it. The end ranges take in the tails."""
    samples = [np.sort(each[each == each]) for each in (percentiles, values)]
    ends = [each[[len(each) // 50, -1 - len(each) // 50]] for each in samples if len(each)]
    if not ends:
        return np.empty(0), np.empty((2, 0))
    starts = np.unique(np.concatenate(samples))
    if is_fine := len(starts) > _RANGES:
        step = _round_step((np.max(ends) - np.min(ends)) / (_RANGES - 1) or 1.0)
        starts = step * np.arange(np.min(ends) // step, np.max(ends) // step + 1)
    if is_fine and len(samples[0]):  # Spread each percentile's rows toward the next.
        samples[0] = np.interp(np.linspace(0, 100, 2001), np.arange(101), percentiles)
    bins = [np.searchsorted(starts[1:], each, "right") for each in samples]
    return starts, np.array([np.bincount(b, minlength=len(starts)) / max(len(b), 1) for b in bins])


def _round_step(least: float) -> float:
    power = 10.0 ** np.floor(np.log10(least))
    return next(power * digit for digit in (1, 2, 5, 10, 20) if power * digit >= least)
