"""The `fit` command of one KIND, with options built from its models' own parameters."""

import inspect
import re
from dataclasses import is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, cast, get_args, get_origin

import numpy as np
import pyarrow as pa
from typer import Typer
from typer.core import TyperCommand
from typer.main import get_command

from lattinet._base import Model
from lattinet._base.parameters import Hint, Parameter, check_parameters, parameters
from lattinet._catalog import KINDS, Kind, model_class
from lattinet._spelling import fold
from lattinet._text import listing
from lattinet.cli import fitting, traits
from lattinet.cli.options import (
    DataFile,
    Drop,
    ModelOutput,
    Sequence,
    option,
    reads_tables,
    with_signature,
)
from lattinet.errors import InputError
from lattinet.io.options import ReadOptions, Roles
from lattinet.io.tables.labels import as_classes

_ALIASES = {"random_state": ("--seed",), "n_jobs": ("--jobs",)}
# Parameters that name columns, and so are set by options that take a column's name.
_BY_COLUMN = ("text_features", "monotonic_cst")


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Take `--shape 8 12` for `--shape 8x12`."""
        pairs = {flag for each in self.params if each.metavar == "NxN" for flag in each.opts}
        for index in reversed(range(len(args) - 2)):
            if args[index] in pairs and "".join(args[index + 1 : index + 3]).isdecimal():
                args[index + 1 : index + 3] = ["x".join(args[index + 1 : index + 3])]
        return super().parse_args(ctx, args)


def fit_command(name: str) -> TyperCommand:
    """Build `lattinet fit KIND`."""
    kind = KINDS[name]
    classes = [model_class(each) for each in (kind.unsupervised, kind.supervised) if each]
    # Where the two classes differ, the one with a target takes the wider set of values.
    declared = {
        p.name: p
        for cls in classes
        for p in parameters(cls)
        if p.name not in (cls._set_by_target, *_BY_COLUMN)
    }

    def command(data: str, output: Path, reading: ReadOptions, **given: Any) -> None:
        settings = {key: value for key in declared if (value := given.pop(key)) is not None}
        scheduler, rules = given.pop("scheduler"), given.pop("rules", None)
        single = {role: given.pop(role, None) for role in ("sequence", "weight", "group")}
        directions = _directions(given.pop("increasing", None), given.pop("decreasing", None))
        named: dict = {key: tuple(given[key] or ()) for key in given}
        roles = Roles(**single, **named)
        with traits.in_options(declared):
            model = _build(kind, declared, settings, bool(roles.target))
            by_column = zip(_BY_COLUMN, (list(roles.text), directions), strict=True)
            model.set_params(**{key: value for key, value in by_column if value})
            fitting.fit(model, data, output, reading, roles, scheduler=scheduler, rules=rules)

    own = [_model_option(classes[-1], parameter) for parameter in declared.values()]
    app = Typer(add_completion=False, rich_markup_mode=None)
    with_signature(command, [*_data_options(kind, classes[-1]), *own])
    app.command(name, cls=_Command, help=kind.summary)(reads_tables(command))
    return cast(TyperCommand, get_command(app))


def _data_options(kind: Kind, cls: type[Model]) -> list[inspect.Parameter]:
    required = inspect.Parameter.empty

    def shared(name: str, annotation: Hint, default: object = required) -> inspect.Parameter:
        keyword = inspect.Parameter.KEYWORD_ONLY
        return inspect.Parameter(name, keyword, annotation=annotation, default=default)

    def named(name: str, help: str, default: object = None) -> inspect.Parameter:
        return option(name, list[str] | None, default, metavar="COL", help=help)

    found = [shared("data", DataFile), shared("output", ModelOutput)]
    if kind.supervised:
        help = "The column to predict." + ("" if cls._targets == "labels" else " May be repeated.")
        found.append(named("target", help, None if kind.unsupervised else required))
    found.append(shared("drop", Drop, None))
    found.append(named("use", "A column to take even though it looks like an identifier."))
    if cls._takes_text:
        found.append(named("category", "A column of numbers to take as categories."))
    if cls._takes_free_text:
        found.append(named("text", "A column to take as free text, and learn from its words."))
    if any(parameter.name == "monotonic_cst" for parameter in parameters(cls)):
        answer = "chance of the second class" if cls._targets == "labels" else "answer"
        for name, never in ("increasing", "falls"), ("decreasing", "rises"):
            found.append(named(name, f"As this column rises, the {answer} never {never}."))
    if cls._takes_sequences:
        found.append(shared("sequence", Sequence, None))
    if cls._takes_weights:
        help = "A column that says how much each row counts."
        found.append(option("weight", str | None, None, metavar="COL", help=help))
    if cls._takes_groups:
        help = "A column, such as a customer, whose rows are held out together. It is no feature."
        found.append(option("group", str | None, None, metavar="COL", help=help))
    if cls._takes_rules:
        help = (
            "A table with a rule in each row: conditions such as '2 to 5', '> 2', 'about 3' or "
            "'high' under DATA's column names, and the class under the target's."
        )
        found.append(option("rules", Path | None, None, metavar="FILE", help=help))
    # Other kinds take it only to say why they cannot.
    help, hidden = "Fit DATA's partitions on the Dask cluster at this address.", not cls._streams
    found.append(option("scheduler", str | None, None, metavar="ADDRESS", help=help, hidden=hidden))
    return found


def _directions(increasing: list[str] | None, decreasing: list[str] | None) -> dict[str, int]:
    """The `monotonic_cst` that these columns make."""
    rising, falling = dict.fromkeys(increasing or (), 1), dict.fromkeys(decreasing or (), -1)
    if both := [name for name in rising if fold(name) in map(fold, falling)]:
        raise InputError(f"Give {both[0]!r} to --increasing or to --decreasing, not both.")
    return rising | falling


def _model_option(cls: type[Model], parameter: Parameter) -> inspect.Parameter:
    """Every option defaults to None, which leaves the model's own default in force."""
    name, choices = parameter.name, _alternatives(parameter.hint)
    flags = [traits.flag(name), *_ALIASES.get(name, ())]
    help = parameter.help.replace("`", "")
    if name in cls._must_choose:
        help = f"{cls._must_choose[name]}  [required]"
    elif parameter.default is not None:
        help += f"  [default: {_typed(parameter.default)}]"
    if choices == [bool]:
        return option(name, bool | None, None, f"{flags[0]}/--no-{flags[0][2:]}", help=help)
    metavar = "|".join(dict.fromkeys(map(_metavar, choices)))
    return option(name, str | None, None, *flags, metavar=metavar, help=help)


def _build(
    kind: Kind, declared: dict[str, Parameter], settings: dict[str, object], has_target: bool
) -> Model:
    cls = model_class(str(kind.supervised if has_target else kind.unsupervised))
    hints = {parameter.name: parameter.hint for parameter in parameters(cls)}
    for name, advice in cls._must_choose.items():
        if name not in settings:
            choices = (f"{traits.flag(name)} {word}" for word in _words(hints[name]))
            raise InputError(f"Choose {listing(choices, last=' or ')}. {advice}")
    if foreign := settings.keys() - hints.keys():
        when = "without" if has_target else "with"
        raise InputError(f"{traits.flag(min(foreign))} applies only {when} --target.")
    values = {name: _parse(value, declared[name].hint) for name, value in settings.items()}
    for name, value in values.items():
        if isinstance(value, str) and value in {*_words(declared[name].hint)} - {
            *_words(hints[name])
        }:
            raise InputError(f"{traits.flag(name)} {value} needs --target.")
    model = cls(**values, **({cls._set_by_target: has_target} if cls._set_by_target else {}))
    check_parameters(model)
    return model


def _alternatives(hint: Hint) -> list[Hint]:
    """The types in a hint that can be typed on a command line."""
    if get_origin(hint) in (Union, UnionType):
        return [choice for part in get_args(hint) for choice in _alternatives(part)]
    if get_origin(hint) is Annotated:
        return _alternatives(get_args(hint)[0])
    untypable = _outer(hint) in (NoneType, np.random.RandomState, dict) or is_dataclass(hint)
    return [] if untypable else [hint]


def _outer(hint: Hint) -> Hint:
    """`list` for `list[int]`, and `int` for `int`."""
    return get_origin(hint) or hint


def _words(hint: Hint) -> list[str]:
    """The fixed words among a hint's values."""
    literals = (choice for choice in _alternatives(hint) if get_origin(choice) is Literal)
    return [word for literal in literals for word in get_args(literal)]


def _metavar(hint: Hint) -> str:
    origin = _outer(hint)
    if origin is Literal:
        return "|".join(get_args(hint))
    if origin is tuple and get_origin(get_args(hint)[0]) is Literal:
        return ",".join(get_args(get_args(hint)[0]))
    return {str: "TEXT", int: "N", tuple: "NxN", list: "X,X,...", np.ndarray: "X,X,..."}.get(
        origin, "X"
    )


def _typed(default: object) -> str:
    """A default as the user would type it."""
    if isinstance(default, bool):
        return "on" if default else "off"
    if isinstance(default, tuple):
        return ("," if isinstance(default[0], str) else "x").join(map(str, default))
    return str(default)


def _parse(text: object, hint: Hint) -> object:
    """Read an option as the first type that fits. The model refuses what fits none."""
    if not isinstance(text, str):
        return text
    if words := [word for word in _words(hint) if word.lower() == text.lower()]:
        return words[0]
    if str in _alternatives(hint):  # A label, which is read as the table's labels are.
        return as_classes(pa.array([text])).tolist()[0]
    for choice in _alternatives(hint):
        origin, inner = _outer(choice), get_args(choice) or (float,)
        if origin is tuple and get_origin(inner[0]) is Literal:
            return tuple(re.split(r"\s*[, ]\s*", text.strip()))
        if origin in (tuple, list, np.ndarray):
            items = [_parse(item, inner[0]) for item in re.split(r"\s*[,x ]\s*", text.strip())]
            if not any(isinstance(item, str) for item in items):
                return np.array(items) if origin is np.ndarray else origin(items)
        elif origin in (int, float, complex):
            try:
                return origin(text)
            except ValueError:
                continue
    return None if text.lower() == "none" and NoneType in get_args(hint) else text
