"""Editing XML in place, so that every byte outside the edits stays as it is.

A tree library would rewrite namespace prefixes and declarations, some of which Excel depends on.
"""

import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

_TAG = re.compile(rb"""<(?:[^>"']+|"[^"]*"|'[^']*')*+>""")
_BLOCK_BYTES = 2**16

# The start and end of the bytes to replace, and what replaces them.
Edit = tuple[int, int, str]


@dataclass(slots=True)
class Element:
    """An element of `document`. `closing` is where its end tag starts, if it has one."""

    document: bytes
    prefix: str
    name: str
    attributes: dict[str, str]
    start: int
    closing: int = 0
    children: list["Element"] = field(default_factory=list)

    @property
    def end(self) -> int:
        """Where its last tag ends."""
        opened = self._tag_end(self.start)
        return opened if self.document[opened - 2] == ord("/") else self._tag_end(self.closing)

    @property
    def source(self) -> str:
        """The element as it is written."""
        return self.document[self.start : self.end].decode()

    @property
    def text(self) -> str:
        """The content of an element that has no children."""
        return html.unescape(self.document[self._tag_end(self.start) : self.closing].decode())

    def child(self, name: str) -> "Element | None":
        """The first child of that name."""
        return next((child for child in self.children if child.name == name), None)

    def new(self, name: str, content: str = "", /, **attributes: str) -> str:
        """Write another element in this one's namespace. `content` is already XML."""
        listed = "".join(f' {key}="{html.escape(value)}"' for key, value in attributes.items())
        tag = self.prefix + name
        return f"<{tag}{listed}>{content}</{tag}>" if content else f"<{tag}{listed}/>"

    def replaced(self, xml: str) -> Edit:
        """The edit that puts `xml` in this element's place."""
        return self.start, self.end, xml

    def followed(self, xml: str) -> Edit:
        """The edit that puts `xml` after this element."""
        return self.end, self.end, xml

    def _tag_end(self, start: int) -> int:
        return _TAG.match(self.document, start).end()  # type: ignore[union-attr]


def in_utf8(document: bytes) -> bytes:
    """A workbook's parts may also be in UTF-16."""
    if not document.startswith((b"\xff\xfe", b"\xfe\xff")):
        return document
    return re.sub(r"^<\?xml.*?\?>", "", document.decode("utf-16")).encode()


def elements(document: bytes, *names: str) -> Iterator[Element]:
    """Give the outermost elements with these names, whatever their prefix, a few at a time."""
    parser = expat.ParserCreate()
    unclosed: list[Element] = []
    closed: list[Element] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        prefix, colon, name = tag.rpartition(":")
        if unclosed or name in names:
            at = parser.CurrentByteIndex
            unclosed.append(Element(document, prefix + colon, name, attributes, at))

    def end(tag: str) -> None:
        if unclosed:
            element = unclosed.pop()
            element.closing = parser.CurrentByteIndex
            (unclosed[-1].children if unclosed else closed).append(element)

    parser.StartElementHandler, parser.EndElementHandler = start, end
    for at in range(0, len(document), _BLOCK_BYTES):
        parser.Parse(document[at : at + _BLOCK_BYTES], at + _BLOCK_BYTES >= len(document))
        yield from closed
        closed.clear()


def edited(document: bytes, edits: Iterable[Edit]) -> bytes:
    """Apply edits that do not overlap. Insertions at one place keep their order."""
    pieces, done = [], 0
    for start, end, xml in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [document[done:start], xml.encode()]
        done = end
    return b"".join([*pieces, document[done:]])
