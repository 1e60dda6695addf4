"""How many patterns each memory holds, and how much noise it corrects, beside Hopfield's."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lattinet.errors import InputError
from lattinet.experiments.report import Report, Section, new_figure
from lattinet.memory import (
    AutoassociativeMemory,
    EmpiricalKernelMemory,
    HopfieldNetwork,
    KernelMemory,
    PairwiseMemory,
    RobustMemory,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_UNITS = 200
_PROBES = 300
_SIZES = (2, 4, 6, 10, 20, 28, 40, 60, 100)
_FEW = 5
_FRACTIONS = (0.0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5)

_MEMORIES: dict[str, Callable[[], Any]] = {
    "Hopfield": HopfieldNetwork,
    "W": partial(AutoassociativeMemory, side="W"),
    "M": partial(AutoassociativeMemory, side="M"),
    "Kernel": KernelMemory,
    "EFMAM": EmpiricalKernelMemory,
    "Pairwise": PairwiseMemory,
    "Robust": partial(RobustMemory, strangers="nearest"),
}
# What a damaged bit becomes.
_Damage = Callable[[np.ndarray], np.ndarray | int]
_DAMAGES: dict[str, _Damage] = {
    "set to 0": lambda bits: 0,
    "set to 1": lambda bits: 1,
    "flipped": lambda bits: 1 - bits,
}
_ALGEBRAS = "On bits, W and M recall alike in the difference, ratio and log algebras."
_NEIGHBOURS = (
    "EFMAM and Pairwise (four-dimensional storage) are our reconstructions, and each equals a "
    "nearest neighbour: by Euclidean distance, and by the largest difference. One changed bit is "
    "the largest there can be, so Pairwise corrects none."
)


def capacity() -> Report:
    """Exact recall of random bit patterns, as more of them are stored."""
    cases = [(0.0, "flipped"), (0.05, "flipped")]
    rates = np.array([_recall_rates(size, cases) for size in _SIZES]).swapaxes(0, 1)
    panels = dict(zip(("Undamaged probes", "5% of the bits flipped"), rates, strict=True))
    notes = (
        "Hopfield's network collapses near 0.14 patterns a unit, while W and M return every stored "
        "pattern. The kernel method needs a private bit in each pattern, which random patterns "
        f"soon lack; a set without a kernel counts as not recalled. {_ALGEBRAS}",
        f"W and M each correct one direction of noise only. {_NEIGHBOURS}",
    )
    loads = [size / _UNITS for size in _SIZES]
    return _report("capacity", "Patterns a unit", loads, panels, notes)


def noise() -> Report:
    """Exact recall of a few random bit patterns, as more of each probe is damaged."""
    cases = [(fraction, damage) for damage in _DAMAGES for fraction in _FRACTIONS]
    rates = _recall_rates(_FEW, cases).reshape(len(_DAMAGES), len(_FRACTIONS), -1)
    panels = dict(zip((f"{_FEW} patterns, bits {how}" for how in _DAMAGES), rates, strict=True))
    notes = (
        f"This is erosion, which W repairs. {_ALGEBRAS}",
        "This is dilation, which M repairs.",
        f"This is mixed noise. The kernel method fails when it hits a key bit. {_NEIGHBOURS}",
    )
    return _report("noise", "Fraction of the bits", _FRACTIONS, panels, notes)


def _recall_rates(n_patterns: int, cases: Sequence[tuple[float, str]]) -> np.ndarray:
    """The percentage of exact recalls, cases by memories, over fresh sets of patterns."""
    rng = np.random.default_rng(n_patterns)
    trials = []
    for _ in range(max(1, _PROBES // n_patterns)):
        patterns = rng.integers(2, size=(n_patterns, _UNITS))
        probes = np.vstack(
            [
                np.where(rng.random(patterns.shape) < fraction, _DAMAGES[how](patterns), patterns)
                for fraction, how in cases
            ]
        )
        trials.append(list(_exact_recalls(patterns, probes)))
    return 100 * np.mean(trials, axis=0).T


def _exact_recalls(patterns: np.ndarray, probes: np.ndarray) -> Iterator[np.ndarray]:
    """For each memory, the fraction of the patterns that it recalls in each case."""
    for make in _MEMORIES.values():
        try:
            memory = make().fit(patterns, patterns)
        except InputError:
            if make is not KernelMemory:
                raise
            yield np.zeros(len(probes) // len(patterns))
        else:
            recalled = memory.recall(probes).reshape(-1, *patterns.shape)
            yield (recalled == patterns).all(axis=2).mean(axis=1)


def _report(
    stem: str, axis: str, steps: Sequence[float], panels: dict[str, Any], notes: Sequence[str]
) -> Report:
    sections = [
        Section(
            f"{title}: exact recall of random patterns of {_UNITS} bits, %",
            [axis, *_MEMORIES],
            [[f"{step:g}", *map(round, row)] for step, row in zip(steps, rates, strict=True)],
            note,
        )
        for (title, rates), note in zip(panels.items(), notes, strict=True)
    ]
    return Report(sections, {stem: partial(_picture, axis, steps, panels)})


def _picture(axis: str, steps: Sequence[float], panels: dict[str, Any]) -> "Figure":
    figure = new_figure(9.6, 3.6)
    grid = figure.subplots(1, len(panels), sharey=True)
    for ax, (title, rates) in zip(grid, panels.items(), strict=True):
        # Many curves coincide, so each has its own hollow marker, the later ones smaller.
        for index, (name, marker) in enumerate(zip(_MEMORIES, "os^Dv+.", strict=True)):
            style = {"marker": marker, "markersize": 11 - index, "fillstyle": "none"}
            ax.plot(steps, rates[:, index], label=name, linewidth=1.2, **style)
        ax.set(title=title, xlabel=axis)
        ax.spines[["top", "right"]].set_visible(False)
    grid[0].set_ylabel("Exact recall, %")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure
