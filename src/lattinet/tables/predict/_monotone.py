"""Reading which columns may only raise the answer, and which may only lower it."""

from collections.abc import Hashable, Sequence
from typing import Annotated

import numpy as np

from lattinet._base.parameters import Range
from lattinet._spelling import locate
from lattinet._text import listing
from lattinet.columns import Feature
from lattinet.errors import InputError

Sign = Annotated[int, Range(-1, 1)]
Monotonic = dict[Hashable, Sign] | list[Sign] | np.ndarray | None


def read_signs(given: Monotonic, columns: Sequence[Feature], n_classes: int) -> dict[int, int]:
    """Give 1 or -1 for the index of each column that `monotonic_cst` constrains."""
    if given is None:
        return {}
    names = [column.name for column in columns]
    if isinstance(given, dict):
        places = locate(names, list(map(str, given)))
        if None in places:
            raise InputError(
                f"A monotone effect is asked of {list(given)[places.index(None)]!r}, which is not "
                f"a column that the model uses. Those are {listing(map(repr, names))}."
            )
        pairs = zip(places, given.values(), strict=True)
        signs = {at: int(sign) for at, sign in pairs if at is not None and sign}
    elif np.shape(given) == (len(names),) and np.isin(given, (-1, 0, 1)).all():
        signs = {index: int(sign) for index, sign in enumerate(given) if sign}
    else:
        raise InputError(
            f"monotonic_cst must have -1, 0 or 1 for each of the {len(names)} columns, "
            "or be a dict such as {'income': -1}."
        )
    if unordered := [at for at in signs if columns[at].kind not in ("number", "time")]:
        raise InputError(
            f"Column {names[unordered[0]]!r} is not read as numbers, so it has no order for a "
            "monotone effect. Replace its values by their ranks, or leave it unconstrained."
        )
    if signs and n_classes > 2:
        raise InputError(
            f"A monotone effect needs two classes, and the target has {n_classes}. "
            "Fit one class against the rest, or leave the columns unconstrained."
        )
    return signs


def describe_signs(signs: dict[int, int], columns: Sequence[Feature], answer: str) -> list[str]:
    """Say, in a line for each direction, what the constraints guarantee of the `answer`."""
    lines = []
    for sign, verb in (1, "lowers"), (-1, "raises"):
        if names := [columns[at].name for at in sorted(signs) if signs[at] == sign]:
            lines.append(f"A higher {listing(names, last=' or ')} never {verb} {answer}.")
    return lines
