"""The user's groups, such as the customer behind each row."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from lattinet._base.validation import is_absent
from lattinet._holdout.serial import sorted_columns
from lattinet.columns import UNSEEN, Feature
from lattinet.errors import CellError, InputError

_PERSON = re.compile(
    r"(?i:(customer|client|patient|subject|participant|person|user|student)s?)"
    r"|(?!(?i:year|month|week|day|date|time))((?i:(.*[\W_])?(id|uuid)|id[\W_].*)|.*[a-z](Id|ID))"
)
_FEWEST_PEOPLE = 20
_SAMPLE_ROWS = 20_000


def read_groups(
    groups: ArrayLike | None, values: np.ndarray, features: Sequence[Feature]
) -> tuple[np.ndarray, tuple[Feature, ...], np.ndarray | None]:
    """Give the table without its column of groups, and each row's group, numbered from 0.

    That column says nothing about a new group. It becomes a category with no levels, which no model
    uses and no model file spells out. Without `groups`, warn of a column that looks like them.
    """
    if groups is None:
        _warn_of_repeated_people(values, features)
        return values, tuple(features), None
    labels = np.asarray(groups)
    codes, kept = _number_groups(labels, len(values)), list(features)
    for index, feature in enumerate(features):
        if _repeats_groups(feature, values[:, index], labels, codes):
            values = np.where(np.arange(len(features)) == index, UNSEEN, values)
            unseen = float(UNSEEN)
            kept[index] = Feature(
                feature.name, index, "category", low=unseen, high=unseen, rare_share=1.0
            )
    return values, tuple(kept), codes


def _number_groups(labels: np.ndarray, n_rows: int) -> np.ndarray:
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(
            f"groups has the shape {labels.shape}, and there are {n_rows:,} rows. "
            "Give one group for each row, such as X['customer']."
        )
    labels = labels.ravel()
    is_object = labels.dtype == object
    absent = np.fromiter(map(is_absent, labels), bool) if is_object else labels != labels
    if absent.any():
        problem = "the group is missing. Fill it in, or drop the row."
        raise CellError(int(absent.argmax()), None, problem, "groups")
    codes = np.unique(labels.astype(str) if is_object else labels, return_inverse=True)[1]
    if not codes.any():
        raise InputError("Every row is in one group, so none can be held out. Give two or more.")
    return codes


def _repeats_groups(
    feature: Feature, column: np.ndarray, labels: np.ndarray, codes: np.ndarray
) -> bool:
    if feature.kind == "number":
        try:
            return np.array_equal(column, labels.ravel().astype(np.float64))
        except (TypeError, ValueError):
            return False
    if not feature.levels:
        return False
    known = column >= 0  # The encoder keeps no level for a group of one row.
    levels, members = column[known].astype(np.int64), codes[known]
    n_pairs = len(np.unique(levels * len(codes) + members))
    return len(np.unique(levels)) == n_pairs == (np.bincount(codes) > 1).sum()


def _warn_of_repeated_people(values: np.ndarray, features: Sequence[Feature]) -> None:
    """People are many, have a few rows each, and are named so or have traits that never change."""
    sample = values[:_SAMPLE_ROWS]
    for index, feature in enumerate(features):
        column = sample[:, index]
        is_code = feature.kind == "number" and (column == np.floor(column)).all()
        if not (is_code or len(feature.levels) >= _FEWEST_PEOPLE):
            continue
        rows = np.flatnonzero(column >= 0)
        rows = rows[np.argsort(column[rows], kind="stable")]
        repeats = np.flatnonzero(np.diff(column[rows]) == 0)
        n_people = len(rows) - len(repeats)
        if n_people < _FEWEST_PEOPLE or 3 * len(repeats) < len(rows):
            continue
        has_traits = n_people**2 >= len(rows) and _have_traits(sample[rows], repeats)
        if has_traits or _PERSON.fullmatch(feature.name):
            warnings.warn(
                f"Column {feature.name!r} seems to identify people or things that have several "
                "rows each. If the model will meet new ones, its own estimates are too hopeful: "
                f"pass the column as groups to fit, or as --group {feature.name}.",
                stacklevel=2,
            )
            return


def _have_traits(values: np.ndarray, repeats: np.ndarray) -> bool:
    """Whether one person's rows differ, and yet agree in two more columns.

    The rows are sorted by person, and each of `repeats` is followed by another of its person's.
    A column that only rises or falls with the person's code restates it, as a logarithm would.
    """
    pairs = repeats[:: len(repeats) // 256 + 1]
    first = values[pairs]
    fixed = ~(np.abs(first - values[pairs + 1]) > 0).any(axis=0)
    varied = (np.abs(first - np.roll(first, len(first) // 2, axis=0)) > 0).mean(axis=0) > 0.1
    traits = values[:, fixed & varied]
    return traits.shape[1] - len(sorted_columns(traits)) >= 2 and not fixed.all()
