"""Which bounds made a classifier prefer one class to another."""

from typing import Any

import numpy as np

from lattinet.ensemble._cells import excesses, project
from lattinet.ensemble._coordinates import MISSING, Coordinates
from lattinet.ensemble._explanations import Bound, Prediction
from lattinet.ensemble._wording import Row, Wording
from lattinet.ensemble.classifier._growing import Members
from lattinet.ensemble.classifier._voting import nearest_cells

_SHOWN = 2
_WORTH_SHOWING = 0.3  # Of the leading column's merit.


def deciding_bounds(
    members: Members,
    coordinates: np.ndarray,
    known: Coordinates,
    gaps: np.ndarray,
    wanted: np.ndarray,
    n_classes: int,
) -> np.ndarray:
    """Give rows by ranks by (member, face, own cell, rival cell), with -1 where there is none.

    `wanted` holds each row's class and its rival. A member that prefers the class does so because
    of one bound: the one that the rival's nearest cell has broken furthest. Those bounds are
    credited to their leading columns, by the member's margin, and with a preference for short
    faces and well-filled cells. The best bound of each of the best columns is shown.
    """
    rows, columns = np.arange(len(wanted)), known.columns
    merits = np.zeros((len(rows), len(members.terms)))
    found = np.empty((*merits.shape, 4), np.int64)
    for member, (terms, weights) in enumerate(zip(members.terms, members.weights, strict=True)):
        values = project(coordinates, terms, weights)
        cells, margins = nearest_cells(members, member, values, wanted, n_classes)
        own, rival = (excesses(values.T, members.bounds[side]) for side in cells.T)
        lengths, opposed = (weights != 0).sum(axis=1), cells[:, 1] >= 0
        # Where the cuts left no rival nearby, any bound that holds the row will do.
        faces = np.where(opposed, rival.argmax(axis=1), (lengths + 99 * (own > 0)).argmin(axis=1))
        merit = margins * np.log1p(members.sizes[cells[:, 0]]) / lengths[faces] ** 2
        merit *= np.where(own[rows, faces] <= 0, 1, 0.01) * np.where(
            rival[rows, faces] > 0, 1, 0.01
        )
        numeric = (weights != 0) & (known.kinds[terms] != MISSING)
        guessed = (gaps[rows[:, None], columns[terms[faces]]] & numeric[faces]).any(axis=1)
        merits[:, member] = np.where(
            (cells[:, 0] >= 0) & ~guessed, merit * np.where(opposed, 1, 0.01), 0
        ).clip(0)
        found[:, member] = np.column_stack([np.full(len(rows), member), faces, cells])

    leads = columns[members.terms[found[..., 0], found[..., 1], 0]]
    credit = np.zeros(gaps.shape)
    np.add.at(credit, (rows[:, None], leads), merits)
    ranked = np.argsort(-credit, axis=1, kind="stable")[:, :_SHOWN]
    shown = found[
        rows[:, None], (merits[:, None] * (leads[:, None] == ranked[..., None])).argmax(axis=2)
    ]
    top = np.take_along_axis(credit, ranked, axis=1)
    shown[top <= _WORTH_SHOWING * top[:, :1]] = -1
    return shown


def word_prediction(
    members: Members,
    wording: Wording,
    row: Row,
    label: Any,
    rival: Any,
    chance: float,
    shown: list[list[int]],
) -> Prediction:
    """Put one row of `deciding_bounds` into the user's terms."""
    clauses, bounds = [], []
    rival_bounds: list[Bound | None] = []
    for member, face, own, other in (one for one in shown if one[0] >= 0):
        worded = wording.face(members.terms[member, face], members.weights[member, face])
        bound = wording.bound(worded, row, members.bounds[own, :, face].tolist())
        fact, extent = wording.fact(worded, bound, row), wording.extent(worded, bound)
        clause = f"{fact}, where similar {_rows_of(label)} have {extent}"
        opposed = None
        if other >= 0:
            opposed = wording.bound(worded, row, members.bounds[other, :, face].tolist())
            clause += f" and the nearest {_rows_of(rival)} have {wording.extent(worded, opposed)}"
        clauses.append(clause)
        bounds.append(bound)
        rival_bounds.append(opposed)
    reason = "; ".join(clauses) or f"no bound on a value that it has sets it apart from {rival}"
    return Prediction(row.number, label, chance, rival, reason, tuple(bounds), tuple(rival_bounds))


def _rows_of(label: Any) -> str:
    return f"{label} rows" if str(label)[:1].isalpha() else f"rows of class {label}"
