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
_LAST_RESORT = 0.01  # The merit of a bound that would make a poor explanation.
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

    `wanted` holds each row's class and its rival. In a member that prefers the class, a bound
    decides if the row breaks it by enough to put the rival's nearest cell behind, whatever its
    other bounds say. Each member offers one, favouring short faces. Offers are credited to their
    leading columns, by the member's margin and its cell's size, and the best offer of each of the
    best columns is shown.
    """
    rows, columns = np.arange(len(wanted)), known.columns
    merits = np.zeros((len(rows), len(members.terms)))
    found = np.empty((*merits.shape, 4), np.int64)
    for member, (terms, weights) in enumerate(zip(members.terms, members.weights, strict=True)):
        values = project(coordinates, terms, weights)
        cells, margins = nearest_cells(members, member, values, wanted, n_classes)
        own, rival = (excesses(values.T, members.bounds[side]) for side in cells.T)
        lengths, opposed = (weights != 0).sum(axis=1), cells[:, 1] >= 0
        numeric = (weights != 0) & (known.kinds[terms] != MISSING)
        guessed = np.zeros(own.shape, bool)
        if gaps.any():
            guessed = (gaps[:, columns[terms]] & numeric).any(axis=2)
        penalties = members.penalties[cells].astype(int)
        needed = own.max(axis=1) + penalties[:, 0] - penalties[:, 1]
        decides = rival > needed[:, None]
        strength = decides * np.where(
            rival > 0, rival / rival.max(axis=1, keepdims=True).clip(1), _LAST_RESORT
        )
        # Where the cuts left no rival nearby, the class's own bounds are all that there is to show.
        strength[~opposed] = _LAST_RESORT
        strength *= ~guessed * np.where(own <= 0, 1, _LAST_RESORT) / lengths**2
        faces = strength.argmax(axis=1)
        weight = margins.clip(0) * np.log1p(members.sizes[cells[:, 0]])
        merits[:, member] = strength[rows, faces] * weight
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
