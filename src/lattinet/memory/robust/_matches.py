"""What a search found for a batch of probes, and the forms in which users receive it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lattinet._records import Record
from lattinet._text import count, number
from lattinet.memory.robust._images import Images, as_rows
from lattinet.memory.robust._index import IDENTICAL, REWRITTEN, SHIFTED, Index, damage_name


@dataclass(frozen=True)
class Recognition(Record):
    """What `RobustMemory` made of one probe. Rows and patterns count from 0.

    `changed` and `missing` count cells, and `kept` says that `recall` leaves the probe as it is.
    `down` and `across` are an image's shift, in the stored one's pixels. `name` is the pattern's.
    An image that was `resized_from` another height and width has no cell that is `changed`.
    """

    row: int
    pattern: int
    recognised: bool
    evidence: float
    damage: str
    changed: int
    missing: int
    kept: bool = False
    down: float = 0.0
    across: float = 0.0
    name: str | None = None
    resized_from: tuple[int, int] | None = None

    @property
    def reason(self) -> str:
        """The sentence, without the row."""
        pattern = self.name or f"stored pattern {self.pattern}"
        evidence = f"(evidence {number(self.evidence, 3)})"
        if not self.recognised:
            kept = "; left as it was" if self.kept else ""
            if self.damage == damage_name(REWRITTEN):
                return f"not recognised; it is like {pattern}, but has other writing{kept}"
            return f"not recognised; the likeliest is {pattern} {evidence}{kept}"
        if self.resized_from:
            pattern += ", resized from {1} x {0}".format(*self.resized_from)
        if self.damage == damage_name(IDENTICAL):
            return f"{pattern}, undamaged"
        moves = (self.down, "down", "up"), (self.across, "right", "left")
        if steps := [f"{abs(by):g} {on if by > 0 else back}" for by, on, back in moves if by]:
            return f"{pattern}, shifted in pixels by {' and '.join(steps)} {evidence}"
        if self.damage == damage_name(SHIFTED):
            return f"{pattern}, known by its detail {evidence}"
        if self.resized_from:
            return f"{pattern} {evidence}"
        counts = ((self.changed, "changed"), (self.missing, "missing"))
        cells = " and ".join(f"{count(amount, 'cell')} {how}" for amount, how in counts if amount)
        cause = f", best explained by {self.damage}" if self.changed else ""
        return f"{pattern} with {cells or 'no cell changed'}{cause} {evidence}"

    def sentence(self) -> str:
        return f"Row {self.row}: {self.reason}."


class Stored(NamedTuple):
    """A memory's patterns as rows, and what a row does not hold."""

    rows: np.ndarray
    shape: tuple[int, ...] | None
    others: dict[int, np.ndarray]  # The images that were given in another shape.
    names: np.ndarray | None

    def image(self, pattern: int) -> np.ndarray:
        """A pattern in the shape that it was given in."""
        return self.others.get(pattern, self.rows[pattern].reshape(self.shape or -1))


@dataclass(frozen=True)
class Matches:
    """An `ANSWER` for each probe. `images` is the probes as they were given, unless as rows."""

    stored: Stored
    rows: np.ndarray
    images: Images | None
    answers: np.ndarray
    index: Index
    restored: np.ndarray  # Whether each probe is replaced by its pattern.

    def recalled(self) -> np.ndarray | list[np.ndarray]:
        """Each probe's pattern, or the probe itself if it is kept. Images keep their own types."""
        found, restored = self.answers["pattern"], self.restored
        if self.images is None:
            rows = self.stored.rows[found].astype(np.float64, copy=False)
            # A gap in the stored pattern is no reason to lose the probe's value.
            np.copyto(rows, self.rows, where=~restored[:, None] | np.isnan(rows))
            return rows
        images = [self.stored.image(pattern) for pattern in found.tolist()]
        return [
            (image if self.stored.shape else image.reshape(probe.shape)) if restore else probe
            for image, probe, restore in zip(images, self.images, restored, strict=True)
        ]

    def records(self) -> list[Recognition]:
        records, names = [], self.stored.names
        for row, (probe, answer) in enumerate(zip(self.rows, self.answers, strict=True)):
            index, evidence, kind = answer[["pattern", "evidence", "kind"]].item()
            pattern, (height, width), resized_from = self.stored.rows[index], (0, 0), None
            if self.stored.shape:
                image = self.stored.image(index)
                height, width = image.shape[:2]
                given = (
                    probe.reshape(self.stored.shape) if self.images is None else self.images[row]
                )
                if given.shape[:2] != (height, width):
                    pattern, resized_from = probe, given.shape[:2]
                elif index in self.stored.others:
                    probe, pattern = as_rows([given], image.shape)[0], image.ravel()
            record = Recognition(
                row=row,
                pattern=index,
                recognised=evidence > 0,
                evidence=evidence,
                damage=damage_name(kind, kind < 0 or self.index.book.pixels),
                changed=int(np.count_nonzero((probe < pattern) | (probe > pattern))),
                missing=int(np.count_nonzero(np.isnan(probe))),
                kept=not self.restored[row],
                down=round(float(answer["down"]) * height, 1) + 0.0,
                across=round(float(answer["across"]) * width, 1) + 0.0,
                name=None if names is None else names[index] or None,
                resized_from=resized_from,
            )
            records.append(record)
        return records
