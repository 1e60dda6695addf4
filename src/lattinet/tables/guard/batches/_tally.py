"""The counts that the checks compare. They add up over chunks, so a batch of any size streams."""

import numpy as np

from lattinet._kernels.compile import compiled

N_POINTS = 24
# What each slot of a column's tally counts. A point's slot counts the numbers that are at most the
# point, or the categories that equal it.
GAPS, REPEATS, FRACTIONS, NEGATIVES, POSITIVES, OUTLIERS, POINTS = range(7)
N_SLOTS = POINTS + N_POINTS


@compiled
def tally(
    columns: np.ndarray,
    bounds: np.ndarray,
    points: np.ndarray,
    fences: np.ndarray,
    are_categories: np.ndarray,
) -> np.ndarray:
    """Count in each block of rows between two `bounds`. Give columns by slots by blocks.

    `columns` is the table transposed. A repeat equals the value in the row before it, and an
    outlier lies outside its column's two `fences`.
    """
    counts = np.zeros((len(columns), N_SLOTS, len(bounds) - 1), np.int32)
    for index in range(len(columns)):
        low, high = fences[index]
        for block in range(len(bounds) - 1):
            values = columns[index, bounds[block] : bounds[block + 1]]
            slots = counts[index, :, block]
            gaps = repeats = fractions = negatives = positives = outliers = 0
            for row in range(len(values)):
                value = values[row]
                gaps += value != value
                fractions += value > np.floor(value)
                negatives += value < 0
                positives += value > 0
                outliers += (value < low) | (value > high)
            for row in range(len(values) - 1):
                repeats += values[row] == values[row + 1]
            slots[GAPS], slots[REPEATS], slots[FRACTIONS] = gaps, repeats, fractions
            slots[NEGATIVES], slots[POSITIVES], slots[OUTLIERS] = negatives, positives, outliers
            for slot in range(N_POINTS):
                point, found = points[index, slot], 0
                least = point if are_categories[index] else -np.inf
                for row in range(len(values)):
                    found += (values[row] >= least) & (values[row] <= point)
                slots[POINTS + slot] = found
    return counts


@compiled
def longest_runs(ordered: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Count the commonest value from `least` upward in each sorted column."""
    counts = np.zeros(len(ordered), np.int64)
    for index in range(len(ordered)):
        run, last = 0, np.nan
        for value in ordered[index]:
            run, last = run + 1 if value == last else 1, value
            if run > counts[index] and value >= least[index]:
                counts[index] = run
    return counts
