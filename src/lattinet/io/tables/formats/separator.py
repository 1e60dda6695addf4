"""Which character separates the cells of a text file."""

import re
from statistics import mode

from lattinet._spelling import is_missing, trim
from lattinet.columns.cells import is_number
from lattinet.errors import InputError

NAMES = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", " ": "space"}
# For a file of one column: a character that is in none of its cells.
NONE = "\x1f"
_SAMPLE_CHARACTERS = 16_000
# Stands in for a quoted cell, whose content says nothing about the separator.
_QUOTED = "quoted"


def named_separator(name: str) -> str:
    """The character that the user means by `name`."""
    separator = {word: each for each, word in NAMES.items()}.get(name, name.replace("\\t", "\t"))
    if len(separator) != 1 or not separator.isascii() or separator in '"\n\r\0':
        raise InputError(
            f"--separator is {name!r}. Give one character, or one of {', '.join(NAMES.values())}."
        )
    return separator


def find_separator(lines: list[str], decimal: str | None) -> str:
    """Choose the separator from a file's first lines."""
    text = "\n".join(line[:_SAMPLE_CHARACTERS] for line in lines if line.strip())
    unquoted = re.sub(r'"(?<![^\s,;|]")(?:[^"]|"")*+"', _QUOTED, text).split("\n")
    body = unquoted[len(unquoted) // 2 :]
    common = [each for each in "\t;|," if 2 * sum(each in line for line in body) >= len(body)]
    if decimal == "," and "," in common and (len(common) > 1 or '"' not in text):
        common.remove(",")
    words = [line.split(maxsplit=50)[:50] for line in body]
    width = mode(map(len, words))
    all_numbers = all(_is_plain(word) or is_missing(word) for word in words[-1])
    if width > 1 and all_numbers and common in ([], [","]):
        return " "
    if common == ["\t"] and _is_aligned(unquoted):
        return " "
    if len(common) > 1:
        return _most_regular(common, unquoted)
    if common:
        return common[0]
    aligned = width > 1 and any(is_number(word) or word == _QUOTED for word in words[-1])
    regular = 2 * sum(len(row) == width for row in words) > len(words)
    # Under a single name, a number beside a word that never changes is one cell: 12.5 kg.
    has_unit = len({word for row in words for word in row if not is_number(word)}) == 1
    if width == 2 and has_unit and len(unquoted[0].split()) == 1:
        aligned = False
    if aligned and (regular or all("  " in line for line in body)):
        return " "
    return next((each for each in "\t;" if each in unquoted[0]), "," if decimal != "," else NONE)


def _is_plain(word: str) -> bool:
    """A number with no unit. `4,5%` and `4,USD` are as likely to be two cells."""
    return is_number(word) and not ("," in word and re.search(r"[^\d.,eE+-]", word))


def _is_aligned(lines: list[str]) -> bool:
    """Whether tabs only pad the columns, as many as it takes or along with spaces."""
    lines = [line for line in lines if "\t" in line]
    first = lines[-1].split("\t")[0].split()
    if len(first) > 2 and all(map(is_number, first)) and not is_number(" ".join(first)):
        return True
    by_tabs = {line.count("\t") for line in lines}
    padded = any("\t\t" in line for line in lines)
    return padded and len(by_tabs) > 1 and len({len(line.split()) for line in lines}) == 1


def _most_regular(separators: list[str], lines: list[str]) -> str:
    """The one that cuts the most lines into equally many cells, and then gives the most numbers."""

    def regularity(separator: str) -> tuple[int, int]:
        counts = [line.count(separator) for line in lines]
        cells = (trim(cell) for line in lines[-10:] for cell in line.split(separator)[:100])
        return counts.count(mode(filter(None, counts))), sum(map(is_number, cells))

    return max(separators, key=regularity)
