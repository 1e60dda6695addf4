"""The same value is read one way, however it was saved."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from lattinet import InputError, LatticeClassifier
from lattinet.columns import UNSEEN, Encoder

nan = np.nan


def fitted(**columns):
    return Encoder.fit(pd.DataFrame(columns), "Model")[0]


def encoded(encoder, **columns):
    return encoder.encode(pd.DataFrame(columns)).values[:, 0]


@pytest.mark.parametrize(
    ("levels", "given", "codes"),
    [
        (["1", "2"], ["1.0", "2.00", " 1", "3"], [0, 1, 0, UNSEEN]),
        (["1", "2"], [1.0, nan, 2.0], [0, nan, 1]),
        (["1.0", "2.5"], [1, 2.5], [0, 1]),
        (["1.50", "2.25"], [1.5, 2.25], [0, 1]),
        (["1.1", "1.10"], ["1.10", "1.1"], [1, 0]),
        (["01", "1"], ["1", "01"], [1, 0]),
        (["01", "02"], [2, 1], [1, 0]),
        (["01", "02"], ["2"], [UNSEEN]),
        (["New York", "Oslo"], ["new york ", "NEW_YORK", "Oslo.", "\xa0Oslo"], [0, 0, 1, 1]),
        (["A", "a", "b"], ["a", "A", "B"], [1, 0, 2]),
        (["AA", "Aa", "aa"], ["aa", "Aa", "aA"], [2, 1, UNSEEN]),
        (["EU", "NA"], ["NA", "", "n/a", None], [1, nan, nan, nan]),
        (["FALSE", "TRUE", "maybe"], [True, False], [1, 0]),
        (["caf\xe9", "tea"], ["cafe\u0301"], [0]),
        (["9007199254740992", "9007199254740993"], [2**53 + 1, 2**53], [1, 0]),
        (["9007199254740992", "9007199254740993"], pd.array([2**53 + 1, None]), [1, nan]),
    ],
)
def test_categories_are_found_again(levels, given, codes):
    assert_array_equal(encoded(fitted(c=pd.Categorical(levels * 2)), c=given), codes)


def test_spellings_are_joined_and_said_so():
    with pytest.warns(UserWarning, match="'town': read 'WestLake' as 'Westlake'"):
        encoder = fitted(town=["Westlake"] * 3 + ["Oakton"] * 2 + ["WestLake"])
    assert encoder.columns[0].levels == ("Oakton", "Westlake")


def test_a_value_seen_once_is_not_kept():
    encoder, rows = Encoder.fit(pd.DataFrame({"c": ["x", "x", "x", "p@example.org"]}), "Model")
    assert (encoder.columns[0].levels, encoder.columns[0].rare_share) == (("x",), 0.25)
    assert rows.values.ravel().tolist() == [0, 0, 0, UNSEEN]


def test_mostly_new_categories_are_reported():
    with pytest.warns(UserWarning, match="Most values of column 'c' are new.*'rouge'"):
        encoded(fitted(c=["red", "blue"] * 5), c=["rouge"] * 6 + ["red"])


def test_columns_are_matched_by_name():
    encoder = fitted(**{"sepal length": [1.0, 2.0], "b": [3.0, 4.0]})
    given = pd.DataFrame({"note": [{}], "b": [6], "Sepal_Length": [5]})
    assert encoder.encode(given).values.tolist() == [[5, 6]]
    assert encoder.encode([[5, 6]]).values.tolist() == [[5, 6]]
    with pytest.raises(InputError, match="now missing:\n- b"):
        encoder.encode(given.drop(columns="b"))
    with pytest.raises(InputError, match="3 features"):
        encoder.encode([[1, 2, 3]])


def test_a_lenient_reading_reports_words_and_absent_columns():
    rows = fitted(a=[1.0, 2.0], b=[3, 4]).encode(
        pd.DataFrame({"a": ["1.5", "err", "?"]}), lenient=True
    )
    assert_array_equal(rows.values, [[1.5, nan], [nan, nan], [nan, nan]])
    assert (rows.words[0].tolist(), rows.texts[0][1], rows.absent) == ([1], "err", (1,))


def test_measurements_that_came_as_text_are_numbers():
    cells = [str(number) for number in range(100, 130)]
    assert fitted(power=[*cells, "?"]).columns[0].kind == "number"
    assert fitted(code=pd.Categorical(cells * 2)).columns[0].kind == "category"
    with pytest.raises(InputError, match="row 30, column 'power': 'err' is not a number"):
        fitted(power=[*cells, "err"])


def test_typed_columns():
    table = pa.table(
        {
            "money": [decimal.Decimal("0.10"), None],
            "open": [True, None],
            "wait": [datetime.timedelta(minutes=2), None],
            "at": [datetime.time(1, 30), None],
        }
    )
    assert_array_equal(Encoder.fit(table, "Model")[1].values, [[0.1, 1, 120, 5400], [nan] * 4])


MOMENTS = pd.Series(pd.date_range("2019-12-25 22:30", periods=60, freq="211h"))


@pytest.mark.parametrize(
    "given",
    [
        MOMENTS,
        MOMENTS.astype("datetime64[s]"),
        MOMENTS.astype(object),
        MOMENTS.dt.tz_localize("Asia/Kolkata"),
        MOMENTS.dt.tz_localize("America/New_York").astype(str),
        *(
            MOMENTS.dt.strftime(form)
            for form in (
                *("%Y-%m-%dT%H:%M:%S.%fZ", "%Y/%m/%d %H:%M", "%d/%m/%Y %H:%M", "%d.%m.%Y %H:%M"),
                *("%m/%d/%Y %I:%M %p", "%d %B %Y, %H:%M", "%b %d, %Y %H:%M", "%d-%b-%y %H:%M"),
            )
        ),
    ],
)
def test_times_in_any_form(given):
    seconds = (MOMENTS - pd.Timestamp(0)).dt.total_seconds()
    wanted = np.c_[seconds, MOMENTS.dt.month - 1, MOMENTS.dt.day_of_week, MOMENTS.dt.hour]
    encoder, rows = Encoder.fit(pd.DataFrame({"at": given}), "Model")
    assert_array_equal(rows.values, wanted)
    # One row alone could have its day or its month first.
    assert_array_equal(encoder.encode(pd.DataFrame({"at": given[1:2]})).values, wanted[1:2])
    assert_array_equal(encoder.encode(pl.DataFrame({"at": MOMENTS.to_numpy()})).values, wanted)
    shown = [each.show(value) for each, value in zip(encoder.features, wanted[0], strict=True)]
    assert shown == ["2019-12-25 22:30", "December", "Wednesday", "22"]


def test_a_cycle_is_a_feature_once_it_has_repeated():
    days = pd.date_range("2020-01-01", periods=200).date
    assert [each.kind for each in fitted(day=days).features] == ["time", "weekday"]
    months = pd.period_range("2020-01", periods=30, freq="M")
    for given in months, months.astype(str):
        assert [each.kind for each in fitted(month=given).features] == ["time", "month"]


def test_ambiguous_dates_are_named():
    with pytest.warns(UserWarning, match="either the day or the month"):
        assert fitted(day=["01/02/2020", "01/03/2020"] * 2).columns[0].kind == "category"


def test_a_time_is_not_taken_for_a_number():
    with pytest.raises(InputError, match="column 'at': '1' is not a date"):
        encoded(fitted(at=MOMENTS), at=[1.0])
    with pytest.raises(InputError, match="row 1, column 'at': 'soon' is not a date"):
        encoded(fitted(at=MOMENTS), at=["2020-01-01", "soon"])


def test_long_whole_numbers_are_refused_where_rounding_would_join_them():
    with pytest.raises(InputError, match=r"column 'id'.*above 2\^53"):
        fitted(id=2**60 + np.arange(3), v=[0.5, 1.5, 2.5])
    assert fitted(nanoseconds=2**60 + 10**9 * np.arange(3) + 1).columns[0].kind == "number"


def test_the_few_repeats_of_an_identifier_are_not_kept():
    emails = [f"user{n}@example.org" for n in [*range(200), 3, 4, 4]]
    assert fitted(email=emails).columns[0].levels == ()


def test_addresses_that_each_occur_twice_are_not_kept():
    emails = [f"person{n // 2}@example.org" for n in range(600)]
    assert fitted(email=emails + ["unknown"] * 9).columns[0].levels == ("unknown",)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_model_with_a_target_ignores_serial_numbers(library):
    y = np.repeat([0, 1], 100)
    size = np.random.default_rng(0).normal(y, 0.3)
    model = LatticeClassifier(parts=("cells",), random_state=0)
    with pytest.warns(UserWarning, match="'user_id' differs in nearly every row.*as floats"):
        model.fit(library({"user_id": np.arange(200), "size": size}), y)
    assert model.score(library({"user_id": np.arange(200) + 1000, "size": size}), y) > 0.9


@pytest.mark.parametrize(
    ("name", "values", "supervised"),
    [
        ("id", np.arange(50.0), True),
        ("id", np.arange(50) // 2, True),
        ("paid", np.arange(50), True),
        ("id", np.arange(50), False),
    ],
)
def test_other_whole_numbers_stay_numbers(name, values, supervised):
    encoder, _ = Encoder.fit(pd.DataFrame({name: values}), "Model", supervised=supervised)
    assert encoder.columns[0].kind == "number"


def test_a_frame_without_rows_is_refused_as_that():
    frame = pd.DataFrame({"at": pd.date_range("2020", periods=5)})
    with pytest.raises(InputError, match="no rows"):
        Encoder.fit(frame, "Model")[0].encode(frame[:0])


@pytest.mark.parametrize("form", [np.array, lambda rows: pd.DataFrame(rows, columns=["a"])])
@pytest.mark.parametrize("wild", [np.inf, -np.inf, 1e305])
def test_a_lenient_reading_takes_an_infinity_as_a_word(form, wild):
    found = fitted(a=[1.0, 2.0]).encode(form([[0.1], [wild], [nan]]), lenient=True)
    assert_array_equal(found.values[:, 0], [0.1, nan, nan])
    assert (found.words[0].tolist(), found.texts[0][1]) == ([1], str(wild))


def test_a_lenient_reading_takes_numbers_in_the_place_of_times_as_words():
    encoder = fitted(at=pd.date_range("2020", periods=5))
    found = encoder.encode(pd.DataFrame({"at": [1.6e9, nan, 7]}), lenient=True)
    assert found.words[0].tolist() == [0, 2]
    assert np.isnan(found.values).all()


def test_binned_numbers_are_categories():
    bins = pd.cut([1, 2, nan, 8, 9], [0, 5, 10])
    encoder = fitted(size=bins)
    assert encoder.columns[0].levels == ("(0, 5]", "(5, 10]")
    assert_array_equal(encoded(encoder, size=bins), [0, 0, nan, 1, 1])


@pytest.mark.parametrize("kind", ["period[M]", "category"])
def test_periods_are_times(kind):
    months = pd.Series(pd.period_range("2020-01", periods=3, freq="M")).astype(kind)
    seconds = encoded(fitted(month=months), month=months)
    assert seconds.astype("M8[s]").tolist()[2] == datetime.datetime(2020, 3, 1)


@pytest.mark.parametrize("cells", [[1, 2], ["x", "x"]])
def test_a_lazy_frame_is_refused_with_a_remedy(cells):
    with pytest.raises(InputError, match="data frame in memory"):
        fitted(a=cells).encode(pl.LazyFrame({"a": [1]}))


def test_a_record_batch_is_read_by_name():
    batch = pa.record_batch({"b": [4.0], "a": [1.0]})
    assert fitted(a=[1, 2], b=[3, 4]).encode(batch).values.tolist() == [[1, 4]]


def test_a_numpy_day_is_a_date():
    encoder = fitted(day=["1970-01-01", "1970-01-02"])
    assert encoder.encode({"day": np.datetime64("1970-01-02")}).values[0, 0] == 86_400


def test_records_are_rows():
    encoder = fitted(size=[1.5, 2.5] * 2, colour=["blue", "red"] * 2)
    rows = [{"colour": "red", "size": 2, "note": [1]}, {"size": "3.5"}]
    assert_array_equal(encoder.encode(rows).values, [[2, 1], [3.5, nan]])
    assert_array_equal(encoder.encode(rows[0]).values, [[2, 1]])
    assert_array_equal(encoder.encode({"size": [2], "colour": ["red"]}).values, [[2, 1]])
    assert Encoder.fit([rows[0]] * 2, "Model")[0].columns[0].levels == ("red",)
    with pytest.raises(InputError, match="now missing:\n- colour"):
        encoder.encode(rows[1])


def test_columns_named_by_years_are_found_by_name():
    X = pd.DataFrame([[1.0, 2, 3]], columns=[2021, 2022, 2023])
    assert Encoder.fit(X, "Model")[0].encode(X[[2023, 2022, 2021]]).values.tolist() == [[1, 2, 3]]


def test_row_names_from_r_are_no_predictor():
    X = pd.DataFrame({"rownames": np.arange(1, 101)})
    assert (Encoder.fit(X, "Model", supervised=True)[1].values == UNSEEN).all()


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["0", "1", "2", "3+"] * 9, "category"),
        ([*map(str, range(1, 23)), "X", "Y"] * 3, "category"),
        (["< 1 year", "1 year", "2 years", "3 years", "4 years", "10+ years"] * 9, "category"),
        ([f"{'V' * (n % 9 == 0)}{250 + n % 50}.01" for n in range(900)], "category"),
        (["1.2.3", "1.10.1", "2.0.11", "2.1.0"] * 5, "category"),
        (["10:00-11:00", "11:00-12:00"] * 5, "category"),
        (["2019-20", "2020-21", "2021-22"] * 5, "category"),
        ([f"{y}{q}" for y in range(2014, 2020) for q in ("", "Q1", "Q2", "Q3")] * 3, "category"),
        ([str(10**18 + n) for n in range(9)] * 2, "category"),
        (["36 months", "48 months", "60 months"] * 9, "number"),
        (["1", "2", "3", "?"] * 9, "number"),
    ],
)
def test_codes_that_look_partly_like_numbers_or_dates(cells, kind):
    assert fitted(c=cells).columns[0].kind == kind


@pytest.mark.parametrize(
    ("cells", "later", "value"),
    [
        (["$12.50", "$1,200"], "$3,000", 3000),
        (["1.5%", "20%"], "7%", 0.07),
        (["1,5", "2,25"], "1,250", 1.25),
        (["1,5", "2.000,25"], "1.250", 1250),
        (["1,5", "2.000,25"], "1.25", 1.25),
        (["48", "910", "1,204"], "1,250", 1250),
        (["5:30", "123:30"], "0:01", 60),
        (["0 days 00:10:00", "2 days 01:00:00"], "-1 days +23:00:00", -3600),
    ],
)
def test_later_text_is_read_as_the_fitted_text_was(cells, later, value):
    assert encoded(fitted(v=cells), v=[later]).tolist() == [value]


def test_one_row_is_read_by_each_columns_own_mark():
    encoder = fitted(a=["1,5", "2,25"], b=["1.5", "2.25"])
    rows = [{"a": "1,5", "b": "1.250"}, {"a": "1,250", "b": "1.5"}, {"a": "1,5", "b": "1,250"}]
    found = [encoder.encode(row).values[0].tolist() for row in rows]
    assert found == [[1.5, 1.25], [1.25, 1.5], [1.5, 1250]]


def test_another_unit_is_refused():
    with pytest.raises(InputError, match="'700 g' is in g, and the model was fitted in kg"):
        encoded(fitted(mass=["1.5 kg", "2 kg"]), mass=["700 g"])


@pytest.fixture(scope="module")
def varied():
    """Every type of column, with gaps, and with categories that the encoder has not seen."""
    rng, n_rows = np.random.default_rng(0), 300
    times = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 10**17, n_rows))
    words = rng.choice(np.array(["red", " Red", "blue", "NA", "1.0", None], object), n_rows)
    counts = pd.Series(rng.integers(0, 4, n_rows))
    table = pd.DataFrame(
        {
            "float32": rng.normal(size=n_rows).astype(np.float32),
            "long": rng.integers(0, 2**62, n_rows),
            "masked": counts.astype("Int64").where(counts > 0),
            "flag": counts > 1,
            "money": counts.map("${},500".format),
            "text": pd.Series(words, dtype="string"),
            "objects": pd.Series(words, dtype=object),
            "declared": pd.Categorical(words),
            "codes": counts.astype("category"),
            "time": times.as_unit("us").where(counts > 0),
            "zoned": times.floor("s").tz_localize("UTC").tz_convert("Asia/Tokyo"),
            "written": times.strftime("%d/%m/%Y %I:%M %p"),
            "duration": times.floor("s") - times.floor("D"),
        }
    )
    with pytest.warns(UserWarning, match="read"):
        return table, Encoder.fit(table[(table.text != "blue").fillna(True)], "Model")[0]


@pytest.mark.parametrize(
    "convert", [pd.DataFrame.copy, pl.from_pandas, pa.table, lambda rows: rows.to_dict("records")]
)
def test_a_row_is_encoded_alike_alone_and_among_many(varied, convert):
    table, encoder = varied
    together = encoder.encode(table)
    assert_array_equal(encoder.encode(convert(table)).values, together.values)
    for row in range(12):
        alone = encoder.encode(convert(table.iloc[[row], ::-1]))
        assert_array_equal(alone.values[0], together.values[row])
        assert [each[0] for each in alone.texts.values()] == [
            each[row] for each in together.texts.values()
        ]


def test_a_frame_is_read_without_the_private_shortcut_of_pandas(varied):
    class Public(pd.DataFrame):
        _get_column_array = None

    table, encoder = varied
    for rows in table, table[:3]:
        assert_array_equal(encoder.encode(Public(rows)).values, encoder.encode(rows).values)


def test_a_whole_number_that_no_float_holds_is_refused():
    with pytest.raises(InputError, match="past the limit"):
        fitted(size=[1, 2]).encode({"size": 10**400})
