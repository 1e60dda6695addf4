"""Ways in which a batch of a feed goes wrong, and feeds that only drift."""

import numpy as np
import pandas as pd


def measurements(history):
    """Number columns with many values, most of them not zero."""
    numbers = history.select_dtypes("number")
    return [c for c in numbers if numbers[c].nunique() > 20 and (numbers[c].abs() > 0).mean() > 0.5]


def varied(history):
    """Columns in which no one value, nor gaps, fill nine rows in ten."""
    return [c for c in history if history[c].value_counts(True, dropna=False).iloc[0] < 0.9]


def categories(history):
    return [c for c in varied(history) if not pd.api.types.is_numeric_dtype(history[c])]


def positive(history):
    return [c for c in measurements(history) if history[c].min() >= 0]


def whole(history):
    return [c for c in history.select_dtypes("number") if not (history[c] % 1).any()]


def fractional(history):
    return [c for c in measurements(history) if (history[c] % 1 > 0).mean() > 0.5]


def _some(values, rng, share, value):
    chosen = values.notna() & (rng.random(len(values)) < share)
    return (values.astype(object) if isinstance(value, str) else values).mask(chosen, value)


def _one_word(values, rng):
    return values.astype(object).mask(values.index == rng.choice(values.dropna().index), "error")


def _frozen(values, rng):
    return values.mask(np.arange(len(values)) > 0.6 * len(values), rng.choice(values.dropna()))


def _exchanged(values, rng):
    ranked = values.value_counts().index
    return values.replace({ranked[0]: ranked[-1], ranked[-1]: ranked[0]})


def _uneven(history):
    shares = {c: history[c].value_counts(True) for c in categories(history)}
    return [c for c, each in shares.items() if each.iloc[0] > each.iloc[-1] + 0.25]


# A name, the columns that it can befall, and what it does to their values.
FAULTS = {
    "empty column": (varied, lambda values, rng: np.nan),
    "a fifth missing": (
        lambda history: [c for c in history if history[c].isna().mean() < 0.3],
        lambda values, rng: values.mask(rng.random(len(values)) < 0.2),
    ),
    "stuck": (varied, lambda values, rng: rng.choice(values.dropna())),
    "frozen for the last 40%": (measurements, _frozen),
    "5% are -1": (positive, lambda values, rng: _some(values, rng, 0.05, -1)),
    "2% are 999,999,999": (measurements, lambda values, rng: _some(values, rng, 0.02, 999_999_999)),
    "a fifth are 0": (positive, lambda values, rng: _some(values, rng, 0.2, 0)),
    "negated": (positive, lambda values, rng: -values),
    "times 1.609": (positive, lambda values, rng: values * 1.609),
    "times 100": (measurements, lambda values, rng: values * 100),
    "shifted by half a deviation": (measurements, lambda values, rng: values + _half(values)),
    "clipped at the median": (measurements, lambda values, rng: values.clip(upper=values.median())),
    "fractions in a count": (whole, lambda values, rng: values + 0.25),
    "decimals lost": (fractional, lambda values, rng: values.round()),
    "a tenth are a new category": (categories, lambda values, rng: _some(values, rng, 0.1, "x9?")),
    "two categories exchanged": (_uneven, _exchanged),
    "one word among numbers": (measurements, _one_word),
}


def _half(values):
    """Half a standard deviation, which leaves whole numbers whole."""
    return values.std() / 2 if (values % 1).any() else np.ceil(values.std() / 2)


def faulty(history, batch, rng):
    """Yield each fault that this table allows: its name, the batch, and the columns to blame."""
    for name, (eligible, spoil) in FAULTS.items():
        if columns := eligible(history):
            column = rng.choice(columns)
            yield name, batch.assign(**{column: spoil(batch[column], rng)}), {column}
    if len(columns := measurements(history)) > 1:
        a, b = rng.choice(columns, 2, replace=False)
        yield "two columns swapped", batch.assign(**{a: batch[b], b: batch[a]}), {a, b}
    column = rng.choice(history.columns)
    yield "absent column", batch.drop(columns=column), {column}
    yield "half the rows twice", pd.concat([batch[: len(batch) // 2]] * 2), {None}
    yield "one row throughout", batch.iloc[[0] * len(batch)], {None}


def _wander(steps, rng, memory):
    from scipy.signal import lfilter

    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=2 * len(steps)))[
        -len(steps) :
    ]


# What each feed adds to a column's noise, whose standard deviation is 1. The history is 5,000 rows.
FEEDS = {
    "gentle trend": lambda steps, rng: rng.uniform(0.2, 1.5) * steps / 5000,
    "steep trend": lambda steps, rng: rng.uniform(2, 10) * steps / 5000,
    "season": lambda steps, rng: (
        rng.uniform(0.3, 3) * np.sin(2 * np.pi * (steps / rng.uniform(300, 4000) + rng.random()))
    ),
    "slow wander": lambda steps, rng: rng.uniform(0.3, 2) * _wander(steps, rng, 0.99),
}


def feed(name, rng, n_rows):
    """A clean feed with a clock, four drifting measurements, and a category."""
    steps = np.arange(n_rows)
    noise = rng.normal(size=(4, n_rows))
    columns = {f"m{at}": 30 + noise[at] + FEEDS[name](steps, rng) for at in range(4)}
    return (
        pd.DataFrame(columns)
        .round(2)
        .assign(
            time=1_700_000_000 + 60 * steps, site=rng.choice(["north", "south", "east"], n_rows)
        )
    )
