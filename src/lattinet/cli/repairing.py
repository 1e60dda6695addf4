"""`lattinet repair`."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from lattinet._base.parameters import check_parameters
from lattinet._text import count, listing, number, printable
from lattinet.cli import traits
from lattinet.cli.console import say
from lattinet.errors import InputError
from lattinet.io.batch import Batch, Change, join
from lattinet.io.data import find_data
from lattinet.io.files import check_output
from lattinet.io.models import load
from lattinet.io.options import ReadOptions, Roles
from lattinet.io.tables.reader import TableReader
from lattinet.io.tables.writer import Column, open_writer
from lattinet.tables.repair import Correction, LatticeImputer
from lattinet.tables.repair._corrections import GAP, KINDS

_SHOWN = 20  # The changes that are printed when there is no log.
_NOUNS = {
    "word": "word among numbers",
    "spelling": "misspelling",
    "slip": "slipped point or sign",
    "sum": "broken sum",
    "unlikely": "unlikely value",
}
_PLURALS = {"word": "words among numbers", "slip": "slipped points or signs"}


def repair(
    name: str,
    output: Path | None,
    reading: ReadOptions,
    roles: Roles,
    *,
    path: Path | None = None,
    log: Path | None = None,
    gaps_only: bool = False,
    rate: float | None = None,
) -> None:
    """Write the table back with its changes. Without a model's `path`, learn from the table."""
    model = _model(path, rate)
    reader = _reader(model, name, [output, log], reading, roles, path)
    batches: Iterable[Batch] = reader.batches()
    if path is None:
        batches = list(batches)
        whole = join(batches)
        with whole.restating():
            model.fit(whole.named())
    kinds, n_rows, shown = Counter[str](), 0, list[str]()
    gaps = Counter[str]()
    with ExitStack() as stack:
        writer = stack.enter_context(open_writer(output))
        logger = stack.enter_context(open_writer(log)) if log else None
        for batch in batches:
            with batch.restating():
                repairs = model._repairs(batch.named(), mend=not gaps_only, empty=False)
            changed = list(repairs.by_column())
            names = dict(
                zip(model._input_names(), batch.names or model._input_names(), strict=True)
            )
            writer.write_changed(
                batch,
                {names[each.column.name]: Change(each.rows, each.cells()) for each in changed},
            )
            for each in changed:
                gaps[each.column.name] += int(np.count_nonzero(each.causes == GAP))
                kinds.update(dict(zip(KINDS, np.bincount(each.causes).tolist(), strict=False)))
            n_rows += len(np.unique(np.concatenate([[], *(each.rows for each in changed)])))
            if logger:
                logger.write(_entries(batch, repairs.explain(), names, len(reader.paths) > 1))
            elif len(shown) < _SHOWN:
                shown += [_line(batch, each) for each in repairs.explain()[: _SHOWN - len(shown)]]
    for line in shown:
        say(line)
    if not log and kinds.total() > len(shown):
        say(f"And {kinds.total() - len(shown):,} more. --log FILE lists every change.")
    say(reader.summary())
    say(_summary(kinds, n_rows, reader.n_rows, gaps_only))
    if sparse := [column for column, n_gaps in gaps.items() if 2 * n_gaps > reader.n_rows]:
        say(
            f"Warning: most of {listing(sparse)} was missing, and is now filled. "
            "If its gaps mean that it does not apply, leave it out with --drop."
        )


def _model(path: Path | None, rate: float | None) -> LatticeImputer:
    # With a fixed seed, the same file is always repaired in the same way.
    model = LatticeImputer(random_state=0) if path is None else load(path)
    if not isinstance(model, LatticeImputer):
        assert path is not None
        raise traits.wrong_command(model, path, "repair")
    if rate is not None:
        with traits.in_options(["false_repair_rate"]):
            check_parameters(model.set_params(false_repair_rate=rate))
    return model


def _reader(
    model: LatticeImputer,
    name: str,
    outputs: list[Path | None],
    reading: ReadOptions,
    roles: Roles,
    path: Path | None,
) -> TableReader:
    data = find_data(name)
    if data.are_images:
        raise InputError("repair takes a table. To restore images, use lattinet recall.")
    if path is not None and (roles.use or roles.category):
        raise InputError("The model has its columns already. Leave out --use and --category.")
    for each in outputs:
        check_output(each, [name, *data.paths, *([path] if path else [])])
    if len({(each or Path("-")).resolve() for each in outputs}) == 1 and outputs[1]:
        raise InputError("The table and the log would go to one place. Name two files.")
    return TableReader(data.paths, reading, roles, replace(traits.needs(model), lenient=True))


def _entries(
    batch: Batch, corrections: list[Correction], names: dict[str, str], name_files: bool
) -> list[Column]:
    rows = np.array([each.row for each in corrections], np.int64)
    columns = np.array([each.column for each in corrections], object)
    old = np.empty(len(rows), object)
    for column in set(columns):
        old[columns == column] = batch.written(names[column], rows[columns == column])
    (places,) = batch.places
    texts = {
        "column": columns,
        "old": old,
        "new": [
            each.new if isinstance(each.new, str) else number(each.new, 15) for each in corrections
        ],
        "kind": [each.kind for each in corrections],
        "reason": [each.reason for each in corrections],
    }
    file = [("file", np.full(len(rows), printable(places.file)))] if name_files else []
    entries = [(title, pa.array(cells, pa.string())) for title, cells in texts.items()]
    return [*file, ("line", places.marks[rows]), *entries]


def _line(batch: Batch, correction: Correction) -> str:
    return f"{batch.place(correction.row, correction.column)}: {correction.change()}."


def _summary(kinds: Counter[str], n_changed: int, n_rows: int, gaps_only: bool) -> str:
    mended = [
        count(kinds[kind], noun, _PLURALS.get(kind)) for kind, noun in _NOUNS.items() if kinds[kind]
    ]
    done = f"Filled {count(kinds['gap'], 'gap')}"
    if not gaps_only:
        done += f" and mended {count(kinds.total() - kinds['gap'], 'cell')}"
        done += f" ({listing(mended)})" if mended else ""
    return f"{done}, in {n_changed:,} of {count(n_rows, 'row')}."
