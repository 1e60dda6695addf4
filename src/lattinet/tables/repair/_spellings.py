"""Misspelt categories: rare text that is one slip of the finger from a common category."""

import re
from collections import defaultdict
from functools import cached_property
from os.path import commonprefix

import numpy as np

from lattinet._spelling import clean_label, fold
from lattinet.columns import Feature, Texts
from lattinet.tables.repair._corrections import SURE

_COMMONER = 10  # The right spelling has this many times the rows of a wrong one.
_FEW = 4  # A batch with no more rows of one spelling does not show that it is the usual one.
_MOST_RARE = 0.15  # Where more rows than this are unique, as with names, near misses are usual.
_MOST_ALIKE = 0.25  # Where more categories than this lie one slip apart, they are codes.
_LONG_WORD = 8  # From this length, real words seldom lie one letter apart.
_LONGEST_SYMBOL = 3  # In letters, as in the ratings Aaa and AAA.
_KEYBOARD = "qwertyuiop asdfghjkl zxcvbnm"
_LONGEST = 80  # Longer text is prose.


class Speller:
    """Two texts are one slip apart if deleting at most one character from each makes them equal."""

    def __init__(self, feature: Feature, counts: np.ndarray) -> None:
        self.levels, self.counts, self.rare_share = feature.levels, counts, feature.rare_share
        self.most = counts.max(initial=0)

    @cached_property
    def index(self) -> dict[str, set[int]]:
        """The categories by their `_keys`, or nothing in a column where near misses are usual."""
        index, counts = defaultdict[str, set[int]](set), self.counts
        for code, level in enumerate(self.levels if self.rare_share <= _MOST_RARE else ()):
            for key in _keys(level):
                index[key].add(code)
        # The categories that have a neighbour which is about as common.
        alike = {
            code
            for codes in index.values()
            for code in codes
            if any(
                1 / _COMMONER < counts[other] / max(counts[code], 1) < _COMMONER
                for other in codes - {code}
            )
        }
        return index if counts[list(alike)].sum() <= _MOST_ALIKE * counts.sum() else {}

    def propose(self, texts: Texts, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the code that each row should be spelled as, or NaN, and the evidence for that."""
        read = np.full(len(texts.spellings) + 1, np.nan)
        read[texts.indices] = codes
        counts = dict(zip(texts.spellings, texts.counts().tolist(), strict=True))
        # The encoder has already matched another case or spacing to its category.
        variants = {
            spelling: int(code)
            for spelling, code in zip(texts.spellings, read, strict=False)
            if code >= 0 and spelling != self.levels[int(code)]
        }
        usual = self.counts - np.bincount(
            list(variants.values()), [counts[each] for each in variants], len(self.counts)
        )
        found = np.full((len(texts.spellings), 2), np.nan)
        for at, (spelling, code) in enumerate(zip(texts.spellings, read, strict=False)):
            if code != code:
                continue
            if typo := self._typo(spelling, int(code)):
                found[at] = typo
            elif spelling in variants:
                level = self.levels[int(code)]
                found[at] = code, _variant(spelling, level, counts, usual[int(code)])
        found[np.isnan(found[:, 1])] = np.nan
        return texts.spread(found[:, 0]), texts.spread(found[:, 1])

    def _typo(self, spelling: str, code: int) -> tuple[int, float] | None:
        """The one far commoner category of which this is a typing slip, and the evidence."""
        own = max(self.counts[code] if code >= 0 else 1, 1)
        keys = _keys(spelling) if self.index and _COMMONER * own <= self.most else ()
        near = [
            other
            for other in {other for key in keys for other in self.index.get(key, ())}
            if self.counts[other] >= _COMMONER * own and _is_typo(spelling, self.levels[other])
        ]
        return (near[0], np.log(self.counts[near[0]] / own)) if len(near) == 1 else None


def _variant(spelling: str, level: str, counts: dict[str, int], n_fitted: int) -> float:
    """The evidence against another way to write a category, or NaN if it is the batch's own way."""
    own, usual = counts[spelling], counts.get(level, 0)
    is_padded = clean_label(spelling) == level
    # `1.0` is read as `1`, but is no misspelling of it.
    if not own or own > usual + _FEW * (not is_padded) or re.fullmatch(r"[-.\d\s]+", spelling):
        return np.nan
    ratio = max(usual, n_fitted, own) / own
    return SURE if ratio >= _COMMONER and _are_same_words(spelling, level) else np.log(ratio)


def _are_same_words(first: str, second: str) -> bool:
    """Whether they differ only in case or spacing, and only where those mean nothing.

    They mean something in a symbol or a code: mW and MW, MBps and Mbps, 1 1/2 and 11/2.
    """
    one, other = (re.sub(r"(?<!\d)\s+|\s+(?!\d)", "", each.casefold()) for each in (first, second))
    if one != other or "".join(first.split()) == "".join(second.split()):
        return one == other
    words = set(re.findall(r"[^\W\d_]+", first)) ^ set(re.findall(r"[^\W\d_]+", second))
    is_long = max(map(len, words), default=0) > _LONGEST_SYMBOL or one in ("yes", "no")
    return is_long and all(word[1:] in (word[1:].lower(), word[1:].upper()) for word in words)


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


def _shared(*texts: str) -> int:
    return len(commonprefix(texts))  # noqa: RUF071 - They are not paths.


def _keys(text: str) -> set[str]:
    """A digit or a sign is never a slip: zone 12 is not zone 13, and A+ is not A-."""
    text = fold(text)
    if not 3 <= len(text) <= _LONGEST:
        return set()
    return {text, *(text[:at] + text[at + 1 :] for at in range(len(text)) if text[at].isalpha())}
