"""The weights of each text column's terms, and how they join the other columns' scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Annotated, Protocol, Self

import numpy as np

from lattinet._base.state import Array, require
from lattinet.columns import Feature
from lattinet.columns.categories import Texts
from lattinet.tables.learners.blend import Blend
from lattinet.tables.learners.part import Task
from lattinet.tables.learners.text._learning import Design, fit_jointly
from lattinet.tables.learners.text._terms import (
    TOKEN,
    Bag,
    Tokens,
    blocks_of,
    distinct,
    letters_of,
    locate,
    normalized,
    rows_of,
    within,
)
from lattinet.tables.learners.units import Units, learned_width, row_losses

_LEAST_EVIDENCE = 2.0  # The held-out gain that a column needs, in standard errors.
_N_QUANTILES = 128
_MOST_PHRASES = 3
_WORTH_NAMING = 0.35  # Of the strongest token's effect.
# A token stands out if it has this many times an even share of its text's effect, or this fraction.
_STANDS_OUT, _LARGE_SHARE = 3, 0.3


@dataclass(frozen=True)
class Vocabulary:
    """The sorted hashes of a `column`'s `terms`, and the `weights` that sum to its learned scores.

    Scores are measured from their `means` over the training rows. `quantiles` are held-out rows'.
    """

    column: int
    terms: Annotated[np.ndarray, Array("int32", ("terms",))]
    weights: Annotated[np.ndarray, Array("float16", ("terms", "text scores"))]
    means: Annotated[np.ndarray, Array("float64", ("text scores",))]
    quantiles: Annotated[np.ndarray, Array("float64", (_N_QUANTILES, "text scores"))]

    @classmethod
    def of(cls, task: Task, column: int, design: Design, coefficients: np.ndarray) -> Self:
        weights = design.weights(coefficients)[:, -1].clip(-6e4, 6e4).astype(np.float16)
        scores = design.scores(coefficients)
        means = np.average(scores, axis=2, weights=task.unit_weights())
        held_out = (scores - means[..., None])[:, task.folds, np.arange(len(task.folds))].T
        quantiles = np.quantile(held_out, (np.arange(_N_QUANTILES) + 0.5) / _N_QUANTILES, axis=0)
        return cls(column, design.terms, weights, means[:, -1], quantiles)

    @cached_property
    def _weights(self) -> np.ndarray:
        return self.weights.astype(np.float64)

    def scores(self, texts: Texts) -> np.ndarray:
        """Give rows by learned scores, which are 0 for the average text."""
        spellings, rows = distinct(texts)
        bags = (Bag.of(spellings[block], self.terms) for block in blocks_of(spellings))
        scores = np.concatenate([bag.scores(self._weights) for bag in bags])
        return scores[rows] - self.means

    def token_effects(self, tokens: Tokens, directions: np.ndarray) -> np.ndarray:
        """Divide each term's weight, read along its text's direction, among its tokens."""
        directions = directions[tokens.owners]
        spelled = (within(letters_of(tokens.words), self.terms) @ self._weights)[tokens.codes[:-1]]
        effects = np.append((spelled * directions).sum(axis=1), 0)
        for length, places, hashes in tokens.phrases():
            at, known = locate(self.terms, hashes)
            shares = known * (self._weights[at] * directions[places]).sum(axis=1) / length
            for step in range(length):
                effects[places + step] += shares
        return effects[:-1] * tokens.factors()[tokens.owners]


@dataclass(frozen=True)
class Text:
    """Scores are `offsets`, plus the other columns' scores times `rest`, plus each text's effect.

    A text's effect depends on no other column. So it is found once, and carried beside the row's
    features as further columns, one for each output.
    """

    vocabularies: list[Vocabulary]
    units: Units
    rest: float
    offsets: Annotated[np.ndarray, Array("float64", ("outputs",))]

    @classmethod
    def fit(cls, task: Task, start: np.ndarray) -> tuple[Self, np.ndarray] | None:
        """Learn what the held-out scores `start` leave, or give None if no text helps.

        Also give what the model adds to `rest` times each row's scores, when it is held out.
        """
        designs, fits = {}, []
        for column, texts in task.texts.items():
            if design := Design.of(task, texts, start):
                fit = fit_jointly(task, [design], start)
                if _is_a_gain(task, start, fit.changes):
                    designs[column] = design
                    fits.append(([column], fit))
        if not designs:
            return None
        # Alone, no column can crowd out another. Together, none repeats what another says.
        if len(designs) > 1:
            fits.append((list(designs), fit_jointly(task, list(designs.values()), start)))
        blend = Blend.fit(task, [start, *(start + fit.changes for _, fit in fits)])
        weighted = list(zip(blend.weights[1:].tolist(), fits, strict=True))
        vocabularies = []
        for column, design in designs.items():
            own = [weight * fit.coefficients for weight, (used, fit) in weighted if column in used]
            vocabularies.append(Vocabulary.of(task, column, design, np.sum(own, axis=0)))
        offsets = blend.offsets + sum(weight * fit.intercept for weight, (_, fit) in weighted)
        text = cls(vocabularies, Units.of(task), float(blend.weights.sum()), offsets)
        return text, blend.offsets + sum(weight * fit.changes for weight, (_, fit) in weighted)

    @cached_property
    def columns(self) -> list[int]:
        return [each.column for each in self.vocabularies]

    def attached(
        self, values: np.ndarray, texts: Mapping[int, Texts], rows: np.ndarray | slice
    ) -> np.ndarray:
        """Put the effects of some rows' texts after their features."""
        scores = (each.scores(rows_of(texts[each.column], rows)) for each in self.vocabularies)
        return np.hstack([values[rows], *map(self.units.changes, scores)])

    def with_usual(self, values: np.ndarray) -> np.ndarray:
        """Put effects that run through their quantiles after the features of made-up rows."""
        spaced = np.linspace(0, _N_QUANTILES - 1, len(values)).round().astype(int)
        scores = (each.quantiles[spaced] for each in self.vocabularies)
        return np.hstack([values, *map(self.units.changes, scores)])

    def effects(self, values: np.ndarray) -> np.ndarray:
        """Give the attached effects, as rows by `columns` by outputs."""
        shape = len(self.vocabularies), len(self.offsets)
        return values[:, -shape[0] * shape[1] :].reshape(len(values), *shape)

    def scores(self, others: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Join the other columns' scores and the attached effects."""
        return self.offsets + self.rest * others + self.effects(values).sum(axis=1)

    def phrases(self, column: int, texts: Sequence[str], directions: np.ndarray) -> list[list[str]]:
        """Give the words of each text that most move the outputs along its row of `directions`.

        Each direction is scaled so that its whole text moves them by 1.
        """
        vocabulary, tokens = self.vocabularies[self.columns.index(column)], Tokens.of(texts)
        to_outputs = self.units.changes(np.eye(vocabulary.weights.shape[1]))
        effects = vocabulary.token_effects(tokens, directions @ to_outputs.T)
        by_text = np.split(effects, np.flatnonzero(tokens.codes[:-1] == 0))[1:]
        pairs = zip(texts, by_text, strict=True)
        return [_strongest_phrases(normalized(text), own[1:]) for text, own in pairs]

    def check(self, features: Sequence[Feature], n_outputs: int) -> None:
        texts = {index for index, feature in enumerate(features) if feature.kind == "text"}
        require(0 < len(self.columns) == len(texts & set(self.columns)), "the columns of text")
        require(len(self.offsets) == n_outputs and self.rest >= 0, "the text's blend")
        for each in self.vocabularies:
            require(len(each.terms) and (np.diff(each.terms) > 0).all(), "the text's terms")
            require(each.weights.shape[1] == learned_width(n_outputs), "the text's weights")


class _Attribution(Protocol):
    baseline: np.ndarray

    def contributions(self, values: np.ndarray, n_jobs: int | None) -> np.ndarray: ...


class TextAttribution:
    """Adds the texts' effects to the contributions of the `others`."""

    def __init__(self, text: Text, others: _Attribution) -> None:
        self.text, self.others = text, others
        self.baseline = text.offsets + text.rest * others.baseline

    def contributions(self, values: np.ndarray, n_jobs: int | None) -> np.ndarray:
        effects = self.text.effects(values)
        features = values[:, : values.shape[1] - effects.shape[1] * effects.shape[2]].copy()
        total = self.text.rest * self.others.contributions(features, n_jobs)
        total[:, self.text.columns] += effects
        return total


def _is_a_gain(task: Task, start: np.ndarray, changes: np.ndarray) -> bool:
    """Whether the changes lower the loss beyond chance, and by more than their mean would."""
    usual = np.average(changes, axis=0, weights=task.unit_weights())
    before, after = (row_losses(task, slice(None), start + each) for each in (usual, changes))
    gains = task.unit_weights() * (before - after)
    return bool(gains.sum() > _LEAST_EVIDENCE * gains.std() * len(gains) ** 0.5)


def _strongest_phrases(text: str, effects: np.ndarray) -> list[str]:
    """Join neighbouring tokens of great effect into phrases, and give the strongest first."""
    # The text's effect is measured from the average text's, so each token's is too.
    effects = effects + (1 - effects.sum()) / max(len(effects), 1)
    if not len(effects) or effects.max() < min(_STANDS_OUT / len(effects), _LARGE_SHARE):
        return []
    least = _WORTH_NAMING * effects.max()
    found: dict[str, tuple[float, str]] = {}
    tokens = zip(TOKEN.finditer(text), effects.tolist(), strict=True)
    for is_strong, run in groupby(tokens, lambda token: token[1] > least):
        if is_strong:
            matches, amounts = zip(*run, strict=True)
            phrase = " ".join(text[matches[0].start() : matches[-1].end()].split())
            found.setdefault(phrase.casefold(), (sum(amounts), phrase))
    return [phrase for _, phrase in sorted(found.values(), reverse=True)[:_MOST_PHRASES]]
