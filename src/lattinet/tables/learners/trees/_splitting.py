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
_FLOOR = 0.6  # A row with no gradient is sampled as if it had this fraction of the mean one.
_PROBED_ROWS = 512


class Plan(NamedTuple):
    """What was drawn for a round of trees. The first four are trees by chosen inputs."""

    inputs: np.ndarray
    shifts: np.ndarray  # 2^shift neighbouring bins form a bucket of the histogram.
    draws: np.ndarray  # Random bytes, which place the buckets' borders and the gaps.
    single: np.ndarray  # Whether a cut takes one bucket, or all the buckets up to one.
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
    buckets: np.ndarray
    nodes: np.ndarray
    moved: np.ndarray
    bucket_of: np.ndarray  # Chosen inputs by bins.
    starts: np.ndarray  # Each chosen input's first bucket.
    histograms: np.ndarray  # Nodes by buckets.
    totals: np.ndarray  # By node: its rows' entries,
    leaving: np.ndarray  # and whether those inside the cut are the ones to move.
    gains: np.ndarray  # By bucket,
    signs: np.ndarray  # as is the way in which the scores must go past its cut.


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

    So the few rows of a rare class or cause are in every sample until they are learned.
    """
    n_rows, gradients, hessians = residuals.shape[1], residuals[0], curvatures[0]
    if len(residuals) > 1:
        gradients, hessians = scratch.sketch[0], scratch.sketch[1]
        for row in range(n_rows):
            gradients[row] = hessians[row] = 0
        for output, factor in enumerate(plan.directions[tree]):
            for row in range(n_rows):
                gradients[row] += factor * residuals[output, row]
                hessians[row] += factor * factor * curvatures[output, row]
    step, total = 1 + n_rows // _PROBED_ROWS, 1e-20
    for row in range(0, n_rows, step):
        total += abs(gradients[row]) * step
    floor = np.float32(_FLOOR * total / n_rows)
    slope = np.float32(plan.sample_size / (total * (1 + _FLOOR)))
    uniforms, taken = plan.uniforms[plan.windows[tree] :], np.uint64(0)
    for row in range(n_rows):
        scratch.sample[taken] = row
        taken += np.uint64(uniforms[row] < (abs(gradients[row]) + floor) * slope)
    size, mass, curvature = np.int64(taken), 1e-20, ridge
    for place in range(size):
        gradient, hessian = gradients[scratch.sample[place]], hessians[scratch.sample[place]]
        weight = np.float32(1) / min((abs(gradient) + floor) * slope, np.float32(1))
        scratch.weighted[0, place], scratch.weighted[1, place] = gradient * weight, hessian * weight
        mass += abs(gradient * weight)
        curvature += hessian * weight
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
    signs: np.ndarray,
    plan: Plan,
    tree: int,
    sample: TreeSample,
    scratch: Scratch,
    trees: Trees,
    gains: np.ndarray,
) -> None:
    """Write the best cut for each level into `trees`, and end the tree where none gains."""
    _lay_out_buckets(plan, signs, tree, scratch)
    _fill_root(by_row, plan.inputs[tree], sample.size, scratch)
    for level in range(trees.depths[tree]):
        _accumulate(plan.single[tree], level, scratch)
        last = _best_bucket(level, sample.ridge, scratch)
        if last < 0:
            trees.depths[tree] = level
            return
        chosen = 0
        while scratch.starts[chosen + 1] <= last:
            chosen += 1
        first = np.int64(last) if plan.single[tree, chosen] else np.int64(scratch.starts[chosen])
        source, low, high = plan.inputs[tree, chosen], N_BINS - 1, 0
        for bin_ in range(plan.n_bins[source]):
            if first <= scratch.bucket_of[chosen, bin_] <= last:
                low, high = min(low, bin_), bin_
        trees.inputs[tree, level] = source
        trees.lows[tree, level], trees.highs[tree, level] = low, high
        gains[source] += scratch.gains[last] / sample.unit
        if level + 1 < trees.depths[tree]:
            _divide(level, np.int64(chosen), first, last, sample.size, scratch)


@inner
def _lay_out_buckets(plan: Plan, signs: np.ndarray, tree: int, scratch: Scratch) -> None:
    """Merge bins into buckets at new borders, with the gaps at one end or the other.

    One tree scans few buckets, and yet the ensemble reaches every bin and both sides for the gaps.
    """
    start = 0
    for chosen, source in enumerate(plan.inputs[tree]):
        shift, draw = plan.shifts[tree, chosen], plan.draws[tree, chosen]
        n_bins, gaps_first = plan.n_bins[source], draw >> 7
        offset = draw & ((1 << shift) - 1)
        bucket_of = scratch.bucket_of[chosen]
        for bin_ in range(n_bins):
            bucket_of[bin_] = start + gaps_first + ((bin_ - 1 + offset) >> shift)
        n_buckets = ((n_bins - 2 + offset) >> shift) + 2
        bucket_of[GAP] = start if gaps_first else start + n_buckets - 1
        for bucket in range(n_buckets):  # A cut that takes only the gaps has no order to keep.
            scratch.signs[start + bucket] = signs[source] if bucket >= gaps_first else 0
        scratch.starts[chosen] = start
        start += n_buckets
    scratch.starts[-1] = start


@inner
def _fill_root(by_row: np.ndarray, inputs: np.ndarray, size: np.int64, scratch: Scratch) -> None:
    histogram = scratch.histograms[0]
    for bucket in range(scratch.starts[-1]):
        histogram[bucket] = 0
    for place in range(size):
        bins, entry = by_row[scratch.sample[place]], scratch.entries[place]
        buckets = scratch.buckets[place]
        scratch.nodes[place] = 0
        for chosen in range(len(inputs)):
            bucket = scratch.bucket_of[chosen, bins[inputs[chosen]]]
            buckets[chosen] = bucket
            histogram[bucket] += entry


@inner
def _accumulate(single: np.ndarray, level: int, scratch: Scratch) -> None:
    """Turn the new nodes' buckets into sums inside each cut, and take those from their parents."""
    first_new = (1 << level) >> 1
    for node in range(first_new, 1 << level):
        if scratch.totals[node] == 0:
            continue
        histogram = scratch.histograms[node]
        for chosen in range(len(single)):
            if not single[chosen]:
                running = 0
                for bucket in range(scratch.starts[chosen], scratch.starts[chosen + 1]):
                    running += histogram[bucket]
                    histogram[bucket] = running
        if level:
            parent = scratch.histograms[node - first_new]
            for bucket in range(scratch.starts[-1]):
                parent[bucket] -= histogram[bucket]


@inner
def _best_bucket(level: int, ridge: np.float32, scratch: Scratch) -> int:
    """Sum each cut's gain over the nodes. Give the best cut's last bucket, or -1 if none gains."""
    gains, n_buckets = scratch.gains, np.int64(scratch.starts[-1])
    for bucket in range(n_buckets):
        gains[bucket] = 0
    for node in range(1 << level):
        total, histogram = scratch.totals[node], scratch.histograms[node]
        if total == 0:
            continue
        gradient, curvature = np.float32(np.int32(total >> 32)), np.float32(np.int32(total))
        # A cut that divides nothing must not gain by rounding.
        before = gradient * gradient / (curvature + ridge) * np.float32(1 + 1e-6)
        for bucket in range(n_buckets):
            inside = np.float32(np.int32(histogram[bucket] >> 32))
            weight = np.float32(np.int32(histogram[bucket]))
            outside, rest = gradient - inside, curvature - weight + ridge
            weight += ridge
            after = (inside * inside * rest + outside * outside * weight) / (weight * rest)
            in_order = (outside * weight - inside * rest) * scratch.signs[bucket] >= 0
            gains[bucket] += max(after - before, np.float32(0)) * np.float32(in_order)
    best, highest = -1, np.float32(0)
    for bucket in range(n_buckets):
        if gains[bucket] > highest:
            best, highest = bucket, gains[bucket]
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
        for bucket in range(scratch.starts[-1] if totals[node + n_nodes] else 0):
            histogram[bucket] = 0
    n_moved, span, cut = np.uint64(0), np.uint64(last - first), scratch.buckets[:, chosen]
    for place in range(size):
        inside = np.uint64(cut[place] - first) <= span
        scratch.moved[n_moved] = place
        n_moved += np.uint64(inside == scratch.leaving[scratch.nodes[place]])
    for place in scratch.moved[:n_moved]:
        scratch.nodes[place] += n_nodes
        histogram, entry = scratch.histograms[scratch.nodes[place]], scratch.entries[place]
        buckets = scratch.buckets[place]
        for index in range(len(buckets)):
            histogram[buckets[index]] += entry
