"""The loops that prepare what a column's model knows of a row."""

from typing import NamedTuple

import numpy as np

from lattinet._kernels.compile import compiled


class Selection(NamedTuple):
    """One model's `columns`, and their `terms` in a design. The other arrays are by those terms.

    `places` say which of the columns a term is of. It is the indicator of one of its `codes`, or
    with a code of -1 it stands for the number `offsets + scales * (term + means)`.
    """

    columns: np.ndarray
    terms: np.ndarray
    places: np.ndarray
    means: np.ndarray
    codes: np.ndarray
    offsets: np.ndarray
    scales: np.ndarray
    precision: np.ndarray


@compiled
def select_rows(
    all_values: np.ndarray, all_terms: np.ndarray, rows: np.ndarray, chosen: Selection
) -> tuple[np.ndarray, np.ndarray]:
    """Give the `chosen` values and terms of some `rows`, with their gaps filled by `complete`."""
    values = np.empty((len(rows), len(chosen.columns)))
    terms = np.empty((len(rows), len(chosen.terms)))
    for at in range(len(rows)):
        row, has_gaps, best = np.uint64(rows[at]), False, 0.0
        for place in range(len(chosen.columns)):
            values[at, place] = value = all_values[row, np.uint64(chosen.columns[place])]
            has_gaps |= value != value
        for term in range(len(chosen.terms)):
            terms[at, term] = all_terms[row, np.uint64(chosen.terms[term])]
        if not has_gaps:
            continue
        complete(terms[at : at + 1], chosen.precision)
        for term, place in enumerate(chosen.places):
            if np.isnan(all_values[row, chosen.columns[place]]):
                guess, is_first = terms[at, term] + chosen.means[term], np.isnan(values[at, place])
                if chosen.codes[term] >= 0 and (is_first or guess > best):
                    values[at, place], best = chosen.codes[term], guess
                elif is_first:
                    values[at, place] = chosen.offsets[term] + chosen.scales[term] * guess
    return values, terms


@compiled
def complete(rows: np.ndarray, precision: np.ndarray) -> None:
    """Replace each row's NaNs, at m, by the x with `precision[m, m] x = -precision[m] row`.

    That is the conditional mean of a Gaussian.
    """
    gaps = np.empty(rows.shape[1], np.int64)
    for row in rows:
        size = 0
        for j in range(len(row)):
            if row[j] != row[j]:
                gaps[size], row[j] = j, 0
                size += 1
        system = np.empty((size, size + 1))
        for i in range(size):
            line, total = precision[gaps[i]], 0.0
            for j in range(len(row)):
                total -= line[j] * row[j]
            system[i, size] = total
            for j in range(i, size):
                system[i, j] = line[gaps[j]]
        # It is symmetric and positive definite, so its upper half is enough and needs no pivots.
        for i in range(size):
            for k in range(i + 1, size):
                factor, target, source = system[i, k] / system[i, i], system[k, k:], system[i, k:]
                for j in range(len(target)):
                    target[j] -= factor * source[j]
        for i in range(size - 1, -1, -1):
            total = system[i, size]
            for j in range(i + 1, size):
                total -= system[i, j] * row[gaps[j]]
            row[gaps[i]] = total / system[i, i]
