"""Store photographs, damage them, and see what each memory gives back."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images

from lattinet.experiments.report import Report, Section, new_figure
from lattinet.memory import AutoassociativeMemory, RobustMemory

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIDE = 48
# Which of scikit-learn's two photographs, and the left, top and side of a square in it.
_CROPS = (
    (0, 40, 20, 330),
    (1, 160, 70, 300),
    (0, 125, 25, 160),
    (1, 250, 160, 120),
    (0, 380, 130, 260),
)
_DAMAGED = 0.4
# An image counts as recovered if its root-mean-square error is under this many of 255 levels.
_CLOSE = 5.0
_ROBUST = "RobustMemory"
_PICTURED = {
    "W, difference": "Memory W",
    "M, difference": "Memory M",
    _ROBUST: _ROBUST,
}


def demo() -> Report:
    """Recall eroded, dilated and mixed damage with each algebra, and with `RobustMemory`."""
    images = _images()
    probes = _damaged(images)
    memories = {
        # The offset lifts pixels above 1, where ratios and logarithms are defined.
        f"{side}, {algebra}": AutoassociativeMemory(algebra, side, offset=2)
        for side in ("W", "M")
        for algebra in ("difference", "ratio", "log")
    }
    every_probe = np.vstack(list(probes.values()))
    recalled = {
        name: memory.fit(images).recall(every_probe).reshape(len(probes), *images.shape)
        for name, memory in memories.items()
    }
    as_images = (-1, _SIDE, _SIDE, 3)
    found = RobustMemory().fit(images.reshape(as_images)).recall(every_probe.reshape(as_images))
    recalled[_ROBUST] = np.reshape(found, (len(probes), *images.shape))
    rows = [
        [name, *(_summary(errors) for errors in _error(found, images))]
        for name, found in recalled.items()
    ]
    section = Section(
        f"Photographs of {_SIDE} x {_SIDE} pixels recovered (and the mean error)",
        ["Memory", *probes],
        rows,
        f"Eroded: {_DAMAGED:.0%} of the pixels turn black. Dilated: they turn white. Mixed: both. "
        "Faded: less contrast, added noise and a patch covered. Recovered means a root-mean-square "
        f"error under {_CLOSE:g} of 255 levels. W repairs lowered values and M raised ones; "
        "RobustMemory is not told which it faces. Photographs: danielbuechele and vultilion, "
        "CC BY 2.0, as shipped with scikit-learn.",
    )
    return Report([section], {"lattinet-demo": partial(_picture, images, probes, recalled)})


def _images() -> np.ndarray:
    photographs = [Image.fromarray(photograph) for photograph in load_sample_images().images]
    squares = (
        photographs[which].crop((left, top, left + side, top + side)).resize((_SIDE, _SIDE))
        for which, left, top, side in _CROPS
    )
    return np.array([np.asarray(square).ravel() for square in squares])


def _damaged(images: np.ndarray) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    pixels = images.reshape(len(images), _SIDE, _SIDE, 3)
    draw = rng.random((*pixels.shape[:3], 1))
    faded = np.rint(0.5 * pixels + rng.normal(70, 20, pixels.shape)).clip(0, 255)
    faded[:, _SIDE // 2 :, _SIDE // 3 :] = 0
    damaged = {
        "Eroded": np.where(draw < _DAMAGED, 0, pixels),
        "Dilated": np.where(draw < _DAMAGED, 255, pixels),
        "Mixed": np.where(draw < _DAMAGED, 0, np.where(draw > 1 - _DAMAGED, 255, pixels)),
        "Faded": faded,
    }
    return {name: probe.reshape(images.shape).astype(np.uint8) for name, probe in damaged.items()}


def _error(recalled: np.ndarray, images: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean((recalled - images) ** 2, axis=-1))


def _summary(errors: np.ndarray) -> str:
    return f"{(errors < _CLOSE).sum()} of {len(errors)} ({errors.mean():.1f})"


def _picture(
    images: np.ndarray, probes: dict[str, np.ndarray], recalled: dict[str, np.ndarray]
) -> "Figure":
    """A row for each kind of damage, each on another image."""
    figure = new_figure(7.4, 6.8)
    grid = figure.subplots(len(probes), 2 + len(_PICTURED))
    for row, (damage, line) in enumerate(zip(probes, grid, strict=True)):
        results = [recalled[name][row, row] for name in _PICTURED]
        for ax, image in zip(line, [images[row], probes[damage][row], *results], strict=True):
            ax.imshow(image.reshape(_SIDE, _SIDE, 3).clip(0, 255) / 255, interpolation="nearest")
            ax.set(xticks=[], yticks=[])
            ax.spines[:].set(color="0.75", linewidth=0.6)
        line[1].set_xlabel(damage.lower(), color="0.25")
        for ax, result in zip(line[2:], results, strict=True):
            error = _error(result, images[row])
            words = "✓ exact" if error == 0 else "✓ recovered" if error < _CLOSE else "✗ lost"
            ax.set_xlabel(words, color="#1a7f37" if error < _CLOSE else "#b42318")
    for ax, title in zip(grid[0], ["Stored", "Damaged", *_PICTURED.values()], strict=True):
        ax.set_title(title, fontweight="bold", fontsize=11)
    return figure
