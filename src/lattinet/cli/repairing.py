"""`lattinet repair`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from lattinet._base.parameters import check_parameters
from lattinet.cli import traits
from lattinet.cli.console import say
from lattinet.cli.overlap import overlapped
from lattinet.cli.repair_log import EditedLog, LogWriter, input_name
from lattinet.cli.repair_summary import Examples, Summary
from lattinet.columns import Encoded, Encoder, Feature
from lattinet.errors import InputError
from lattinet.io.batch import Batch, Change
from lattinet.io.data import find_data
from lattinet.io.files import check_output
from lattinet.io.models import load
from lattinet.io.options import ReadOptions, Roles
from lattinet.io.tables.reader import TableReader
from lattinet.io.tables.writer import TableWriter, open_writer
from lattinet.tables.repair import LatticeImputer
from lattinet.tables.repair._accepted import check_edits
from lattinet.tables.repair._corrections import Changes, Proposals
from lattinet.tables.repair._proposals import warn_of_changes
from lattinet.tables.repair._reasons import explain


@dataclass(frozen=True)
class Job:
    """The table to repair, and where it goes. Without a `model`, the table is its own guide."""

    data: str
    reading: ReadOptions
    roles: Roles
    model: Path | None
    output: Path | None


def repair(
    job: Job, log: Path | None, *, accept: bool, gaps_only: bool, rate: float | None
) -> None:
    """Write the table back with the sure changes, or with all, and list every proposal."""
    model = _model(job.model)
    if rate is not None:
        with traits.in_options(["false_repair_rate"]):
            check_parameters(model.set_params(false_repair_rate=rate))
    reader = _reader(job, model, written=log)
    summary, examples, changed = Summary(), Examples(), list[int]()

    def propose(chunk: tuple[Batch, Encoded, Sequence[Feature]]) -> tuple[list[int], Proposals]:
        known, proposer = changed, model._proposer()
        return known, proposer.propose(chunk[1], accept=accept, gaps_only=gaps_only, changed=known)

    with ExitStack() as stack:
        writer = stack.enter_context(open_writer(job.output))
        logger = log and LogWriter(stack.enter_context(open_writer(log)), len(reader.paths) > 1)
        for chunk, (known, found) in overlapped(propose, _encoded(reader, model, learn=True)):
            if known != changed:  # It was begun before an earlier chunk showed a changed column.
                _, found = propose(chunk)
            warn_of_changes(found)
            batch, encoded, columns = chunk
            applied, proposed = found.chosen(accept), found.chosen(accept=True)
            changes, changed = list(found.changes(applied)), found.changed
            _write(writer, batch, changes)
            summary.add(encoded, columns, changes)
            summary.add_left(found, proposed & ~applied)
            if logger:
                logger.add(batch, columns, explain(found, model._table, proposed))
            else:
                examples.add(batch, found, model._table, applied, proposed & ~applied)
        if logger:
            logger.finish()
    for line in [*examples.lines(), reader.summary(), *summary.lines(reader.n_rows)]:
        say(line)
    if n_left := summary.total("suspects"):
        listed = f"Delete the lines of {log} that you reject, and run again with --apply {log}"
        advice = listed if log else "List them all with --log FILE"
        say(f"A suspect may be a rare true value. {advice}, or apply all {n_left:,} with --accept.")
    elif not log and summary.total("filled", "corrected") > len(examples.lines()):
        say("--log FILE lists every change.")


def apply(job: Job, path: Path) -> None:
    """Write the table back with the changes in an edited log, and no others."""
    model, log, summary = _model(job.model), EditedLog(path, job.reading.encoding), Summary()
    reader = _reader(job, model, read=path)
    with open_writer(job.output) as writer:
        for batch, encoded, columns in _encoded(reader, model, learn=False):
            edits = log.take(batch, encoded, columns, len(reader.paths) > 1)
            with batch.restating():
                changes = check_edits(edits, encoded, columns)
            _write(writer, batch, changes)
            summary.add(encoded, columns, changes)
        log.refuse_rest()
    for line in [reader.summary(), *summary.lines(reader.n_rows)]:
        say(line)


def _model(path: Path | None) -> LatticeImputer:
    # With a fixed seed, the same file is always repaired in the same way.
    model = LatticeImputer(random_state=0) if path is None else load(path)
    if not isinstance(model, LatticeImputer):
        assert path is not None
        raise traits.wrong_command(model, path, "repair")
    return model


def _reader(
    job: Job, model: LatticeImputer, *, written: Path | None = None, read: Path | None = None
) -> TableReader:
    """`written` and `read` are the log, if there is one."""
    data = find_data(job.data)
    if data.are_images:
        raise InputError("repair takes a table. To restore images, use lattinet recall.")
    if job.model and (job.roles.use or job.roles.category):
        raise InputError("The model has its columns already. Leave out --use and --category.")
    for each in (job.output, written):
        check_output(each, [job.data, *data.paths, *filter(None, [job.model, read])])
    if written and written.resolve() == (job.output or Path("-")).resolve():
        raise InputError("The table and the log would go to one place. Name two files.")
    needs = replace(traits.needs(model), lenient=True)
    return TableReader(data.paths, job.reading, job.roles, needs)


def _encoded(
    reader: TableReader, model: LatticeImputer, *, learn: bool
) -> Iterator[tuple[Batch, Encoded, Sequence[Feature]]]:
    """Stream the rows past a fitted model. Without one, read them whole, and perhaps `learn`."""
    is_fitted = model.__sklearn_is_fitted__()
    for batch in reader.batches() if is_fitted else [reader.whole(keep_cells=True)]:
        X = batch.named()
        with batch.restating():
            if is_fitted or learn:
                encoded = model._encode_all(X) if is_fitted else model._fit_and_encode(X)
                encoder = model._encoder
            else:
                encoder, encoded = Encoder.fit(X, type(model).__name__, lenient=True)
        yield batch, encoded, encoder.columns


def _write(writer: TableWriter, batch: Batch, changes: Iterable[Changes]) -> None:
    edits = {input_name(batch, c.column): Change(c.rows, c.new) for c in changes}
    writer.write_changed(batch, edits)
