"""RobustMemory's search in plain float64 NumPy, one probe and one pattern at a time.

The constants are written out again, because a saved model's answers depend on them.
"""

from types import SimpleNamespace

import numpy as np
from scipy import ndimage
from scipy.special import expit

FINEST, OPEN, TRIAL, DECISIVE = 1e-5, 1e9, 128, 30
PIXEL_KINDS = [
    {"penalty": 0},
    {"width": 0.05, "share": 0.4, "rounds": 4, "weighted": True},
    {"priors": (1, 0.25, 0.02), "rounds": 4},
    {"follows": "root", "rounds": 2},
    {"curve": "blur", "priors": (0, 1, 1)},
    {"curve": "light", "priors": (1, 0.25, 0.25)},
]
TABLE_KINDS = [
    {"penalty": 0},
    {"width": 0.1, "share": 0.6, "rounds": 2},
    {"follows": "value", "rounds": 1, "penalty": 3},
    {"priors": (100, 0.1, 0), "rounds": 1, "penalty": 3},
]


def histogram_chances(z):
    """The interval, chance, trust and discount of each pixel, from the probe's own histogram."""
    n, full = len(z), int(np.sqrt(len(z))) + 1
    values, which, counts = np.unique(z, return_inverse=True, return_counts=True)
    gaps = np.r_[np.inf, np.diff(values), np.inf]
    step = np.minimum(np.minimum(gaps[:-1], gaps[1:]), np.where(counts < full, 1, 4))
    below, above = np.tile(np.maximum(step, FINEST) / 2, (2, 1))
    below[0] = OPEN if counts[0] > 1 else below[0]
    above[-1] = OPEN if counts[-1] > 1 else above[-1]
    width, chance, bins = below + above, counts / n, [[]]
    for level, count in enumerate(counts):
        alone = count >= full or width[level] >= OPEN
        if not alone:
            bins[-1].append(level)
        if alone or counts[bins[-1]].sum() >= full:
            bins.append([])
    for levels in filter(None, bins):
        count, reach = counts[levels].sum(), np.ptp(values[levels])
        margins = max(below[levels[0]] + above[levels[-1]], reach / max(count - 1, 1))
        chance[levels] = count / n * width[levels] / (reach + margins)
    below, above, width, chance = below[which], above[which], width[which], chance[which]

    density, closed = chance / width, width < OPEN
    trust = np.minimum(1, (full / counts[which]) ** 2)
    crowded = np.maximum((max(1, 3 / (np.ptp(z) + FINEST)) / density) ** 3, 0.005)
    discount = np.where(closed, 0.1 * np.minimum(1, density**-2), 0)
    return {
        "below": below,
        "above": above,
        "chance": chance * (1 - discount),
        "trust": np.where(closed, np.minimum(trust, crowded), trust),
        "discount": discount,
    }


def column_chances(z, stored):
    """The same for a table's cells, from each column's stored values."""
    width, share = np.full(len(z), FINEST), np.zeros(len(z))
    for j, column in enumerate(stored.T):
        same = np.abs(column - z[j]) < FINEST / 2
        if same.any():
            others = column[~same]
            width[j] = np.abs(others - z[j]).min(initial=2)
            share[j] += same.sum() / (len(column) + 1) * (same.sum() > 1)
    density = np.maximum(1 / (np.pi * (1 + z**2)), 0.03 / (1 + np.abs(z)))
    return {
        "below": width / 2,
        "above": width / 2,
        "chance": np.minimum(1, np.maximum(share, width * density)),
        "trust": 1 / np.maximum(1, np.abs(z) / 5),
        "discount": np.zeros(len(z)),
    }


def blurs(row, shape):
    """A row after 2 and after 10 averagings of each pixel with its four neighbours."""
    images = [row.reshape(shape)]
    for _ in range(10):
        p = np.pad(images[-1], 1, "edge")
        images.append((images[-1] + p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:]) / 5)
    return images[2].ravel(), images[10].ravel()


def first(cells, n):
    return SimpleNamespace(**{name: field[:n] for name, field in vars(cells).items()})


def screening_costs(c, stored):
    """Six costs for each pattern."""
    X = stored[:, c.column]
    gap, trust = X - c.value, c.trust
    manhattan, surplus = np.abs(gap) @ trust, gap @ trust
    euclidean = (gap**2).sum(axis=1)
    agreement = np.where(np.abs(gap) < FINEST, -0.15, np.minimum(np.abs(gap), 0.15)) @ trust

    def without_offset(v):
        return v - np.multiply.outer(v @ (trust * c.unit), c.unit) / (trust @ c.unit**2)

    centred = without_offset(X - c.zero)
    covariance = centred @ (trust * without_offset(c.value - c.zero))
    likeness = covariance**2 / (centred**2 @ trust) * np.where(covariance < 0, 0.8, 1)
    eroded, dilated = (manhattan + 30 * (manhattan + sign * surplus) for sign in (-1, 1))
    return [manhattan, euclidean, agreement, -likeness, eroded, dilated]


def shortlist(costs):
    chosen = []
    for turn in 0, 1, 2, 3, 4, 5, 1, 3, 2, 0, 1, 3, 2, 0, 1, 3:
        chosen.append(next(index for index in np.argsort(costs[turn]) if index not in chosen))
    return chosen


def lattice(c, x):
    """One pattern's score under erosion, dilation and replaced cells."""
    low, high = np.maximum(c.value - c.below, c.floor), np.minimum(c.value + c.above, c.ceiling)
    top, bottom = x + FINEST, x - FINEST
    laws = np.array(
        [
            np.abs(x - c.value) < FINEST,
            (np.minimum(top, high) - low).clip(0) / (top - c.floor).clip(FINEST),
            (high - np.maximum(bottom, low)).clip(0) / (c.ceiling - bottom).clip(FINEST),
            c.chance,
        ]
    )
    shares = np.array([0.4, 0.1, 0.1, 0.4])
    for some in laws[:, :TRIAL], laws[:, :TRIAL], laws:
        intact, eroded, dilated, other = shares * (some / (shares @ some)).sum(axis=1)
        one_sided = (eroded, 0) if eroded > dilated else (0, dilated)
        counts = intact + 0.7, *one_sided, other + min(eroded, dilated) + 0.3
        shares = np.array(counts) / (some.shape[1] + 1)
    gains = np.log(shares @ laws / c.chance)
    return SimpleNamespace(
        score=gains.sum(), trial=gains[:TRIAL].sum(), residuals=c.value - x, weights=c.trust
    )


def noise(
    c,
    pattern,
    shape,
    *,
    penalty=2,
    rounds=3,
    share=0.9,
    width=0,
    weighted=False,
    follows="",
    **curve,
):
    """One pattern's score under logistic noise around a curve."""
    x, priors = pattern[c.column], np.array(curve.get("priors", (0, 0, 0)), float)
    v, free = x - c.zero, np.flatnonzero(priors)
    if curve.get("curve") == "blur":
        terms = [blurred[c.column] - x for blurred in blurs(pattern, shape)]
    elif curve.get("curve") == "light":
        terms = [v * c.across, v * c.down]
    else:
        terms = [v - v.mean(), (v - v.mean()) ** 2] if priors[2] else [v, v]
    basis, size = np.column_stack([c.unit, *terms]), np.abs(v) + 0.05
    relative_width = {"": np.ones(len(x)), "value": size, "root": np.sqrt(size)}[follows]
    trust = c.trust if weighted else np.ones(len(x))

    theta, some, root = np.zeros(3), slice(TRIAL), np.sqrt(c.trust[:TRIAL])
    if free.size:
        design = basis[some, free[free < 2]] * root[:, None]
        theta[free[free < 2]] = np.linalg.lstsq(design, (c.value - x)[some] * root)[0]
    errors = (np.abs(c.value - x - basis @ theta) / relative_width)[some]
    width = width or max(0.85 * np.average(np.sqrt(errors), weights=root**2) ** 2, FINEST)

    trial, occam, last = None, 0, rounds + 2 * (len(x) > TRIAL)
    for done in range(last + 1):
        error, scale = c.value - x - basis @ theta, width * relative_width
        low, high = (np.array([error - c.below, error + c.above]) / scale).clip(-25, 25)
        span = np.minimum((c.below + c.above) / scale, 1e3)
        rest = 1 / (1 + span + span**2 / 2)
        inside = expit(high) * expit(-low) * (1 - rest)
        follower = share * trust * trust.mean() * inside / c.chance
        ratio = follower + 1 - share * trust
        weight, slope = follower / ratio, expit(high) - expit(-low)
        if done == last:
            break
        if done == rounds:
            trial = np.log(ratio[some]).sum() - penalty - occam
        if free.size:
            design, wide = basis[some][:, free], (priors + theta**2)[free]
            information = design.T * weight[some] @ design / (3 * width**2) + np.diag(1 / wide)
            theta[free] += np.linalg.solve(information, (weight * slope)[some] @ design / width)
            occam = np.log(np.linalg.det(information) * np.prod(wide**2 / priors[free])) / 2
        related, eligible = weight[some].sum(), trust[some].sum()
        stretch = weight * (low * expit(low) - high * expit(-high) - rest)
        growth = np.clip(1 + stretch[some].sum() / (related + 0.5), 0.02, 3)
        width = max(width * growth, FINEST)
        unrelated = max(eligible - related, 0)
        share = 1 - (unrelated + 0.1) / (eligible + 1)
        some = slice(None) if done == rounds else some
    residuals = np.minimum((error - c.below).clip(0), error + c.above)
    return SimpleNamespace(
        score=np.log(ratio).sum() - penalty - occam,
        trial=trial,
        residuals=residuals,
        weights=np.maximum(weight, c.trust) * trust,
        gain=1 if curve.get("curve") else 1 + theta[1],
    )


def against_blend(c, X, winner, fit, gain, curved):
    """The log Bayes factor of the winner against a ridge regression on the shortlist."""
    steps = np.where(np.arange(len(X))[:, None] == winner, 0, X) - X[winner]
    root = np.sqrt(fit.weights)
    steps, residuals = (gain * steps * root).T, fit.residuals * root
    if curved:
        tone = np.linalg.qr(np.column_stack([c.unit, X[winner] - c.zero]) * root[:, None])[0]
        steps, residuals = (v - tone @ (tone.T @ v) for v in (steps, residuals))
    n = max(fit.weights.sum() ** 2 / (fit.weights**2).sum() - 2 * curved, 1)
    alone, rest, gram = (
        residuals @ residuals + 1e-12,
        residuals - 0.04 * steps.sum(1),
        steps.T @ steps,
    )
    ridge = max(alone / n / 0.02, 1e-5 * gram.max())
    ridged, right = gram + ridge * np.eye(len(X)), steps.T @ rest
    left = rest @ rest - right @ np.linalg.solve(ridged, right)
    occam = np.linalg.slogdet(ridged / ridge)[1]
    return (n * np.log(left / alone) + occam) / 2 - 2.5 * len(X) / 16


def evidence(c, X, scores, blend, n_patterns):
    winner, by_chance = scores.argmax(), np.log(n_patterns) + 2 + len(c.value) / 100
    against_chance, discount = scores[winner] - by_chance, 0.7 * c.discount.sum()
    exact = (np.abs(X - c.value) < FINEST) @ c.trust
    tests = [
        exact[winner] * np.log(3) - 2 * np.delete(exact, winner).max(initial=0) - 2,
        min(blend, against_chance - discount),
    ]
    if n_patterns >= 8:
        lead = against_chance - 3 * max(np.sort(scores)[-2] - by_chance, 0) - 2
        allowance = 8 * np.log(max(n_patterns / 16, 1)) + lead / 5
        tests.append(min(blend + allowance, lead - discount))
    return min(max(tests), against_chance)


def search(stored, probe, constants, shape):
    """The result on one probe. Values are on the standard scale, and infinity is a missing cell.

    `constants` has the fields of each cell that no probe changes, in the order of the search, and
    `shape` is None for a table.
    """
    seen = constants[probe[constants["column"]] != np.inf]
    column, n_patterns = seen["column"], len(stored)
    z, fields = probe[column], {name: seen[name].astype(float) for name in seen.dtype.names}
    fields |= histogram_chances(z) if shape else column_chances(z, stored[:, column])
    c = SimpleNamespace(**fields | {"value": z, "column": column})

    try_few = n_patterns >= 2 * TRIAL and len(z) >= 3 * TRIAL
    for n in [TRIAL] * try_few + [len(z)]:
        chosen = list(range(n_patterns))
        if n_patterns > 16:
            chosen = shortlist(screening_costs(first(c, n), stored))
        X = stored[chosen][:, column]
        fits = [lattice(c, x) for x in X]
        scores, best_trial = np.array([fit.score for fit in fits]), max(fit.trial for fit in fits)
        same = np.abs(X[scores.argmax()] - z) < FINEST
        ahead = np.diff(np.sort(scores))[-1] > max(DECISIVE, scores.max() / 3)
        if settled := same.all() or (ahead and c.trust @ same > c.trust @ ~same / 3):
            break

    result = SimpleNamespace(shortlist=chosen, kind=0)
    gain, curved, blend = 1, False, None
    for number, kind in enumerate([] if settled else PIXEL_KINDS if shape else TABLE_KINDS, 1):
        tried = [noise(c, stored[index], shape, **kind) for index in chosen]
        if len(z) > TRIAL:
            trial = max(fit.trial for fit in tried)
            if trial < best_trial - 12 * (best_trial < DECISIVE):
                continue
            best_trial = max(best_trial, trial)
        found = np.array([fit.score for fit in tried])
        improved, scores = found.max() > scores.max(), np.maximum(scores, found)
        if improved:
            result.kind, fits, winner = number, tried, scores.argmax()
            gain, curved = fits[winner].gain, "priors" in kind
            if np.diff(np.sort(scores))[-1] >= DECISIVE and n_patterns > 16:
                blend = against_blend(c, X, winner, fits[winner], gain, curved)
                if blend > DECISIVE / 3:
                    break
    else:
        curved |= bool(shape) and n_patterns > 3
        blend = against_blend(c, X, scores.argmax(), fits[scores.argmax()], gain, curved)
    result.scores, result.evidence = scores, evidence(c, X, scores, blend, n_patterns)
    return result


def resample(plane, height, width):
    """Resize with a triangular filter."""

    def matrix(new, old):
        centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
        weights = (max(old / new, 1) - np.abs(np.arange(old) - centres)).clip(0)
        return weights / weights.sum(axis=1, keepdims=True)

    return matrix(height, len(plane)) @ plane @ matrix(width, plane.shape[1]).T


def detail(sums, weights):
    """The step from the weighted local mean, smoothed, over the local contrast."""

    def blurred(plane, taps):
        return ndimage.convolve(plane, np.outer(taps, taps) / np.sum(taps) ** 2, mode="constant")

    sums, weights, wide = np.pad(sums, 4), np.pad(weights, 4), [1, 2, 3, 4, 3, 2, 1]
    means = blurred(sums, wide) / (blurred(weights, wide) + 1e-20)
    steps = blurred(sums - weights * means, [1, 2, 1])
    contrast, inside = blurred(steps**2, wide), (slice(4, -4),) * 2
    return (steps / np.sqrt(contrast + 0.2 * contrast.sum() / steps[inside].size))[inside]


def moved(plane, down, across):
    """Shift by Catmull-Rom interpolation, with zeros coming in."""

    def matrix(size, shift):
        t = np.abs(np.arange(size)[:, None] - shift - np.arange(size))
        near, far = 1.5 * t**3 - 2.5 * t**2 + 1, -0.5 * t**3 + 2.5 * t**2 - 4 * t + 2
        return np.where(t < 1, near, np.where(t < 2, far, 0))

    return matrix(len(plane), down) @ plane @ matrix(plane.shape[1], across).T
