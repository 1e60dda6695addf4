"""Proposals as `Correction` records, each with its reason in words."""

import math
from collections.abc import Iterator

import numpy as np

from lattinet._text import listing
from lattinet.tables.repair._accepted import current
from lattinet.tables.repair._corrections import (
    KINDS,
    SLIP,
    SPELLING,
    SURE,
    UNLIKELY,
    WORD,
    Changes,
    Correction,
)
from lattinet.tables.repair._proposals import Proposals
from lattinet.tables.repair._table import Table


def explain(found: Proposals, table: Table, chosen: np.ndarray) -> list[Correction]:
    """Give the sure corrections by row, and then the suspects, strongest first."""
    corrections = [
        correction
        for changes in found.changes(chosen)
        for correction in _explain_column(changes, found, table)
    ]
    return sorted(corrections, key=lambda each: (-each.evidence, each.row))


def _explain_column(changes: Changes, found: Proposals, table: Table) -> Iterator[Correction]:
    column, rows, index = changes.column, changes.rows, changes.column.source
    names = [each.name for each in found.columns]
    formulas = np.full(len(rows), "", object)
    given = found.encoded.values[rows]
    given[:, index] = changes.new
    for relation in table.sums:
        if index in relation.columns:
            holds = relation.holds(found.values[rows]) | relation.holds(given)
            alone = np.isnan(found.encoded.values[np.ix_(rows, relation.columns)]).sum(axis=1) <= 1
            formulas[holds & alone] = relation.formula(names)
    predicted = "this is the column's typical value"
    if top_predictors := [names[each] for each in table.top_predictors[index]]:
        predicted = f"rows with a similar {listing(top_predictors, last=' and ')} suggest this"
    olds, cells = list(current(found.encoded, column, rows)), changes.cells()
    kinds, strengths = found.kinds[rows, index].tolist(), found.evidence[rows, index].tolist()
    for at, (row, kind, evidence) in enumerate(zip(rows.tolist(), kinds, strengths, strict=True)):
        new = cells[at] if isinstance(cells, list) else float(cells[at])
        sure, reason = evidence == SURE, formulas[at] or predicted
        if kind == SLIP:
            slip = _slip(changes.old[at] / changes.new[at], sure)
            reason = f"{slip}, and {reason}" if formulas[at] else slip
        elif kind == SPELLING:
            reason = "it seems to be a rare spelling of that category"
            reason = "it differs only in case or spacing" if sure else reason
        elif kind in (WORD, UNLIKELY):
            reason = f"it is {'not a number' if kind == WORD else 'very unlikely'}, and {reason}"
        strength = evidence if sure else round(evidence / math.log(10), 2)
        yield Correction(row, column.name, olds[at], new, KINDS[kind], reason, sure, strength)


def _slip(ratio: float, sure: bool) -> str:
    if ratio < 0:
        return f"it {'has' if sure else 'seems to have'} the wrong sign"
    factor, size = 10 ** round(abs(np.log10(ratio))), "large" if ratio > 1 else "small"
    return f"it {'is' if sure else 'seems'} {factor:,} times too {size}"
