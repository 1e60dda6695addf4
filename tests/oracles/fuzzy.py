"""The recurrent fuzzy perceptron as plain loops."""

from itertools import accumulate, product


def output(weights, feedback, row, state):
    strongest = max(min(w, x) for w, x in zip(weights, row, strict=True))
    return int(max(strongest, min(feedback, state)) >= 0.5)


def predict(weights, feedback, rows, lengths=None):
    starts = {0, *accumulate([1] * len(rows) if lengths is None else lengths)}
    outputs, state = [], 0
    for index, row in enumerate(rows):
        state = output(weights, feedback, row, 0 if index in starts else state)
        outputs.append(state)
    return outputs


def train(rule, rows, targets, weights, feedback, rate, n_epochs, lengths=None):
    """Give the weights, then the feedback weight, after each step."""
    starts = set() if lengths is None else {0, *accumulate(lengths)}
    weights, state, trace = list(weights), 0, []
    for _ in range(n_epochs):
        for index, (row, target) in enumerate(zip(rows, targets, strict=True)):
            state = 0 if index in starts else state
            given = output(weights, feedback, row, state)
            error = target - given
            pairs = list(zip(weights, row, strict=True))
            if rule == "gradient":
                weights = [_clip(w + rate * error * (x - 0.5)) for w, x in pairs]
                feedback = _clip(feedback + rate * min(error, 0) * state)
            elif error < 0:
                weights = [_clip(w - rate) if min(w, x) >= 0.5 else w for w, x in pairs]
                feedback = _clip(feedback - rate) if min(feedback, state) >= 0.5 else feedback
            state = target if rule == "delta" and lengths is not None else given
            trace.append([*weights, feedback])
    return trace


def separable(rows, targets, lengths=None):
    """Try every perceptron. Only the side of 0.5 that a weight is on can matter."""
    return any(
        predict(weights, feedback, rows, lengths) == list(targets)
        for *weights, feedback in product([0, 1], repeat=len(rows[0]) + 1)
    )


def meets_theorem_2(rows, targets):
    positives = [row for row, target in zip(rows, targets, strict=True) if target]
    negatives = [row for row, target in zip(rows, targets, strict=True) if not target]
    columns = set(range(len(rows[0])))
    safe = {j for j in columns if all(row[j] < 0.5 for row in negatives)}
    return bool(
        positives
        and negatives
        and all(any(row[j] > 0.5 for row in negatives) for j in columns - safe)
        and any(all(row[j] > 0.5 for row in positives) for j in safe)
        and all(row[j] >= 0.5 for row in negatives for j in columns - safe)
    )


def _clip(value):
    return min(max(value, 0.0), 1.0)
