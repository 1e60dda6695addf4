"""What the difference between a probe and its likeliest pattern looks like.

Damage tends to be white: each cell is hit on its own. A new pattern differs from a stored one as
patterns differ from each other.
"""

import math

import numpy as np

# A large image is judged on this many strips each way, each this many pixels wide.
_STRIPS, _STRIP = 16, 32


def precision(values: np.ndarray) -> np.ndarray:
    """The inverse covariance of standardised rows, in which infinity is a missing cell."""
    seen = np.isfinite(values)
    values = np.where(seen, values, 0).astype(float)
    values -= seen * (values.sum(axis=0) / np.maximum(seen.sum(axis=0), 1))
    size, width = values.shape
    # BLAS would wake threads of its own, which then spin against the search's.
    covariance = np.einsum("ij,ik->jk", values, values) / size
    # The ridge bounds the result for collinear columns, and grows as rows get scarce.
    return np.linalg.inv(covariance + (0.01 + 0.1 * width / size) * np.eye(width))


def table_whiteness(probes: np.ndarray, patterns: np.ndarray, inverse: np.ndarray) -> np.ndarray:
    """The residual's Mahalanobis length over its plain length: high if it defies correlations."""
    seen, stored = np.isfinite(probes), np.isfinite(patterns)
    residuals = np.subtract(probes, patterns, out=np.zeros(probes.shape), where=seen & stored)
    # Unlike a BLAS product, einsum gives a row the same bits in any batch.
    lengths = (np.einsum("ij,jk->ik", residuals, inverse) * residuals).sum(axis=1)
    # A gap breaks correlations too, and is no sign of damage.
    whole = (seen >= stored).all(axis=1)
    return whole * np.sqrt(lengths / (np.square(residuals).sum(axis=1) + 1e-30))


def thinned(images: np.ndarray) -> np.ndarray:
    """Keep evenly spaced strips of large images, in which neighbours are still neighbours."""
    for axis in 1, 2:
        if images.shape[axis] > _STRIPS * _STRIP:
            starts = np.linspace(0, images.shape[axis] - _STRIP, _STRIPS).astype(int)
            images = images.take(np.add.outer(starts, np.arange(_STRIP)).ravel(), axis)
    return images


def image_whiteness(probes: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """The least fraction of the residual that survives differencing down, across, and both ways.

    The images are (n, height, width, channels), with black at 0. The residual is what an offset, a
    gain and uneven light leave. If that is only rounding, the answer is infinity.
    """
    _, height, width, _ = probes.shape
    seen = ~np.isnan(probes + patterns)
    z, x = np.where(seen, probes, 0), np.where(seen, patterns, 0)
    down, across = np.arange(height)[:, None, None], np.arange(width)[:, None]
    residuals, *terms = z, x * down, x * across, x, 1.0 * seen
    while terms:  # Gram-Schmidt, for each probe on its own.
        term = terms.pop()
        unit = term / np.sqrt(_product(term, term) + 1e-12)
        residuals, *terms = (v - _product(v, unit) * unit for v in (residuals, *terms))
    residuals[~seen] = np.nan

    steps = [residuals]
    for axis in (axis for axis in (1, 2) if probes.shape[axis] > 1):
        steps += [np.diff(step, axis=axis) * math.sqrt(0.5) for step in steps]
    whole, *kept = map(_mean_square, steps)
    exact = whole < 1e-12 * _mean_square(z)
    return np.where(exact, np.inf, np.min(kept or [whole], axis=0) / (whole + 1e-30))


def _product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ijkl,ijkl->i", a, b)[:, None, None, None]


def _mean_square(values: np.ndarray) -> np.ndarray:
    seen = values == values
    values = np.where(seen, values, 0)
    return _product(values, values).ravel() / np.maximum(np.count_nonzero(seen, (1, 2, 3)), 1)
