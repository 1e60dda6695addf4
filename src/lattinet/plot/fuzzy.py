"""Pictures of the fuzzy perceptrons."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from lattinet._base.validation import Rows, check_same_length
from lattinet.errors import InputError
from lattinet.fuzzy import FuzzyMultilayerPerceptron, LinguisticPerceptron, RecurrentFuzzyPerceptron
from lattinet.fuzzy.multilayer._sets import bent, triples
from lattinet.plot._classes import COLOURS, column_indices, legend
from lattinet.plot._style import axes, label, new_figure

# As many as stay legible in a figure of the usual size.
_MOST_LINES, _MOST_BARS, _MOST_PROFILED, _MOST_CLASSES = 9, 24, 6, 30
_PIXELS = 240  # Along each side of a drawing of regions.
_ON, _OFF = "tab:blue", "0.75"


def weight_history(model: RecurrentFuzzyPerceptron, *, ax: Axes | None = None) -> Axes:
    """Draw each weight over training. Of many, those that end highest are named."""
    model._check_fitted()
    ax = axes(ax)
    last_step = max(1, model.history_steps_[-1])
    steps = np.append(model.history_steps_, last_step + max(1, last_step // 20))
    history = np.vstack([model.history_, model.history_[-1]])
    named, names = _strongest(model, _MOST_LINES), model._input_names()
    if len(named) < len(names):
        others = np.delete(history[:, :-1], named, axis=1)
        ax.step(steps, others[:, :200], where="post", color=_OFF, linewidth=0.6)
    lines = ax.step(steps, history[:, named], where="post")
    lines += ax.step(steps, history[:, -1], where="post", color="black", linestyle="--")
    ax.axhline(0.5, color="0.4", linewidth=0.8, linestyle=":")
    captions = [*(label(names[column]) for column in named), "feedback"]
    ax.legend(lines, captions, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    ax.set(xlabel="Rows presented", ylabel="Weight", ylim=(-0.03, 1.03), xlim=(0, steps[-1]))
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.set_title("Weights over training" + ("" if model.converged_ else " (not converged)"))
    return ax


def perceptron_weights(model: RecurrentFuzzyPerceptron, *, ax: Axes | None = None) -> Axes:
    """Draw the learned weights as bars. Those that reach 0.5 can turn the output on."""
    model._check_fitted()
    ax = axes(ax)
    shown, names = _strongest(model, _MOST_BARS), model._input_names()
    values = np.append(model.weights_[0, shown], model.feedback_)
    ax.barh(range(len(values)), values, color=np.where(values >= 0.5, _ON, _OFF))
    ax.set_yticks(range(len(values)), [*(label(names[column]) for column in shown), "feedback"])
    ax.axvline(0.5, color="0.4", linewidth=0.8, linestyle=":")
    ax.set(xlabel="Weight", xlim=(0, 1), ylim=(len(values) - 0.5, -0.5))
    cut = f" (top {len(shown)} of {len(names):,})" if len(shown) < len(names) else ""
    ax.set_title(f"What turns on {label(repr(model.positive_label_))}{cut}")
    return ax


def _strongest(model: RecurrentFuzzyPerceptron, most: int) -> np.ndarray:
    return np.sort(np.argsort(-model.weights_[0], kind="stable")[:most])


def word_sets(
    model: FuzzyMultilayerPerceptron, column: str | int, *, ax: Axes | None = None
) -> Axes:
    """Draw what low, medium and high mean for one column, in its own units."""
    sets = model._sets
    [index] = column_indices(model, [column])
    feature, (low, high) = sets.features[index], sets.ranges[index]
    if not (sets.graded[index] and low < high):
        raise InputError(f"Column {feature.name!r} has no range of numbers. Choose one that has.")
    ax, places = axes(ax), np.linspace(0, 1, 101)
    ax.plot(places, triples(places), label=sets.names[index])
    ticks = low + (high - low) * bent(places[::25], 1 / sets.bends[index])
    ax.set_xticks(places[::25], [feature.show(value, 3) for value in ticks])
    ax.set(xlabel=label(feature.name), ylabel="Membership", xlim=(0, 1), ylim=(0, 1.15))
    ax.legend(ncols=3, loc="upper center", frameon=False)
    return ax


def class_profiles(model: FuzzyMultilayerPerceptron, *, ax: Axes | None = None) -> Axes:
    """Shade each class's mean membership of the sets of the columns that decide most."""
    sets, shown = model._sets, []
    for feature in np.argsort(-model.feature_importances_, kind="stable")[:_MOST_PROFILED]:
        # Of many categories, those in which the classes differ most.
        spreads = np.ptp(model.class_means_[:, sets.owners == feature], axis=0)
        shown += [(feature, each) for each in np.sort(np.argsort(-spreads)[:_MOST_PROFILED])]
    means = model.class_means_[:, [sets.starts[feature] + each for feature, each in shown]]
    ax = axes(ax)
    image = ax.imshow(means.T, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label="Mean membership")
    names = [
        f"{label(sets.features[at].name)} is {label(sets.names[at][each])}" for at, each in shown
    ]
    ax.set_yticks(range(len(shown)), names, fontsize=8)
    named = range(0, len(means), ceil(len(means) / _MOST_CLASSES))
    ax.set_xticks(named, [label(model.classes_[at]) for at in named], rotation=30, ha="right")
    for row in np.flatnonzero(np.diff([feature for feature, _ in shown])):
        ax.axhline(row + 0.5, color="white", linewidth=3)
    ax.set_title("The classes, in words")
    return ax


def decision_regions(
    model: LinguisticPerceptron,
    X: Rows | None = None,
    y: ArrayLike | None = None,
    columns: Sequence[str | int] | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Colour a plane of two `columns` by class, with the rules as boxes and any rows as dots.

    The other columns stay at their middle values, and a rule is drawn only if it allows those.
    By default the two are the columns that the rules mention most, and then the weightiest.
    """
    model._check_fitted()
    domain, corners = model.domain_, model.rule_corners_
    lows, highs = corners[..., :2].mean(axis=2), corners[..., 2:].mean(axis=2)
    if columns is None:
        mentions = ((lows > domain[0]) | (highs < domain[1])).sum(axis=0)
        sizes = np.abs(model.weights_).sum(axis=0)
        columns = sorted(np.lexsort([-(sizes + sizes.T)[1:].sum(axis=1), -mentions])[:2])
    plane = column_indices(model, columns)
    if len(plane) > 2:
        raise InputError(f"columns has {len(plane)} entries. Give two.")
    across, up = plane[0], plane[-1]  # A single column is drawn against itself, as stripes.
    steps = np.linspace(domain[0], domain[1], _PIXELS)
    rows = np.tile(model.centre_, (_PIXELS, _PIXELS, 1))
    rows[..., up] = steps[:, up, None]
    rows[..., across] = steps[:, across]
    codes = model._scores(rows.reshape(_PIXELS**2, -1)).argmax(axis=1).reshape(_PIXELS, _PIXELS)
    ax, names = axes(ax), model._input_names()
    colours = np.resize(COLOURS, (len(model.classes_), 4))
    extent = (*domain[:, across], *domain[:, up])
    ax.imshow(colours[codes], extent=extent, origin="lower", aspect="auto", alpha=0.25)
    at_centre = (lows <= model.centre_) & (model.centre_ <= highs)
    allowed = np.delete(at_centre, plane, axis=1).all(axis=1)
    if across == up:
        ax.set_yticks([])
    for rule in np.flatnonzero(allowed):
        left, right = lows[rule, across], highs[rule, across]
        bottom, top = domain[:, up] if across == up else (lows[rule, up], highs[rule, up])
        box = Rectangle((left, bottom), right - left, top - bottom, fill=False, hatch="//")
        ax.add_patch(box).set_edgecolor(colours[model.rule_classes_[rule]])
    if X is not None:
        values = model._read(X).values
        given = np.ravel(model.predict(X) if y is None else y)
        check_same_length(len(values), len(given))
        for name, colour in zip(model.classes_, colours, strict=True):
            rows = values[given == name]
            ax.scatter(rows[:, across], rows[:, up], s=18, color=colour)
    legend(ax, model.classes_)
    ax.set(xlabel=label(names[across]), ylabel="" if across == up else label(names[up]))
    ax.set_title("Classes" + (", and the rules' boxes" if allowed.any() else ""))
    return ax


def overview(
    model: RecurrentFuzzyPerceptron | FuzzyMultilayerPerceptron | LinguisticPerceptron,
) -> Figure:
    figure = new_figure()
    if isinstance(model, LinguisticPerceptron):
        decision_regions(model, ax=figure.subplots())
    elif isinstance(model, FuzzyMultilayerPerceptron):
        class_profiles(model, ax=figure.subplots())
    else:
        draw = weight_history if model.n_updates_ else perceptron_weights
        draw(model, ax=figure.subplots())
    return figure
