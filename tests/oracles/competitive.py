"""The learning rules, the Kohonen map and adaptive resonance, a row at a time."""

from fractions import Fraction

import numpy as np

RULES = {
    "hebb": lambda w, p, a, rate: rate * a * p,
    "hebb_decay": lambda w, p, a, rate: rate * a * p - 0.01 * w,
    "instar": lambda w, p, a, rate: rate * a * (p - w),
    "outstar": lambda w, p, a, rate: rate * (a - w) * p,
    "kohonen": lambda w, p, a, rate: rate * (p - w) if a != 0 else 0.0,
}


def change(rule, weights, inputs, activity, rate):
    return np.array(
        [
            [RULES[rule](weights[i][j], p, a, rate) for j, p in enumerate(inputs)]
            for i, a in enumerate(activity)
        ]
    )


def train_layer(rule, X, Y, rate, n_epochs):
    weights = np.zeros((len(Y[0]), len(X[0])))
    for _ in range(n_epochs):
        for inputs, activity in zip(X, Y, strict=True):
            weights += change(rule, weights, inputs, activity, rate)
    return weights


def positions(shape, grid):
    hexagonal = grid == "hexagonal"
    return np.array(
        [
            (column + hexagonal * (row % 2) / 2, row * (0.75**0.5 if hexagonal else 1))
            for row in range(shape[0])
            for column in range(shape[1])
        ]
    )


def distances(row, weights, metric):
    if metric == "euclidean":
        return np.sqrt(np.nanmean((weights - row) ** 2, axis=1) * len(row))
    return 1 - weights @ row / np.linalg.norm(weights, axis=1) / np.linalg.norm(row)


def train_map(weights, rows, places, rates, radii, metric):
    weights = weights.copy()
    for row, rate, radius in zip(rows, rates, radii, strict=True):
        winner = distances(row, weights, metric).argmin()
        apart = np.linalg.norm(places - places[winner], axis=1)
        activity = np.maximum(0, 1 - (apart / (1 + radius)) ** 2) ** 2
        target = row / np.linalg.norm(row) if metric == "cosine" else row
        weights += rate * activity[:, None] * np.nan_to_num(target - weights)
        if metric == "cosine":
            weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    return weights


def topographic_error(weights, rows, places, metric):
    pairs = [np.argsort(distances(row, weights, metric), kind="stable")[:2] for row in rows]
    return np.mean([np.linalg.norm(places[a] - places[b]) > 1.5 for a, b in pairs])


def resonating(templates, row, vigilance, alpha):
    """Search as the network does: by falling choice value, until one passes the vigilance test."""
    overlaps = [sum(map(min, template, row)) for template in templates]
    choices = [o / (alpha + sum(t)) for o, t in zip(overlaps, templates, strict=True)]
    for category in sorted(range(len(templates)), key=lambda index: -choices[index]):
        if overlaps[category] >= Fraction(str(vigilance)) * Fraction(sum(row)):
            return category
    return -1


def train_artmap(rows, labels, vigilance, alpha, beta, max_epochs):
    """One search in order of choice, in which a wrong label raises the vigilance as it goes."""
    templates, classes = [], []
    for _ in range(max_epochs):
        for row, label in zip(rows, labels, strict=True):
            overlaps = [sum(map(min, template, row)) for template in templates]
            choices = [o / (alpha + sum(t)) for o, t in zip(overlaps, templates, strict=True)]
            needed = vigilance * sum(row)
            for j in sorted(range(len(templates)), key=lambda index: -choices[index]):
                if overlaps[j] >= needed and classes[j] == label:
                    pairs = zip(templates[j], row, strict=True)
                    templates[j] = [beta * min(t, x) + (1 - beta) * t for t, x in pairs]
                    break
                if overlaps[j] >= needed:
                    needed = overlaps[j] + 1e-10 * sum(row)
            else:
                if needed <= sum(row):
                    templates.append(list(row))
                    classes.append(label)
    return templates, classes


def train_art(rows, vigilance, alpha=1, beta=1, max_epochs=100):
    """ART1 on bits, or fuzzy ART on complement-coded rows. Gives templates and labels."""
    templates = []
    for _ in range(max_epochs):
        before, labels = list(templates), []
        for row in rows:
            category = resonating(templates, row, vigilance, alpha)
            if category < 0:
                category = len(templates)
                templates.append(list(row))
            templates[category] = [
                beta * min(t, x) + (1 - beta) * t
                for t, x in zip(templates[category], row, strict=True)
            ]
            labels.append(category)
        if templates == before:
            break
    return templates, labels
