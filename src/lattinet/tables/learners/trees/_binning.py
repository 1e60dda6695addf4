"""The loops that turn rows into bins."""

from typing import NamedTuple

import numpy as np

from lattinet._kernels.compile import compiled
from lattinet._kernels.lookups import count_below
from lattinet._kernels.vector import aligned
from lattinet.tables.learners.trees._sums import Sums, add_terms
from lattinet.tables.learners.trees._trees import N_BINS

CHUNK = 256  # Rows that stay in the cache while their columns are read one by one.


class Binner(NamedTuple):
    """For each input, its feature or sum in `owners`, and its `searchable` line of `edges`.

    An input that comes from a category has its slots' bins in `table`, from its entry in `starts`.
    Any other has -1 there.
    """

    owners: np.ndarray
    edges: np.ndarray
    gap_bins: np.ndarray
    starts: np.ndarray
    table: np.ndarray


@compiled(_nrt=False)
def bin_rows(
    binner: Binner,
    sums: Sums,
    inputs: np.ndarray,
    values: np.ndarray,
    spare: np.ndarray,
    bins: np.ndarray,
) -> None:
    """Fill a line of `bins` for each of some `inputs`. `spare` is 1 by `CHUNK`."""
    for first in range(0, len(values), CHUNK):
        rows = values[first : first + CHUNK]
        column = spare[0, : len(rows)]
        for line in range(len(inputs)):
            at, out = inputs[line], bins[line, first:]
            owner, start = binner.owners[at], binner.starts[at]
            if start >= 0:
                for row in range(len(rows)):
                    code = rows[row, owner]  # As `slots_of` numbers it.
                    out[row] = binner.table[np.uint64(start + (code + 2 if code >= -1 else 0))]
                continue
            if owner < rows.shape[1]:
                for row in range(len(rows)):
                    column[row] = rows[row, owner]
            else:
                add_terms(sums, owner - rows.shape[1], rows, spare)
            find_bins(column, binner.edges[at], binner.gap_bins[at], out)


@compiled(_nrt=False)
def find_bins(column: np.ndarray, edges: np.ndarray, gap_bin: np.uint8, bins: np.ndarray) -> None:
    """A value's bin is 1 more than the number of edges below it."""
    for row, value in enumerate(column):
        below = 16 * count_below(edges, N_BINS, value)
        below += count_below(edges, below, value)
        bins[row] = below + 1 if value == value else gap_bin


def searchable(edges: np.ndarray, n_edges: np.ndarray) -> np.ndarray:
    """Give each input a line: its edges, padded with inf, and then every sixteenth again."""
    lines = aligned((len(n_edges), N_BINS + 16), np.float64)
    lines[:] = np.inf
    lines[np.arange(N_BINS + 16) < n_edges[:, None]] = edges
    lines[:, N_BINS:] = lines[:, 15:N_BINS:16]
    return lines
