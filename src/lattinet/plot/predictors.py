"""Pictures of the classifier and the regressor: what each column contributes."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from lattinet._base.validation import Rows
from lattinet._text import listing, number
from lattinet.columns import Encoded, Feature
from lattinet.columns.times import TIME_OF_DAY
from lattinet.errors import InputError
from lattinet.plot._style import axes, label, labels_fit, new_figure
from lattinet.plot.boxes import has_boxes, member_cells
from lattinet.tables.predict import LatticeClassifier, LatticeRegressor
from lattinet.tables.predict._marginals import N_QUANTILES, reference_rows
from lattinet.tables.predict._reasons import text_causes
from lattinet.tables.predict._sweeps import has_names

Predictor = LatticeClassifier | LatticeRegressor

_MOST_BARS, _MOST_LEVELS, _MOST_POINTS, _MOST_CLASSES = 12, 15, 2000, 6
_UP, _DOWN, _GAP = "C0", "C1", "C7"


def contributions(model: Predictor, X: Rows, row: int = 0, *, ax: Axes | None = None) -> Axes:
    """Draw how the columns lead from the baseline to the answer, for the `row`-th row of `X`.

    A classifier's steps are in the log odds of its answer against the runner-up. Where a
    regressor's contributions add on the log scale, each is labelled with its factor.
    """
    encoded = _encode(model, X)
    if row not in range(n_rows := len(encoded.values)):
        raise InputError(f"row is {row!r}. Give a position in X, from 0 to {n_rows - 1:,}.")
    values = model._with_text(encoded.values, encoded.texts, np.array([row]))
    scores, effects = model._answers(model._scores(values))[0], model._contributions(values)[0]
    direction, multiplies = np.ones(1), _multiplies(model)
    if isinstance(model, LatticeClassifier):
        ranked = np.argsort(-scores, kind="stable")
        own, rival = ranked[0], ranked[:2][-1]
        direction = np.subtract(*np.eye(len(scores))[[own, rival]])
        names = [label(name) for name in model.classes_[[own, rival]]]
        title = f"Row {row} is {names[0]} ({1 / np.exp(scores - scores[own]).sum():.0%})"
        unit = f"log odds of {names[0]} against {names[1]}"
    else:
        title, unit = f"Row {row} is {number(model._loss.answers(scores)[0], 4)}", _unit(model)
    steps, start = effects @ direction, model._baseline @ direction
    order = np.argsort(-np.abs(steps), kind="stable")
    shown, rest = np.split(order, [_MOST_BARS - 1 if len(order) > _MOST_BARS else _MOST_BARS])
    texts = [_fact(model, index, encoded, row, direction, steps[index]) for index in shown]
    texts += [f"{len(rest):,} other columns"] * bool(len(rest))
    steps = np.append(steps[shown], steps[rest].sum())[: len(texts)]
    ends = start + np.cumsum(steps)
    ax = axes(ax)
    places, levels = np.arange(len(steps) + 2), np.append(start, ends)
    colours = np.where(steps > 0, _UP, _DOWN).tolist()
    ax.barh(places[1:-1], steps, left=ends - steps, height=0.7, color=colours)
    ax.vlines(levels, places[:-1], places[1:], color=_GAP, linewidth=0.8, zorder=0)
    ax.plot(levels[[0, -1]], places[[0, -1]], "o", color="black", markersize=5)
    ax.use_sticky_edges = False
    ax.set_yticks(places, ["baseline", *texts, "answer"])
    ax.yaxis.set_inverted(True)
    # The amounts stand outside the axes, where no line or bar can cross them.
    sizes = [("" if step < 0 else "+") + number(float(f"{step:.3g}"), 3) for step in steps]
    if multiplies:
        sizes = [f"\N{MULTIPLICATION SIGN}{number(factor, 3)}" for factor in np.exp(steps)]
    first, last = (number(np.exp(each) if multiplies else each, 4) for each in levels[[0, -1]])
    amounts = [first, *sizes, last]
    right = ax.secondary_yaxis("right")
    right.set_ticks(places, [each.replace("-", "\N{MINUS SIGN}") for each in amounts])
    right.tick_params(length=0)
    ax.grid(axis="y", alpha=0.2)
    ax.set(title=title, xlabel=unit, axisbelow=True)
    return ax


def effect(
    model: Predictor,
    X: Rows,
    column: str | int,
    *,
    label: Hashable | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a column's contribution against its value, with a dot for each of up to 2,000 rows.

    Dots that spread at one value show that other columns change its effect. Of a column of times,
    one cycle may be named, as in "the weekday of date". A text is placed by its word that counted
    most. For a classifier, `label` chooses the class. By default it is the second of two, or else
    the six most affected.
    """
    encoded, names = _encode(model, X), [each.name for each in model._encoder.features]
    if column not in names and column not in range(model.n_features_in_):
        raise InputError(f"column is {column!r}. Give one of {listing(map(repr, names))}.")
    index = names.index(column) if isinstance(column, str) else column
    rows = np.sort(np.random.default_rng(0).permutation(len(encoded.values))[:_MOST_POINTS])
    values = model._with_text(encoded.values, encoded.texts, rows)
    effects = (
        model._contributions(values) if index < model.n_features_in_ else model._effects(values)
    )
    feature, inputs, effects = model._encoder.features[index], values[:, index], effects[:, index]
    if feature.kind == "text":
        written = [encoded.texts[index][row] for row in rows.tolist()]
        feature, inputs = _by_strongest_word(model, feature, written, effects)
    return _draw_effect(model, feature, inputs, effects, label, axes(ax))


def overview(model: Predictor) -> Figure:
    """The columns that count most, the effect of the first on made-up rows, and any cells."""
    effects, names = model.feature_importances_, model._input_names()
    shown = np.argsort(-effects, kind="stable")[:_MOST_LEVELS]
    with_cells = isinstance(model, LatticeClassifier) and has_boxes(model)
    features = model._encoder.features
    drawable = [at for at, each in enumerate(features) if each.kind != "text"]  # No word is kept.
    n_panels = 1 + bool(drawable) + with_cells
    figure = new_figure(2 + 4 * n_panels)
    panels = figure.subplots(1, n_panels, squeeze=False)[0]
    panels[0].barh(range(len(shown)), effects[shown], tick_label=[label(names[i]) for i in shown])
    panels[0].yaxis.set_inverted(True)
    panels[0].set(title="The columns that move the answer", xlabel="importance")
    if drawable:
        values, usual = reference_rows(model.quantiles_, N_QUANTILES), model._usual_contributions
        at = max(drawable, key=lambda index: usual[:, index].std(axis=0).sum())
        _draw_effect(model, features[at], values[:, at], usual[:, at], None, axes(panels[1]))
    if isinstance(model, LatticeClassifier) and with_cells:
        member_cells(model, ax=panels[-1])
    return figure


def _encode(model: Predictor, X: Rows) -> Encoded:
    if not isinstance(model, Predictor):
        raise InputError(
            f"A {type(model).__name__} has no contributions. "
            "Give a LatticeClassifier or a LatticeRegressor."
        )
    return model._encode(X)


def _multiplies(model: Predictor) -> bool:
    return isinstance(model, LatticeRegressor) and model._loss.is_logarithmic


def _unit(model: Predictor) -> str:
    return "the log of " * _multiplies(model) + label(model._output_names(1)[0])


def _fact(
    model: Predictor, index: int, encoded: Encoded, row: int, direction: np.ndarray, step: float
) -> str:
    """A row's value in a column, which moved its scores by `step` along `direction`."""
    column = model._encoder.columns[index]
    if column.kind == "text":
        written = [encoded.texts[index][row]]
        causes = text_causes(model._text, column, written, direction[None], np.array([step]))
        return label(next(causes).words)
    value = encoded.values[row, column.source]
    is_new = column.kind == "category" and value < 0
    shown = encoded.texts[column.source][row] if is_new else column.show(value)
    return f"{label(column.name)} = {label(shown)}"


def _by_strongest_word(
    model: Predictor, column: Feature, written: list[str | None], effects: np.ndarray
) -> tuple[Feature, np.ndarray]:
    """Make a category of the word that counted most in each text, and give the rows' codes."""
    causes = text_causes(model._text, column, written, effects, (effects**2).sum(axis=1))
    words = [[*cause.bound.categories, "no one word"][0].casefold() for cause in causes]
    levels, codes = np.unique(words, return_inverse=True)
    named = replace(column, kind="category", levels=tuple(levels.tolist()))
    return named, np.where([each is None for each in written], np.nan, codes)


def _draw_effect(
    model: Predictor,
    column: Feature,
    inputs: np.ndarray,
    effects: np.ndarray,
    chosen: Hashable | None,
    ax: Axes,
) -> Axes:
    series, unit = _series(model, effects, chosen)
    ax.axhline(0, color=_GAP, linewidth=0.8, zorder=0)
    if has_names(column):
        across = _lay_out_levels(column, inputs, next(iter(series.values())), ax)
    else:
        across = _lay_out_numbers(column, inputs, ax)
    for place, (name, heights) in enumerate(series.items()):
        colour = f"C{place}"
        ax.scatter(across, heights, s=10, color=colour, alpha=0.6, linewidths=0, label=name)
        if not has_names(column) and (gaps := np.isnan(inputs)).any():
            text = None if place else "where it is missing"
            ax.axhline(heights[gaps].mean(), color=colour, linestyle="--", label=text)
    if ax.get_legend_handles_labels()[1]:
        for entry in ax.legend(frameon=False, markerscale=1.5).get_texts():
            entry.set_text(entry.get_text().strip())
    ax.set(title=f"The effect of {label(column.name)}", xlabel=label(column.name), ylabel=unit)
    return ax


def _series(
    model: Predictor, effects: np.ndarray, chosen: Hashable | None
) -> tuple[dict[str, np.ndarray], str]:
    """Give the contributions to draw, by their names in a legend, and their unit."""
    if isinstance(model, LatticeRegressor):
        return {"": effects[:, 0]}, f"contribution to {_unit(model)}"
    classes = model.classes_.tolist()
    # Contributions sum to zero, so this is a class's against the mean of the others.
    effects = effects * len(classes) / max(len(classes) - 1, 1)
    if chosen is None and len(classes) > 2:
        drawn = np.sort(np.argsort(-effects.std(axis=0), kind="stable")[:_MOST_CLASSES])
        # The space keeps a name that starts with an underscore in the legend.
        return {f" {label(classes[k])}": effects[:, k] for k in drawn}, "contribution to log odds"
    own = -1 if chosen is None else model._place(chosen)
    return {"": effects[:, own]}, f"contribution to the log odds of {label(classes[own])}"


def _lay_out_levels(
    column: Feature, inputs: np.ndarray, heights: np.ndarray, ax: Axes
) -> np.ndarray:
    """Give each dot's place: the commonest categories, by their mean effect, or the calendar."""
    levels, codes, counts = np.unique(inputs, return_inverse=True, return_counts=True)
    common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    ranks = np.bincount(codes, heights) / counts if column.kind == "category" else levels
    common = common[np.argsort(ranks[common], kind="stable")]
    names = [label(column.show(level)) for level in levels[common]]
    names += ["the others"] * (len(levels) > len(common))
    places = np.full(len(levels), len(common))
    places[common] = np.arange(len(common))
    ax.set_xticks(range(len(names)), names)
    if not labels_fit(ax.xaxis, names, len(names)):
        ax.set_xticklabels(names, rotation=45, ha="right")
    return places[codes] + np.random.default_rng(0).uniform(-0.25, 0.25, len(inputs))


def _lay_out_numbers(column: Feature, inputs: np.ndarray, ax: Axes) -> np.ndarray:
    if column.kind != "time":
        return inputs
    if column.form == TIME_OF_DAY:
        hours = 3 if labels_fit(ax.xaxis, [column.show(0)], 9) else 6
        ax.set_xticks(range(0, 25 * 3600, hours * 3600))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: column.show(seconds)))
        return inputs
    most = max((n for n in range(5, 11) if labels_fit(ax.xaxis, ["00:00"], n)), default=5)
    ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=most))
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    return inputs.astype("M8[s]")
