"""Misspelt categories: rare text that is one slip of the finger from a common category."""

import re
from collections import defaultdict

import numpy as np

from lattinet._spelling import clean_label, fold
from lattinet.columns import Feature, Texts

_COMMONER = 10  # The right spelling has this many times the rows of a wrong one.
_MOST_RARE = 0.15  # Where more rows than this are unique, as with names, near misses are usual.
_MOST_ALIKE = 0.25  # Where more categories than this lie one slip apart, they are codes.
_LONG_WORD = 8  # From this length, real words seldom lie one letter apart.
_KEYBOARD = "qwertyuiop asdfghjkl zxcvbnm"
_LONGEST = 80  # Longer text is prose.


class Speller:
    """Two texts are one slip apart if deleting at most one character from each makes them equal."""

    def __init__(self, feature: Feature, counts: np.ndarray) -> None:
        self.levels, self.counts = feature.levels, counts
        self.index: dict[str, set[int]] = defaultdict(set)
        for code, level in enumerate(self.levels):
            for key in _keys(level):
                self.index[key].add(code)
        # Rows whose category has a neighbour that is about as common.
        alike = [
            counts[code]
            for code, level in enumerate(self.levels)
            if any(
                1 / _COMMONER < counts[other] / max(counts[code], 1) < _COMMONER
                for other in self._near(level) - {code}
            )
        ]
        if feature.rare_share > _MOST_RARE or sum(alike) > _MOST_ALIKE * counts.sum():
            self.index.clear()

    def mend(self, texts: Texts, codes: np.ndarray) -> np.ndarray:
        """Give the code that each row should be spelled as, or NaN if it is fine as it is."""
        if texts.were_numbers:
            return np.full(len(codes), np.nan)
        known = np.full(len(texts.spellings) + 1, np.nan)
        known[texts.indices] = codes
        return texts.spread(list(map(self._meant, texts.spellings, known)))

    def _meant(self, spelling: str, code: float) -> float:
        if code != code:
            return np.nan
        own = self.counts[int(code)] if code >= 0 else 1
        near = [
            other
            for other in self._near(spelling)
            if self.counts[other] >= _COMMONER * own and _is_typo(spelling, self.levels[other])
        ]
        if len(near) == 1:
            return near[0]
        # The encoder has already matched another case or spacing. It reads `1.0` as `1`, too.
        label = clean_label(spelling)
        is_variant = (
            code >= 0 and label != self.levels[int(code)] and not re.fullmatch(r"[-.\d]+", label)
        )
        return code if is_variant else np.nan

    def _near(self, text: str) -> set[int]:
        return (
            set().union(*(self.index.get(key, ()) for key in _keys(text))) if self.index else set()
        )


def _is_typo(wrong: str, right: str) -> bool:
    """Whether a finger is the likely cause. Iraq, Zambia, Daniela and Plan B are all meant."""
    wrong, right = clean_label(wrong).casefold(), right.casefold()
    start = _shared(wrong, right)
    end = _shared(wrong[start:][::-1], right[start:][::-1])
    typed, meant = wrong[start : len(wrong) - end], right[start : len(right) - end]
    before = re.split(r"[\W_]", right[:start])[-1]
    after = re.split(r"[\W_]", right[len(right) - end :])[0]
    word = before + meant + after
    if len(word) < 3 or not word.isalpha():  # A code, such as the Q in 737-76Q.
        return False
    if len(typed) == 2:
        return typed == meant[::-1]
    if len(word) >= _LONG_WORD:
        return max(len(typed), len(meant)) == 1
    if not typed:
        return len(meant) == 1 and bool(before)
    if not meant:
        return len(typed) == 1 and (typed == before[-1:] or bool(before and after))
    return bool(before and after) and (typed + meant in _KEYBOARD or meant + typed in _KEYBOARD)


def _shared(first: str, second: str) -> int:
    """The length of their common start."""
    differing = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def _keys(text: str) -> set[str]:
    """A digit or a sign is never a slip: zone 12 is not zone 13, and A+ is not A-."""
    text = fold(text)
    if not 3 <= len(text) <= _LONGEST:
        return set()
    return {text, *(text[:at] + text[at + 1 :] for at in range(len(text)) if text[at].isalpha())}
