"""The ensembles' definitions as plain loops. A box is a pair of lists, its lows and its highs."""

import math
from types import SimpleNamespace

TOP, MIDDLE = 32767, 16384


def level(coordinates, terms, weights):
    total = sum(float(w) * float(coordinates[t]) for t, w in zip(terms, weights, strict=True))
    return min(max(math.floor(total + MIDDLE + 0.5), 0), TOP)


def excesses(levels, box):
    return [max(low - x, x - high) for x, low, high in zip(levels, *box, strict=True)]


def summed_residual(levels, boxes, penalties):
    return min(
        min(penalty + sum(max(excess, 0) for excess in excesses(levels, box)), TOP)
        for box, penalty in zip(boxes, penalties, strict=True)
    )


def region(levels, nodes, node):
    """The boxes that a row meets."""
    while nodes.projections[node] != -1:
        node = nodes.lefts[node] + (levels[nodes.projections[node]] > nodes.cuts[node])
    return range(nodes.starts[node], nodes.stops[node])


def vote(levels, met, boxes, penalties, classes, n_classes):
    """One member's vote for each class: how far its residual is under 20 times the least."""
    least = [math.inf] * n_classes
    for box in met:
        residual = max(penalties[box] + max(excesses(levels, boxes[box])), 0) + 10
        least[classes[box]] = min(least[classes[box]], residual, TOP)
    return [math.log(max(20 * min(least) / residual, 1)) for residual in least]


def p_value(calibration, score):
    return (1 + sum(held <= score for held in calibration)) / (len(calibration) + 1)


def gini(labels):
    """The impurity of some rows, times their number."""
    return len(labels) - sum(labels.count(each) ** 2 for each in set(labels)) / max(len(labels), 1)


def gini_gain(values, labels, cut):
    sides = [
        [y for x, y in zip(values, labels, strict=True) if (x <= cut) == left] for left in (1, 0)
    ]
    return gini(labels) - gini(sides[0]) - gini(sides[1])


def k_means(points, n_clusters, n_rounds):
    """Lloyd's rule from the first points. A cluster that empties stays empty."""
    owners = [row if row < n_clusters else -1 for row in range(len(points))]
    for _ in range(n_rounds):
        centres = {}
        for cluster in sorted(set(owners) - {-1}):
            rows = [point for point, owner in zip(points, owners, strict=True) if owner == cluster]
            centres[cluster] = [sum(axis) / len(rows) for axis in zip(*rows, strict=True)]
        owners = [
            min(centres, key=lambda each: math.dist(point, centres[each])) for point in points
        ]
    return owners


def inner_low(values, groups):
    """The least value outside the group that has the least of all."""
    present = [pair for pair in zip(values, groups, strict=True) if not math.isnan(pair[0])]
    lowest = min(present, default=(0, 0))[1]
    return min((value for value, group in present if group != lowest), default=math.inf)


def each_member(members):
    """Each member's own terms, weights, bounds and penalties."""
    for index, stop in enumerate(members.stops):
        boxes = slice(members.stops[index - 1] if index else 0, stop)
        yield SimpleNamespace(
            terms=members.terms[index],
            weights=members.weights[index],
            bounds=members.bounds[boxes],
            penalties=members.penalties[boxes],
        )
