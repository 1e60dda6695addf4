"""Training the members: weigh the coordinates, draw projections, and grow a tree of boxes."""

import math
from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np

from lattinet._base.state import Array
from lattinet._kernels.boxes import PROJECTIONS
from lattinet._kernels.threads import run
from lattinet._progress import progress
from lattinet.tables.geometry.members import Members, concatenated
from lattinet.tables.geometry.projections import (
    MIDDLE,
    by_rows,
    enclose,
    even_draws,
    project,
    projection_deviations,
    widths,
)
from lattinet.tables.learners.boxes._directions import separating_projections
from lattinet.tables.learners.boxes._splitting import REGION, Nodes, Sample, split
from lattinet.tables.learners.part import Task

CUT_STEPS = 512  # To a standard deviation at average emphasis, so that 32 fit on each side.
SAMPLE_ROWS = 8192  # Enough to rank the coordinates, and to aim the projections.

_CLASS_ROWS = 64  # The sample is topped up to this many rows of each class, where they exist.
_SCALING_ROWS = 512  # These give a projection's standard deviation to a few percent.
_THINNEST = 0.05  # A projection whose terms cancel further than this is mostly rounding.
# The fewest rows at which a region is cut, and the most that it holds. Smaller regions are faster,
# and hide more of a row's near boxes from it.
_FEWEST_REGION_ROWS, _REGION_ROWS = 128, 2048
_WIDTH_PENALTY = 0.1  # Of a box's mean width, so that the tighter of two that hold a row wins.
_MINORITY_PENALTY = 0.2  # In standard deviations, for a class outnumbered in a mixed leaf.
_LEAST_RELEVANCE = 0.02  # Of the mean. A coordinate that the rough trees missed keeps a chance.
_LEAST_EMPHASIS = 0.1  # Of the mean gain. A projection that made no cut still bounds the boxes.
_LEAST_THREADED = 400  # On fewer rows, a member's time goes in Python, under the GIL.
_DRAWS, _DRAWS_APART = 1024, 97  # Trees share a table of random numbers, and start a prime apart.


class Forest(NamedTuple):
    """The members' trees. `roots` has each one's first node; `classes` and `sizes` are by box."""

    roots: Annotated[np.ndarray, Array("int32", ("members",))]
    nodes: Nodes
    classes: Annotated[np.ndarray, Array("int32", ("boxes",))]
    sizes: Annotated[np.ndarray, Array("int32", ("boxes",))]


def grow_members(
    task: Task,
    coordinates: np.ndarray,
    rows_of: Callable[[int], np.ndarray],
    n_members: int,
    most_boxes: int,
    region_boxes: float,
) -> tuple[Members, Forest]:
    """Grow each member on `rows_of(member)`, with leaves that keep it to about `most_boxes`."""
    rng, labels = task.rng, task.targets.astype(np.int32)
    n_jobs = task.n_jobs if len(labels) >= _LEAST_THREADED else 1
    worth = _worth(labels)
    picked = _sample_rows(rng, labels)
    sample = coordinates.take(picked, axis=1)
    draws = rng.random((_DRAWS, PROJECTIONS + 2))
    # The root spreads the projections over more coordinates than the very best.
    chances = np.sqrt(_relevance(rng, sample, labels[picked], draws, n_jobs))
    terms, directions = separating_projections(rng, sample, labels[picked], chances, n_members)
    sample = np.ascontiguousarray(sample[:, :_SCALING_ROWS])
    farthest = np.maximum(coordinates.max(axis=1), -coordinates.min(axis=1))

    every_row = np.arange(len(labels))

    def grow(member: int) -> tuple[Members, Forest]:
        """Give an ensemble of one."""
        rows = rows_of(member)
        weights = _standardised(sample, farthest, terms[member], directions[member])
        values = by_rows(project(coordinates, terms[member], weights), rows)
        leaf_rows, turns = max(1, len(rows) // most_boxes), _turns(draws, member)
        tree = split(
            Sample(values, labels[rows], rows), worth, leaf_rows, _FEWEST_REGION_ROWS, turns
        )
        nodes = _merged(tree.nodes, tree.sizes, region_boxes)

        emphasis = _emphasis(tree.gains, tree.reaches, len(rows))
        weights = (weights * emphasis[:, None]).astype(np.float32)
        owners = np.full(len(labels), -1, np.int32)
        owners[rows] = tree.owners
        values = by_rows(project(coordinates, terms[member], weights), every_row)
        bounds = enclose(values, owners, len(tree.classes))
        outnumbered = _MINORITY_PENALTY * CUT_STEPS * (1 - tree.sizes / tree.majorities)
        penalties = (_WIDTH_PENALTY / PROJECTIONS * widths(bounds) + outnumbered).astype(np.int16)
        roots, stops = np.array([[0], [len(bounds)]], np.int32)
        advance(1)
        return (
            Members(terms[[member]], weights[None], stops, bounds, penalties),
            Forest(roots, _stretched(nodes, emphasis), tree.classes, tree.sizes),
        )

    with progress("Growing cells", n_members) as advance:
        return _join(run(grow, range(n_members), n_jobs))


def _sample_rows(rng: np.random.Generator, labels: np.ndarray) -> np.ndarray:
    """Draw rows at random, and then more of any class that has too few among them."""
    picked, rest = np.split(rng.permutation(len(labels)), [SAMPLE_ROWS])
    counts = np.bincount(labels[picked], minlength=labels.max() + 1)
    lacking = min(_CLASS_ROWS, max(2, SAMPLE_ROWS // len(counts))) - counts
    rest = rest[lacking[labels[rest]] > 0]
    rest = rest[np.argsort(labels[rest], kind="stable")]
    ranks = np.arange(len(rest)) - np.searchsorted(labels[rest], labels[rest])
    return np.concatenate([picked, rest[ranks < lacking[labels[rest]]]])


def _relevance(
    rng: np.random.Generator,
    sample: np.ndarray,
    labels: np.ndarray,
    draws: np.ndarray,
    n_jobs: int | None,
) -> np.ndarray:
    """Each coordinate's Gini gain in a few rough trees, so that noise is seldom drawn."""
    n_trees = max(8, len(sample) // 8)  # Each coordinate is in four trees or more.
    terms = even_draws(rng, np.ones(len(sample)), n_trees * PROJECTIONS).reshape(-1, PROJECTIONS, 1)
    weights = np.full((PROJECTIONS, 1), CUT_STEPS, np.float32)
    n_rows, worth = len(labels), _worth(labels)
    leaf_rows = max(10, n_rows // 100)  # Deeper cuts mostly fit noise.

    def gains(tree: int) -> np.ndarray:
        rows = np.arange(n_rows)
        seen = Sample(by_rows(project(sample, terms[tree], weights), rows), labels.copy(), rows)
        return split(seen, worth, leaf_rows, n_rows, _turns(draws, tree)).gains

    total = np.bincount(terms.ravel(), np.ravel(run(gains, range(n_trees), n_jobs)))
    usual = total / np.bincount(terms.ravel())
    return usual / (usual.mean() or 1) + _LEAST_RELEVANCE


def _worth(labels: np.ndarray) -> np.ndarray:
    """Weigh every class alike in the gains, or a column that marks a rare one would look idle."""
    return 1 / np.bincount(labels).clip(1)


def _turns(draws: np.ndarray, tree: int) -> np.ndarray:
    return draws[tree * _DRAWS_APART % (len(draws) // 2) :]


def _standardised(
    sample: np.ndarray, farthest: np.ndarray, terms: np.ndarray, directions: np.ndarray
) -> np.ndarray:
    """Scale projections to `CUT_STEPS` a standard deviation.

    A projection on one coordinate gets fewer if its `farthest` row would saturate, so that a
    column's rare values can always be told apart.
    """
    weights = (directions * CUT_STEPS).astype(np.float32)
    deviations = projection_deviations(project(sample, terms, weights)) / CUT_STEPS
    needed = farthest[terms[:, 0]] * CUT_STEPS / (MIDDLE - 2) * ~weights[:, 1:].any(axis=1)
    return (weights / np.maximum(deviations, needed).clip(_THINNEST)[:, None]).astype(np.float32)


def _emphasis(gains: np.ndarray, reaches: np.ndarray, n_rows: int) -> np.ndarray:
    """How much to stretch each projection, so that those which part the classes count for more."""
    # The gains are noisy up to 1,000 rows, and are taken at face value from 10,000.
    trust = min(max(math.log10(n_rows) / 2 - 1, 0.5), 1)
    emphasis = (gains * (PROJECTIONS / (gains.sum() or 1)) + _LEAST_EMPHASIS) ** trust
    # A cut that was stretched to where values saturate would no longer part the rows.
    return np.minimum(emphasis * (PROJECTIONS / emphasis.sum()), (MIDDLE - 2) / (reaches + 1))


def _merged(nodes: Nodes, sizes: np.ndarray, region_boxes: float) -> Nodes:
    """Make one region of every branch that has few enough rows and boxes."""
    projections, cuts, lefts, starts, stops = (field.tolist() for field in nodes)
    for node in reversed(range(len(lefts))):
        if projections[node] != REGION:
            starts[node], stops[node] = starts[lefts[node]], stops[lefts[node] + 1]
    waiting, merged, rows_before = [0], [], np.append(0, np.cumsum(sizes))
    for node in waiting:
        start, stop = starts[node], stops[node]
        is_small = (
            stop - start <= region_boxes and rows_before[stop] - rows_before[start] <= _REGION_ROWS
        )
        if is_small or projections[node] == REGION:
            merged.append((REGION, 0, 0, start, stop))
        else:
            merged.append((projections[node], cuts[node], len(waiting), 0, 0))
            waiting += [lefts[node], lefts[node] + 1]
    return Nodes(*np.array(merged, np.int32).T.copy())


def _stretched(nodes: Nodes, emphasis: np.ndarray) -> Nodes:
    """Move the cuts with their projections. A cut lies half a step above its value."""
    if len(nodes.cuts) > 1:
        moved = np.rint(MIDDLE + (nodes.cuts + 0.5 - MIDDLE) * emphasis[nodes.projections])
        nodes.cuts[:] = np.where(nodes.projections == REGION, 0, moved)
    return nodes


def _join(grown: list[tuple[Members, Forest]]) -> tuple[Members, Forest]:
    """Lay the members end to end, and renumber their nodes and boxes."""
    n_nodes = n_boxes = 0
    for member, forest in grown:
        nodes, is_region = forest.nodes, forest.nodes.projections == REGION
        nodes.lefts[~is_region] += n_nodes
        nodes.starts[is_region] += n_boxes
        nodes.stops[is_region] += n_boxes
        forest.roots[0], member.stops[0] = n_nodes, n_boxes + len(member.bounds)
        n_nodes, n_boxes = n_nodes + len(is_region), n_boxes + len(member.bounds)
    members, forests = zip(*grown, strict=True)
    return concatenated(members), concatenated(forests)
