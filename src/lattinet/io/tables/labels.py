"""Class labels, which stay text: `01` is not `1`, and `NA` is not missing."""

import re
from collections import defaultdict
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lattinet._spelling import clean_label, fold
from lattinet.columns.cells import BOOLEANS, SHEET_ERROR, as_text, matches
from lattinet.errors import InputError
from lattinet.io.tables.chunk import Chunk

# A variant this much rarer than another spelling is a slip, and not a class of its own.
_RARER = 4


def read_labels(chunk: Chunk, index: int, what: str) -> np.ndarray:
    """Clean the text of a column in which every row must have a value."""
    coded = as_text(chunk.column(index)).dictionary_encode()
    distinct = [clean_label(label) or None for label in coded.dictionary.to_pylist()]
    labels = pa.array(distinct, pa.string()).take(coded.indices)
    if labels.null_count:
        place = chunk.places.name(labels.to_pylist().index(None), chunk.names[index])
        raise InputError(f"{place}: the {what} is missing. Fill it in, or delete the row.")
    return labels.to_numpy(zero_copy_only=False)


def refuse_slips(labels: pa.Array, place: Callable[[int], str]) -> None:
    """Refuse a spreadsheet error, or a rare variant of a common label: Setosa among setosa."""
    counts = {item["values"]: item["counts"] for item in pc.value_counts(labels).to_pylist()}

    def refuse(label: str, problem: str) -> None:
        raise InputError(f"{place(pc.index(labels, label).as_py())}: {label[:40]!r} {problem}")

    spellings = defaultdict(list)
    for label in counts:
        spellings[fold(label).rstrip(".")].append(label)
        if re.fullmatch(SHEET_ERROR, label.lower()):
            refuse(label, "is a spreadsheet error. Correct the formula.")
    for essence, variants in spellings.items():
        rare, usual = min(variants, key=counts.__getitem__), max(variants, key=counts.__getitem__)
        # Single letters, such as a and A, can well be classes of their own.
        if len(essence) > 1 and _RARER * counts[rare] <= counts[usual]:
            refuse(
                rare,
                f"looks like {usual[:40]!r}, which {counts[usual]:,} rows have. Spell them the "
                "same, or pass --use with the column's name to keep them apart.",
            )


def as_classes(labels: pa.Array) -> np.ndarray:
    """Labels for a model: whole numbers or booleans, as pandas has them, if they print back."""
    if matches(labels, r"0|-?[1-9]\d{0,14}").all():
        return labels.cast(pa.int64()).to_numpy()
    if booleans := true_and_false(labels):
        labels = pc.equal(labels, booleans[1])
    return labels.to_numpy(zero_copy_only=False)


def true_and_false(labels: pa.Array) -> list[str]:
    """How these labels spell false and true, if they are those two."""
    spellings = sorted(labels.unique()[:3].to_pylist(), key=str.lower)
    return spellings if tuple(map(str.lower, spellings)) == BOOLEANS else []
