"""From bytes to blocks of whole lines."""

import io
from collections.abc import Iterator
from functools import partial
from typing import IO

import webencodings

from lattinet.errors import InputError
from lattinet.io import limits

_READ_BYTES = 2**20
# A wide table needs longer blocks, or the work done once for each column would dominate.
_LEAST_LINES = 500
_MOST_CHARACTERS = 2**24


class Lines:
    """Iterate to get the first line's number and the text of each block. Lines end in "\\n"."""

    def __init__(self, stream: IO[bytes], encoding: str, file: str) -> None:
        known = webencodings.lookup(encoding)
        if known is None or known.name == "replacement":
            raise InputError(
                f"--encoding is {encoding!r}, which is not known. "
                "Give a name such as windows-1252, gbk, shift_jis, euc-kr or utf-16."
            )
        self.stream, self.file = stream, file
        self.decoder = webencodings.IncrementalDecoder(known, errors="strict")

    @property
    def encoding(self) -> str:
        """The encoding in use: a byte-order mark's, or else the one given."""
        return self.decoder.encoding.name.upper()

    def __iter__(self) -> Iterator[tuple[int, str]]:
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        line, text, n_lines = 1, "", 0
        for raw in iter(partial(self.stream.read, _READ_BYTES), b""):
            piece = newlines.decode(self._decode(raw, line + n_lines))
            if line == 1 and 4 * piece[:400].count("\0") > len(piece[:400]):
                raise InputError(
                    f"{self.file} is not text in {self.encoding}. If it is a table, name its "
                    "encoding, as in --encoding utf-16, or save it as CSV UTF-8."
                )
            text += piece
            n_lines += piece.count("\n")
            end = text.rfind("\n") + 1
            if len(text) - end > limits.LINE_CHARACTERS:
                raise InputError(
                    f"{self.file}, line {line + n_lines} is past the limit of "
                    f"{limits.LINE_CHARACTERS:,} characters. Put one sample on each line."
                )
            if n_lines >= _LEAST_LINES or end > _MOST_CHARACTERS:
                yield line, text[:end]
                line, text, n_lines = line + n_lines, text[end:], 0
        text += newlines.decode(self._decode(b"", line + n_lines), final=True)
        if text:
            yield line, text if text.endswith("\n") else text + "\n"

    def _decode(self, raw: bytes, line: int) -> str:
        try:
            return self.decoder.decode(raw, final=not raw)
        except UnicodeDecodeError as error:
            line += len((error.object[: error.start] + b".").splitlines()) - 1
            raise InputError(
                f"{self.file}, line {line} is not {self.encoding} text. Name the file's encoding, "
                "as in --encoding windows-1252 or --encoding gbk, or save it as CSV UTF-8."
            ) from None
