"""The estimator."""

import warnings
from collections.abc import Iterator
from math import isqrt
from typing import Annotated, ClassVar, Literal

import numpy as np
from scipy.special import expit, log_expit, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state

from lattinet._base import Array, Count, Labels, Range, Seed, Value, derived, read_labels
from lattinet._base.state import require
from lattinet._base.validation import Rows
from lattinet._kernels.budget import ensure_room
from lattinet._kernels.threads import spans
from lattinet._text import count, listing
from lattinet.columns import TableModel
from lattinet.errors import CellError, InputError
from lattinet.fuzzy.multilayer._network import Clause, Justification, Network, train
from lattinet.fuzzy.multilayer._sets import (
    NO_WORD,
    WORDS,
    Sets,
    WordedRows,
    measure,
    spelled_words,
)

_ENTRIES_A_BLOCK = 2**16  # The memberships of a block of rows stay in the cache.
_ROWS_FOR_IMPORTANCES = 500  # Of each class. More would not change their order.
# No number has the memberships of a word, so a few rows are learned again in words. That
# lifts the accuracy on rows of words by 8 points. Many more would lower it on numbers.
_WORDED_FRACTION, _FEWEST_WORDED = 0.03, 30
# A rule grows until it has this fraction of the support. A bare majority would drop half of an AND.
_ENOUGH, _MOST_CLAUSES = 0.75, 5


class FuzzyMultilayerPerceptron(ClassifierMixin, TableModel):
    """A network on each column's memberships of low, medium and high, with a rule for each answer.

    A value may be a number, a gap, or one of those words. Categories are crisp sets. One layer
    of tanh units follows, which scikit-learn trains by L-BFGS.

    Parameters
    ----------
    n_hidden : int
        The hidden units.
    targets : {"crisp", "graded"}
        "crisp" learns each row's label. "graded" learns its membership of every class, which falls
        with its distance from the class's mean, and so suits only classes of one clump.
    alpha : float
        The penalty on large weights. Raise it for noisy labels, and lower it for fine detail.
    max_iter : int, optional
        The most iterations. By default, 3 times the root of the number of rows, from 100 to 500.
    random_state : int, optional
        The seed for the starting weights.

    Attributes
    ----------
    ranges_ : array of shape (n_features, 2)
        The range that each column's sets cover. Values are clipped to it.
    bends_ : array of shape (n_features,)
        1, unless a column is so skewed that its sets are moved towards its median.
    feature_importances_ : array of shape (n_features,)
        Each column's fraction of what decides the training rows.
    classes_, n_iter_

    References
    ----------
    Pal and Mitra, "Multilayer perceptron, fuzzy sets, and classification", 1992. Mitra and Pal,
    "Fuzzy multi-layer perceptron, inferencing and rule generation", 1995. This is our
    reconstruction.

    Examples
    --------
    >>> rows = [[degrees] for degrees in range(40)]
    >>> model = FuzzyMultilayerPerceptron().fit(rows, ["coat"] * 15 + ["shirt"] * 25)
    >>> [(rule.reason, rule.label) for rule in model.explain([[3], ["high"]])]
    [('x0 is low', 'coat'), ('x0 is high', 'shirt')]
    """

    _targets = "labels"
    _words = WORDS
    _fixed_by_fit = ("targets",)
    _state: ClassVar = TableModel._state | {
        "classes_": Labels("classes"),
        "ranges_": Array("float64", ("features", 2)),
        "bends_": Array("float64", ("features",), finite=True),
        "hidden_weights_": Array("float64", ("sets", "hidden"), finite=True),
        "hidden_biases_": Array("float64", ("hidden",), finite=True),
        "output_weights_": Array("float64", ("hidden", "classes"), finite=True),
        "output_biases_": Array("float64", ("classes",), finite=True),
        "class_means_": Array("float64", ("classes", "sets"), finite=True),
        "feature_importances_": Array("float64", ("inputs",), finite=True),
        "n_iter_": Value(int),
    }

    def __init__(
        self,
        n_hidden: Count = 32,
        *,
        targets: Literal["crisp", "graded"] = "crisp",
        alpha: Annotated[float, Range(0)] = 4.0,
        max_iter: Count | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.targets = targets
        self.alpha = alpha
        self.max_iter = max_iter
        self.random_state = random_state

    def predict(self, X: Rows) -> np.ndarray:
        """Give the class with the largest output."""
        best = self._logits(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Rows) -> np.ndarray:
        """Give each class's probability. With graded targets, the memberships are normalised."""
        return self._probabilities(self._logits(X))

    def memberships(self, X: Rows) -> np.ndarray:
        """Give each row's membership of each class. Graded ones need not add up to 1."""
        return expit(self._logits(X)) if self.targets == "graded" else self.predict_proba(X)

    def explain(self, X: Rows) -> list[Justification]:
        """Give a rule in words for each row. It is true of that row, and need not be of others."""
        blocks, labels = self._blocks(self._read_rows(X)), self.classes_.tolist()
        records: list[Justification] = []
        for given, inputs in blocks:
            chances, pairs, support = self._trace(inputs)
            for row, (label, rival) in enumerate(pairs.tolist()):
                clauses = self._clauses(given.values[row], inputs[row], support[row])
                reason = " and ".join(f"{each.column} is {each.word}" for each in clauses)
                chance = float(chances[row, label])
                records.append(
                    Justification(
                        len(records), labels[label], chance, labels[rival], reason, clauses
                    )
                )
        return records

    def _clauses(
        self, values: np.ndarray, inputs: np.ndarray, support: np.ndarray
    ) -> tuple[Clause, ...]:
        shares, sets, clauses = support.clip(0) / (support.clip(0).sum() or 1), self._sets, []
        for feature in np.argsort(-support, kind="stable")[:_MOST_CLAUSES].tolist():
            word = sets.word(feature, values[feature], inputs)
            clauses.append(Clause(sets.features[feature].name, word, float(shares[feature])))
            if not 0 < sum(each.share for each in clauses) < _ENOUGH:
                break
        return tuple(clauses)

    def _trace(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the classes' probabilities, the best two, and each feature's support for the best.

        The support is against the runner-up's mean row, so it says what sets this row apart.
        """
        logits = self._network.logits(inputs)
        pairs = np.argsort(-logits, axis=1, kind="stable")[:, :2]
        paths = self._network.trace(inputs, self.class_means_[pairs[:, 1]], pairs)
        support = np.zeros((len(inputs), len(self.ranges_)))
        np.add.at(support.T, self._sets.owners, paths.T)
        return self._probabilities(logits), pairs, support

    def _describe(self) -> list[str]:
        order, names = np.argsort(-self.feature_importances_, kind="stable"), self._input_names()
        ranked = (f"{names[column]} ({self.feature_importances_[column]:.0%})" for column in order)
        n_sets, n_hidden = self.hidden_weights_.shape
        return [
            f"{count(n_sets, 'fuzzy set')} and {count(n_hidden, 'hidden unit')}, trained on "
            f"{self.targets} targets, tell apart {listing(self.classes_, last=' and ')}.",
            *self._describe_columns(),
            f"The columns that decide: {listing(ranked, 6)}.",
        ]

    def _fit(self, X: Rows, y: Rows, *, reset: bool) -> None:
        given = self._read_rows(X, reset=True)
        self.classes_, codes = read_labels(y, len(given.values))
        self._name_targets(y)
        lows, highs, self.bends_ = np.column_stack([measure(column) for column in given.values.T])
        self.ranges_ = np.column_stack([lows, highs])
        n_sets = len(self._sets.owners)
        if len(self.classes_) < 2:
            raise InputError("y has only 1 class. Give rows of another class too.")
        if not n_sets:
            raise InputError("X has no numbers, and no category that occurs twice. Give more rows.")
        remedy = "Drop the columns with many categories, or use LatticeClassifier."
        ensure_room("The memberships", len(codes), 2 * max(n_sets, self.n_hidden), remedy)
        inputs = np.vstack([block for _, block in self._blocks(given)])
        rng = check_random_state(self.random_state)
        again = rng.permutation(len(codes))[
            : max(_FEWEST_WORDED, int(_WORDED_FRACTION * len(codes)))
        ]
        network, self.n_iter_ = train(
            np.vstack([inputs, self._sets.in_words(inputs[again])]),
            np.append(codes, codes[again]),
            graded=self.targets == "graded",
            hidden_layer_sizes=self.n_hidden,
            alpha=self.alpha,
            max_iter=self.max_iter or min(max(100, isqrt(9 * len(codes))), 500),
            random_state=rng,
        )
        self.hidden_weights_, self.hidden_biases_ = network.hidden_weights, network.hidden_biases
        self.output_weights_, self.output_biases_ = network.output_weights, network.output_biases
        members = [np.flatnonzero(codes == code) for code in range(len(self.classes_))]
        self.class_means_ = np.array([inputs[rows].mean(axis=0) for rows in members])
        sample = np.concatenate(
            [rows[:: len(rows) // _ROWS_FOR_IMPORTANCES + 1] for rows in members]
        )
        weights = np.bincount(self._encoder.sources, np.abs(self._trace(inputs[sample])[2]).sum(0))
        self.feature_importances_ = weights / (weights.sum() or 1)

    def _read_rows(self, X: Rows, *, reset: bool = False) -> WordedRows:
        """Encode rows, in which a column of numbers may hold `WORDS`."""
        if not reset:
            self._encoder.places(X)  # A lenient reading would pass over an absent column.
        encoded = self._encode(X, reset=reset, lenient=True)
        words = np.full(encoded.values.shape, NO_WORD, np.int8)
        for index, rows in encoded.words.items():
            texts, feature = encoded.texts[index], self._encoder.features[index]
            words[rows, index] = spelled_words(texts)[texts.indices[rows]]
            if len(faulty := rows[words[rows, index] == NO_WORD]):
                problem = f"is not a {feature.kind}, nor {listing(WORDS, last=' or ')}. Correct it."
                row = int(faulty[0])
                raise CellError(row, feature.name, f"{texts[row]!r:.40} {problem}")
        if not reset:
            self._warn_of_unscaled(encoded.values)
            self._encoder.warn_of_new_categories(encoded)
        return WordedRows(encoded.values, words)

    def _warn_of_unscaled(self, values: np.ndarray) -> None:
        for index in np.flatnonzero(np.isnan(self.ranges_[:, 0]) & self._sets.graded):
            if not np.isnan(values[:, index]).all():
                name = self._encoder.features[index].name
                problem = f"Column {name!r} had no numbers in the fit, so they count as gaps."
                warnings.warn(problem, stacklevel=5)

    def _blocks(self, given: WordedRows) -> Iterator[tuple[WordedRows, np.ndarray]]:
        for part in spans(len(given.values), _ENTRIES_A_BLOCK // len(self._sets.owners) + 1):
            yield given.take(part), self._sets.memberships(given.take(part))

    def _logits(self, X: Rows) -> np.ndarray:
        blocks = self._blocks(self._read_rows(X))
        return np.vstack([self._network.logits(inputs) for _, inputs in blocks])

    def _probabilities(self, logits: np.ndarray) -> np.ndarray:
        return softmax(log_expit(logits) if self.targets == "graded" else logits, axis=1)

    @derived
    def _sets(self) -> Sets:
        return Sets(self._encoder.features, self.ranges_, self.bends_)

    @derived
    def _network(self) -> Network:
        return Network(
            self.hidden_weights_, self.hidden_biases_, self.output_weights_, self.output_biases_
        )

    def _check_state(self) -> None:
        super()._check_state()
        n_sets = len(self._sets.owners)
        if len(self.ranges_) != len(self.encoding_) or not 0 < n_sets == len(self.hidden_weights_):
            raise InputError("the weights do not match the columns")
        require((self.bends_ > 0).all(), "bends_")
        require(len(self.classes_) > 1, "classes_")
