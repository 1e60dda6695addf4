"""The ensembles' definitions as plain loops. A cell is a pair of lists, its lows and its highs."""

import math

TOP, MIDDLE = 32767, 16384


def level(coordinates, terms, weights):
    total = sum(float(w) * float(coordinates[t]) for t, w in zip(terms, weights, strict=True))
    return min(max(math.floor(total + MIDDLE + 0.5), 0), TOP)


def excesses(levels, cell):
    return [max(low - x, x - high) for x, low, high in zip(levels, *cell, strict=True)]


def summed_residual(levels, cells, penalties):
    return min(
        min(penalty + sum(max(excess, 0) for excess in excesses(levels, cell)), TOP)
        for cell, penalty in zip(cells, penalties, strict=True)
    )


def region(levels, nodes, node):
    """The cells that a row meets."""
    while nodes[node][0] != -1:
        face, cut, left, right = nodes[node]
        node = left if levels[face] <= cut else right
    return range(nodes[node][2], nodes[node][3])


def vote(levels, met, cells, penalties, classes, n_classes):
    """One member's vote for each class: how far its residual is under 20 times the least."""
    least = [math.inf] * n_classes
    for cell in met:
        residual = max(penalties[cell] + max(excesses(levels, cells[cell])), 0) + 10
        least[classes[cell]] = min(least[classes[cell]], residual, TOP)
    return [math.log(max(20 * min(least) / residual, 1)) for residual in least]


def p_value(calibration, score):
    return (1 + sum(held <= score for held in calibration)) / (len(calibration) + 1)
