"""Choosing an oblivious tree's cuts, from histograms of one gradient over a sample of the rows.

With many classes that is the gradient along a random direction (Iosipoi and Vakhrushev,
"SketchBoost", 2022). A histogram's entry is one int64, with the gradient in its upper half and the
curvature in its lower. So a row costs one addition, and a sibling's is an exact difference.
"""

from typing import NamedTuple

import numpy as np

from lattinet._kernels.compile import inner
from lattinet.tables.learners.trees._trees import GAP, N_BINS, Trees

_FULL_SCALE = 2.0**29  # What a sample's sizes sum to, which leaves an int32 room for rounding.
_FLOOR = 0.6  # A row with no gradient is sampled as if it had this share of the mean one.
_PROBED_ROWS = 512


class Plan(NamedTuple):
    """What was drawn for a round of trees. The first four are trees by chosen inputs."""

    inputs: np.ndarray
    shifts: np.ndarray  # 2^shift neighbouring bins share a cell of the histogram.
    draws: np.ndarray  # Random bytes, which place the cells' borders and the gaps.
    single: np.ndarray  # Whether a cut takes one cell, or all the cells up to one.
    n_bins: np.ndarray  # By input.
    directions: np.ndarray  # Trees by outputs.
    uniforms: np.ndarray  # Each tree samples rows by a window of these.
    windows: np.ndarray
    sample_size: float


class Scratch(NamedTuple):
    """Room to work in."""

    sketch: np.ndarray  # Each row's gradient and curvature along the tree's direction.
    sample: np.ndarray  # The sampled rows. The next five go by place in the sample.
    weighted: np.ndarray
    entries: np.ndarray
    cells: np.ndarray
    nodes: np.ndarray
    moved: np.ndarray
    cell_of: np.ndarray  # Chosen inputs by bins.
    starts: np.ndarray  # Each chosen input's first cell.
    histograms: np.ndarray  # Nodes by cells.
    totals: np.ndarray  # By node: its rows' entries,
    leaving: np.ndarray  # and whether those inside the cut are the ones to move.
    gains: np.ndarray  # By cell.


class TreeSample(NamedTuple):
    size: np.int64
    ridge: np.float32  # In the entries' units.
    unit: float  # A gain of 1 in the loss, in those units.


@inner
def sample_rows(
    plan: Plan,
    tree: int,
    residuals: np.ndarray,
    curvatures: np.ndarray,
    ridge: float,
    scratch: Scratch,
) -> TreeSample:
    """Prefer rows with large gradients, and weight each by its inverse chance, which has no bias.

    So the few rows of a rare class, or of a rare cause, are in every sample until they are learned.
    """
    n_rows, pulls, bends = residuals.shape[1], residuals[0], curvatures[0]
    if len(residuals) > 1:
        pulls, bends = scratch.sketch[0], scratch.sketch[1]
        for row in range(n_rows):
            pulls[row] = bends[row] = 0
        for output, share in enumerate(plan.directions[tree]):
            for row in range(n_rows):
                pulls[row] += share * residuals[output, row]
                bends[row] += share * share * curvatures[output, row]
    step, total = 1 + n_rows // _PROBED_ROWS, 1e-20
    for row in range(0, n_rows, step):
        total += abs(pulls[row]) * step
    floor = np.float32(_FLOOR * total / n_rows)
    slope = np.float32(plan.sample_size / (total * (1 + _FLOOR)))
    uniforms, taken = plan.uniforms[plan.windows[tree] :], np.uint64(0)
    for row in range(n_rows):
        scratch.sample[taken] = row
        taken += np.uint64(uniforms[row] < (abs(pulls[row]) + floor) * slope)
    size, mass, curvature = np.int64(taken), 1e-20, ridge
    for place in range(size):
        pull, bend = pulls[scratch.sample[place]], bends[scratch.sample[place]]
        weight = np.float32(1) / min((abs(pull) + floor) * slope, np.float32(1))
        scratch.weighted[0, place], scratch.weighted[1, place] = pull * weight, bend * weight
        mass += abs(pull * weight)
        curvature += bend * weight
    upper, lower = np.float32(_FULL_SCALE / mass), np.float32(_FULL_SCALE / curvature)
    root = np.int64(0)
    for place in range(size):
        entry = np.int64(np.int32(scratch.weighted[0, place] * upper)) << 32
        entry += np.int32(scratch.weighted[1, place] * lower)
        scratch.entries[place] = entry
        root += entry
    scratch.totals[0] = root
    return TreeSample(size, np.float32(1 + ridge * lower), np.float64(upper) ** 2 / lower)


@inner
def choose_cuts(
    by_row: np.ndarray,
    plan: Plan,
    tree: int,
    sample: TreeSample,
    scratch: Scratch,
    trees: Trees,
    gains: np.ndarray,
) -> None:
    """Write the best cut for each level into `trees`, and end the tree where none gains."""
    _lay_out_cells(plan, tree, scratch)
    _fill_root(by_row, plan.inputs[tree], sample.size, scratch)
    for level in range(trees.depths[tree]):
        _accumulate(plan.single[tree], level, scratch)
        last = _best_cell(level, sample.ridge, scratch)
        if last < 0:
            trees.depths[tree] = level
            return
        chosen = 0
        while scratch.starts[chosen + 1] <= last:
            chosen += 1
        first = np.int64(last) if plan.single[tree, chosen] else np.int64(scratch.starts[chosen])
        source, low, high = plan.inputs[tree, chosen], N_BINS - 1, 0
        for bin_ in range(plan.n_bins[source]):
            if first <= scratch.cell_of[chosen, bin_] <= last:
                low, high = min(low, bin_), bin_
        trees.inputs[tree, level] = source
        trees.lows[tree, level], trees.highs[tree, level] = low, high
        gains[source] += scratch.gains[last] / sample.unit
        if level + 1 < trees.depths[tree]:
            _divide(level, np.int64(chosen), first, last, sample.size, scratch)


@inner
def _lay_out_cells(plan: Plan, tree: int, scratch: Scratch) -> None:
    """Merge bins into cells at new borders, with the gaps' cell at one end or the other.

    One tree scans few cells, and yet the ensemble reaches every bin and both sides for the gaps.
    """
    start = 0
    for chosen, source in enumerate(plan.inputs[tree]):
        shift, draw = plan.shifts[tree, chosen], plan.draws[tree, chosen]
        n_bins, gaps_first = plan.n_bins[source], draw >> 7
        offset = draw & ((1 << shift) - 1)
        cell_of = scratch.cell_of[chosen]
        for bin_ in range(n_bins):
            cell_of[bin_] = start + gaps_first + ((bin_ - 1 + offset) >> shift)
        n_cells = ((n_bins - 2 + offset) >> shift) + 2
        cell_of[GAP] = start if gaps_first else start + n_cells - 1
        scratch.starts[chosen] = start
        start += n_cells
    scratch.starts[-1] = start


@inner
def _fill_root(by_row: np.ndarray, inputs: np.ndarray, size: np.int64, scratch: Scratch) -> None:
    histogram = scratch.histograms[0]
    for cell in range(scratch.starts[-1]):
        histogram[cell] = 0
    for place in range(size):
        bins, entry = by_row[scratch.sample[place]], scratch.entries[place]
        cells = scratch.cells[place]
        scratch.nodes[place] = 0
        for chosen in range(len(inputs)):
            cell = scratch.cell_of[chosen, bins[inputs[chosen]]]
            cells[chosen] = cell
            histogram[cell] += entry


@inner
def _accumulate(single: np.ndarray, level: int, scratch: Scratch) -> None:
    """Turn the new nodes' cells into the sums inside each cut, and take them from their parents."""
    first_new = (1 << level) >> 1
    for node in range(first_new, 1 << level):
        if scratch.totals[node] == 0:
            continue
        histogram = scratch.histograms[node]
        for chosen in range(len(single)):
            if not single[chosen]:
                running = 0
                for cell in range(scratch.starts[chosen], scratch.starts[chosen + 1]):
                    running += histogram[cell]
                    histogram[cell] = running
        if level:
            parent = scratch.histograms[node - first_new]
            for cell in range(scratch.starts[-1]):
                parent[cell] -= histogram[cell]


@inner
def _best_cell(level: int, ridge: np.float32, scratch: Scratch) -> int:
    """Sum each cut's gain over the nodes. Give the best cut's last cell, or -1 if none gains."""
    gains, n_cells = scratch.gains, np.int64(scratch.starts[-1])
    for cell in range(n_cells):
        gains[cell] = 0
    for node in range(1 << level):
        total, histogram = scratch.totals[node], scratch.histograms[node]
        if total == 0:
            continue
        gradient, curvature = np.float32(np.int32(total >> 32)), np.float32(np.int32(total))
        # A cut that divides nothing must not gain by rounding.
        before = gradient * gradient / (curvature + ridge) * np.float32(1 + 1e-6)
        for cell in range(n_cells):
            inside = np.float32(np.int32(histogram[cell] >> 32))
            weight = np.float32(np.int32(histogram[cell]))
            outside, rest = gradient - inside, curvature - weight + ridge
            weight += ridge
            after = (inside * inside * rest + outside * outside * weight) / (weight * rest)
            gains[cell] += max(after - before, np.float32(0))
    best, highest = -1, np.float32(0)
    for cell in range(n_cells):
        if gains[cell] > highest:
            best, highest = cell, gains[cell]
    return best


@inner
def _divide(
    level: int, chosen: np.int64, first: np.int64, last: int, size: np.int64, scratch: Scratch
) -> None:
    """Move each node's lighter side to a new node, and count only those rows again."""
    n_nodes, totals = 1 << level, scratch.totals
    for node in range(n_nodes):
        inside = scratch.histograms[node, last] if totals[node] else 0
        outside = totals[node] - inside
        scratch.leaving[node] = np.int32(inside) < np.int32(outside)
        totals[node + n_nodes] = inside if scratch.leaving[node] else outside
        totals[node] -= totals[node + n_nodes]
        histogram = scratch.histograms[node + n_nodes]
        for cell in range(scratch.starts[-1] if totals[node + n_nodes] else 0):
            histogram[cell] = 0
    n_moved, span, cut = np.uint64(0), np.uint64(last - first), scratch.cells[:, chosen]
    for place in range(size):
        inside = np.uint64(cut[place] - first) <= span
        scratch.moved[n_moved] = place
        n_moved += np.uint64(inside == scratch.leaving[scratch.nodes[place]])
    for place in scratch.moved[:n_moved]:
        scratch.nodes[place] += n_nodes
        histogram, entry = scratch.histograms[scratch.nodes[place]], scratch.entries[place]
        cells = scratch.cells[place]
        for index in range(len(cells)):
            histogram[cells[index]] += entry
