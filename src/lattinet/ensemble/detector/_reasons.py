"""The bound that shows a row's most blamed column at fault."""

from typing import NamedTuple

import numpy as np

from lattinet.ensemble._cells import excesses, project_rows
from lattinet.ensemble._coordinates import LINEAR
from lattinet.ensemble._explanations import Bound
from lattinet.ensemble._wording import Row, Wording, listing, rounded, span_text
from lattinet.ensemble.detector._scoring import Scorer, overstrain

_WITNESSES = 12


class Reason(NamedTuple):
    column: str | None
    text: str
    bound: Bound | None


def reasons(
    scorer: Scorer, wording: Wording, values: np.ndarray, rows: list[Row]
) -> list[Reason | None]:
    """Give each row's reason, from the part of the score that blames its column, or None."""
    blame, coordinates = scorer.blame(values), scorer.known.of(values)
    blamed = blame.total().argmax(axis=1)
    reliefs, surprises, strains = (part[np.arange(len(rows)), blamed] for part in blame[:3])
    witnesses = _witnesses(scorer, coordinates, scorer.estimated(values), blamed).tolist()
    by_strain = overstrain(strains) > reliefs
    found: list[Reason | None] = []
    for index, (row, column) in enumerate(zip(rows, blamed.tolist(), strict=True)):
        member, face, *levels = witnesses[index]
        if surprises[index] > 0:
            found.append(_outside_envelope(scorer, wording, row, column))
        elif by_strain[index]:
            found.append(_strained(scorer, wording, row, column, coordinates[:, [index]]))
        elif member >= 0:
            worded = wording.face(
                scorer.members.terms[member, face], scorer.members.weights[member, face]
            )
            bound = wording.bound(worded, row, levels)
            fact, extent = wording.fact(worded, bound, row), wording.extent(worded, bound)
            found.append(
                Reason(wording.names[column], f"{fact}; similar rows have {extent}", bound)
            )
        elif blame.strains[index].max() > 1:
            column = int(blame.strains[index].argmax())
            found.append(_strained(scorer, wording, row, column, coordinates[:, [index]]))
        else:
            found.append(None)
    return found


def _outside_envelope(scorer: Scorer, wording: Wording, row: Row, column: int) -> Reason:
    name, value = wording.names[column], float(row.values[column])
    low, high = float(scorer.envelope.lows[column]), float(scorer.envelope.highs[column])
    fact = f"{name} is {row.text(column)}"
    if np.isnan(value):
        return Reason(name, f"{fact}; normal rows have a value there", None)
    if column in row.texts:
        return Reason(name, f"{fact}, which no training row has", None)
    if low > high:
        return Reason(name, f"{fact}; it is missing in every training row", None)
    bound = Bound(name, (name,), value, low, high)
    return Reason(name, f"{fact}; the training rows have {span_text(low, high)}", bound)


def _strained(
    scorer: Scorer, wording: Wording, row: Row, column: int, coordinates: np.ndarray
) -> Reason:
    known, name = scorer.known, wording.names[column]
    places, strains = known.relations.strains(coordinates)
    place = places[np.where(known.columns[places] == column, strains[:, 0], -1).argmax()]
    helpers = known.columns[known.helpers[place, known.slopes[place] != 0]]
    others = list(dict.fromkeys(wording.names[helper] for helper in helpers))
    fact, context = f"{name} is {row.text(column)}", listing(others, 3, " and ")
    if known.kinds[place] != LINEAR:
        return Reason(name, f"{fact}, which does not go with this row's {context}", None)
    scale, reach = float(known.scales[place]), scorer.strain_limit * float(known.spreads[place])
    expected = (
        known.offsets[place] + scale * known.relations.expected(coordinates, place[None]).item()
    )
    ends = expected + scale * reach * np.array([-1, 1])
    value, lowest, highest = (
        float(row.values[column]),
        scorer.envelope.lows[column],
        scorer.envelope.highs[column],
    )
    if ends[0] < highest and ends[1] > lowest:  # Do not suggest a negative length.
        ends = ends.clip(lowest, highest)
    grain = min(scale * reach / 50, np.abs(ends - value).min() / 10)
    low, high = (rounded(float(end), grain) for end in ends)
    text = f"{fact}; rows with this {context} have {span_text(low, high)}"
    return Reason(name, text, Bound(name, (name, *others), value, low, high))


def _witnesses(
    scorer: Scorer, coordinates: np.ndarray, gaps: np.ndarray, blamed: np.ndarray
) -> np.ndarray:
    """Give each row's (member, face, low, high) for a broken bound on its `blamed` column, or -1s.

    Each member offers a bound of the cell nearest to the rest of the row. Among the offers with
    the fewest terms, the middle one is shown, since the most broken would overstate the case.
    """
    offers = np.full((len(blamed), _WITNESSES, 6), -1)  # Terms, excess, and the four results.
    n_offers = np.zeros(len(blamed), int)
    for member, (terms, weights, bounds, penalties) in enumerate(scorer.members.each()):
        used = scorer.known.columns[np.where(weights != 0, terms, terms[:, :1])]
        touching = (used == blamed[:, None, None]).any(axis=2)
        rows = np.flatnonzero(touching.any(axis=1) & (n_offers < _WITNESSES))
        values, touching = project_rows(coordinates, rows, terms, weights).T, touching[rows]
        outside = excesses(values[:, None], bounds).clip(0)
        # The blamed faces count a little, for when there are no others.
        counted = np.where(touching, np.float32(1 / 16), np.float32(1))
        cells = (np.einsum("rcf,rf->rc", outside.astype(np.float32), counted) + penalties).argmin(
            axis=1
        )
        broken = outside[np.arange(len(rows)), cells] * (
            touching & ~gaps[rows][:, used].any(axis=2)
        )
        lengths = (weights != 0).sum(axis=1)
        faces = (broken / lengths).argmax(axis=1)
        excess = broken[np.arange(len(rows)), faces]
        offer = np.column_stack(
            [lengths[faces], excess, np.full(len(rows), member), faces, bounds[cells, :, faces]]
        )
        rows, offer = rows[excess > 1], offer[excess > 1]
        offers[rows, n_offers[rows]] = offer
        n_offers[rows] += 1
    lengths = np.where(offers[..., 0] > 0, offers[..., 0], np.inf)
    shortest = lengths == lengths.min(axis=1, keepdims=True)
    order = np.argsort(np.where(shortest, offers[..., 1], np.inf), axis=1, kind="stable")
    rows = np.arange(len(blamed))
    return offers[rows, order[rows, shortest.sum(axis=1) // 2], 2:]
