"""Which columns go to the model: chosen for a fit, or matched by name to a fitted model's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

from lattinet._spelling import locate
from lattinet._text import count, listing
from lattinet.columns import cells
from lattinet.columns.kinds import ColumnKind, is_worded
from lattinet.columns.schema import Feature, infer_feature
from lattinet.errors import InputError
from lattinet.io.needs import Needs
from lattinet.io.options import Roles
from lattinet.io.tables.chunk import Source, default_names
from lattinet.io.tables.lookahead import LookAhead

_CATEGORIES = (ColumnKind.TEXT, ColumnKind.FREE_TEXT, ColumnKind.CODE, ColumnKind.SYMBOL)
_TIMES = (ColumnKind.DATE, ColumnKind.COUNTED_TIME, ColumnKind.DURATION)
# A model of numbers alone takes a column that has words among them, and then refuses those by line.
_NUMBERS = (ColumnKind.NUMBER, ColumnKind.MIXED)
IDENTIFIERS = (ColumnKind.IDENTIFIER, ColumnKind.SERIAL)
_SINGLE_ROLES = ("sequence", "weight", "group")


@dataclass(frozen=True)
class Selection:
    """Columns by their index in the file. `left_out` gives a reason, where it is not obvious.

    `inputs` gives that index for each column of the `schema` that the file has. `names` are what
    the model calls them, or None for a bare matrix. For a fit, `kinds` says what each was judged to
    hold, and the `declared` ones are categories whatever they hold.
    """

    schema: Sequence[Feature]
    inputs: dict[int, int]
    names: list[str] | None
    left_out: dict[int, str]
    sequence: int | None
    kinds: dict[int, ColumnKind] = field(default_factory=dict)
    declared: frozenset[int] = frozenset()
    weight: int | None = None
    group: int | None = None
    targets: list[int] = field(default_factory=list)
    target_names: list[str] = field(default_factory=list)
    labelled: bool = False


def choose(source: Source, ahead: LookAhead, roles: Roles, needs: Needs) -> Selection:
    """Take every column that a new model can use, less those that have another role."""
    targets, drop, use, category, text = (
        list(dict.fromkeys(find(source, getattr(roles, option), f"--{option}")))
        for option in ("target", "drop", "use", "category", "text")
    )
    sequence, weight, group = (_named(source, roles, role) for role in _SINGLE_ROLES)
    if both := set(targets) & {*drop, *text, sequence, weight, group}:
        raise InputError(f"{source.names[min(both)]!r} is the target. Give it no other role.")
    if both := set(text) & set(category):
        raise InputError(f"Give {source.names[min(both)]!r} to --text or to --category, not both.")
    taken = {*targets, *drop, sequence, weight, group}
    kinds = ahead.judge([index for index in range(len(source.names)) if index not in taken])
    kinds |= {index: ColumnKind.FREE_TEXT for index in text if index in kinds}
    usable = [*_NUMBERS, *(_CATEGORIES + _TIMES) * needs.takes_text]
    usable += (
        IDENTIFIERS * needs.takes_identifiers + (*IDENTIFIERS, ColumnKind.EMPTY) * needs.takes_all
    )
    if needs.lenient and set(kinds.values()).isdisjoint(usable):  # `repair` gives any table back.
        usable += IDENTIFIERS
    declared = frozenset({*category, *source.declared} if needs.takes_text else ()) - {*text}
    declared -= {index for index in declared if is_worded(ahead.column(index), needs.words)}
    inputs, schema, left_out = dict[int, int](), [], dict.fromkeys(drop, "")
    for index, kind in kinds.items():
        if index not in use + category + text and (index in source.index or kind not in usable):
            left_out[index] = ColumnKind.INDEX if index in source.index else kind
            continue
        name, at = source.names[index], len(inputs)
        inputs[at] = index
        # `read_table` hands times on as they are written.
        if index in declared or (
            needs.takes_all and kind in (ColumnKind.DATE, ColumnKind.DURATION)
        ):
            schema.append(Feature(name, at, "category"))
        elif needs.takes_text and kind is not ColumnKind.NUMBER:
            schema.append(infer_feature(name, at, kind, ahead.column(index)))
        else:
            schema.append(Feature(name, at, "number"))
    if not inputs:
        found = listed([f"{source.names[i]} ({why or 'dropped'})" for i, why in left_out.items()])
        raise InputError(
            f"{source.file} has no column for the model to learn from: it has {found or 'a target'}"
            ". If the columns have run together, pass --separator. To take one anyway, pass --use."
        )
    labelled = bool(targets) and needs.targets == "labels"
    if targets and needs.targets == "either":
        labelled = any(kind is not ColumnKind.NUMBER for kind in ahead.judge(targets).values())
        # Whole numbers that a float would round can only be labels.
        written = cells.as_text(ahead.held[0].column(targets[0]))
        labelled |= len(targets) == 1 and bool(cells.matches(written, r"\d{16,}").any())
        labelled |= not declared.isdisjoint(targets)
    if labelled and len(targets) > 1:
        raise InputError("This model takes one column of labels. Give --target once.")
    return Selection(
        schema=schema,
        inputs=inputs,
        names=_names(source, inputs, schema),
        left_out=left_out,
        sequence=sequence,
        kinds={index: kinds[index] for index in inputs.values() if index not in use},
        group=group,
        declared=declared,
        weight=weight,
        targets=targets,
        target_names=[source.names[index] for index in targets],
        labelled=labelled,
    )


def match(source: Source, ahead: LookAhead, roles: Roles, needs: Needs) -> Selection:
    """Find a fitted model's columns: by name where both have names, and else by position."""
    sequence = _named(source, roles, "sequence")
    spare = {*find(source, roles.drop, "--drop"), *source.index, sequence}
    free = [index for index in range(len(source.names)) if index not in spare]
    names = needs.names or default_names(needs.width or 0)
    located = locate(source.names, names)
    if source.has_header:
        by_name = bool(needs.names) or None not in located
    else:
        # A model that was fitted on some columns of a file like this one knows them as x1, x2.
        alike = all(re.fullmatch(r"x\d+", name) for name in needs.target_names)
        by_name = bool(needs.names) and None not in located and alike and len(free) != needs.width
    present = list(range(len(names)))
    if by_name and needs.lenient:
        present = [at for at in present if located[at] is not None] or present
    schema = needs.schema or [Feature(name, at, "number") for at, name in enumerate(names)]
    names = [names[at] for at in present]
    found = (
        find(source, names, "The model") if by_name else _by_position(source, free, ahead, needs)
    )
    inputs, used = dict(zip(present, found, strict=True)), {*found, sequence}
    return Selection(
        schema=schema,
        inputs=inputs,
        names=names if needs.names else _names(source, inputs, schema),
        left_out={index: "" for index in range(len(source.names)) if index not in used},
        sequence=sequence,
    )


def follow(source: Source, first: Source, selection: Selection) -> Selection:
    """Take from a later partition the columns that were chosen from the first."""
    if not source.has_header and len(source.names) != len(first.names):
        raise InputError(
            f"{source.file} has {count(len(source.names), 'column')}, and {first.file} has "
            f"{len(first.names):,}. Give files with the same columns."
        )
    single = {role: i for role in _SINGLE_ROLES if (i := getattr(selection, role)) is not None}
    old = [*selection.inputs.values(), *selection.targets, *single.values()]
    new = find(source, [first.names[index] for index in old], "The model")
    moved = dict(zip(old, new, strict=True))
    return replace(
        selection,
        inputs={at: moved[index] for at, index in selection.inputs.items()},
        targets=[moved[index] for index in selection.targets],
        **{role: moved[index] for role, index in single.items()},  # type: ignore[arg-type]
    )


def _names(source: Source, inputs: dict[int, int], schema: Sequence[Feature]) -> list[str] | None:
    whole = len(inputs) == len(source.names) and all(each.is_plain for each in schema)
    return None if whole and not source.has_header else [source.names[i] for i in inputs.values()]


def _by_position(source: Source, free: list[int], ahead: LookAhead, needs: Needs) -> list[int]:
    if len(free) == needs.width:
        return free
    targets = locate(source.names, needs.target_names)
    kinds = {each.kind for each in needs.schema}
    usable = [*_NUMBERS, *_CATEGORIES * ("category" in kinds or "text" in kinds)]
    usable += [ColumnKind.IDENTIFIER] * ("text" in kinds)
    usable += [ColumnKind.DATE] * ("time" in kinds) + [ColumnKind.DURATION] * needs.takes_text
    inputs = [i for i, kind in ahead.judge(free).items() if kind in usable and i not in targets]
    if len(inputs) != needs.width:
        remedy = "Give the same columns in the same order, and --drop any others."
        if len(source.names) == 1:
            remedy = "Put each sample in a row. If the columns have run together, pass --separator."
        elif needs.names and not source.has_header:
            remedy = f"Give a header row that names {listed(needs.names)}."
        raise InputError(
            f"{source.file} has {count(len(inputs), 'column')} of numbers, and the model takes "
            f"{needs.width:,}. {remedy}"
        )
    return inputs


def find(source: Source, wanted: Sequence[str], asker: str) -> list[int]:
    """The index of each named column. `asker` says who wants them, for the message."""
    located = locate(source.names, wanted)
    if lacking := [name for name, index in zip(wanted, located, strict=True) if index is None]:
        spare = [name for index, name in enumerate(source.names) if index not in located]
        close = get_close_matches(lacking[0], spare[:1000], 1) if source.has_header else []
        hint = f" Is it {close[0]!r}?" if close else ""
        has = "Its columns are" if source.has_header else "It has no header, so its columns are"
        raise InputError(
            f"{asker} needs {listed(list(map(repr, lacking)))}, which {source.file} lacks.{hint} "
            f"{has} {listed(source.names, 12)}."
        )
    return [index for index in located if index is not None]


def _named(source: Source, roles: Roles, role: str) -> int | None:
    name = getattr(roles, role)
    return None if name is None else find(source, [name], f"--{role}")[0]


def listed(items: Sequence[str], most: int = 6) -> str:
    """List names, each cut to a length that leaves the line readable."""
    return listing((item[:60] for item in items), most)
