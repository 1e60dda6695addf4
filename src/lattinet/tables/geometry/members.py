"""The members of an ensemble, and running them over many rows."""

from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple, TypeVar

import numpy as np

from lattinet._base.state import Array, require, within
from lattinet._kernels.boxes import PROJECTIONS, TILE
from lattinet._kernels.threads import batches, run_with_progress
from lattinet.tables.geometry.projections import TOP

Result = TypeVar("Result")
Record = TypeVar("Record", bound=NamedTuple)

_ROW_WORK = 2_000  # About the scalar operations' worth of time that an ensemble spends on a row.


class Members(NamedTuple):
    """Each member's projections, and all their boxes. A member's boxes end at its entry in `stops`.

    A box's penalty is added to every row's residual in it.
    """

    terms: Annotated[np.ndarray, Array("int32", ("members", PROJECTIONS, "terms"))]
    weights: Annotated[np.ndarray, Array("float32", ("members", PROJECTIONS, "terms"))]
    stops: Annotated[np.ndarray, Array("int32", ("members",))]
    bounds: Annotated[np.ndarray, Array("int16", ("boxes", 2, PROJECTIONS))]
    penalties: Annotated[np.ndarray, Array("int16", ("boxes",))]

    def boxes(self, member: int) -> slice:
        return slice(self.stops[member - 1] if member else 0, self.stops[member])

    def check(self, n_coordinates: int) -> None:
        """Refuse members that would send a compiled loop out of bounds."""
        require(within(self.terms, 0, n_coordinates), "members_terms_")
        require(self.weights[..., 0].all(), "members_weights_")
        require(within(np.diff(self.stops, prepend=0), 1, np.inf), "members_stops_")
        require(self.stops[-1] == len(self.bounds), "members_stops_")
        require(within(self.bounds, 0, TOP + 1), "members_bounds_")
        require(within(self.penalties, 0, TOP + 1), "members_penalties_")


def concatenated(records: Sequence[Record]) -> Record:
    """Join records of arrays, or of such records, field by field."""
    return records[0]._make(
        concatenated(parts) if isinstance(parts[0], tuple) else np.concatenate(parts)
        for parts in zip(*records, strict=True)
    )


def by_blocks(
    label: str, task: Callable[[slice], Result], n_rows: int, most: int, n_jobs: int | None
) -> list[Result]:
    """Run `task` on blocks of at most `most` rows, which stay in cache and can be interrupted."""
    blocks = batches(n_rows, _ROW_WORK * n_rows, n_jobs, most, TILE)
    return run_with_progress(label, task, blocks, n_jobs)
