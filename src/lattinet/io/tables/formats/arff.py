"""Weka's ARFF: a header that names and types the columns, and then rows separated by commas."""

import re
from dataclasses import replace
from itertools import chain

from lattinet.errors import InputError
from lattinet.io.options import ReadOptions
from lattinet.io.tables.chunk import Source
from lattinet.io.tables.formats.decoding import Lines
from lattinet.io.tables.formats.delimited import stream
from lattinet.io.tables.layout import Layout, NoRowsError, check_width, clean_names
from lattinet.io.tables.storage import Dialect

_START = re.compile(r"(?i)\s*+(%.*+\s*+)*+@relation\b")
_DATA = re.compile(r"(?im)^[ \t]*@data\b.*\n")
_ATTRIBUTE = re.compile(
    r"""(?im)^[ \t]*@attribute\s+(?P<name>'(\\.|[^'\\\n])*'|"(\\.|[^"\\\n])*"|[^\s{]+)"""
    r"\s*(?P<type>\S)"
)
_QUOTED_OR_COMMENT = re.compile(r"""'(\\.|[^'\\])*'|"(\\.|[^"\\])*"|(?<!\d)%.*""")


def is_arff(head: str) -> bool:
    """Whether text starts, after any comments, with ARFF's first keyword."""
    return bool(_START.match(head.replace("\r", "\n")))


def open_arff(lines: Lines, options: ReadOptions) -> Source:
    """Read the header, and get ready to stream the rows."""
    blocks = lines.blocks()
    attributes: list[re.Match[str]] = []
    for line, text in blocks:  # noqa: B007
        data = _DATA.search(text)
        attributes += _ATTRIBUTE.finditer(text, 0, data.start() if data else len(text))
        check_width(len(attributes), lines.file)
        if data:
            break
    else:
        raise NoRowsError(f"{lines.file} has no @data line. Give a table with at least one row.")
    if not attributes:
        raise InputError(f"{lines.file} has no @attribute lines. Name its columns.")
    names = [re.sub(r"""^['"]|['"]$|\\(?=.)""", "", found["name"]) for found in attributes]
    layout = Layout(
        names=clean_names(names),
        has_header=True,
        first_line=line + text.count("\n", 0, data.end()),
        span=slice(0, len(names)),
        lengths=(len(names),),
        notes=["ARFF", lines.encoding.name],
    )
    rows = text[data.end() :]
    first = re.search(r"(?m)^[ \t]*[^%\s].*", rows)
    unquoted = _QUOTED_OR_COMMENT.sub("", first[0] if first else ",")
    separator = "," if "," in unquoted or len(names) == 1 else "\t" if "\t" in unquoted else " "
    opening = re.search(r"""(?m)(?:^|[,\t]) *(['"])""", re.sub(r"%.*", "", rows))
    dialect = Dialect(separator, lines.encoding, opening[1] if opening else "'", is_arff=True)
    options = replace(options, skip_footer=options.skip_footer or 0)
    source = stream(lines, chain([(line, text)], blocks), dialect, layout, options)
    nominal = frozenset(at for at, found in enumerate(attributes) if found["type"] == "{")
    return replace(source, declared=nominal, missing=("?",))
