"""The classifier."""

import math
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Annotated, ClassVar, Literal

import numpy as np
from scipy.special import logit, logsumexp, softmax
from sklearn.base import ClassifierMixin

from lattinet._base import Array, Count, Jobs, Labels, Seed, derived
from lattinet._base.parameters import Range
from lattinet._base.state import Field, require
from lattinet._base.validation import Rows
from lattinet._kernels.budget import ensure_room
from lattinet._text import listing
from lattinet.columns import Encoded
from lattinet.columns.targets import read_classes, weigh_classes
from lattinet.errors import InputError
from lattinet.tables._explanations import Prediction
from lattinet.tables.learners.boxes import BoxEnsemble
from lattinet.tables.learners.losses import LogLoss
from lattinet.tables.learners.part import Task
from lattinet.tables.learners.trees import Effort
from lattinet.tables.predict._base import Predictor
from lattinet.tables.predict._ensemble import AnyPart
from lattinet.tables.predict._monotone import Monotonic
from lattinet.tables.predict._reasons import account_for, notable, strongest, word_label
from lattinet.tables.predict._upgrades import classifier_from_1, parts_from_2
from lattinet.tables.predict._validation import validate

ClassWeight = Literal["balanced"] | dict[Hashable, Annotated[float, Range(0)]] | None

_FAVOURING, _OPPOSING = 3, 1  # The most columns of each kind that a reason names.
_SUSPECTS = 10  # Columns that are tried as pivots.
_LEAST_EFFECT = 0.02  # In log odds: half a point of probability at most.
_TIE = 1e-12  # A probability that equals the threshold reaches it, despite rounding.
# In log odds. No part's scores span this much, so a class without weight is never the answer.
_NO_CHANCE = -1000.0
# Past a few rows the other parts carry a blend, which is as good with this fraction of the members,
# each of this many boxes. The full number would take half its time and most of its file.
_FEW_ROWS, _BLENDED_MEMBERS, _BLENDED_BOXES = 2000, 0.4, 500
_BLENDED_REGION = 96  # The most boxes that a row meets in a member. Answering slows with them.


class LatticeClassifier(ClassifierMixin, Predictor):
    """Predicts a label from a table as it comes, and says which columns decided.

    The log odds are a blend of three parts, each a set of rules over bounds. The "cells" are boxes
    around rows of one class, the "rules" are boosted conditions such as `a > 3 and b in {x, y}`,
    and the "fuzzy" rules have Gaussian sets. The blend is fitted to each part's answers for rows
    that it never saw, which also calibrates the probabilities.

    Columns need no scaling. Labels are taken as categories, free text is learned from its words
    and letters, values may be missing, and a date gives a level, a season and a calendar, which
    are forecast past the last one.

    Parameters
    ----------
    n_members : int
        The number of small memories in the cells part. More are a little more accurate, and slower.
        A blend on over 2,000 rows uses two fifths of them, and any blend keeps only those it needs.
    parts : tuple of str
        Which of cells, rules and fuzzy to blend. The cells alone are the fastest.
    class_weight : "balanced", dict or None
        How much a row of each class counts. With balanced, every class counts the same in all.
    monotonic_cst : dict, array-like or None
        For each column, by name or in order: 1 if a higher value must never lower the second
        class's probability, -1 if it must never raise it, or 0. This holds for every row and any
        value, and needs two classes.
    text_features : list or None
        The names or positions of columns to read as free text, besides those found to be so.
    random_state : int, RandomState or None
        The seed.
    n_jobs : int or None
        The number of threads. None is all cores.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of `predict_proba`'s columns.
    baseline_ : ndarray
        Each class's log odds before any column is known. See `contributions`.
    held_out_score_ : float
        The accuracy on held-out rows. With a date column, they are later than the level's rows.
    feature_importances_ : ndarray
        How much each column's contribution varies from row to row. They sum to 1.
    parts_, blend_weights_ : list, ndarray
        The fitted parts, and the weight of each.
    categories_ : list
        For each column, its categories, or None if it holds numbers or times.

    References
    ----------
    A cell is the memory W of Ritter, Sussner and Díaz de León, "Morphological associative
    memories" (1998), kept on a few projections. The blend is our own.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> iris = load_iris()
    >>> model = LatticeClassifier(random_state=0).fit(iris.data, iris.target_names[iris.target])
    >>> model.predict([[5.0, 3.4, 1.5, 0.2]]).tolist()
    ['setosa']
    """

    _targets = "labels"
    _explains_any_label = True
    _part_names: ClassVar = "cells", "rules", "fuzzy"
    _upgrades: ClassVar = {1: classifier_from_1, 2: parts_from_2}
    _state: ClassVar[dict[str, Field]] = Predictor._state | {
        "classes_": Labels("outputs"),
        # A version 1 file brings its own, which hide the derived ones.
        "feature_importances_": Array("float64", ("inputs",), optional=True),
    }

    classes_: np.ndarray

    def __init__(
        self,
        n_members: Count = 60,
        *,
        parts: tuple[Literal["cells", "rules", "fuzzy"], ...] = ("cells", "rules", "fuzzy"),
        class_weight: ClassWeight = None,
        monotonic_cst: Monotonic = None,
        text_features: list[str | int] | None = None,
        random_state: Seed = None,
        n_jobs: Jobs = None,
    ) -> None:
        self.n_members = n_members
        self.parts = parts
        self.class_weight = class_weight
        self.monotonic_cst = monotonic_cst
        self.text_features = text_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def predict(self, X: Rows) -> np.ndarray:
        """Give each row's most probable label."""
        best = self._scores(self._values(X)).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Rows) -> np.ndarray:
        """Give rows by `classes_`: the probability of each."""
        return softmax(self._scores(self._values(X)), axis=1)

    @property
    def baseline_(self) -> np.ndarray:
        """Each class's log odds before any column is known."""
        return self._baseline - self._baseline.max()

    def contributions(
        self, X: Rows, label: Hashable | None = None, *, as_frame: bool = False
    ) -> Rows:
        """Give rows by columns by `classes_`: what each value adds to each class's log odds.

        The softmax of `baseline_` plus their sum over the columns is `predict_proba`. A value's
        contributions to the classes sum to zero.

        Parameters
        ----------
        X : table
            The rows.
        label : class or None
            Give rows by columns, for this class alone. Of two classes, they add to its log odds
            against the other, which start from the difference of the two in `baseline_`.
        as_frame : bool
            Give one class's as a data frame, with the columns' names and `X`'s index. Of two
            classes, the default `label` is the second.
        """
        if label is None and as_frame and len(self.classes_) <= 2:
            label = self.classes_[-1]
        if label is None and not as_frame:
            return self._contributions(self._values(X))
        own, every = self._place(label), self._contributions(self._values(X))
        table = every[..., own] * (2 if len(self.classes_) == 2 else 1)
        return self._as_frame(X, table) if as_frame else table

    def explain(
        self, X: Rows, label: Hashable | None = None, *, threshold: float | None = None
    ) -> list[Prediction]:
        """Give a `Prediction` for each row: its label, and the columns that favour it most.

        Parameters
        ----------
        X : table
            The rows.
        label : class or None
            Give every row's reasons for this class, whichever is the likeliest.
        threshold : float or None
            Answer `label` where its probability is at least this, and elsewhere the likeliest of
            the other classes. Each row then gets the reasons for its answer.
        """
        chosen = None if label is None and threshold is None else self._place(label)
        if threshold is not None and not (isinstance(threshold, Real) and 0 < threshold < 1):
            raise InputError(
                f"threshold is {threshold!r}. Give a probability between 0 and 1, such as 0.3."
            )
        return self._explained(X, partial(self._explain, chosen, threshold))

    def _place(self, label: Hashable | None) -> int:
        if label not in (labels := self.classes_.tolist()):
            raise InputError(f"label is {label!r}. Give one of {listing(map(repr, labels))}.")
        return labels.index(label)

    def _explain(
        self, chosen: int | None, threshold: float | None, encoded: Encoded, rows: slice
    ) -> list[Prediction]:
        values, labels = encoded.values[rows].copy(), self.classes_.tolist()
        if len(labels) == 1:
            only = labels[0], 1.0, None, "it is the only class", (), ()
            return [Prediction(rows.start + place, *only) for place in range(len(values))]
        decide = partial(_with_threshold, chosen, threshold)
        raw, by_class = self._scores(values), self._effects(values)
        scores, each = decide(raw), np.arange(len(values))
        answers, seconds = np.argsort(-scores, axis=1, kind="stable")[:, :2].T
        own = answers if chosen is None or threshold else np.full(len(values), chosen)
        rival = np.where(own == answers, seconds, answers)
        directions = np.zeros(scores.shape)
        directions[each, own], directions[each, rival] = 1, -1
        effects = by_class[each, :, own] - by_class[each, :, rival]
        shown = notable(effects, _LEAST_EFFECT)
        named = strongest(shown, _FAVOURING) | strongest(-shown, _OPPOSING)
        # A feature may turn the answer if its worst usual effect would take most of the margin.
        usual = self._usual_contributions
        reach = effects - (usual.min(axis=0).T[own] - usual.max(axis=0).T[rival])
        margins = scores[each, own] - scores[each, rival]
        accounts = account_for(
            lambda tried: decide(self._scores(tried)),
            self._trials,
            encoded,
            rows,
            text=self._text,
            scores=scores,
            directions=directions,
            effects=shown * named,
            suspects=strongest(~named * (2 * reach - margins[:, None]), _SUSPECTS)
            & (own == answers)[:, None],
        )
        chances, predictions = softmax(raw, axis=1)[each, own].tolist(), []
        names, usual_answer = self._input_names(), decide(self._baseline[None]).argmax()
        for place, account in enumerate(accounts):
            favouring = [cause for cause in account.causes if cause.bound.contribution > 0]
            prediction = Prediction(
                row=rows.start + place,
                label=labels[own[place]],
                probability=chances[place],
                rival=labels[rival[place]],
                reason=word_label(account, is_usual=own[place] == answers[place] == usual_answer),
                bounds=tuple(cause.bound for cause in favouring),
                rival_bounds=tuple(cause.rival for cause in favouring),
                against=tuple(c.bound for c in account.causes if c.bound.contribution < 0),
                pivots=tuple(dict.fromkeys(names[each.source] for each in account.pivots)),
                is_answer=bool(own[place] == answers[place]),
            )
            predictions.append(prediction)
        return predictions

    def _fit_encoded(self, encoded: Encoded, y: Rows, weights: np.ndarray, groups: Rows) -> None:
        self.classes_, labels = read_classes(y, len(weights))
        n_classes = len(self.classes_)
        ensure_room("The scores", len(weights), n_classes, "Is the target really a class?")
        totals = np.bincount(labels, weights, n_classes)
        factors = weigh_classes(self.class_weight, self.classes_, totals)
        task = self._task(encoded, labels, weights * (factors > 0)[labels], groups, self._loss)
        # Weighting a whole class by k multiplies its odds by k, and nothing else. So the parts
        # learn from classes of equal mean weight, which wastes no rows, and the shift comes after.
        assert task.weights is not None
        sizes = np.bincount(task.targets, minlength=n_classes)
        means = np.bincount(task.targets, task.weights, n_classes) / sizes.clip(1)
        balanced = replace(task, weights=task.weights / means[task.targets])
        held_out, backtest = self._learn_task(balanced)
        with np.errstate(divide="ignore"):
            shifts = np.log(means) + np.log(factors)
        shifts = (shifts - shifts.max()).clip(_NO_CHANCE)
        self._shift_scores(shifts)
        weighted = replace(task, weights=task.weights * factors[task.targets])
        backtest = backtest and backtest._replace(scores=backtest.scores + shifts)
        self._validations = validate(weighted, held_out + shifts, backtest)

    def _fit_part(self, name: str, task: Task, effort: Effort) -> tuple[AnyPart, np.ndarray]:
        if name != "cells":
            return super()._fit_part(name, task, effort)
        task = task.without(task.monotone)  # Nearness to a box rises and falls with a value.
        if len(self.parts) == 1:
            # A trend is fitted to every row's held-out score.
            has_times = any(feature.kind == "time" for feature in self._encoder.features)
            return BoxEnsemble.fit(task, self.n_members, score_all=has_times)
        if len(task.targets) <= _FEW_ROWS:
            return BoxEnsemble.fit(task, self.n_members, region_boxes=_BLENDED_REGION)
        n_members = math.ceil(_BLENDED_MEMBERS * self.n_members)
        return BoxEnsemble.fit(
            task, n_members, most_boxes=_BLENDED_BOXES, region_boxes=_BLENDED_REGION
        )

    @derived
    def _loss(self) -> LogLoss:
        return LogLoss(len(self.classes_))

    @property
    def _cells(self) -> BoxEnsemble | None:
        return next((part for part in self._ensemble.parts if isinstance(part, BoxEnsemble)), None)

    def _centred(self, changes: np.ndarray) -> np.ndarray:
        return changes - changes.mean(axis=-1, keepdims=True)

    def _describe(self) -> list[str]:
        blend, *rest = super()._describe()
        signs = self._describe_signs(f"the probability of {self.classes_[-1]}")
        return [blend, f"Classes: {listing(self.classes_)}.", *signs, *rest]

    def _check_state(self) -> None:
        require(len(self.classes_), "classes_")
        super()._check_state()
        if (sizes := self.__dict__.get("feature_importances_")) is not None:
            require(((sizes >= 0) & (sizes < 2)).all(), "feature_importances_")


def _with_threshold(chosen: int | None, threshold: float | None, scores: np.ndarray) -> np.ndarray:
    """Move one class's score, so that it is the greatest just where its chance reaches a level."""
    if chosen is None or threshold is None:
        return scores
    others, moved = np.delete(scores, chosen, axis=1), scores.copy()
    lead = scores[:, chosen] - logsumexp(others, axis=1) - logit(threshold)
    moved[:, chosen] = others.max(axis=1) + lead + _TIE
    return moved
