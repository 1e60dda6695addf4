"""Counting the hashed terms of texts. Model files hold the hashes, so these rules must not change.

A token is a word, a punctuation mark, or one letter of a script that has no spaces. The terms of a
text are runs of its tokens, runs of their shapes, runs of letters in its words, and the whole.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils import murmurhash3_32

from lattinet.columns import Feature
from lattinet.columns.categories import Texts
from lattinet.columns.free_text import UNSPACED

_N_HASHES = 2**31 - 1

# Punctuation, symbols and emoji. `\w` would also end a word at each vowel sign of Hindi.
_MARKS = "!-/:-@\\[-`{-\xbf\u060c\u061f\u0964\u2000-\u2bff\u3000-\u303f\U0001f000-\U0001faff"
TOKEN = re.compile(rf"[^\s{_MARKS}{UNSPACED}]+|\S")
_is_unspaced = re.compile(f"[{UNSPACED}]").match

_LONGEST_BY_CHANCE = 30  # In characters.
_LONGEST_RUN = 4
_LETTERS, _WHOLE = 0.4, 2.0  # What a run of letters and a whole text count, where a word is 1.
# A text's counts are divided by this power of its length. At 0.5 a long text would be no surer
# than a short one.
_LENGTH_POWER = 0.3
_BLOCK_CHARACTERS = 2**21
_ODD = np.uint64(0x9E3779B97F4A7C15)


def normalized(text: str) -> str:
    """Write accents, ligatures and full-width letters in one way."""
    return unicodedata.normalize("NFKC", text)


class Tokens(NamedTuple):
    """Some texts end to end, with an empty token before each text and after the last.

    `codes` index `words`, the distinct tokens, and `owners` index the texts.
    """

    words: list[str]
    codes: np.ndarray
    owners: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        found = [["", *TOKEN.findall(normalized(text))] for text in texts]
        numbers = _numbered(found)
        codes = np.fromiter(map(numbers.__getitem__, chain(*found, [""])), np.int32)
        return cls(list(numbers), codes, _owners(list(map(len, found))))

    def factors(self) -> np.ndarray:
        """What each text's counts are multiplied by, for its length."""
        return (np.bincount(self.owners) ** -_LENGTH_POWER).astype(np.float32)

    def phrases(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Give each kind of run of tokens: its length, and each one's first place and hash."""
        lowered = _hashed([word.casefold() for word in self.words])[self.codes]
        shapes = _hashed(list(map(_shape, self.words)), seed=1)[self.codes]
        is_edge = self.codes == 0
        is_letter = np.array([bool(_is_unspaced(word)) for word in self.words])[self.codes]
        yield 1, np.arange(len(self.owners)), lowered[:-1]
        yield from islice(_runs(shapes, is_edge), 2)
        for length, places, hashes in _runs(lowered, is_edge):
            # Past pairs, only the opening words of a text and runs of letters recur enough.
            kept = is_edge[places] | (is_letter[places] & is_letter[places + length - 1])
            yield (length, places, hashes) if length == 2 else (length, places[kept], hashes[kept])


class Bag(NamedTuple):
    """The matrix of texts by terms, which is `phrases + words @ letters`.

    The product is left undone, since it would have several times the entries of its factors.
    """

    phrases: sparse.csr_array
    words: sparse.csr_array
    letters: sparse.csr_array

    @classmethod
    def of(cls, texts: Sequence[str], terms: np.ndarray) -> Self:
        """Count the `terms`, which are sorted hashes, in one block of texts."""
        phrases, counts, words = _count(texts)
        return cls(within(phrases, terms), counts, within(letters_of(words), terms))

    @classmethod
    def recurring(cls, texts: Texts) -> tuple[np.ndarray, Self]:
        """Give the sorted hashes of a column's terms, and its rows' bag of those.

        Most phrases are in one row only. They are left out, which saves much memory.
        """
        spellings, rows = distinct(texts)
        blocks, is_repeated = blocks_of(spellings), np.bincount(rows) > 1
        counted = (_count(spellings[block]) for block in blocks)
        phrases, counts, words = map(list, zip(*counted, strict=True))
        # The blocks have most of their words in common, so they share one matrix of letters.
        numbers = _numbered(words)
        letters = letters_of(list(numbers))
        for at, (each, own) in enumerate(zip(counts, words, strict=True)):
            indices = np.array([numbers[word] for word in own], np.int32)[each.indices]
            shape = each.shape[0], len(numbers)
            counts[at] = sparse.csr_array((each.data, indices, each.indptr), shape)
        again = [each[is_repeated[block]] for each, block in zip(phrases, blocks, strict=True)]
        terms = _repeated([each.indices for each in (*phrases, *again, letters, letters)])
        phrases = [within(phrases.pop(0), terms) for _ in blocks]  # Each is freed in turn.
        by_row = sparse.vstack(phrases)[rows], sparse.vstack(counts)[rows]
        return terms, cls(*by_row, within(letters, terms))

    def scores(self, weights: np.ndarray) -> np.ndarray:
        """Multiply by `weights`, which has a row for each term."""
        return self.phrases @ weights + self.words @ (self.letters @ weights)

    def totals(self, amounts: np.ndarray) -> np.ndarray:
        """Multiply the transpose by `amounts`, which has a row for each text."""
        return self.phrases.T @ amounts + self.letters.T @ (self.words.T @ amounts)


def distinct(texts: Texts) -> tuple[list[str], np.ndarray]:
    """Give the texts that occur, with an empty one for a gap, and each row's index among them."""
    used, rows = np.unique(texts.indices, return_inverse=True)
    return [texts.spellings[at] if at >= 0 else "" for at in used.tolist()], rows


def rows_of(texts: Texts, rows: np.ndarray | slice) -> Texts:
    return replace(texts, indices=texts.indices[rows])


def identified(
    values: np.ndarray, features: Sequence[Feature], texts: Mapping[int, Texts]
) -> tuple[np.ndarray, Sequence[Feature]]:
    """Add each text's hash to a table as a category, so that only true duplicates look alike.

    Rows may agree in one category by chance, but not in a long text, so that has a second hash.
    """
    hashes: list[np.ndarray] = []
    for each in texts.values():
        is_long = np.array([len(text) > _LONGEST_BY_CHANCE for text in each.spellings])
        hashes += map(each.spread, (_hashed(each.spellings), is_long * _hashed(each.spellings, 1)))
    added = [Feature("", at, "category") for at, _ in enumerate(hashes, len(features))]
    return np.column_stack([values, *hashes]) if texts else values, [*features, *added]


def blocks_of(texts: Sequence[str]) -> list[slice]:
    """Cut texts into stretches that are small enough to count at once."""
    ends = np.cumsum([len(text) + 1 for text in texts]) // _BLOCK_CHARACTERS
    starts = [0, *(np.flatnonzero(np.diff(ends)) + 1).tolist()]
    return list(map(slice, starts, [*starts[1:], len(texts)]))


def letters_of(words: Sequence[str]) -> sparse.csr_array:
    """Give words by hashes: the runs of letters in each, with a space at either end."""
    words = [word.casefold() for word in words]
    letters = np.frombuffer(f" {' '.join(words)} ".encode("utf-32-le"), np.uint32)
    _, places, hashes = zip(*_runs(letters, letters == ord(" ")), strict=True)
    owners = _owners([len(word) + 1 for word in words])[np.concatenate(places)]
    return _counted(owners, np.concatenate(hashes), len(words), _N_HASHES) * _LETTERS


def _count(texts: Sequence[str]) -> tuple[sparse.csr_array, sparse.csr_array, list[str]]:
    """Give texts by the hashes of phrases, texts by words, and those words."""
    tokens, each = Tokens.of(texts), np.arange(len(texts), dtype=np.int32)
    _, places, hashes = zip(*tokens.phrases(), strict=True)
    owners = tokens.owners[np.concatenate(places)]
    phrases = _counted(owners, np.concatenate(hashes), len(texts), _N_HASHES)
    words = _counted(tokens.owners, tokens.codes[:-1], len(texts), len(tokens.words))
    for counts in phrases, words:
        counts.data *= np.repeat(tokens.factors(), np.diff(counts.indptr))
    wholes = _counted(each, _hashed(texts, seed=2), len(texts), _N_HASHES)
    return phrases + _WHOLE * wholes, words, tokens.words


def _numbered(lists: Sequence[Sequence[str]]) -> dict[str, int]:
    """Words go in sorted order, so that a text's are summed alike whichever texts come with it."""
    return {word: code for code, word in enumerate(sorted({""}.union(*lists)))}


def _repeated(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Give each hash that occurs more than once, in order."""
    hashes = np.concatenate(arrays, dtype=np.int32)
    hashes.sort()
    is_repeat = np.append(False, hashes[1:] == hashes[:-1])
    return hashes[1:][is_repeat[1:] & ~is_repeat[:-1]]


def _shape(word: str) -> str:
    """What is left of a word without its spelling: its case, or its number of digits."""
    if word.isdigit():
        return "0" * len(word)
    return "AA" if word.isupper() else "Aa" if word.istitle() else "a" if word.isalnum() else word


def _hashed(words: Sequence[str], seed: int = 0) -> np.ndarray:
    return (np.array([murmurhash3_32(word, seed) for word in words], int) % _N_HASHES).astype(
        np.int32
    )


def _owners(lengths: list[int]) -> np.ndarray:
    return np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)


def _runs(codes: np.ndarray, is_edge: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Hash the runs of each length from 2, which may start or end at an edge but cross none."""
    codes = codes.astype(np.uint64)
    places, hashes = np.arange(len(codes) - 1), codes[:-1]
    for length in range(2, _LONGEST_RUN + 1):
        hashes = (hashes * _ODD + codes[places + length - 1]) * _ODD
        yield length, places, (hashes >> 33).astype(np.int32) % _N_HASHES
        goes_on = ~is_edge[places + length - 1]
        places, hashes = places[goes_on], hashes[goes_on]


def _counted(rows: np.ndarray, columns: np.ndarray, *shape: int) -> sparse.csr_array:
    """The square roots of the counts, since a repeat says less than a first use."""
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape).sqrt()


def locate(terms: np.ndarray, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each hash's place among the sorted `terms`, and whether it is really there."""
    places = np.searchsorted(terms[:-1], hashes).astype(np.int32)
    return places, terms[places] == hashes


def within(counts: sparse.csr_array, terms: np.ndarray) -> sparse.csr_array:
    """Keep the columns of these sorted hashes, and number them from 0."""
    places, known = locate(terms, counts.indices)
    entries = counts.data * known, places, counts.indptr.copy()
    kept = sparse.csr_array(entries, (counts.shape[0], len(terms)))
    kept.eliminate_zeros()
    return kept
