"""Proposals as `Correction` records, each with its reason in words."""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np

from lattinet._text import listing
from lattinet.tables.repair._accepted import current
from lattinet.tables.repair._corrections import KINDS, SURE, Changes, Correction, Proposals
from lattinet.tables.repair._table import Table


def explain(found: Proposals, table: Table, chosen: np.ndarray) -> list[Correction]:
    """Give the sure corrections by row, and then the suspects, strongest first."""
    by_column = (_explain_column(changes, found, table) for changes in found.changes(chosen))
    return sorted(chain(*by_column), key=lambda each: (-each.evidence, each.row))


def _explain_column(changes: Changes, found: Proposals, table: Table) -> Iterator[Correction]:
    column, rows, index = changes.column, changes.rows, changes.column.source
    names = [each.name for each in found.columns]
    formulas = np.full(len(rows), "", object)
    given = found.encoded.values[rows]
    given[:, index] = found.values[rows, index]
    for relation in table.sums:
        if index in relation.columns:
            holds = relation.holds(found.values[rows]) | relation.holds(given)
            alone = np.isnan(found.encoded.values[np.ix_(rows, relation.columns)]).sum(axis=1) <= 1
            formulas[holds & alone] = relation.formula(names)
    predicted = "this is the column's typical value"
    if top_predictors := [names[each] for each in table.top_predictors[index]]:
        predicted = f"rows with a similar {listing(top_predictors, last=' and ')} suggest this"
    olds, news = list(current(found.encoded, column, rows)), changes.new.tolist()
    for row, old, new, formula in zip(rows.tolist(), olds, news, formulas, strict=True):
        kind, evidence = KINDS[found.kinds.item(row, index)], found.evidence.item(row, index)
        sure, reason = evidence == SURE, formula or predicted
        if kind == "slip":
            reason = _slip(old / new, sure) + (formula and f", and {formula}")
        elif kind == "spelling":
            reason = "it seems to be a rare spelling of that category"
            reason = "it differs only in case or spacing" if sure else reason
        elif kind in ("word", "unlikely"):
            reason = f"it is {'not a number' if kind == 'word' else 'very unlikely'}, and {reason}"
        strength = evidence if sure else round(evidence / math.log(10), 2)
        yield Correction(row, column.name, old, new, kind, reason, sure, strength)


def _slip(ratio: float, sure: bool) -> str:
    if ratio < 0:
        return f"it {'has' if sure else 'seems to have'} the wrong sign"
    factor, size = 10 ** round(abs(np.log10(ratio))), "large" if ratio > 1 else "small"
    return f"it {'is' if sure else 'seems'} {factor:,} times too {size}"
