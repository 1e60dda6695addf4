"""Which cells of a row are neighbours, worked out from the patterns alone."""

import numpy as np

from lattinet._kernels.compile import inner
from lattinet._kernels.lanes import load, store

# A lag is taken for the image's width when cells that far apart differ this much less than at
# the lags on either side. Chance dips are shallower.
_DIP = 0.9


def infer_shape(samples: np.ndarray) -> tuple[int, int, int]:
    """Guess the height, width and channels of flattened images. A signal has a height of 1."""
    size = samples.shape[1]

    def roughness(lag: int) -> float:
        return float(np.abs(samples[:, lag:] - samples[:, :-lag]).mean())

    def are_channels(lag: int) -> bool:
        """Small print can repeat at the same lags, but only channels differ in their means."""
        if size % lag or roughness(lag) >= _DIP * roughness(lag - 1):
            return False
        means = samples.reshape(len(samples), -1, lag).mean(axis=1)
        return bool(np.ptp(means, axis=1).mean() > (roughness(lag - 1) - roughness(lag)) / 2)

    channels = next(filter(are_channels, (3, 4)), 1)
    stride, deepest = size, _DIP
    for lag in range(4 * channels, size // 4 + 1, channels):
        if size % lag == 0:
            beside = min(roughness(lag - 2 * channels), roughness(lag + 2 * channels))
            if roughness(lag) < deepest * beside:
                stride, deepest = lag, roughness(lag) / beside
    return size // stride, stride // channels, channels


def neighbours(shape: tuple[int, int, int]) -> np.ndarray:
    """Each cell's four neighbours, as flat indices. A cell stands in for any past the edge."""
    padded = np.pad(np.arange(np.prod(shape)).reshape(shape), ((1, 1), (1, 1), (0, 0)), "edge")
    sides = padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
    return np.stack(sides, axis=-1).reshape(-1, 4)


@inner
def blur(images: np.ndarray, neighbours: np.ndarray, out: np.ndarray) -> None:
    """Blur sixteen images by about one pixel into `out[0]`, and by about two into `out[1]`.

    `out[2]` is a scratch array.
    """
    # Each step averages five neighbours, and so adds 0.4 to the blur's variance on each axis.
    source = images
    for step in range(10):
        target = out[0 if step == 1 else 2 - (step & 1)]
        for j in range(len(images)):
            sides = load(source, neighbours[j, 0]) + load(source, neighbours[j, 1])
            sides += load(source, neighbours[j, 2]) + load(source, neighbours[j, 3])
            store(target, j, 0.2 * (load(source, j) + sides))
        source = target
