"""The bound that shows a row's most blamed column at fault."""

from typing import NamedTuple

import numpy as np

from lattinet._text import listing
from lattinet.columns import Feature
from lattinet.columns.scaling import LINEAR
from lattinet.tables._explanations import Bound
from lattinet.tables.geometry.projections import excesses, project_rows
from lattinet.tables.guard.rows._envelope import WORD, Envelope
from lattinet.tables.guard.rows._scoring import Block, Scorer, relation_scores
from lattinet.tables.guard.rows._wording import JudgedRow, Wording, rounded, span

_WITHIN = "it lies within the bounds of similar rows"
_LIKE_ODD_ROWS = "the only rows like it are themselves unusual"
_OFFERS = 12  # The members that each propose a broken bound. Enough for a steady median.
# In finding the nearest box, the blamed column counts a little, in case there are no others.
_BLAMED_WEIGHT = np.float32(1 / 16)
# A broken bound of a box: its number of terms, by how much it is broken, and where it is.
_OFFER = np.dtype(
    [(name, int) for name in ("n_terms", "excess", "member", "projection", "low", "high")]
)


class Reason(NamedTuple):
    column: str | None
    text: str
    bound: Bound | None = None


def reasons(
    scorer: Scorer, wording: Wording, block: Block, rows: list[JudgedRow], flags: list[bool]
) -> list[Reason]:
    """Give each row's reason, from the term of the score that blames its column."""
    blame, features = scorer.blame(block), wording.features
    blamed = blame.total().argmax(axis=1)
    entries, offers = (np.arange(len(rows)), blamed), _broken_bounds(scorer, block, blamed)
    by_relation = relation_scores(blame.residuals[entries]) > blame.gains[entries]

    def reason(index: int, row: JudgedRow) -> Reason:
        feature, offer = features[blamed[index]], offers[index]
        if blame.surprises[index, feature.source] > 0:
            return _outside_envelope(scorer.envelope, row, feature)
        if offer["n_terms"] and not by_relation[index]:
            at = offer["member"], offer["projection"]
            projection = wording.projection(scorer.members.terms[at], scorer.members.weights[at])
            bound = wording.bound(projection, row, (int(offer["low"]), int(offer["high"])))
            return Reason(feature.name, wording.contrast(projection, bound, row), bound)
        if blame.residuals[index].max() <= 1:
            return Reason(None, _LIKE_ODD_ROWS if flags[index] else _WITHIN)
        if not by_relation[index]:
            feature = features[blame.residuals[index].argmax()]
        coordinates = block.coordinates.take([index], axis=1)
        return _against_relation(scorer, wording, row, feature, coordinates)

    return [reason(index, row) for index, row in enumerate(rows)]


def _outside_envelope(envelope: Envelope, row: JudgedRow, feature: Feature) -> Reason:
    name, fact, value = feature.name, row.fact(feature), float(row.values[feature.source])
    low, high = float(envelope.lows[feature.source]), float(envelope.highs[feature.source])
    if np.isnan(value):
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


def _against_relation(
    scorer: Scorer, wording: Wording, row: JudgedRow, feature: Feature, coordinates: np.ndarray
) -> Reason:
    fitted, relations = scorer.coordinates.scaling, scorer.coordinates.relations
    name, column = feature.name, feature.source
    places, residuals = relations.residuals(coordinates)
    place = places[np.where(fitted.columns[places] == column, residuals[:, 0], -1).argmax()]
    predictors = fitted.columns[relations.predictors[place, relations.slopes[place] != 0]]
    others = list(dict.fromkeys(wording.features[other].name for other in predictors))
    fact, context = row.fact(feature), listing(others, 3, " and ")
    if fitted.kinds[place] != LINEAR:
        return Reason(name, f"{fact}, which does not go with this row's {context}")
    scale, value = float(fitted.scales[place]), float(row.values[column])
    suggested = relations.slopes[place] @ coordinates[relations.predictors[place], 0]
    expected = fitted.offsets[place] + scale * float(suggested)
    reach = scale * scorer.residual_limit * float(relations.spreads[place])
    ends = np.array([expected - reach, expected + reach])
    lowest, highest = scorer.envelope.lows[column], scorer.envelope.highs[column]
    if ends[0] < highest and ends[1] > lowest:  # Do not suggest a negative length.
        ends = ends.clip(lowest, highest)
    # Two digits of the range's width, and enough to leave the value outside it.
    grain = min(reach / 50, np.abs(ends - value).min() / 10)
    low, high = (rounded(float(end), grain) for end in ends)
    text = f"{fact}; rows with this {context} have {span(low, high, feature)}"
    return Reason(name, text, Bound(name, (name, *others), value, low, high))


def _broken_bounds(scorer: Scorer, block: Block, blamed: np.ndarray) -> np.ndarray:
    """Give each row an `_OFFER` on its `blamed` column, which has no terms if none was made.

    Each member offers a bound of the box nearest to the rest of the row. Among the offers with
    the fewest terms, the middle one is shown, since the most broken would overstate the case.
    """
    offers, n_offers = np.zeros((len(blamed), _OFFERS), _OFFER), np.zeros(len(blamed), int)
    gaps = scorer.estimated(block.values)
    for index, member in enumerate(scorer.members.each()):
        n_terms = (member.weights != 0).sum(axis=1)
        terms = np.where(member.weights != 0, member.terms, member.terms[:, :1])
        used = scorer.coordinates.scaling.columns[terms]
        touching = (used == blamed[:, None, None]).any(axis=2)
        rows = np.flatnonzero(touching.any(axis=1) & (n_offers < _OFFERS))
        touching, each = touching[rows], np.arange(len(rows))
        values = project_rows(block.coordinates, rows, member.terms, member.weights).T
        outside = excesses(values[:, None], member.bounds).clip(0)
        counted = np.where(touching, _BLAMED_WEIGHT, np.float32(1))
        residuals = np.einsum("rbf,rf->rb", outside.astype(np.float32), counted)
        boxes = (residuals + member.penalties).argmin(axis=1)
        broken = outside[each, boxes] * (touching & ~gaps[rows][:, used].any(axis=2))
        projections = (broken / n_terms).argmax(axis=1)

        offer = np.empty(len(rows), _OFFER)
        offer["n_terms"], offer["excess"] = n_terms[projections], broken[each, projections]
        offer["member"], offer["projection"] = index, projections
        offer["low"], offer["high"] = member.bounds[boxes, :, projections].T
        made = offer["excess"] > 1  # One step may be rounding.
        offers[rows[made], n_offers[rows[made]]] = offer[made]
        n_offers[rows[made]] += 1
    lengths = np.where(offers["n_terms"] > 0, offers["n_terms"], np.inf)
    shortest = lengths == lengths.min(axis=1, keepdims=True)
    order = np.argsort(np.where(shortest, offers["excess"], np.inf), axis=1, kind="stable")
    rows = np.arange(len(blamed))
    return offers[rows, order[rows, shortest.sum(axis=1) // 2]]
