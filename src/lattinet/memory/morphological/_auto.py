"""The memory that repairs its own patterns."""

import numpy as np
from numpy.typing import ArrayLike

from lattinet._base import Jobs, Table
from lattinet._base.validation import Rows
from lattinet.errors import InputError
from lattinet.memory._restorer import Restorer
from lattinet.memory._stacks import are_images, flattened, refuse_one_image
from lattinet.memory.morphological import _constraints
from lattinet.memory.morphological._algebras import AutoAlgebra
from lattinet.memory.morphological._base import MorphologicalMemory
from lattinet.memory.morphological._coding import Device, Side
from lattinet.memory.morphological._constraints import Constraint, Repair
from lattinet.memory.morphological._moves import keep_or_repair

_RULES_SHOWN = 20  # A screenful.
_MOST_COLUMNS_RANKED = 2048  # Ranking the pairs of more would make `describe` slow.


class AutoassociativeMemory(Restorer, MorphologicalMemory):
    """Store patterns in one pass, and repair probes whose values were lowered, or raised.

    For the difference algebra, side W learns ``W[i, j] = min over rows of x[i] - x[j]`` and recalls
    ``max over j of W[i, j] + z[j]``. Side M swaps min and max. Every stored row comes back bit for
    bit, however many there are. NaN marks a missing cell.

    Patterns are the rows of a table, or images of one size: a list of them, or an array of shape
    (n, height, width[, channels]). `recall` gives back the form that it was given.

    Parameters
    ----------
    algebra : str or Scale
        What pairs two values: difference (RMAM), ratio (FMAM, for values above 0), log (LEMAM, for
        values above 1) or complex (CMAM), by either name and in any case.
    side : {"W", "M", "V", "T", "A", "B"}
        W repairs lowered values, and M raised ones. LEMAM calls them V and T, and FMAM A and B.
    offset : float
        Added to every value on the way in and taken off on the way out, to bring data into the
        algebra's domain. 8-bit pixels need 1 for ratio and 2 for log.
    fill_missing : bool
        Treat a probe's missing cells as fully lowered (W) or raised (M). That restores a stored
        pattern, but for a new row it gives only a bound. By default they stay missing.
    n_jobs : int or None
        Threads to use. By default, all cores.
    device : {"cpu", "cuda"}
        Where to train and recall. "cuda" is an NVIDIA GPU, and needs the extra `torch`. The results
        are the same, and a memory loaded from a file starts on the CPU.

    Attributes
    ----------
    weights_ : ndarray of shape (n_features, n_features)
    n_samples_seen_ : int
    image_shape_ : list of int
        The shape of a pattern, after a fit on images.

    References
    ----------
    Feng et al., "Logarithmic and exponential morphological associative memories", 2015.

    Examples
    --------
    >>> from lattinet import AutoassociativeMemory
    >>> memory = AutoassociativeMemory().fit([[45, 23, 13, 3], [55, 23, 40, 13]])
    >>> memory.recall([[45, 23, 0, 3]])
    array([[45., 23., 13.,  3.]])
    >>> print(memory.explain([[45, 23, 0, 3]])[0])
    Row 0: x2 went from 0 to 13, because x2 - x0 >= -32 in every stored row, and x0 is 45.
    """

    _auto = True

    def __init__(
        self,
        algebra: AutoAlgebra = "difference",
        side: Side = "W",
        offset: float = 0,
        fill_missing: bool = False,
        n_jobs: Jobs = None,
        device: Device = "cpu",
    ) -> None:
        self.algebra = algebra
        self.side = side
        self.offset = offset
        self.fill_missing = fill_missing
        self.n_jobs = n_jobs
        self.device = device

    def recall(self, Z: ArrayLike) -> np.ndarray:
        """Repair each row or image, and give the result as float64 in the same shape."""
        return _shaped_like(Z, super().recall(Z))

    def noise_limit(self, Y: ArrayLike) -> np.ndarray:
        """Give the highest (side W) or lowest (side M) probe that may still recall each pattern."""
        return _shaped_like(Y, super().noise_limit(Y))

    def constraints(self, limit: int | None = None) -> list[Constraint]:
        """List what held in every stored row, tightest first, up to `limit` rules.

        Each pair of columns gives a lower and an upper bound, such as ``end - start >= 0``.
        """
        self._require_real("constraints")
        if limit is not None and limit < 1:
            raise InputError(f"limit is {limit}. Give a number of rules, or None for all.")
        return _constraints.constraints(self._coded_weights(), self._coding, self._outputs(), limit)

    def explain(self, Z: ArrayLike) -> list[Repair]:
        """Name the rule behind each cell that `recall` changes."""
        self._require_real("explain")
        before = self._read(Z).values
        after = self.recall(before)
        return _constraints.repairs(self._recaller, self._coding, self._outputs(), before, after)

    def _describe(self) -> list[str]:
        lines = super()._describe()
        if not self._coding.complex and 1 < self.n_features_in_ <= _MOST_COLUMNS_RANKED:
            lines.append("The tightest rules, which held in every stored row:")
            lines += [f"  {rule}" for rule in self.constraints(_RULES_SHOWN)]
        return lines

    def _fit(self, X: Rows, y: object, *, reset: bool) -> None:
        self._absorb(self._read_checked(X, "input", reset=reset), None, reset=reset)

    def _read(self, X: Rows, *, reset: bool = False, dtype: type | None = np.float64) -> Table:
        shape = tuple(getattr(self, "image_shape_", ()))
        refuse_one_image(X, shape)
        if are_images(X):
            images = X if isinstance(X, list | tuple) else X[:1]
            shape = shape or (np.shape(images[0]) if len(images) else ())
            for row, image in enumerate(images):
                if np.atleast_3d(image).shape != (*shape, 1)[: max(len(shape), 3)]:
                    raise InputError(
                        f"Image {row} has the shape {np.shape(image)}, and the others {shape}. "
                        "Resize it, or use RobustMemory, which takes any size."
                    )
            X = flattened(np.asanyarray(X))
            if reset:
                self.image_shape_ = list(shape)
        return super()._read(X, reset=reset, dtype=dtype)

    def _settle(
        self, out: np.ndarray, probes: np.ndarray, coded: np.ndarray, raised: np.ndarray
    ) -> None:
        fill = bool(self.fill_missing)
        keep_or_repair(self._coding, out, probes, coded, raised, whole=self.whole_, fill=fill)

    def _outputs(self) -> list[str]:
        return self._input_names()

    def _read_wanted(self, Y: ArrayLike) -> Table:
        return self._read_checked(Y, "target")

    def _faults(self, probes: Table, targets: Table) -> tuple[np.ndarray, np.ndarray]:
        past, unsupported = super()._faults(probes, targets)
        if probes.has_missing and not self.fill_missing:
            unsupported |= np.isnan(probes.values) & ~np.isnan(targets.values)
        return past, unsupported


def _shaped_like(given: Rows, rows: np.ndarray) -> np.ndarray:
    return rows.reshape(-1, *np.shape(given[0])) if are_images(given) else rows
