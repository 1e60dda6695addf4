"""A user's own scale, and the checks that make it safe to compute on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lattinet._base import Table
from lattinet._base.validation import LARGEST
from lattinet._text import number
from lattinet.errors import InputError

_SAMPLE = 4096  # Values on which a scale's order and inverse are checked.
# How closely, relative to a value, a round trip must return it. Steep scales lose some digits.
_ROUND_TRIP = 1e-6


@dataclass(frozen=True)
class Scale:
    """A new algebra for the morphological memories: the difference algebra on a scale of your own.

    With f as `encode`, side W learns ``W[i, j] = min over rows of f(y[i]) - f(x[j])``, and recalls
    ``decode(max over j of W[i, j] + f(z[j]))``. FMAM is the scale ln x, and LEMAM is ln ln x. Exact
    recall, merging, noise limits and diagnoses hold on any strictly increasing f.

    Both functions are checked on the data. A value that f does not map to a finite number is
    refused, and so is a recall that leaves f's range. A model file cannot hold functions, so keep
    such a memory with `pickle` or joblib.

    Parameters
    ----------
    encode : callable
        A strictly increasing function of each element of a NumPy array.
    decode : callable
        Its inverse.

    References
    ----------
    Feng et al., "Logarithmic and exponential morphological associative memories", 2015.

    Examples
    --------
    >>> from lattinet import AutoassociativeMemory, Scale
    >>> memory = AutoassociativeMemory(Scale(np.sqrt, np.square)).fit([[4, 16], [9, 25]])
    >>> memory.recall([[36, 0]])
    array([[36., 64.]])
    >>> print(memory.constraints()[0])
    sqrt(x1) - sqrt(x0) >= 2
    """

    encode: Callable[[np.ndarray], np.ndarray]
    decode: Callable[[np.ndarray], np.ndarray]


class CheckedScale:
    """A `Scale` whose results can be relied on. `stored` has some values from its domain."""

    def __init__(self, scale: Scale, stored: np.ndarray) -> None:
        self.scale, self.stored = scale, stored
        name = getattr(scale.encode, "__name__", "")
        self.name = name if name.isidentifier() else "f"

    def encode(self, values: np.ndarray) -> np.ndarray:
        return self._call("encode", values)

    def decode(self, coded: np.ndarray) -> np.ndarray:
        """A value past the scale's range gives an infinity: the square of -1 must not pass as 1."""
        values, known = self._call("decode", coded), self.encode(self.stored)
        slack = 1e-12 * np.abs(known).max(initial=0)
        inside = np.isclose(self.encode(values), coded, _ROUND_TRIP, slack) & np.isfinite(coded)
        # A scale such as -1 / x also inverts on another branch, where the order is lost.
        rise = coded - known[:1].sum()
        inside &= (np.abs(rise) <= slack) | ((rise > 0) == (values >= self.stored[:1].sum()))
        return np.where(inside | np.isnan(coded), values, np.copysign(np.inf, rise))

    def check(self, table: Table, offset: float) -> None:
        """Refuse values outside the domain, and functions that are no scale on these values."""
        values = table.values.astype(np.float64) + offset
        table.refuse(
            ~(np.abs(self.encode(values)) < LARGEST / 4) & ~np.isnan(values),
            "is outside the scale: encode gives no finite number for it. "
            "Fit with an offset, or use a scale that takes it.",
        )
        some = np.union1d(sample(table, offset), self.stored)
        coded = self.encode(some)
        if (falls := np.diff(coded) < -1e-12 * np.abs(coded[1:])).any():
            at = falls.argmax()
            low, high = (f"{number(some[i])} to {number(coded[i])}" for i in (at, at + 1))
            raise InputError(
                f"The scale is not increasing: encode takes {low}, but {high}. "
                "Negate a decreasing function, or use an offset to stay where it rises."
            )
        back = self._call("decode", coded)
        close = np.isclose(back, some, _ROUND_TRIP, 1e-12 * np.abs(some).max(initial=0))
        if not close.all():
            at = close.argmin()
            raise InputError(
                f"The scale's decode does not invert its encode: {number(some[at])} comes back as "
                f"{number(back[at])}. Give the inverse of a function that is nowhere flat."
            )

    def _call(self, which: str, values: np.ndarray) -> np.ndarray:
        """Apply one of the functions to a flat copy. A missing value stays missing."""
        try:
            with np.errstate(all="ignore"):
                result = getattr(self.scale, which)(np.array(values, np.float64).ravel())
            result = np.asarray(result, np.float64).reshape(values.shape)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The scale's {which} failed on an array ({error}). It must give a number for each "
                "element, as np.sqrt does. np.vectorize makes such a function from any other."
            ) from error
        return np.where(np.isnan(values), np.nan, result)


def sample(table: Table, offset: float) -> np.ndarray:
    """Some of a table's distinct values in rising order, the extremes among them."""
    cells = table.values.flat[np.linspace(0, table.values.size - 1, _SAMPLE, dtype=np.intp)]
    values = np.unique(np.r_[cells, table.low, table.high].astype(np.float64))
    return values[~np.isnan(values)] + offset
