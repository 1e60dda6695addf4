"""Pictures of the fuzzy perceptron."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lattinet.plot._style import axes, label, new_figure

if TYPE_CHECKING:
    from lattinet.fuzzy import RecurrentFuzzyPerceptron

_MOST_LINES = 9
_MOST_BARS = 24
_ON, _OFF = "tab:blue", "0.75"


def weight_history(model: "RecurrentFuzzyPerceptron", *, ax: Axes | None = None) -> Axes:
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


def perceptron_weights(model: "RecurrentFuzzyPerceptron", *, ax: Axes | None = None) -> Axes:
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


def _strongest(model: "RecurrentFuzzyPerceptron", most: int) -> np.ndarray:
    return np.sort(np.argsort(-model.weights_[0], kind="stable")[:most])


def overview(model: "RecurrentFuzzyPerceptron") -> Figure:
    figure = new_figure()
    draw = weight_history if model.n_updates_ else perceptron_weights
    draw(model, ax=figure.subplots())
    return figure
