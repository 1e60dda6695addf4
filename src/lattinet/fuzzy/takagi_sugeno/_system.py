"""One system's answers, and the gradient of its squared error."""

from typing import Annotated, NamedTuple

import numpy as np

from lattinet._base.state import Array
from lattinet._kernels.compile import compiled
from lattinet.fuzzy.takagi_sugeno.passes import Minibatch, backward, forward, new_batch
from lattinet.fuzzy.takagi_sugeno.products import ROW_MULTIPLE

_BLOCK_ROWS = 256


class Terms(NamedTuple):
    """The terms in which a Gaussian set's logarithm is linear, as `lines` by rows.

    They are 1, each input, its square, and an indicator of the gaps of each input in `gapped`.
    """

    lines: np.ndarray
    gapped: np.ndarray

    @classmethod
    def of(cls, inputs: np.ndarray) -> "Terms":
        """`inputs` is inputs by rows, with NaN for gaps."""
        gaps = np.isnan(inputs)
        known, gapped = np.where(gaps, 0, inputs), np.flatnonzero(gaps.any(axis=1))
        return cls(np.vstack([np.ones(inputs.shape[1]), known, known**2, gaps[gapped]]), gapped)


class System(NamedTuple):
    """Rule i fires with the strength exp(-sum of (x - a_i)^2 b_i^2), over the inputs present.

    `centres` is a, and `sharpness` is b. A row of `consequents` is the rule's constant, and in a
    first-order system also its slope on each input.
    """

    centres: Annotated[np.ndarray, Array("float64", ("rules", "sets"))]
    sharpness: Annotated[np.ndarray, Array("float64", ("rules", "sets"))]
    consequents: Annotated[np.ndarray, Array("float64", ("rules", "coefficients"))]
    normalized: bool

    def flat(self) -> np.ndarray:
        return np.concatenate([self.centres, self.sharpness, self.consequents], axis=None)

    def from_flat(self, flat: np.ndarray) -> "System":
        """A system of the same shape, made of views of `flat`."""
        shape, size = self.centres.shape, self.centres.size
        a, b, c = flat[:size], flat[size : 2 * size], flat[2 * size :]
        return System(a.reshape(shape), b.reshape(shape), c.reshape(shape[0], -1), self.normalized)

    def firing(self, terms: Terms) -> np.ndarray:
        """Rules by rows. Normalising is a softmax, or it would be 0/0 far from the data."""
        logs = np.einsum("rt,tn->rn", _premises(self, terms.gapped), terms.lines)
        if not self.normalized:
            return np.exp(np.minimum(logs, 0))
        strengths = np.exp(logs - logs.max(axis=0))
        return strengths / strengths.sum(axis=0)

    def conclusions(self, terms: Terms) -> np.ndarray:
        """Each rule's own answers, as rules by rows."""
        return np.einsum("rt,tn->rn", self.consequents, terms.lines[: self.consequents.shape[1]])

    def answers(self, terms: Terms) -> np.ndarray:
        return (self.firing(terms) * self.conclusions(terms)).sum(axis=0)

    def sum_gradient(
        self, terms: Terms, targets: np.ndarray, weights: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The paper's loss and flat gradient, for a system that is not normalised.

        Its theorem is that this loss never rises, which the passes' float32 would blur.
        """
        firing, conclusions = self.firing(terms), self.conclusions(terms)
        errors = (firing * conclusions).sum(axis=0) - targets
        pulls = firing * (errors * weights)
        by_premises = np.einsum("rn,tn->rt", pulls * conclusions, terms.lines)
        by_consequents = np.einsum("rn,tn->rt", pulls, terms.lines[: self.consequents.shape[1]])
        loss = float((weights * errors**2).sum() / 2)
        return loss, _chain(self, terms.gapped, by_premises, by_consequents)


class Examples(NamedTuple):
    """`inputs` is inputs by rows. They and the targets are standardised."""

    inputs: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(*(each[..., rows] for each in self))

    def errors(self, system: System) -> np.ndarray:
        """Each row's squared error, times its weight."""
        return self.weights * (system.answers(Terms.of(self.inputs)) - self.targets) ** 2


class SquaredError:
    """Half the weighted mean squared error of normalised systems of one shape, in float32."""

    def __init__(self, examples: Examples, like: System) -> None:
        self.examples, self.terms = examples, Terms.of(examples.inputs)
        (lines, gapped), n_rows = self.terms, len(examples.targets)
        squares = lines[1 + len(examples.inputs) :][: len(examples.inputs)]
        self.kurtoses = np.average(squares**2, axis=1, weights=examples.weights)
        n_blocks = -(-n_rows // _BLOCK_ROWS)
        size = -(-n_rows // (n_blocks * ROW_MULTIPLE)) * ROW_MULTIPLE
        table = np.zeros((len(lines) + 2, n_blocks * size), np.float32)
        table[:-2, :n_rows] = lines
        table[-2:, :n_rows] = examples.targets, examples.weights / examples.weights.sum()
        self.blocks = table.reshape(len(table), n_blocks, size).swapaxes(0, 1).copy()
        self.batch = new_batch(_premises(like, gapped), like.consequents.T, size)

    def __call__(self, system: System) -> tuple[float, np.ndarray]:
        """Give the loss and its flat gradient."""
        return _pass_blocks(system, self.terms.gapped, self.blocks, self.batch)

    def solve(self, system: System, ridges: np.ndarray) -> System:
        """Give the system its best consequents, under one ridge for each of a rule's own."""
        (n_rules, width), (_, targets, weights) = system.consequents.shape, self.examples
        roots = np.sqrt(weights / weights.mean())
        firing = system.firing(self.terms) * roots
        design = (firing[:, None] * self.terms.lines[:width]).reshape(n_rules * width, -1)
        gram = design @ design.T + np.diag(np.tile(ridges, n_rules))
        solved = np.linalg.solve(gram, design @ (targets * roots))
        return system._replace(consequents=solved.reshape(n_rules, width))


@compiled
def _premises(system: System, gapped: np.ndarray) -> np.ndarray:
    """Each rule's factors on the terms, which give its log firing strength."""
    (n_rules, width), a, b = system.centres.shape, system.centres, system.sharpness
    factors = np.zeros((n_rules, 1 + 2 * width + len(gapped)))
    for rule in range(n_rules):
        for i in range(width):
            factors[rule, 0] -= (a[rule, i] * b[rule, i]) ** 2
            factors[rule, 1 + i] = 2 * a[rule, i] * b[rule, i] ** 2
            factors[rule, 1 + width + i] = -(b[rule, i] ** 2)
        for term, i in enumerate(gapped, 1 + 2 * width):
            factors[rule, term] = (a[rule, i] * b[rule, i]) ** 2
    return factors


@compiled
def _chain(
    system: System, gapped: np.ndarray, by_premises: np.ndarray, by_consequents: np.ndarray
) -> np.ndarray:
    """Carry a gradient by the premises back to the centres and the sharpness, and flatten it."""
    n_rules, width = system.centres.shape
    by_sets, by_gaps = np.empty((2, n_rules, width)), np.zeros(width)
    for rule, by_terms in enumerate(by_premises):
        for term, i in enumerate(gapped, 1 + 2 * width):
            by_gaps[i] = by_terms[term]
        for i in range(width):
            a, b = system.centres[rule, i], system.sharpness[rule, i]
            pull = by_terms[1 + i] - a * (by_terms[0] - by_gaps[i])
            by_sets[0, rule, i] = 2 * b * b * pull
            by_sets[1, rule, i] = 2 * b * (a * (by_terms[1 + i] + pull) - by_terms[1 + width + i])
    return np.append(by_sets, by_consequents)


@compiled
def _pass_blocks(
    system: System, gapped: np.ndarray, blocks: np.ndarray, work: Minibatch
) -> tuple[float, np.ndarray]:
    """The passes give the rules' mean coefficients for a row, and those multiply its terms."""
    premises = _premises(system, gapped).astype(np.float32)
    consequents = system.consequents.T.copy().astype(np.float32)
    by_premises, premise_totals = np.empty_like(premises), np.zeros(premises.shape)
    by_consequents, consequent_totals = np.empty_like(consequents), np.zeros(consequents.T.shape)
    loss, errors = 0.0, np.empty(blocks.shape[2], np.float32)
    for index in range(len(blocks)):
        block = blocks[index]
        batch = Minibatch(
            block, work.logs, work.firing, work.scores, work.residuals, work.spare, block[-2:]
        )
        targets, weights = block[-2], block[-1]
        forward(premises, consequents, len(premises), batch)
        for row in range(len(errors)):
            errors[row] = -targets[row]
        for line in range(len(consequents)):
            for row in range(len(errors)):
                errors[row] += batch.scores[line, row] * block[line, row]
        for line in range(len(consequents)):
            for row in range(len(errors)):
                batch.residuals[line, row] = errors[row] * weights[row] * block[line, row]
        for row in range(len(errors)):
            loss += errors[row] * batch.residuals[0, row]
        backward(consequents, len(premises), batch, by_premises, by_consequents)
        for rule in range(len(premises)):
            for term in range(premises.shape[1]):
                premise_totals[rule, term] += by_premises[rule, term]
            for line in range(len(consequents)):
                consequent_totals[rule, line] += by_consequents[line, rule]
    return loss / 2, _chain(system, gapped, premise_totals, consequent_totals)
