"""A real kind of column for each rule that tells one kind from another."""

import pyarrow as pa
import pytest

from lattinet.columns import times
from lattinet.columns.kinds import ColumnKind, column_kinds


def spelled(form, values, times=1):
    return [form.format(value) for value in values] * times


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        # Measurements in two units are numbers, so that the odd unit is refused and not learned.
        ("weight", ["1.5 kg", "2.25 kg", "3 kg", "300 g"], ColumnKind.NUMBER),
        ("area", spelled("{}m", range(20)), ColumnKind.NUMBER),
        ("memory", ["8GB", "16GB", "512GB", "1TB"] * 9, ColumnKind.TEXT),
        ("seat", [f"{row}{seat}" for row in range(20) for seat in "AB"] * 2, ColumnKind.TEXT),
        ("size", ["2B", "3B", "4B"] * 9, ColumnKind.TEXT),
        ("term", ["36 months", "60 months"] * 9, ColumnKind.TEXT),
        ("children", ["0", "1", "2"] * 900 + ["3+"] * 2 + ["0"] * 99, ColumnKind.MIXED),
        ("dose", ["none given"] * 50 + spelled("{}.5", range(5)), ColumnKind.NUMBER),
        ("ticket", spelled("{}", range(60), 2) + spelled("PC {}", range(9)), ColumnKind.MIXED),
        ("rate", spelled("{}.25", range(60)) + spelled("see {}", range(5)), ColumnKind.NUMBER),
        ("tick", ["*"] * 9, ColumnKind.SYMBOL),
        ("took", ["26:03:00", "01:00:00"], ColumnKind.DURATION),
        ("lead", ["-00:03:00", "01:00:00"], ColumnKind.DURATION),
        ("wait", ["0 days 02:03:00", "0 days 01:00:00"], ColumnKind.DURATION),
        ("opens", ["09:00", "10:30"], ColumnKind.DATE),
        ("part", ["4711-03", "4712-05"] * 2, ColumnKind.TEXT),
        ("score", ["3/21", "4/22"] * 2, ColumnKind.TEXT),
        ("month", ["Mar-21", "Apr-21"], ColumnKind.DATE),
        ("date", spelled("{}", range(44_000, 44_050)), ColumnKind.COUNTED_TIME),
        ("salary", spelled("{}", range(44_000, 44_050)), ColumnKind.NUMBER),
        ("date", spelled("{}", range(1, 31)), ColumnKind.NUMBER),
        ("index", spelled("{}", range(10**9, 10**9 + 50)), ColumnKind.COUNTED_TIME),
        ("index", spelled("{}", range(10**9, 10**9 - 50, -1)), ColumnKind.SERIAL),
        ("index", spelled("{}", range(50)), ColumnKind.SERIAL),
        ("user_id", spelled("{}", range(10**9, 10**9 + 50)), ColumnKind.SERIAL),
        ("store_id", spelled("{}", range(50), 3), ColumnKind.NUMBER),
        ("index", spelled("{}.25", range(50)), ColumnKind.NUMBER),
        ("id", ["ann", "bob", "cy"], ColumnKind.IDENTIFIER),
    ],
)
def test_kinds(name, cells, kind):
    assert column_kinds([name], [pa.array(cells)]) == [kind]


@pytest.mark.parametrize(
    ("cells", "forms"),
    [
        (["01.02.2021", "03.04.2021"], ["%d-%m-%y"]),
        (["4.6.19", "4.7.11"], ["%d-%m-%y", "%m-%d-%y"]),
        (["mar, 2 feb 2021", "mar, 9 feb 2021"], ["%d-%m-%y"]),
        (spelled("21-03-{:02}", range(1, 32)), ["%y-%m-%d"]),
        (spelled("{:02}-03-21", range(1, 32)), ["%d-%m-%y"]),
    ],
)
def test_the_order_of_short_dates(cells, forms):
    assert times.likely_forms(pa.array(cells)) == forms
