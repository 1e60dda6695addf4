"""A date is read in any ordinary spelling, and written back in the same one."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from lattinet import InputError
from lattinet.columns import Encoder
from lattinet.columns.times import spell_times

MOMENTS = pd.Series(pd.date_range("2019-12-25 22:30", periods=90, freq="211h"))
DATES = [
    *("%Y-%m-%d", "%Y.%m.%d.", "%Y/%m/%d", "%d.%m.%y", "%d.%m.%Y", "%d/%m/%y", "%m/%d/%y"),
    *("%m-%d-%Y", "%y-%m-%d", "%y/%m/%d", "%b %d %Y", "%d %B %Y", "%d-%b-%y", "%d%b%Y", "%Y %b %d"),
    *("%A, %B %d, %Y", "%a %d/%m/%Y", "%Y年%m月%d日", "%Y년 %m월 %d일", "%Y-%d-%m"),
]
TIMES = [
    *("%m/%d/%Y, %I:%M %p", "%a %b %d %H:%M:%S UTC %Y", "%H:%M %d.%m.%Y", "%Y-%m-%dT%H:%M:%SZ"),
    *("%a, %d %b %Y %H:%M:%S +0100", "%d/%b/%Y:%H:%M:%S -0700", "%Y年%m月%d日 %H時%M分"),
    *("%B %d, %Y at %I:%M%p EST", "%d/%m/%Y %Hh%M"),
]


def seconds(moments):
    return (pd.DatetimeIndex(moments) - pd.Timestamp(0)).total_seconds().to_numpy()


def fit(cells):
    return Encoder.fit(pd.DataFrame({"at": cells}), "Model")


def read(encoder, cells):
    return encoder.encode(pd.DataFrame({"at": cells})).values[:, 0]


@pytest.mark.parametrize("form", DATES + TIMES)
def test_any_form_is_read_and_written(form):
    moments = MOMENTS if form in TIMES else MOMENTS.dt.normalize()
    written = moments.dt.strftime(form).tolist()
    encoder, rows = fit(written)
    assert_array_equal(rows.values[:, 0], seconds(moments))
    assert_array_equal(read(encoder, written[1:2]), seconds(moments[1:2]))
    (column,) = encoder.columns
    assert spell_times(seconds(moments), written[0], column.form, column.zone) == written


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("31st of January 2021", "2021-01-31"),
        ("Montag, 1. März 2021", "2021-03-01"),
        ("14 févr. 2021", "2021-02-14"),
        ("mar, 5 de enero de 2021", "2021-01-05"),
        ("2021年1月31日(日)", "2021-01-31"),
        ("\uff12\uff10\uff12\uff11/1/31", "2021-01-31"),
        ("2021-01-31 24:00", "2021-02-01"),
        ("2021/01/31 25:30", "2021-02-01 01:30"),
        ("20210131T170400", "2021-01-31 17:04"),
        ("2021:01:31 17:04:05", "2021-01-31 17:04:05"),
        ("2021-01-31_17-04-05", "2021-01-31 17:04:05"),
        ("31.1.2021 17.04", "2021-01-31 17:04"),
        ("Jan 31, 2021, 5 PM", "2021-01-31 17:00"),
        ("2021년 1월 31일 오후 5:04", "2021-01-31 17:04"),
        ("2021/1/31 上午12:04", "2021-01-31 00:04"),
        ("2021-01-31T17:04+01:00[Europe/Paris]", "2021-01-31 17:04"),
        ("Sept 2021", "2021-09-01"),
        ("Mar-21", "2021-03-01"),
        ("2021 Q2", "2021-04-01"),
        ("Q3 2021", "2021-07-01"),
        ("2021-W05", "2021-02-01"),
        ("2021M11", "2021-11-01"),
    ],
)
def test_other_spellings(cell, moment):
    encoder, rows = fit([cell])
    assert rows.values[0, 0] == seconds([moment])[0]
    (column,), new = encoder.columns, seconds(["2024-01-01"])
    assert read(encoder, spell_times(new, cell, column.form, column.zone)) == new


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d.%m.%y", "%d %b %Y"])
@pytest.mark.parametrize("day", ["29", "31"])
def test_an_impossible_date_is_an_error(form, day):
    written = MOMENTS.dt.strftime(form).tolist()
    wrong = pd.Timestamp("2021-02-01").strftime(form.replace("%d", day))
    with pytest.raises(InputError, match=f"row 90, column 'at': '{wrong}'"):
        fit([*written, wrong])
    with pytest.raises(InputError, match="impossible"):
        read(fit(written)[0], [wrong])


def test_another_order_is_read_only_where_it_leaves_no_doubt():
    encoder = fit(MOMENTS.dt.strftime("%d/%m/%Y"))[0]
    assert_array_equal(read(encoder, ["2021-02-01", "Feb 1, 2021"]), seconds(["2021-02-01"] * 2))
    for fitted, cell in (encoder, "01/31/2021"), (fit(MOMENTS)[0], "15/03/21"):
        with pytest.raises(InputError, match="in the form of the others"):
            read(fitted, [cell])


def test_a_few_dates_among_many_gaps():
    written = ["NA"] * 5000
    written[2345] = "31.01.2021"
    assert fit(written)[1].values[2345, 0] == seconds(["2021-01-31"])[0]


def test_one_late_date_settles_the_order():
    written = ["01/02/2021"] * 5000
    written[2345] = "01/31/2021"
    assert fit(written)[1].values[0, 0] == seconds(["2021-01-02"])[0]


@pytest.mark.parametrize("as_text", [False, True])
def test_a_zoned_time_keeps_its_own_clock(as_text):
    zoned = MOMENTS.dt.tz_localize("Australia/Melbourne")
    encoder, rows = fit(zoned.astype(str) if as_text else zoned)
    assert_array_equal(rows.values[:, 0], seconds(MOMENTS))
    assert_array_equal(read(encoder, zoned.astype(str)), seconds(MOMENTS))
    # An offset alone does not say when summer time is.
    error = read(encoder, zoned.dt.tz_convert("UTC")) - seconds(MOMENTS)
    assert abs(error).max() == (3600 if as_text else 0)


def test_bare_numbers_are_not_taken_for_seconds():
    encoder = fit(pd.to_timedelta([600, 200_000], "s"))[0]
    assert_array_equal(read(encoder, ["26:00:01.5", None]), [93601.5, np.nan])
    with pytest.raises(InputError, match=r"'0\.5' is a bare number"):
        read(encoder, [0.5])
    assert encoder.encode(pa.table({"at": pa.array([2000], pa.duration("ms"))})).values == 2
