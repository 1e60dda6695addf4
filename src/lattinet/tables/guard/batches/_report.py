"""What `check` returns, and its forms: a table of text, JSON and a page."""

import json
import textwrap
from dataclasses import asdict, dataclass
from importlib.resources import files
from itertools import zip_longest
from typing import Literal

from lattinet._records import Record
from lattinet._text import count, number, printable

Kind = Literal[
    "absent",
    "word",
    "gaps",
    "misplaced gaps",
    "new categories",
    "stuck",
    "sign",
    "unit",
    "whole numbers",
    "range",
    "shift",
    "repeated",
    "stale",
    "too few rows",
    "flagged rows",
]
_LONGEST_QUOTE = 40
_TABLE_ROWS = 20
_WIDTHS = 20, 14, 29, 31  # With the gaps between them, a line of 100.


@dataclass(frozen=True)
class BatchFinding(Record):
    """A fault of one `column`, or of the whole batch if that is None.

    Attributes
    ----------
    column : str or None
        The column's name.
    kind : str
        Such as "gaps", "unit" or "stale". `check` can be told to ignore a kind.
    expected, found : str
        What the history showed and what the batch has, in words.
    share : float
        The share of the batch's rows that it touches, as far as the counts can tell.
    """

    column: str | None
    kind: Kind
    expected: str
    found: str
    share: float

    def sentence(self) -> str:
        """Say what was found, and what was expected."""
        subject = "The batch" if self.column is None else f"Column {self.column!r}"
        if self.kind == "absent":
            return f"{subject} is absent{'' if self.share == 1 else ' from some of the files'}."
        return f"{subject} has {self.found}; expected {self.expected}."


@dataclass(frozen=True)
class Comparison:
    """A column's share of rows in each bin, in the `history` and in the `batch`.

    The first `n_ranges` bins are ranges of numbers, each labelled by its start.
    """

    column: str
    labels: tuple[str, ...]
    history: tuple[float, ...]
    batch: tuple[float, ...]
    n_ranges: int


@dataclass(frozen=True, repr=False)
class BatchReport:
    """The verdict on a batch. It is true if the batch passed, and prints as a table.

    Attributes
    ----------
    findings : tuple of BatchFinding
        The faults, worst first. Each has a `column`, a `kind` and a `sentence()`.
    n_rows, n_flagged : int
        The batch's rows, and those that the detector flags.
    n_drifted : int
        The flagged rows that are odd only by a drift which the history also showed.
    limit : int
        The most flagged rows, apart from those, that pass.
    limit_rule : str
        Where that limit comes from, in words.
    comparisons : tuple of Comparison
        Each column's distribution, before and after.
    ignored : tuple of BatchFinding
        The findings of the kinds that `check` was told to ignore.
    """

    findings: tuple[BatchFinding, ...]
    n_rows: int
    n_flagged: int
    n_drifted: int
    limit: int
    limit_rule: str
    comparisons: tuple[Comparison, ...] = ()
    ignored: tuple[BatchFinding, ...] = ()

    @property
    def passed(self) -> bool:
        """Whether there are no findings."""
        return not self.findings

    def verdict(self) -> str:
        """The outcome, in one line."""
        faults = f" with {count(len(self.findings), 'finding')}" if self.findings else ""
        faults += f" ({count(len(self.ignored), 'finding')} ignored)" if self.ignored else ""
        drifted = f" ({self.n_drifted:,} only by the usual drift)" if self.n_drifted else ""
        return (
            f"{'Passed' if self.passed else 'Failed'}{faults}: {self.n_flagged:,} of "
            f"{count(self.n_rows, 'row')} flagged{drifted}, and {self.limit_rule} up to "
            f"{self.limit:,}."
        )

    def to_json(self) -> str:
        """Give the verdict, the findings and the comparisons."""
        findings = [asdict(each) | {"sentence": each.sentence()} for each in self.findings]
        head = {"passed": self.passed, "verdict": self.verdict()}
        return json.dumps(head | asdict(self) | {"findings": findings}, indent=2) + "\n"

    def to_html(self, title: str = "Batch report") -> str:
        """Give one page that needs no other file, with each column's picture before and after."""
        from jinja2 import Environment, StrictUndefined

        jinja = Environment(
            autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        jinja.filters.update(percent=percent, printable=printable)
        template = files(__package__).joinpath("report.html.jinja").read_text("utf-8")
        return jinja.from_string(template).render(report=self, title=title)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        rows = [
            (each.column or "(batch)", each.kind, each.expected, each.found)
            for each in self.findings[:_TABLE_ROWS]
        ]
        lines = _table([("column", "kind", "expected", "found"), *rows]) if rows else []
        if len(self.findings) > len(rows):
            lines.append(f"and {len(self.findings) - len(rows):,} more")
        return "\n".join([*lines, self.verdict()])


def percent(share: float) -> str:
    """Give "12%" or "0.4%", and 0% or 100% only when that is exact."""
    if 0.995 <= share < 1:
        return f"{min(100 * share, 99.9):.1f}%"
    return f"{number(100 * share, 2) if share >= 1e-4 or not share else '<0.01'}%"


def quoted(text: str) -> str:
    """A user's text in quotes, cut short if it is long."""
    return repr(text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + "...")


def _table(rows: list[tuple[str, str, str, str]]) -> list[str]:
    """Align the entries, and wrap long ones between words."""
    lines = [
        line for row in rows for line in zip_longest(*map(_wrapped, row, _WIDTHS), fillvalue="")
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]


def _wrapped(text: str, width: int) -> list[str]:
    if width == _WIDTHS[0]:  # A column's name stays whole, so that it can be searched for.
        return [printable(text)]
    return textwrap.wrap(printable(text), width, break_long_words=False, break_on_hyphens=False)
