"""The estimator."""

import warnings
from itertools import compress
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state

from lattinet._base import Array, Count, Labels, Model, Range, Seed, Value
from lattinet._base.validation import Rows
from lattinet._text import count, listing
from lattinet.errors import InputError
from lattinet.fuzzy._diagnosis import examine
from lattinet.fuzzy._problem import Label, Problem, outputs, read_high, read_problem, read_starts
from lattinet.fuzzy._training import Run, train

Degree = Annotated[float, Range(0, 1)]

_MOST_NAMES = 12  # Columns that one sentence has room for.


class RecurrentFuzzyPerceptron(ClassifierMixin, Model):
    """A max-min perceptron whose last output feeds back, for two classes and inputs in [0, 1].

    The output is 1 when `max(max_j min(w_j, x_j), min(feedback, last output)) >= 0.5`. That is an
    OR of the columns whose weight is at least 0.5. A feedback weight of at least 0.5 makes it a
    latch, which stays on to the end of the sequence.

    Parameters
    ----------
    solver : {"exact", "gradient", "delta"}
        "exact" solves the problem in one pass. "gradient" is the paper's rule, which can fail on
        a set that has a solution. "delta" is the fuzzy delta rule, which cannot.
    learning_rate : float
        The step of the gradient and delta rules.
    max_epochs : int
        The most passes that the gradient and delta rules make.
    shuffle : bool
        Take the rows, or whole sequences, in a new order in each epoch.
    initial_weights : list of float, optional
        Where the weights start, one for each column. By default they start at 1.
    initial_feedback : float
        Where the feedback weight starts. Training never raises it.
    positive_label : str or number, optional
        The label that high inputs turn on. By default it is the larger of two numbers, or
        whichever of two words fits better.
    random_state : int, optional
        The seed for shuffling.

    Attributes
    ----------
    weights_ : array of shape (1, n_features)
    feedback_ : float
    classes_, positive_label_
        The two labels, sorted, and the one that an output of 1 stands for.
    converged_ : bool
        Whether it solved the training set. If not, it warns, and keeps the best weights it found.
    n_errors_, n_updates_, n_epochs_ : int
        The training rows that it gets wrong, and the updates and passes that it made.
    history_ : array of shape (n_records, n_features + 1)
        The weights and then the feedback weight, at the start and after each update. A long
        history is thinned evenly, and keeps its last update.
    history_steps_ : array of shape (n_records,)
        How many rows had been presented at each record.

    References
    ----------
    Liu, Yang and Li, "Finite convergence of a recurrent fuzzy perceptron", 2011. The threshold
    and the updates are our reconstruction.

    Examples
    --------
    >>> readings = [[0.1], [0.9], [0.2], [0.3]]
    >>> alarm = RecurrentFuzzyPerceptron().fit(readings, [0, 1, 1, 0], lengths=[3, 1])
    >>> alarm.predict([[0.4], [0.7], [0.0]], lengths=[3])
    array([0, 1, 1])
    """

    _targets = "labels"
    _takes_sequences = True
    _state: ClassVar = {
        "weights_": Array("float64", (1, "inputs")),
        "feedback_": Value(float),
        "classes_": Labels("classes"),
        "positive_index_": Value(int),
        "converged_": Value(bool),
        "n_errors_": Value(int),
        "n_updates_": Value(int),
        "n_epochs_": Value(int),
        "history_": Array("float64", ("records", "weights")),
        "history_steps_": Array("int64", ("records",)),
    }

    def __init__(
        self,
        solver: Literal["exact", "gradient", "delta"] = "exact",
        *,
        learning_rate: Annotated[float, Range(0, strict=True)] = 0.1,
        max_epochs: Count = 1000,
        shuffle: bool = False,
        initial_weights: list[Degree] | np.ndarray | None = None,
        initial_feedback: Degree = 1.0,
        positive_label: str | float | None = None,
        random_state: Seed = None,
    ) -> None:
        self.solver = solver
        self.learning_rate = learning_rate
        self.max_epochs = max_epochs
        self.shuffle = shuffle
        self.initial_weights = initial_weights
        self.initial_feedback = initial_feedback
        self.positive_label = positive_label
        self.random_state = random_state

    def fit(
        self, X: ArrayLike, y: ArrayLike | None = None, lengths: ArrayLike | None = None
    ) -> Self:
        """Learn from independent rows, or from consecutive sequences of the given `lengths`."""
        return self._learn(X, y, reset=True, lengths=lengths)

    def predict(self, X: ArrayLike, lengths: ArrayLike | None = None) -> np.ndarray:
        """Label each row alone or, with `lengths`, each sequence from a state of 0."""
        high, weights = read_high(self._read(X)), np.append(self.weights_, self.feedback_)
        on = outputs(high, read_starts(lengths, len(high)), weights)
        return self.classes_.take(on if self.positive_index_ else ~on)

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        lengths: ArrayLike | None = None,
    ) -> float:
        """Give the fraction of rows that `predict` gets right."""
        from sklearn.metrics import accuracy_score  # It is slow to import.

        return accuracy_score(y, self.predict(X, lengths), sample_weight=sample_weight)

    @property
    def positive_label_(self) -> Label:
        """The label that an output of 1 stands for."""
        return self.classes_.tolist()[self.positive_index_]

    def _describe(self) -> list[str]:
        target, on = self._output_names(1)[0], self.positive_label_
        off = self.classes_.tolist()[1 - self.positive_index_]
        names = list(compress(self._input_names(), self.weights_[0] >= 0.5))
        if len(names) > _MOST_NAMES + 1:
            names[_MOST_NAMES:] = [f"one of {len(names) - _MOST_NAMES:,} other columns"]
        if not names:
            lines = [f"{target} is always {off!r}."]
        else:
            listed = listing(names, len(names), " or ")
            lines = [f"{target} is {on!r} when {listed} is at least 0.5, and otherwise {off!r}."]
            if self.feedback_ >= 0.5:
                lines.append(f"Once {on!r}, it stays so to the end of the sequence.")
        if self.n_errors_:
            lines.append(f"This gets {count(self.n_errors_, 'training row')} wrong.")
        else:
            lines.append("This gets every training row right.")
        if self.n_epochs_:
            updates, epochs = count(self.n_updates_, "update"), count(self.n_epochs_, "epoch")
            lines.append(f"Training made {updates} in {epochs}.")
        return lines

    def _fit(self, X: Rows, y: Rows, *, reset: bool, lengths: ArrayLike | None = None) -> None:
        problem = read_problem(self._read(X, reset=True), y, lengths, self.positive_label)
        run = self._train(problem)
        self._name_targets(y)
        self.classes_, self.positive_index_ = problem.classes, problem.positive
        self.weights_, self.feedback_ = run.best[None, :-1].copy(), float(run.best[-1])
        self.converged_, self.n_updates_, self.n_epochs_ = run.solved, run.n_updates, run.n_epochs
        self.history_, self.history_steps_ = run.history, run.history_steps
        self.n_errors_ = 0 if run.solved else problem.count_errors(run.best)
        if not run.solved:
            warnings.warn(self._failure(problem, run), ConvergenceWarning, stacklevel=4)

    def _train(self, problem: Problem) -> Run:
        if self.solver == "exact":
            best = problem.solution
            return Run(best, not problem.count_errors(best), best[None], np.zeros(1, np.int64))
        start = np.ones(self.n_features_in_)
        if self.initial_weights is not None:
            start = np.asarray(self.initial_weights, np.float64).ravel()
            if len(start) != self.n_features_in_ or not ((start >= 0) & (start <= 1)).all():
                raise InputError(
                    f"initial_weights must hold {count(self.n_features_in_, 'number')} in [0, 1], "
                    "one for each column."
                )
        shuffler = None
        if self.shuffle:
            shuffler = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        return train(
            problem,
            np.append(start, self.initial_feedback),
            delta=self.solver == "delta",
            rate=self.learning_rate,
            max_epochs=self.max_epochs,
            shuffler=shuffler,
        )

    def _failure(self, problem: Problem, run: Run) -> str:
        kept = f"The best weights found are kept, and get {count(self.n_errors_, 'row')} wrong."
        found = examine(problem)
        if not found.separable:
            other = problem.swapped()
            if not other.count_errors(other.safe_weights(latch=other.ordered)):
                kept += f" With positive_label={other.label(True)!r} there is a solution."
            return f"{found} {kept}"
        if self.solver == "gradient" and not found.guaranteed:
            return f"{found} {kept} solver='exact' gets every row right."
        if run.stuck and self.solver == "delta":
            remedy = "Leave initial_weights and initial_feedback at 1: this rule only lowers them."
        else:
            remedy = "Raise max_epochs or learning_rate, or use solver='exact'."
        stopped = f"the {self.solver} rule had not reached it after {count(run.n_epochs, 'epoch')}"
        return f"There is a solution, but {stopped}. {kept} {remedy}"

    def _check_state(self) -> None:
        if len(self.classes_) != 2 or self.positive_index_ not in (0, 1):
            raise InputError("a perceptron needs two classes, and one of them positive")
        if not len(self.history_) or self.history_.shape[1] != self.n_features_in_ + 1:
            raise InputError("history_ does not match the weights")
        degrees = np.concatenate([self.weights_[0], [self.feedback_], self.history_.ravel()])
        if not self.n_features_in_ or not ((degrees >= 0) & (degrees <= 1)).all():
            raise InputError("the weights are not all in [0, 1]")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True
        return tags
