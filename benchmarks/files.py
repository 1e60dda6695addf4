"""Reading each format beside pandas, and streaming large files through the command line."""

import shutil
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.commands import WIDTH, graded, lattinet, python
from benchmarks.harness import duration, print_table, race
from lattinet import read_table

EUROPEAN = {"sep": ";", "decimal": ","}
# Each file's rows, how pandas writes it, and how pandas reads it when told what it is.
FORMATS = {
    "commas.csv": (100_000, partial(pd.DataFrame.to_csv, index=False), pd.read_csv),
    "semicolons.csv": (
        100_000,
        partial(pd.DataFrame.to_csv, index=False, **EUROPEAN),
        partial(pd.read_csv, **EUROPEAN),
    ),
    "packed.csv.gz": (100_000, partial(pd.DataFrame.to_csv, index=False), pd.read_csv),
    "lines.jsonl": (
        100_000,
        partial(pd.DataFrame.to_json, orient="records", lines=True),
        partial(pd.read_json, lines=True),
    ),
    "table.parquet": (100_000, pd.DataFrame.to_parquet, pd.read_parquet),
    "book.xlsx": (5_000, partial(pd.DataFrame.to_excel, index=False), pd.read_excel),
}


def frame(n_rows):
    return pd.DataFrame(graded(n_rows)).add_prefix("c")


def formats():
    def rows():
        for name, (n_rows, write, read) in FORMATS.items():
            write(frame(n_rows), name)
            ours, theirs = partial(read_table, name, quiet=True), partial(read, name)
            pd.testing.assert_frame_equal(ours().to_pandas(), theirs())
            best = race({"ours": ours, "pandas": theirs}, budget=3)
            times = duration(best["ours"]), duration(best["pandas"])
            yield f"`{name}`", f"{n_rows:,}", *times, f"{best['pandas'] / best['ours']:.1f}x"

    header = ["File", "Rows", "`read_table`", "pandas", "Speed-up"]
    print_table(f"Reading {WIDTH} columns of numbers", header, rows())


def orders(n_rows, rng):
    """A table of the kinds of column that a database exports."""
    seconds = pd.to_timedelta(rng.integers(0, 10**8, n_rows), "s")
    columns = {
        "order_id": np.arange(n_rows),
        "placed": pd.Timestamp("2021") + seconds,
        "town": rng.choice(["Lyon", "San Jose", "Perth, WA", "Pune", "Graz"], n_rows),
        "product": rng.choice([f"P-{code:04}" for code in range(300)], n_rows),
        "items": rng.poisson(2, n_rows),
        "price": rng.lognormal(3, 1, n_rows).round(2),
        "discount": np.where(rng.random(n_rows) < 0.7, np.nan, rng.random(n_rows).round(2)),
        "returned": rng.random(n_rows) < 0.1,
    }
    return pd.DataFrame(columns)


def shapes():
    rng = np.random.default_rng(0)
    tables = {
        "Small, numbers": pd.DataFrame(rng.normal(size=(1_000, 15)).round(3)).add_prefix("c"),
        "Small, mixed": orders(1_000, rng),
        "Long, numbers": pd.DataFrame(rng.normal(size=(400_000, 6))).add_prefix("c"),
        "Long, mixed": orders(300_000, rng),
        "Wide, numbers": pd.DataFrame(rng.random((1_500, 900)).round(5)).add_prefix("c"),
    }

    def rows():
        for name, table in tables.items():
            table.to_csv("shape.csv", index=False)
            ours = partial(read_table, "shape.csv", quiet=True)
            assert ours().shape == table.shape
            best = race({"ours": ours, "pandas": partial(pd.read_csv, "shape.csv")}, budget=2)
            times = duration(best["ours"]), duration(best["pandas"])
            shape = "{:,} x {:,}".format(*table.shape)
            yield name, shape, *times, f"{best['pandas'] / best['ours']:.2f}x"

    header = ["Table", "Shape", "`read_table`", "pandas", "Speed-up"]
    print_table("Reading a clean CSV file", header, rows())


def repeat(path, start, body, n_bytes):
    with Path(path).open("wb") as file:
        file.write(start)
        while file.tell() < n_bytes:
            file.write(body)


def streams(n_bytes=10**9):
    rows = frame(100_000)
    pyarrow.csv.write_csv(pa.Table.from_pandas(rows), "small.csv")
    header, body = Path("small.csv").read_bytes().split(b"\n", 1)
    repeat("large.csv", header + b"\n", body, n_bytes)
    repeat("large.jsonl", b"", rows.to_json(orient="records", lines=True).encode(), n_bytes / 2)
    with Path("large.csv").open("rb") as file, pa.output_stream("large.csv.zst") as packed:
        shutil.copyfileobj(file, packed)
    lattinet("fit memory small.csv -o model --side W")
    lattinet("recall model small.csv")
    arrow = "import pyarrow.csv\nfor batch in pyarrow.csv.open_csv('large.csv'): pass"
    fit = "fit memory {} -o model --side W"
    jobs = [
        ("PyArrow's streaming reader alone", "large.csv", partial(python, "-c", arrow)),
        *(
            ("`lattinet fit memory`", name, partial(lattinet, fit.format(name)))
            for name in ("large.csv", "large.csv.zst", "large.jsonl")
        ),
        ("`lattinet recall`", "large.csv", partial(lattinet, "recall model large.csv")),
    ]

    def results():
        for job, name, run in jobs:
            (seconds, peak), size = run(), Path(name.removesuffix(".zst")).stat().st_size
            yield (
                job,
                f"`{name}`",
                f"{size / 1e9:.2f} GB",
                duration(seconds),
                f"{peak / 1e6:.0f} MB",
            )

    header = ["Job", "File", "Text", "Time", "Peak memory"]
    print_table(f"Streaming {WIDTH} columns, as a whole process", header, results())


def main(data=None):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        formats()
        shapes()
        streams()


if __name__ == "__main__":
    main()
