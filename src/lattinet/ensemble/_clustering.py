"""Training a detector: each member clusters a few hundred rows into cells."""

from typing import NamedTuple

import numpy as np

from lattinet._kernels.compile import compiled
from lattinet._kernels.threads import run
from lattinet.ensemble._cells import LOG_UNIT, LOGS, MIDDLE, TOP, enclose, project, widths
from lattinet.ensemble._faces import signed_faces
from lattinet.ensemble._lanes import FACES, TILE, nearer_by_sum

STEPS = 128  # To a standard deviation.
_UNIT = STEPS * FACES / 3

_ROWS, _CELLS, _SHARE, _PER, _PEN, _FLOOR, _PP, _PC = 512, 64, 0.7, 8, 0.1, 0.3, 0.15, 99
_PM, _PROWS, _PPER, _PLEAST, _PPEN, _PCW = 12, 128, 8, 6, 0.2, 0.1
_ROUNDS = 2
_P0, _CW, _PSH = 0, 0, 0.5


class Members(NamedTuple):
    """Members with the same number of cells each, whose arrays lie one member after another."""

    terms: np.ndarray
    weights: np.ndarray
    bounds: np.ndarray
    penalties: np.ndarray

    def cells(self, member: int) -> slice:
        each = len(self.bounds) // len(self.terms)
        return slice(member * each, (member + 1) * each)

    def log_residuals(self, coordinates: np.ndarray) -> np.ndarray:
        """Give members by rows: the logarithm of the least residual, in `LOG_UNIT`s."""
        logs = np.empty((len(self.terms), coordinates.shape[1]), np.int32)
        for member, (terms, weights) in enumerate(zip(self.terms, self.weights, strict=True)):
            cells, values = self.cells(member), project(coordinates, terms, weights)
            logs[member] = least_logs(values, self.bounds[cells], self.penalties[cells], LOGS)
        return logs


def cluster_members(
    rng: np.random.Generator,
    coordinates: np.ndarray,
    chances: np.ndarray,
    n_members: int,
    n_jobs: int | None,
) -> tuple[Members, np.ndarray]:
    """Give the members, and the rows that each has seen.

    Anomalies among the training rows get cells too. So a coarse ensemble, with no small cells,
    first rates every row, and a cell is penalised for the oddness of its rows.
    """
    n_rows = coordinates.shape[1]
    coarse, _, sizes = _cluster(
        rng, coordinates, chances, _PM, min(_PROWS, int(np.ceil(n_rows * _PSH))), _PPER, n_jobs
    )[:3]
    largest = sizes.max(axis=1, keepdims=True)
    penalties = _PPEN / 3 * widths(coarse.bounds) + _UNIT * (
        1 + _PCW * np.log(largest / sizes.clip(1)).ravel()
    )
    coarse = _penalised(coarse, penalties, sizes >= np.minimum(_PLEAST, largest))
    rating = np.exp(coarse.log_residuals(coordinates) / LOG_UNIT).mean(axis=0)
    low, median, high = np.quantile(rating, [0.25, 0.5, 0.75])
    oddness = ((rating - median) / max(high - low, 0.01 * _UNIT)).clip(_P0, _PC) - _P0

    n_seen = min(_ROWS, int(np.ceil(n_rows * _SHARE)))
    members, seen, sizes, owners = _cluster(
        rng, coordinates, chances, n_members, n_seen, max(_PER, n_seen / _CELLS), n_jobs
    )
    owners = owners + np.arange(n_members)[:, None] * sizes.shape[1]
    odd = np.bincount(owners.ravel(), oddness[seen].ravel(), sizes.size) / sizes.ravel().clip(1)
    penalties = _PEN / 3 * widths(members.bounds) + _UNIT * (_FLOOR + _PP * odd + _CW * np.log(sizes.max(axis=1, keepdims=True) / sizes.clip(1)).ravel())
    return _penalised(members, penalties, sizes > 0), seen


def _cluster(
    rng: np.random.Generator,
    coordinates: np.ndarray,
    chances: np.ndarray,
    n_members: int,
    n_seen: int,
    cell_rows: float,
    n_jobs: int | None,
) -> tuple[Members, np.ndarray, np.ndarray, np.ndarray]:
    terms, weights = signed_faces(rng, chances, n_members)
    weights = (STEPS * weights).astype(np.float32)
    n_rows, n_cells = coordinates.shape[1], max(1, round(n_seen / cell_rows))
    # Members take their rows in turn from shuffled decks, so every row is left out equally often.
    hands = n_rows // n_seen
    decks = [rng.permutation(n_rows)[: hands * n_seen] for _ in range(-(-n_members // hands))]
    seen = np.concatenate(decks).reshape(-1, n_seen)[:n_members]

    def cluster(member: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values = project(coordinates.take(seen[member], axis=1), terms[member], weights[member])
        owners = _k_means(values, n_cells, _ROUNDS)
        return (
            enclose(values.T.copy(), owners, n_cells),
            np.bincount(owners, minlength=n_cells),
            owners,
        )

    results = run(cluster, range(n_members), n_jobs if n_seen >= 256 else 1)
    bounds, sizes, owners = map(np.array, zip(*results, strict=True))
    return Members(terms, weights, bounds.reshape(-1, 2, FACES), np.empty(0)), seen, sizes, owners


def _penalised(members: Members, penalties: np.ndarray, kept: np.ndarray) -> Members:
    """Set the penalties, and overwrite each cell that is not kept with a copy of one that is."""
    cells = np.arange(kept.size).reshape(kept.shape)
    source = np.where(kept, cells, cells[:, :1] + kept.argmax(axis=1, keepdims=True)).ravel()
    return members._replace(
        bounds=members.bounds[source], penalties=penalties[source].clip(1, TOP).astype(np.int16)
    )


@compiled
def least_logs(
    values: np.ndarray, bounds: np.ndarray, penalties: np.ndarray, logs: np.ndarray
) -> np.ndarray:
    """Give the logarithm of each row's least residual among the cells."""
    n_rows = values.shape[1]
    out = np.empty(n_rows, np.int32)
    tile, least = np.zeros((FACES, TILE), np.int16), np.empty((1, TILE), np.int16)
    for first in range(0, n_rows, TILE):
        size = min(TILE, n_rows - first)
        for face in range(FACES):
            source = values[face, first:]
            for lane in range(size):
                tile[face, lane] = source[lane]
        for lane in range(TILE):
            least[0, lane] = TOP
        for cell in range(len(bounds)):
            nearer_by_sum(tile, bounds, penalties, cell, least, 0)
        for lane in range(size):
            out[first + lane] = logs[max(least[0, lane], 0)]
    return out


@compiled
def _k_means(values: np.ndarray, n_cells: int, rounds: int) -> np.ndarray:
    """Give each row's cluster after a few rounds of Lloyd's rule, starting from the first rows."""
    n_rows = values.shape[1]
    points = np.empty((FACES, n_rows), np.float32)
    centres, sizes = np.empty((n_cells, FACES), np.float32), np.empty(n_cells, np.float32)
    owners = np.empty(n_rows, np.int32)
    least, distances = np.empty(n_rows, np.float32), np.empty(n_rows, np.float32)
    for face in range(FACES):
        for row in range(n_rows):
            points[face, row] = values[face, row] - MIDDLE
    for row in range(n_rows):
        owners[row] = row if row < n_cells else -1
    for _ in range(rounds):
        for cell in range(n_cells):
            sizes[cell] = 0
            for face in range(FACES):
                centres[cell, face] = 0
        for row in range(n_rows):
            least[row] = np.inf
            if owners[row] >= 0:
                sizes[owners[row]] += 1
                for face in range(FACES):
                    centres[owners[row], face] += points[face, row]
        for cell in range(n_cells):
            if sizes[cell] == 0:
                continue
            for row in range(n_rows):
                distances[row] = 0
            for face in range(FACES):
                centre = centres[cell, face] / sizes[cell]
                for row in range(n_rows):
                    distances[row] += (points[face, row] - centre) ** 2
            for row in range(n_rows):
                owners[row] = cell if distances[row] < least[row] else owners[row]
                least[row] = min(distances[row], least[row])
    return owners
