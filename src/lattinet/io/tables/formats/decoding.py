"""From bytes to blocks of whole lines."""

import codecs
import io
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

import numpy as np
import webencodings

from lattinet.errors import InputError
from lattinet.io import limits
from lattinet.io.tables.chunk import Excerpt
from lattinet.io.tables.storage import UTF8, Encoding

_READ_BYTES = 2**20
# A wide table needs longer blocks, or the work done once for each column would dominate.
_LEAST_LINES = 500
_MOST_CHARACTERS = 2**24
# The longer byte-order marks come first, since UTF-32's starts with UTF-16's.
_WITH_BOM = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
_VALUE = re.compile(r"[^ \t\r\n,;|]")
_LINE_END = re.compile(r"\r\n?|\n")


def _find_encoding(name: str, start: bytes) -> Encoding:
    """A byte-order mark decides. Else take the name as browsers do, or as Python does."""
    try:
        known = webencodings.lookup(name) or webencodings.lookup(codecs.lookup(name).name)
        if known is None or known.name == "replacement":
            "a".encode(name)  # Refuses the codecs that are not for text, such as base64.
            known = webencodings.Encoding(name, codecs.lookup(name))
    except (LookupError, ValueError):
        raise InputError(
            f"--encoding is {name!r}, which is not known. "
            "Give a name such as windows-1252, gbk, shift_jis, euc-kr or utf-16."
        ) from None
    for unicode in _WITH_BOM:
        if start.startswith(bom := "\ufeff".encode(unicode)):
            return Encoding(re.sub("-(?=.E)", "", unicode.upper()), codecs.lookup(unicode), bom)
    return (
        UTF8
        if known.codec_info.name == "utf-8-sig"
        else Encoding(known.name.upper(), known.codec_info)
    )


class Lines:
    """A text file. `head` is its start, and `pieces` gives all of it, as it is, in any lengths."""

    def __init__(self, stream: IO[bytes], encoding: str, file: str) -> None:
        self.file = file
        first = stream.read(max(_READ_BYTES, 4))
        self.encoding = _find_encoding(encoding, first)
        rest = iter(lambda: stream.read(_READ_BYTES), b"")
        pieces = self._decoded(chain([first.removeprefix(self.encoding.bom)], rest))
        self.head, n_lines = next(pieces)
        if 4 * self.head[:400].count("\0") > len(self.head[:400]):
            raise InputError(
                f"{file} is not text in {self.encoding.name}. If it is a table, name its "
                "encoding, as in --encoding utf-16, or save it as CSV UTF-8."
            )
        self._pieces = chain([(self.head, n_lines)], pieces)
        self.pieces = (piece for piece, _ in self._pieces)
        self._kept: deque[tuple[str, int]] = deque()  # Text not yet excerpted, and its line ends.
        self._kept_from = 1

    def blocks(self) -> Iterator[tuple[int, str]]:
        """Give the first line's number and the text of each block. Lines end in "\\n"."""
        line, text, n_lines = 1, "", 0
        for piece, n_ends in self._pieces:
            self._kept.append((piece, n_ends))
            text += unify_line_ends(piece)
            n_lines += n_ends
            end = text.rfind("\n") + 1
            if len(text) - end > limits.LINE_CHARACTERS:
                raise InputError(
                    f"{self.file}, line {line + n_lines} is past the limit of "
                    f"{limits.LINE_CHARACTERS:,} characters. Put one sample on each line."
                )
            if n_lines >= _LEAST_LINES or end > _MOST_CHARACTERS:
                yield line, text[:end]
                line, text, n_lines = line + n_lines, text[end:], 0
        if text:
            yield line, text if text.endswith("\n") else text + "\n"

    def excerpt(self, stop: int | None) -> Excerpt:
        """The text that no excerpt has had yet, up to the line `stop`, or to the end."""
        first, parts = self._kept_from, []
        while self._kept and (stop is None or self._kept_from < stop):
            text, n_lines = self._kept.popleft()
            if stop is not None and (wanted := stop - self._kept_from) <= n_lines:
                if wanted == n_lines:
                    end = max(text.rfind("\n"), text.rfind("\r")) + 1
                else:
                    end = next(islice(_LINE_END.finditer(text), wanted - 1, None)).end()
                self._kept.appendleft((text[end:], n_lines - wanted))
                text, n_lines = text[:end], wanted
            parts.append(text)
            self._kept_from += n_lines
        return Excerpt(first, "".join(parts), n_lines=self._kept_from - first)

    def _decoded(self, blocks: Iterator[bytes]) -> Iterator[tuple[str, int]]:
        """Give each piece with its number of line ends."""
        assert self.encoding.codec.incrementaldecoder is not None
        # This holds back a last "\r", so that no line end is split between two pieces.
        decoder = io.IncrementalNewlineDecoder(
            self.encoding.codec.incrementaldecoder("lattinet"), translate=False
        )
        line, blank = 1, 0
        for raw in chain(filter(None, blocks), [b""]):
            try:
                piece = decoder.decode(raw, final=not raw)
            except UnicodeError as error:
                before = getattr(error, "object", b"")[: getattr(error, "start", 0)]
                raise InputError(
                    f"{self.file}, line {line + len((before + b'.').splitlines()) - 1} is not "
                    f"{self.encoding.name} text. Name the file's encoding, as in --encoding "
                    "windows-1252 or --encoding gbk, or save it as CSV UTF-8."
                ) from None
            blank = 0 if _VALUE.search(piece) else blank + len(piece)
            if blank > limits.BLANK_CHARACTERS:
                raise InputError(
                    f"{self.file} is past the limit of {limits.BLANK_CHARACTERS:,} characters in "
                    "a row with no value among them. Delete its empty lines."
                )
            data = raw if self.encoding.codec.name == "utf-8" else piece.encode()
            if "\r" in piece:
                data = unify_line_ends(piece).encode()
            # NumPy counts several times as fast as `str.count`.
            n_ends = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
            line += n_ends
            yield piece, n_ends


def unify_line_ends(text: str) -> str:
    """End every line in "\\n"."""
    if "\r" not in text:
        return text
    return io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)
