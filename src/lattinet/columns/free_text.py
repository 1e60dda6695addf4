"""Telling free text from categories, identifiers, names and addresses.

All of these may differ from row to row. Free text is several words, which recur from one value to
the next, and which are chosen freely. A name or an address has recurring words too, but it fills in
a form: capitalised words or numbers, each in its usual place.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean, pstdev

import numpy as np
import pyarrow as pa

from lattinet.columns.cells import characters, holds_any

# Scripts with no spaces are taken a character at a time, each as a fraction of a word.
_CHINESE_OR_JAPANESE = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
_BRAHMIC = "\u0e00-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Burmese and Khmer.
UNSPACED = _CHINESE_OR_JAPANESE + _BRAHMIC  # The hashes in model files depend on this.
_TOKEN = re.compile(rf"([{_CHINESE_OR_JAPANESE}])|([{_BRAHMIC}])|([^\s{UNSPACED}]+)")
_WORD = re.compile(r"\W*([^\W\d_](?:[^\d@/_]*\w)?)(?<![\d_])\W*")  # No code, e-mail address or URL.
_NUMBER = re.compile(r"\d+(?:[.,:/-]\d+)*")

_SAMPLE_VALUES, _SAMPLE_CHARACTERS, _LONGEST = 300, 10_000, 200
_FEW_LABELS, _MANY_LABELS, _ROWS_TO_A_LABEL, _RARELY = 20, 100, 8, 0.02
_FEWEST_WORDS = 2.4  # In the average value.
# A shorter sentence than the second has a word such as "the", in this fraction of the values.
_FEWEST_IN_SENTENCE, _MOST_IN_NAME, _OFTEN = 2.9, 4.5, 0.3
_RECURRING = 0.1  # The least fraction of the words that occur more than once.
_WORDS_TO_A_NUMBER = 9  # An address has fewer, even with its words in lower case counted twice.


def is_closed_list(counts: np.ndarray) -> bool:
    """Whether values with so many rows each are labels, which later rows will have too.

    The fraction of rows whose value occurs once is Good and Turing's estimate of how often a later
    value will be new. If most values occur once, that is low only for a stock answer, such as "ok".
    """
    is_rarely_new = np.count_nonzero(counts == 1) < min(_RARELY * counts.sum(), len(counts) / 2)
    most = max(_MANY_LABELS, counts.sum() / _ROWS_TO_A_LABEL) if is_rarely_new else _FEW_LABELS
    return len(counts) <= most


def is_free_text(distinct: pa.Array) -> bool:
    """Whether these different values read as sentences or titles."""
    if (data := characters(distinct)).isascii() and not holds_any(data, b" \t\n"):
        return False
    n_characters = min(len(data), _LONGEST * len(distinct))
    step = max(len(distinct) // _SAMPLE_VALUES, n_characters // _SAMPLE_CHARACTERS) + 1
    values = [value[:_LONGEST] for value in distinct[::step].to_pylist()]
    places = defaultdict(list)
    lengths, n_capitalised, n_lower = [], 0, 0
    for value in values:
        tokens, length = _TOKEN.findall(value), 0.0
        for place, (ideograph, letter, spaced) in enumerate(tokens):
            found = _WORD.fullmatch(spaced)
            if word := found[1] if found else ideograph or letter:
                places[word.lower()].append((place, len(tokens) - place))
                length += 1 / 2 if ideograph else 1 / 7 if letter else 1
                n_capitalised += word[0].isupper()
                n_lower += word[0].islower()
        lengths.append(length)
    recurring = [each for each in places.values() if len(each) > 1]
    n_words, n_recurring = sum(lengths), sum(map(len, recurring))
    if n_words < _FEWEST_WORDS * len(values) or n_recurring <= _RECURRING * n_words:
        return False
    numbers = [len(_NUMBER.findall(value)) for value in values]
    is_numbered = 4 * numbers.count(0) < len(values)
    if is_numbered and n_words + n_lower < _WORDS_TO_A_NUMBER * sum(numbers):
        return False
    has_common_word = max(map(len, recurring)) > _OFTEN * len(values)
    fewest = _FEWEST_IN_SENTENCE if has_common_word else _MOST_IN_NAME
    if fmean(lengths) >= fewest and 2 * n_capitalised < n_words:
        return True
    # Titles are capitalised as names are, but vary more in the order and number of their words.
    in_place = sum(map(_count_in_place, recurring)) / n_recurring
    return in_place < 0.38 + pstdev(lengths) / fmean(lengths) / 2


def _count_in_place(places: Sequence[tuple[int, int]]) -> float:
    """How many uses of a word stand where another, taken at random, does.

    Places count from the start of a value or from its end, whichever makes more of them agree.
    """
    pairs = (sum(n * (n - 1) for n in Counter(side).values()) for side in zip(*places, strict=True))
    return max(pairs) / (len(places) - 1)
