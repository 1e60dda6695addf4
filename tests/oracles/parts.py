"""The rules and the fuzzy part, read from their saved arrays in plain loops.

The numbers written out here are part of the model format: saved answers depend on them.
"""

import math
from itertools import combinations

import numpy as np


def _categories(sums, sizes):
    """For each category column, its slots' sums over all the folds."""
    totals, start, found = sums.sum(axis=0, dtype=float), 0, {}
    for column, n_levels in sizes.items():
        found[column], start = totals[start : start + n_levels + 2], start + n_levels + 2
    return found


def _slot(code):
    return 0 if math.isnan(code) else int(code) + 2


def _means(categories, row):
    return [
        float(np.float32(total / (sums[_slot(row[column]), -1] + 3)))
        for column, sums in categories.items()
        if np.count_nonzero(sums[:, -1]) >= 4
        for total in sums[_slot(row[column]), :-1]
    ]


def _outputs(offsets, scale, learned):
    return offsets + scale * np.array(learned) * ([-0.5, 0.5] if len(offsets) == 2 else 1)


def rule_bins(inputs, sizes, row):
    """`sizes` has each category column's number of levels."""
    categories, sums = _categories(inputs.levels.sums, sizes), []
    for columns, *terms in zip(*inputs.sums, strict=True):
        sums.append(0.0)
        for column, floor, centre, weight, _ in zip(columns, *terms, strict=True):
            value = np.log(np.maximum(row[column], floor)) if floor else row[column]
            sums[-1] += weight * (value - centre) if weight else 0
    bins, start = [], 0
    for index, value in enumerate([*row, *_means(categories, row), *sums]):
        edges = inputs.edges[start : (start := start + int(inputs.n_edges[index]))]
        if index in categories:
            counts = categories[index][:, -1]
            rank = sorted(range(len(counts)), key=lambda slot: -counts[slot]).index(_slot(value))
            bins.append(1 + min(rank, np.count_nonzero(counts), 48))
        elif math.isnan(value):
            bins.append(inputs.gap_bins[index])
        else:
            bins.append(1 + sum(edge < value for edge in edges))
    return bins


def rule_scores(part, sizes, row):
    bins, total, start = rule_bins(part.inputs, sizes, row), np.zeros(len(part.values)), 0
    for depth, inputs, lows, highs in zip(*(each.tolist() for each in part.trees), strict=True):
        leaf = sum(2**k for k in range(depth) if lows[k] <= bins[inputs[k]] <= highs[k])
        total += part.values[:, start + leaf]
        start += 2**depth
    return _outputs(*part.units, total / len(part.ends))


def shapley(values, covers, leaf):
    """A tree's levels as players, each set of which is worth the mean of the leaves that agree."""
    depth = int(math.log2(len(values)))

    def worth(levels):
        alike = [i for i in range(len(values)) if all(not (i ^ leaf) >> k & 1 for k in levels)]
        return np.average(values[alike], weights=covers[alike])

    return [
        sum(
            (worth((*others, level)) - worth(others)) / (depth * math.comb(depth - 1, size))
            for size in range(depth)
            for others in combinations(set(range(depth)) - {level}, size)
        )
        for level in range(depth)
    ]


def gain(inside, residuals, leaves, ridge):
    """What one more level gains under squared loss, in the leaves where it gains anything."""

    def worth(rows):
        return residuals[rows].sum() ** 2 / (rows.sum() + ridge)

    each = (leaves == leaf for leaf in set(leaves))
    return sum(max(worth(own & inside) + worth(own & ~inside) - worth(own), 0) for own in each)


def network(premises, consequents, trend, terms):
    """`premises` is systems by rules by terms, and `consequents` outputs by systems by rules."""
    total = trend.astype(float) @ terms
    for system, rules in enumerate(premises.astype(float)):
        strengths = np.exp(rules @ terms - (rules @ terms).max())
        total += consequents[:, system] @ strengths / strengths.sum()
    return total


def fuzzy_scores(part, sizes, row):
    categories, numbers, indicators = _categories(part.terms.levels.sums, sizes), [], []
    for column, kind, code, median, width, mean, spread in part.terms.scaling.inputs():
        value = row[column]
        if kind == 1:  # A squashed number. Kind 3 marks a gap, and kind 4 a level.
            number = (math.asinh((value - median) / width) - mean) / spread
            numbers.append(0 if math.isnan(value) else min(max(number, -8), 8))
        else:
            indicators.append(math.isnan(value) if kind == 3 else value == code)
    plain = np.array([*numbers, *(0.7 * x * x for x in numbers), *indicators]) - part.terms.centres
    terms = np.array([1, *plain, *(0.5 * np.clip(_means(categories, row), -8, 8))])
    weights = part.premises, part.consequents, part.trends.mean(axis=0)
    return _outputs(*part.units, network(*weights, terms))


def takagi_sugeno(a, b, c, x, normalized):
    strengths = [
        math.exp(-sum((x[k] - a[i, k]) ** 2 * b[i, k] ** 2 for k in range(len(x)) if x[k] == x[k]))
        for i in range(len(c))
    ]
    return np.dot(c, strengths) / (sum(strengths) if normalized else 1)
