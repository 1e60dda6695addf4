"""Pictures of a Takagi-Sugeno system."""

from collections import defaultdict

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from lattinet._text import listing
from lattinet.columns import Feature
from lattinet.errors import InputError
from lattinet.fuzzy.takagi_sugeno import FuzzyRule, GaussianSet, GradedSet, TakagiSugenoRegressor
from lattinet.plot._style import axes, label, new_figure

_MOST_PANELS, _PANELS_IN_A_ROW, _MOST_RULES = 5, 3, 32


def fuzzy_sets(
    model: TakagiSugenoRegressor, column: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw each rule's set on one column, by default the one that the rules lean on most.

    A line's colour is its rule's consequent (at the mean row, if first-order), and its weight
    is how much the rule fires.
    """
    rules, names = model.rules()[:_MOST_RULES], [each.name for each in model._encoder.features]
    column = (_by_effect(rules) or names)[0] if column is None else column
    if column not in names:
        raise InputError(f"There is no column {column!r}. Choose from {listing(names)}.")
    ax, colours = axes(ax), _colours(rules)
    _draw(ax, rules, model._encoder.features[names.index(column)], colours)
    ax.figure.colorbar(colours, ax=ax, label=_legend(rules))
    return ax


def overview(model: TakagiSugenoRegressor) -> Figure:
    rules, features = model.rules()[:_MOST_RULES], {f.name: f for f in model._encoder.features}
    columns, colours = _by_effect(rules)[:_MOST_PANELS], _colours(rules)
    down = len(columns) // _PANELS_IN_A_ROW + 1
    across = len(columns) // down + 1
    figure = new_figure(3.4 * across + 1, 2.9 * down)
    panels = [figure.add_subplot(down, across, place + 1) for place in range(len(columns) + 1)]
    for ax, column in zip(panels, columns, strict=False):
        _draw(ax, rules, features[column], colours)
    losses = model.loss_curve_
    panels[-1].plot(np.linspace(0, model.n_iter_, len(losses)), losses, color="0.2")
    panels[-1].set(xlabel="Step", ylabel="Half the mean squared error", ylim=(0, None))
    figure.colorbar(colours, ax=panels, label=_legend(rules), aspect=35)
    return figure


def _draw(ax: Axes, rules: list[FuzzyRule], feature: Feature, colours: ScalarMappable) -> None:
    for rule in reversed(rules):
        for found in (each for each in rule.sets if each.column == feature.name):
            ax.plot(
                *_curve(found, feature),
                "o:" if feature.kind == "category" else "-",
                color=colours.to_rgba(np.array(rule.consequent)),
                linewidth=0.8 + 1.7 * (rule.share / (rules[0].share or 1)) ** 0.5,
            )
    ax.set(xlabel=label(feature.name), ylabel="Membership", ylim=(0, 1.04))
    if feature.kind in ("category", "time"):
        ax.tick_params(axis="x", labelrotation=30)


def _curve(found: GaussianSet | GradedSet, feature: Feature) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(found, GradedSet):
        return np.array(list(map(label, found.grades))), np.array(list(found.grades.values()))
    x = np.linspace(feature.low, feature.high, 300)
    degrees = np.exp(-(((x - found.centre) / found.width) ** 2))
    is_date = feature.kind == "time" and feature.high - feature.low > 1
    return (x * 1000).astype("datetime64[ms]") if is_date else x, degrees


def _by_effect(rules: list[FuzzyRule]) -> list[str]:
    totals: dict[str, float] = defaultdict(float)
    for rule in rules:
        for each in rule.sets:
            totals[each.column] += rule.share * each.effect
    return sorted(totals, key=lambda column: -totals[column])


def _colours(rules: list[FuzzyRule]) -> ScalarMappable:
    consequents = [rule.consequent for rule in rules]
    return ScalarMappable(Normalize(min(consequents), max(consequents)), "coolwarm")


def _legend(rules: list[FuzzyRule]) -> str:
    target = label(rules[0].target)
    return f"What the rule adds to {target}" if rules[0].adds else f"The rule's {target}"
