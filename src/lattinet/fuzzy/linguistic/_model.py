"""The estimator."""

import warnings
from itertools import compress
from typing import Annotated, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from lattinet._base import Array, Count, Labels, Model, Range, Seed, Value, read_labels
from lattinet._base.state import require
from lattinet._base.validation import Rows
from lattinet._spelling import fold
from lattinet._text import count, listing
from lattinet.errors import CellError, InputError
from lattinet.fuzzy.linguistic._pocket import Boxes, train
from lattinet.fuzzy.linguistic._quadratics import score
from lattinet.fuzzy.linguistic._rules import Rule, cut, draw_back, read_rules

_MOST_COLUMNS = 200  # A class then has 20,000 weights, and a row takes as many steps.
# The domain reaches this fraction of its width past the rows, about what a sample of ten misses.
_ROOM = 0.1
_FEW_ROWS = 3  # A rule may well be meant to overrule this many.
_FURTHEST = 1e50  # In a column's scale. Products of such values, and their sums, stay finite.


class LinguisticPerceptron(ClassifierMixin, Model):
    """A second-order perceptron with a pocket, which learns from rows and from if-then rules.

    Each class scores a row by `w . phi(x)`, where phi holds 1, the columns and their products. A
    rule is a set of boxes. At a row, or a point of a box, where the right class is not ahead,
    `level * phi(x) / (1 + |x|**2)` is added to its weights and taken from its rival's. The pocket
    keeps the best weights so far, and puts the rules before the rows.

    Parameters
    ----------
    margin : float
        Training goes on until all is right, or it proves that no quadratic has this margin.
    max_epochs : int, optional
        The most passes over the rows. By default, a few seconds' worth, and at least 30.
    random_state : int, optional
        The seed for the order of the rows.

    Attributes
    ----------
    weights_ : array of shape (n_classes, n_features + 1, n_features + 1)
        Upper triangular, for the products of `(1, (x - centre_) / scale_)`.
    domain_ : array of shape (2, n_features)
        A little more than the range of the rows and rules. Values are clipped to it.
    rules_ : list of str
        Each rule in words.
    honoured_ : array of shape (n_rules,)
        Whether each rule is proved to hold over its whole box.
    converged_ : bool
        Whether every rule holds and every training row is right.
    n_errors_, n_epochs_ : int
        The training rows that it gets wrong, and the passes that it made.

    References
    ----------
    Chen and Chang, "Fuzzy perceptron neural networks for classifiers with numerical data and
    linguistic rules as inputs", 2000. This is our reconstruction.

    Examples
    --------
    >>> rules = [{"x0": "> 40", "then": "ill"}, {"x0": "< 35", "then": "ill"}]
    >>> model = LinguisticPerceptron().fit([[36.5], [37.0], [37.5]], ["well"] * 3, rules)
    >>> model.predict([[33], [36.8], [41]]).tolist()
    ['ill', 'well', 'ill']
    """

    _targets = "labels"
    _takes_rules = True
    _state: ClassVar = {
        "weights_": Array("float64", ("classes", "terms", "terms"), finite=True),
        "classes_": Labels("classes"),
        "centre_": Array("float64", ("inputs",), finite=True),
        "scale_": Array("float64", ("inputs",), finite=True),
        "domain_": Array("float64", (2, "inputs"), finite=True),
        "rules_": Value(list),
        "rule_corners_": Array("float64", ("rules", "inputs", 4), finite=True),
        "rule_classes_": Array("int64", ("rules",), indexes="classes"),
        "honoured_": Array("bool", ("rules",)),
        "n_errors_": Value(int),
        "n_epochs_": Value(int),
    }

    def __init__(
        self,
        *,
        margin: Annotated[float, Range(0, 1, strict=True)] = 1e-4,
        max_epochs: Count | None = None,
        random_state: Seed = None,
    ) -> None:
        self.margin = margin
        self.max_epochs = max_epochs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, rules: Rows | None = None) -> Self:
        """Learn from rows, and from `rules`: a list of dicts, or a data frame with one in each row.

        A rule has its class under "then" or the target's name, and a condition under each column
        that it mentions: "2 to 5", "> 2", "<= 5", "about 3", "low", "medium", "high", a number,
        `(low, high)` with None for an open end, or the 3 or 4 corners of a fuzzy number.
        """
        return self._learn(X, y, reset=True, rules=rules)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give the class with the highest score."""
        best = self._scores(self._read(X).values).argmax(axis=1)
        return self.classes_[best]

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Give each class's score or, of two classes, the second's lead."""
        scores = self._scores(self._read(X).values)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    @property
    def converged_(self) -> bool:
        """Whether every rule holds and every training row is right."""
        return bool(self.honoured_.all()) and not self.n_errors_

    def _describe(self) -> list[str]:
        wrong = f"{count(self.n_errors_, 'training row')} wrong"
        return [
            f"A quadratic in {listing(self._input_names(), last=' and ')} tells apart "
            f"{listing(self.classes_, last=' and ')}.",
            f"After {count(self.n_epochs_, 'epoch')} it gets "
            f"{wrong if self.n_errors_ else 'every training row right'}.",
            *(
                f"{'Holds' if holds else 'Does not hold'}: {rule}."
                for rule, holds in zip(self.rules_, self.honoured_, strict=True)
            ),
        ]

    def _remarks(self, X: Rows, y: Rows, *, is_all: bool) -> list[str]:
        return self._describe()[1:]

    def _fit(self, X: Rows, y: Rows, *, reset: bool, rules: Rows | None = None) -> None:
        rows = self._read(X, reset=True).values
        if rows.shape[1] > _MOST_COLUMNS:
            raise InputError(
                f"X has {rows.shape[1]:,} columns, and the limit is {_MOST_COLUMNS}, because each "
                "pair has a weight. Choose fewer, or use LatticeClassifier."
            )
        classes, codes = read_labels(y, len(rows))
        self._name_targets(y)
        read = read_rules(rules, self._input_names(), self._output_names(1)[0], rows)
        self.classes_, self.rule_classes_ = _join_classes(classes, read)
        codes = self.classes_.searchsorted(classes)[codes]
        corners = np.reshape([rule.corners for rule in read], (-1, rows.shape[1], 4))
        self._measure(rows, corners)
        self.rules_ = []
        for index, (rule, code) in enumerate(zip(read, self.rule_classes_, strict=True)):
            self.rules_.append(f"if {rule.conditions} then {self.classes_[code]}")
            rivals, others = list(compress(read, self.rule_classes_ != code)), rows[codes != code]
            corners[index] = draw_back(rule, rivals, others, self.scale_)
            _warn_of_contradiction(self.rules_[-1], corners[index], others)
        self.rule_corners_ = corners.clip(*self.domain_[..., None])
        scaled = self._scaled(corners.swapaxes(1, 2)).swapaxes(1, 2)
        cuts = cut(scaled, self.rule_classes_, self.rules_)
        boxes = Boxes(
            _with_one(cuts.lows), _with_one(cuts.highs), cuts.levels, self.rule_classes_[cuts.rules]
        )
        order = check_random_state(self.random_state).permutation(len(rows))
        run = train(
            _with_one(self._scaled(rows[order])),
            codes[order],
            boxes,
            len(self.classes_),
            margin=float(self.margin),
            max_epochs=self.max_epochs,
        )
        self.weights_, self.n_epochs_ = run.weights, run.n_epochs
        self.n_errors_ = int((self._scores(rows).argmax(axis=1) != codes).sum())
        self.honoured_ = ~np.isin(np.arange(len(read)), cuts.rules[run.broken])
        if not self.honoured_.all() or not (run.is_final or self.converged_):
            warnings.warn(self._failure(run.is_final), ConvergenceWarning, stacklevel=4)

    def _failure(self, is_final: bool) -> str:
        if self.honoured_.all():
            remedy = "Raise max_epochs to go on, or margin to settle for that."
            return f"Training had not settled. {self._describe()[1]} {remedy}"
        remedy = "Narrow the rules, or drop one." if is_final else "Raise max_epochs."
        rule = self.rules_[self.honoured_.argmin()]
        return f"No quadratic was found that honours all the rules. It breaks: {rule}. {remedy}"

    def _measure(self, rows: np.ndarray, corners: np.ndarray) -> None:
        """Scale by the quartiles of the distinct values, which outliers and repeats do not sway."""
        ends = [column[np.isfinite(column)] for column in corners.swapaxes(0, 1)]
        distinct = [np.union1d(*both) for both in zip(rows.T, ends, strict=True)]
        levels = np.linspace(0, 1, 5)
        least, lower, centre, upper, greatest = np.column_stack(
            [np.interp(levels * (len(each) - 1), np.arange(len(each)), each) for each in distinct]
        )
        self.centre_ = centre
        self.scale_ = np.where(upper > lower, upper - lower, np.maximum(np.abs(centre), 1))
        room = _ROOM * np.maximum(greatest - least, self.scale_)
        self.domain_ = np.array([least - room, greatest + room])

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            scaled = (values.clip(*self.domain_) - self.centre_) / self.scale_
        return scaled.clip(-_FURTHEST, _FURTHEST)

    def _scores(self, rows: np.ndarray) -> np.ndarray:
        return score(self.weights_, _with_one(self._scaled(rows)))

    def _check_state(self) -> None:
        n_classes, n_terms, _ = self.weights_.shape
        if n_classes < 2 or n_terms != self.n_features_in_ + 1:
            raise InputError("the weights do not match the classes and the columns")
        require((self.scale_ > 0).all(), "scale_")
        require(len(self.rules_) == len(self.honoured_), "rules_")


def _with_one(rows: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(rows)), rows])


def _warn_of_contradiction(rule: str, corners: np.ndarray, others: np.ndarray) -> None:
    """A rule that covers most of the other classes' rows is likelier a slip than knowledge."""
    n_covered = int(((corners[:, 1] <= others) & (others <= corners[:, 2])).all(axis=1).sum())
    if n_covered > max(len(others) / 2, _FEW_ROWS):
        problem = f"The rule {rule!r} overrules {n_covered:,} of the {len(others):,} rows"
        warnings.warn(f"{problem} of other classes. Check its units and its class.", stacklevel=5)


def _join_classes(classes: np.ndarray, rules: list[Rule]) -> tuple[np.ndarray, np.ndarray]:
    """Give all the classes, and each rule's index among them.

    If the rows are all of one class the rules bring the others. Otherwise a new one is a slip.
    """
    known, labels = classes.tolist(), []
    kind = type(known[0])
    for row, rule in enumerate(rules):
        spelling = _spelling(rule.label)
        alike = [each for each in known if _spelling(each) == spelling]
        if not alike and len(classes) == 1 and (kind is str or spelling.lstrip("-").isdecimal()):
            alike = [str(rule.label) if kind is str else kind(int(spelling))]
            known += alike
        if not alike:
            problem = f"no row has the class {rule.label!r:.40}. They have {listing(classes)}."
            raise CellError(row, None, problem, "rules")
        labels.append(rule.label if rule.label in alike else alike[0])
    if len(known) < 2:
        raise InputError("y has only 1 class. Give rows, or rules, of another class too.")
    joined = classes if len(classes) > 1 else np.array(sorted(known))
    return joined, np.array([joined.tolist().index(label) for label in labels], np.int64)


def _spelling(label: str | float) -> str:
    """The same for 1, 1.0, "1" and True, and for "Yes" and "yes"."""
    text = fold(str(label)).removesuffix(".0")
    return {"false": "0", "true": "1"}.get(text, text)
