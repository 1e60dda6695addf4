"""The system's answer and gradient."""

from typing import NamedTuple

import numpy as np

from lattinet.fuzzy.takagi_sugeno.products import multiply


class Examples(NamedTuple):
    """`powers` is rows by the 0th, 1st and 2nd powers by inputs. A gap's are all 0."""

    powers: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(*(each[rows] for each in self))


def powers_of(inputs: np.ndarray) -> np.ndarray:
    present = ~np.isnan(inputs)
    known = np.where(present, inputs, 0)
    return np.stack([present, known, known * known], axis=1)


class System(NamedTuple):
    """`parameters` is rules by the centres a, then the reciprocal widths b, then the consequent c.

    A rule fires with the strength exp(-sum of (x - a)^2 b^2), over the inputs that are present.
    """

    parameters: np.ndarray
    normalized: bool

    @property
    def centres(self) -> np.ndarray:
        return self.parameters[:, : self.parameters.shape[1] // 2]

    @property
    def sharpness(self) -> np.ndarray:
        return self.parameters[:, self.parameters.shape[1] // 2 : -1]

    @property
    def consequents(self) -> np.ndarray:
        return self.parameters[:, -1]

    def firing(self, powers: np.ndarray) -> np.ndarray:
        """Rows by rules. Normalising is a softmax, or it would be 0/0 far from the data."""
        a, squared = self.centres, self.sharpness**2
        factors = np.stack([-a * a * squared, 2 * a * squared, -squared], axis=1)
        logs = _product(_flat(powers), _flat(factors).T, powers.dtype)
        if not self.normalized:
            return np.exp(np.minimum(logs, 0))
        strengths = np.exp(logs - logs.max(axis=1, keepdims=True))
        return strengths / strengths.sum(axis=1, keepdims=True)

    def answers(self, firing: np.ndarray) -> np.ndarray:
        return np.einsum("nr,r->n", firing, self.consequents)

    def loss(self, examples: Examples) -> float:
        """Half the weighted mean squared error."""
        errors = self.answers(self.firing(examples.powers)) - examples.targets
        return float((examples.weights * errors**2).sum() / (2 * examples.weights.sum()))

    def gradient(self, examples: Examples) -> tuple[float, np.ndarray]:
        """Give the loss, and its gradient in the shape of `parameters`."""
        powers, firing = examples.powers, self.firing(examples.powers)
        answers = self.answers(firing)
        errors = answers - examples.targets
        blames = errors * examples.weights / examples.weights.sum()
        leverage = self.consequents - (answers[:, None] if self.normalized else 0)
        pulls = blames[:, None] * firing
        moments = _product((pulls * leverage).T, _flat(powers), powers.dtype)
        zeroth, first, second = moments.reshape(len(moments), *powers.shape[1:]).swapaxes(0, 1)
        a, b = self.centres, self.sharpness
        by_centre = 2 * b * b * (first - a * zeroth)
        by_sharpness = -2 * b * (second - 2 * a * first + a * a * zeroth)
        gradient = np.column_stack([by_centre, by_sharpness, pulls.sum(axis=0)])
        return float((blames * errors).sum() / 2), gradient


def _flat(table: np.ndarray) -> np.ndarray:
    return table.reshape(len(table), 3 * table.shape[2])


def _product(left: np.ndarray, right: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Neither way has BLAS's threads. Adam is content with float32, which is ten times as fast."""
    if dtype == np.float32:
        return multiply(left, right).astype(np.float64)
    return np.einsum("ij,jk->ik", left, np.ascontiguousarray(right))
