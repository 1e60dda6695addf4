"""The bound that shows a row's most blamed column at fault."""

from typing import NamedTuple

import numpy as np

from lattinet.columns import Feature
from lattinet.columns.scaling import LINEAR
from lattinet.tables._explanations import Bound
from lattinet.tables.guard.rows._envelope import WORD, Envelope
from lattinet.tables.guard.rows._scoring import Block, Scorer, relation_scores
from lattinet.tables.guard.rows._wording import JudgedRow, Wording, rounded, span

_WITHIN = "it lies within the bounds of similar rows"
_LIKE_ODD_ROWS = "the only rows like it are themselves unusual"


class Reason(NamedTuple):
    column: str | None
    text: str
    bound: Bound | None = None


def reasons(
    scorer: Scorer, wording: Wording, block: Block, rows: list[JudgedRow], flags: list[bool]
) -> list[Reason]:
    """Give each row's reason, from the term of the score that blames its column."""
    blame = scorer.blame(block)
    blamed = blame.total().argmax(axis=1)
    entries, offers = (np.arange(len(rows)), blamed), scorer.offers(block, blamed).tolist()
    by_relation = relation_scores(blame.residuals[entries]) > blame.gains[entries]
    outside, related = blame.surprises[entries] > 0, blame.residuals.max(axis=1) > 1
    # Where no box shows the fault, the worst relation may, even if it is another column's.
    suspects = np.where(by_relation, blamed, blame.residuals.argmax(axis=1))
    suggestions = _suggestions(scorer, block, suspects) if related.any() else []

    def reason(index: int, row: JudgedRow) -> Reason:
        feature, (n_terms, _, member, box, at) = wording.features[blamed[index]], offers[index]
        if outside[index]:
            return _outside_envelope(scorer.envelope, row, feature)
        if n_terms and not by_relation[index]:
            projection = wording.projection(member, at)
            bound = wording.bound(projection, row, scorer.members.bounds[box, :, at].tolist())
            return Reason(feature.name, wording.contrast(projection, bound, row), bound)
        if not related[index]:
            return Reason(None, _LIKE_ODD_ROWS if flags[index] else _WITHIN)
        return _against_relation(wording, row, *suggestions[index])

    return [reason(index, row) for index, row in enumerate(rows)]


def _outside_envelope(envelope: Envelope, row: JudgedRow, feature: Feature) -> Reason:
    name, fact, value = feature.name, row.fact(feature), row.values[feature.source]
    low, high = float(envelope.lows[feature.source]), float(envelope.highs[feature.source])
    if value != value:
        return Reason(name, f"{fact}; normal rows have a value there")
    if value == WORD:
        return Reason(
            name, f"{fact}, which is not a {'time' if feature.kind == 'time' else 'number'}"
        )
    if feature.kind == "category":
        # The encoder forgets a category that it met only once.
        return Reason(
            name, f"{fact}, which {'at most one' if feature.rare_share else 'no'} training row has"
        )
    if low > high:
        return Reason(name, f"{fact}; it is missing in every training row")
    bound = Bound(name, (name,), value, low, high)
    return Reason(name, f"{fact}; the training rows have {span(low, high, feature)}", bound)


def _suggestions(
    scorer: Scorer, block: Block, columns: np.ndarray
) -> list[tuple[int, float, float, float]]:
    """For each row: the worst related coordinate of its column, the range that the relation allows
    there, and the step to which that may be rounded."""
    (scaling, relations), rows = scorer.coordinates, np.arange(len(columns))
    places, residuals = relations.residuals(block.coordinates)
    places = places[
        np.where(scaling.columns[places, None] == columns, residuals, -1).argmax(axis=0)
    ]
    terms = block.coordinates[relations.predictors[places], rows[:, None]]
    scales, values = scaling.scales[places], block.values[rows, columns]
    expected = scaling.offsets[places] + scales * np.vecdot(relations.slopes[places], terms)
    reach = scales * scorer.residual_limit * relations.spreads[places]
    ends = np.array([expected - reach, expected + reach])
    lowest, highest = scorer.envelope.lows[columns], scorer.envelope.highs[columns]
    # Do not suggest a negative length.
    ends = np.where((ends[0] < highest) & (ends[1] > lowest), ends.clip(lowest, highest), ends)
    # Two digits of the range's width, and enough to leave the value outside it.
    steps = np.minimum(reach / 50, abs(ends - values).min(axis=0) / 10)
    return list(zip(places.tolist(), *ends.tolist(), steps.tolist(), strict=True))


def _against_relation(
    wording: Wording, row: JudgedRow, place: int, low: float, high: float, step: float
) -> Reason:
    feature, (others, context) = wording.feature(place), wording.relation(place)
    name, fact = feature.name, row.fact(feature)
    if wording.scaling.kinds[place] != LINEAR:
        return Reason(name, f"{fact}, which does not go with this row's {context}")
    low, high = rounded(low, step), rounded(high, step)
    text = f"{fact}; rows with this {context} have {span(low, high, feature)}"
    return Reason(name, text, Bound(name, (name, *others), row.values[feature.source], low, high))
