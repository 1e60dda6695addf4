"""Training every fold's model in step, until the held-out loss stops falling."""

from collections.abc import Sequence
from typing import Protocol

from lattinet._kernels import threads
from lattinet._progress import progress


class FoldLearner(Protocol):
    """One fold's model while it learns."""

    def advance(self) -> None:
        """Learn for one more round."""

    def held_loss(self) -> float:
        """The total loss on the held-out rows."""

    def keep(self) -> None:
        """Remember the model as it is now."""


def train_in_step(
    learners: Sequence[FoldLearner],
    *,
    label: str,
    most_rounds: int,
    patience: int,
    tolerance: float,
    n_jobs: int | None,
) -> list[float]:
    """Stop after `patience` rounds in which the loss has not fallen by the fraction `tolerance`.

    The sum over the folds is less noisy than each fold's own loss, so it chooses the round better,
    and flatters the held-out scores less. Give the loss before each round, and after the last.
    """

    def advance(learner: FoldLearner) -> float:
        learner.advance()
        return learner.held_loss()

    losses, last_gain = [sum(learner.held_loss() for learner in learners)], 0
    with progress(label, None) as report:
        for done in range(most_rounds + 1):
            if done:
                losses.append(sum(threads.run(advance, learners, n_jobs)))
                report(1)
            if losses[-1] <= min(losses):
                for learner in learners:
                    learner.keep()
            if losses[-1] < losses[last_gain] * (1 - tolerance):
                last_gain = done
            if done - last_gain >= patience:
                break
    return losses
