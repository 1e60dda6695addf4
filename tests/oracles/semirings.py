"""Products, paths, residuation and dilation, a step at a time."""

import itertools
import math
import operator
from collections import Counter, namedtuple

Semiring = namedtuple("Semiring", "reduce combine zero one")
SEMIRINGS = {
    "max_plus": Semiring(max, operator.add, -math.inf, 0),
    "min_plus": Semiring(min, operator.add, math.inf, 0),
    "max_min": Semiring(max, min, -math.inf, math.inf),
    "min_max": Semiring(min, max, math.inf, -math.inf),
    "max_times": Semiring(max, operator.mul, 0, 1),
    "min_times": Semiring(min, operator.mul, math.inf, 1),
    "max_lukasiewicz": Semiring(max, lambda x, y: max(0, x + y - 1), 0, 1),
}


def step(x, y, semiring):
    _, combine, zero, _ = SEMIRINGS[semiring]
    return zero if zero in (x, y) else combine(x, y)


def matmul(a, b, semiring):
    """Give the values, and the first step that attains each."""
    values, indices = [[] for _ in a], [[] for _ in a]
    for i, row in enumerate(a):
        for column in zip(*b, strict=True):
            steps = [step(x, y, semiring) for x, y in zip(row, column, strict=True)]
            values[i].append(SEMIRINGS[semiring].reduce(steps))
            indices[i].append(steps.index(values[i][-1]))
    return values, indices


def closure(a, semiring):
    """Floyd and Warshall's three loops."""
    reduce, _, _, one = SEMIRINGS[semiring]
    paths, nodes = [list(row) for row in a], range(len(a))
    for i in nodes:
        paths[i][i] = reduce(paths[i][i], one)
    for k in nodes:
        for i in nodes:
            for j in nodes:
                paths[i][j] = reduce(paths[i][j], step(paths[i][k], paths[k][j], semiring))
    return paths


def solve(a, b, semiring, candidates):
    """For each unknown, the best of the `candidates` that keeps every row within its bound."""
    reduce = SEMIRINGS[semiring].reduce
    return [
        reduce(
            x
            for x in candidates
            if all(reduce(step(w, x, semiring), y) == y for w, y in zip(column, b, strict=True))
        )
        for column in zip(*a, strict=True)
    ]


def dilation_gradients(image, element, upstream, spacing, sign, smooth):
    """The gradients by one image and one element, as dicts. A `sign` of -1 is an erosion."""
    height, width = len(image), len(image[0])
    footprint = {
        (i, j): ((len(element) // 2 - i) * spacing[0], (len(row) // 2 - j) * spacing[1])
        for i, row in enumerate(element)
        for j, value in enumerate(row)
        if value > -math.inf
    }
    by_pixel, by_entry = Counter(), Counter()
    for y, x in itertools.product(range(height), range(width)):
        steps = {}
        for (i, j), (down, across) in footprint.items():
            v, u = y + sign * down, x + sign * across
            if 0 <= v < height and 0 <= u < width and sign * image[v][u] > -math.inf:
                steps[(v, u), (i, j)] = sign * image[v][u] + element[i][j]
        best, worst = max(steps.values(), default=math.inf), min(steps.values(), default=0)
        if best == math.inf:
            continue
        weights = {
            key: 2 if value == best else smooth * ((value - worst) / (best - worst)) ** 8
            for key, value in steps.items()
        }
        scaled = upstream[y][x] / sum(weights.values())
        for (pixel, entry), weight in weights.items():
            by_pixel[pixel] += scaled * weight
            by_entry[entry] += sign * scaled * weight
    return by_pixel, by_entry


def cycles(a, zero):
    """Every simple cycle, from its lowest node, as the list of its edges' weights."""
    for size in range(1, len(a) + 1):
        for nodes in itertools.permutations(range(len(a)), size):
            weights = [a[i][j] for i, j in zip(nodes, nodes[1:] + nodes[:1], strict=True)]
            if nodes[0] == min(nodes) and zero not in weights:
                yield weights
