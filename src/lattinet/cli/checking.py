"""`lattinet check`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from lattinet._text import printable
from lattinet.cli import traits
from lattinet.cli.applying import open_data, with_kept
from lattinet.cli.console import say
from lattinet.cli.overlap import overlapped
from lattinet.errors import InputError
from lattinet.io.batch import Batch
from lattinet.io.data import Data
from lattinet.io.files import check_output, replacing
from lattinet.io.models import load
from lattinet.io.options import ReadOptions, Roles
from lattinet.io.tables.writer import Column, open_writer
from lattinet.tables.guard.batches import BatchCheck, Judged
from lattinet.tables.guard.rows._model import LatticeDetector


def check(
    path: Path,
    name: str,
    output: Path | None,
    reading: ReadOptions,
    roles: Roles,
    *,
    max_rate: float | None = None,
    page: Path | None = None,
    ignore: Sequence[str] = (),
) -> bool:
    """Write the flagged rows, report on the batch, also to a `page`, and say whether it passed."""
    if page is not None and page.suffix.lower() not in (".html", ".htm", ".json"):
        raise InputError(f"A report cannot be written as {page}. End its name in .html or .json.")
    model = load(path)
    if not isinstance(model, LatticeDetector):
        raise traits.wrong_command(model, path, "check")
    whole, n_rows = BatchCheck(model, max_rate, ignore), 0
    data, reader = open_data(model, path, name, output, reading, roles, lenient=True)
    check_output(page, [path, name, *data.paths])
    if page and output and page.resolve() == output.resolve():
        raise InputError(f"{page} is given for both -o and --report. Name two files.")

    def judge(batch: Batch) -> Judged:
        with batch.restating():
            return whole.judge(batch.X, explain=True)

    with open_writer(output) as writer:
        for batch, judged in overlapped(judge, reader.batches()):
            whole.add(judged)
            _, flagged, findings = judged
            columns = [
                ("row", n_rows + flagged + 1),
                *_where(data, batch, flagged),
                ("p_value", np.array([each.p_value for each in findings], float)),
                ("reason", pa.array([each.reason for each in findings], pa.string())),
            ]
            writer.write(with_kept(batch, columns, flagged))
            n_rows += len(batch)
        report = whole.report()
        if page is not None:
            is_json = page.suffix.lower() == ".json"
            with replacing(page) as file:
                title = f"Check of {Path(name).name if name != '-' else 'standard input'}"
                file.write((report.to_json() if is_json else report.to_html(title)).encode())
    say(reader.summary())
    if model._profile is None:
        say(f"{path} has no profile of its history, so only rows were checked. Fit it again.")
    for line in str(report).splitlines():
        say(line)
    return report.passed


def _where(data: Data, batch: Batch, flagged: np.ndarray) -> list[Column]:
    """Each row's line in its file or sheet. An image has its name among the kept columns."""
    if data.are_images:
        return []
    (places,) = batch.places
    file = [("file", np.full(len(flagged), printable(places.file)))] if len(data.paths) > 1 else []
    return [*file, ("line", places.marks[flagged])]
