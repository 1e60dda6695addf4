"""A row's residual in a detector's members: its summed distance outside the nearest box."""

import numpy as np

from lattinet._kernels.boxes import PROJECTIONS, TILE, nearer_by_sum
from lattinet._kernels.compile import compiled
from lattinet.tables.geometry.members import Members
from lattinet.tables.geometry.projections import LOGS, TOP, project


def log_residuals(members: Members, coordinates: np.ndarray) -> np.ndarray:
    """Give members by rows: the logarithm of the least residual, in `LOG_UNIT`s."""
    logs = np.empty((len(members.terms), coordinates.shape[1]), np.int32)
    for index, member in enumerate(members.each()):
        values = project(coordinates, member.terms, member.weights)
        logs[index] = least_logs(values, member.bounds, member.penalties, LOGS)
    return logs


@compiled
def least_logs(
    values: np.ndarray, bounds: np.ndarray, penalties: np.ndarray, logs: np.ndarray
) -> np.ndarray:
    """Give the logarithm of each row's least residual among the boxes."""
    n_rows = values.shape[1]
    out = np.empty(n_rows, np.int32)
    tile, least = np.empty((PROJECTIONS, TILE), np.int16), np.empty((1, TILE), np.int16)
    for first in range(0, n_rows, TILE):
        size = min(TILE, n_rows - first)
        for projection in range(PROJECTIONS):
            source = values[projection, first:]
            for lane in range(size):
                tile[projection, lane] = source[lane]
        for lane in range(TILE):
            least[0, lane] = TOP
        for box in range(len(bounds)):
            nearer_by_sum(tile, bounds, penalties, box, least, 0)
        for lane in range(size):
            out[first + lane] = logs[least[0, lane]]
    return out
