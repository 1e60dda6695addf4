"""The Takagi-Sugeno regressor."""

from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import check_random_state

from lattinet._base import Array, Count, Range, Seed, Value
from lattinet._base.state import Field, Saved, require
from lattinet._base.validation import Rows
from lattinet._holdout import training_rows
from lattinet._kernels.budget import ensure_room
from lattinet._kernels.threads import spans
from lattinet._text import count
from lattinet.columns import TableModel
from lattinet.columns.scaling import LEVEL, LINEAR, Input, Moments, Scaling, common_levels
from lattinet.columns.targets import read_numbers, read_weights, tame
from lattinet.fuzzy.takagi_sugeno._solvers import SAMPLE_ROWS, descend, first_system, lbfgs
from lattinet.fuzzy.takagi_sugeno._system import Examples, System, Terms
from lattinet.fuzzy.takagi_sugeno._wording import FuzzyRule, GaussianSet, GradedSet, LinearTerm

_SIZES = 1, 2, 4, 8, 16  # The numbers of rules to choose from. More could not be read.
_N_FOLDS = 4
_MOST_LEVELS = 16  # Of a category, that get a grade of their own.
_FARTHEST = 1e6  # Standard deviations. Squares of more would lose the centres to rounding.
_DESCRIBED_RULES = 8


def _from_2(saved: Saved) -> Saved:
    """Version 2 had one array for each record, a code of -1 for a number, and Adam."""
    parameters, state = dict(saved.parameters), dict(saved.state)
    inputs = zip(*state.pop("inputs_").tolist(), *state.pop("input_scaling_").tolist(), strict=True)
    state["_scaling"] = Scaling.from_inputs(
        Input(column, LINEAR if code < 0 else LEVEL, code, offset=offset, scale=scale)
        for column, code, offset, scale in inputs
    )
    width, normalized = len(state["_scaling"].kinds), parameters["solver"] == "adam"
    a, b, c = np.hsplit(state.pop("parameters_"), [width, 2 * width])
    state["_system"] = System(a, b, c, normalized)
    return Saved(parameters | ({"solver": "lbfgs"} if normalized else {}), state)


class TakagiSugenoRegressor(RegressorMixin, TableModel):
    """Predicts a number by a few fuzzy rules with Gaussian sets, which can be read.

    Rule i is "if x_1 is A_1i and x_2 is A_2i ... then y is f_i(x)". With centres a and reciprocal
    widths b, it fires with the strength h_i, and the answer is the weighted mean ::

        h_i(x) = exp(-sum over l of (x_l - a_li)^2 b_li^2)        y(x) = sum(f_i h_i) / sum(h_i)

    Columns need no scaling. A category has a grade for each of its common levels, and a missing
    value is left out of the product. `LatticeRegressor` is more accurate, and has no rules to read.

    Parameters
    ----------
    n_rules : int or None
        The number of rules. None takes the fewest of 1, 2, 4, 8 and 16 that do about as well as
        any on held-out rows, and 16 for "gradient".
    solver : {"lbfgs", "gradient"}
        "lbfgs" stops on held-out rows, and drops the sets that a rule does not need. "gradient" is
        the paper's batch descent at a constant rate, where y is the mean plus sum(f_i h_i).
    order : {0, 1}
        With 0, each f_i is a constant. With 1 it is linear in the columns, as in ANFIS.
    learning_rate : float or None
        The step of "gradient", on standardised columns and the mean loss. None is the largest
        power of two, from 8 down, at which the loss never rises.
    max_iter : int
        The most steps.
    random_state : int, RandomState or None
        The seed.

    Attributes
    ----------
    n_rules_ : int
        The number of rules.
    loss_curve_ : ndarray
        Half the mean squared error on the training rows, at the start and after every step.
    learning_rate_ : float or None
        The step that "gradient" used.
    intercept_ : float
        The mean of the target.

    References
    ----------
    Wu, Li, Yang and Liu, "A modified gradient-based neuro-fuzzy learning algorithm and its
    convergence" (Information Sciences 180, 2010). The formulas are reconstructed from its
    abstract, and the defaults are our own.

    Jang, "ANFIS: adaptive-network-based fuzzy inference system" (IEEE Transactions on Systems,
    Man, and Cybernetics 23, 1993).

    Examples
    --------
    >>> import numpy as np
    >>> X = np.linspace(0, 6, 200)[:, None]
    >>> model = TakagiSugenoRegressor(4, random_state=0).fit(X, np.sin(X[:, 0]))
    >>> round(model.score(X, np.sin(X[:, 0])), 2)
    1.0
    """

    _takes_weights = True
    _fixed_by_fit = ("solver", "order")
    _upgrades: ClassVar = {2: _from_2}
    _state: ClassVar[dict[str, Field]] = TableModel._state | {
        "_scaling": Value(Scaling),
        "_system": Value(System),
        "rule_shares_": Array("float64", ("rules",)),
        "intercept_": Value(float, finite=True),
        "scale_": Value(float, finite=True),
        "loss_curve_": Array("float64", ("losses",)),
        "learning_rate_": Value(float, optional=True),
        "n_iter_": Value(int),
    }

    def __init__(
        self,
        n_rules: Annotated[int, Range(1, 10_000)] | None = None,
        solver: Literal["lbfgs", "gradient"] = "lbfgs",
        *,
        order: Annotated[int, Range(0, 1)] = 0,
        learning_rate: Annotated[float, Range(0, 1000, strict=True)] | None = None,
        max_iter: Count = 2000,
        random_state: Seed = None,
    ) -> None:
        self.n_rules = n_rules
        self.solver = solver
        self.order = order
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(  # type: ignore[override]
        self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from the rows of `X`. Only the weights' ratios count, and 0 leaves a row out."""
        return self._learn(X, y, reset=True, sample_weight=sample_weight)

    def predict(self, X: Rows) -> np.ndarray:
        """Give each row's answer."""
        values = self._encode(X).values
        blocks = (self._inputs(values[rows]) for rows in spans(len(values), SAMPLE_ROWS))
        answers = np.concatenate([self._system.answers(Terms.of(inputs)) for inputs in blocks])
        return self.intercept_ + self.scale_ * answers

    @property
    def n_rules_(self) -> int:
        """The number of rules."""
        self._check_fitted()
        return len(self.rule_shares_)

    def rules(self) -> list[FuzzyRule]:
        """Give the rules, those that fire most first. Each prints as a sentence."""
        self._check_fitted()
        system, target = self._system, self._output_names(1)[0]
        offset = self.intercept_ if system.normalized else 0.0
        return [
            FuzzyRule(
                sets=self._sets(rule),
                target=target,
                consequent=float(offset + self.scale_ * system.consequents[rule, 0]),
                share=float(self.rule_shares_[rule]),
                adds=not system.normalized,
                terms=self._terms(rule),
            )
            for rule in np.argsort(-self.rule_shares_, kind="stable").tolist()
        ]

    def _sets(self, rule: int) -> tuple[GaussianSet | GradedSet, ...]:
        system, scaling = self._system, self._scaling
        a, b = system.centres[rule], np.abs(system.sharpness[rule])
        means, scales = scaling.offsets, scaling.scales
        sets: list[GaussianSet | GradedSet] = []
        for column in np.unique(scaling.columns[b > 0]):
            feature, own = self._encoder.features[column], np.flatnonzero(scaling.columns == column)
            if feature.kind != "category":
                (i,) = own
                effect = b[i] ** 2 * (2 + 4 * a[i] ** 2) ** 0.5  # As if the column were normal.
                centre, width = float(means[i] + scales[i] * a[i]), float(scales[i] / b[i])
                sets.append(GaussianSet(feature.name, centre, width, float(effect), feature))
                continue
            indicators = (np.eye(len(own) + 1, len(own)) - means[own]) / scales[own]
            apart = indicators[:, None] - system.centres[:, own]
            by_rule = -((apart * system.sharpness[:, own]) ** 2).sum(axis=2)
            # A mean cancels any factor common to the rules, so each level's best rule gets a 1.
            logs = by_rule[:, rule] - by_rule.max(axis=1) * system.normalized
            frequencies = np.append(means[own], max(1 - means[own].sum(), 0))
            effect = Moments.of(logs[:, None], frequencies).deviations[0]
            *grades, otherwise = np.exp(logs).tolist()
            levels = (feature.levels[code] for code in scaling.codes[own])
            named = dict(zip(levels, grades, strict=True))
            sets.append(GradedSet(feature.name, named, otherwise, float(effect)))
        return tuple(sorted(sets, key=lambda each: -each.effect))

    def _terms(self, rule: int) -> tuple[LinearTerm, ...]:
        terms, slopes = [], (self.scale_ * self._system.consequents[rule, 1:]).tolist()
        for each, slope in zip(self._scaling.inputs(), slopes, strict=False):
            feature = self._encoder.features[each.column]
            level = feature.levels[each.code] if each.kind == LEVEL else None
            effect = abs(slope) * (1 if level is None else (each.offset * (1 - each.offset)) ** 0.5)
            if effect:
                slope /= each.scale
                terms.append(LinearTerm(feature.name, level, slope, each.offset, effect, feature))
        return tuple(sorted(terms, key=lambda each: -each.effect))

    def _fit(
        self, X: Rows, y: ArrayLike, *, reset: bool, sample_weight: ArrayLike | None = None
    ) -> None:
        values = self._encode(X, reset=True).values
        targets, weights = read_numbers(y, len(values)), read_weights(sample_weight, len(values))
        self._name_targets(y)
        targets = tame(targets, weights)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31, size=4))
        rows, weights, _, folds = training_rows(
            values, self._encoder.features, targets, weights, n_folds=_N_FOLDS, rng=rng
        )
        values, targets, weights = values[rows], targets[rows], weights / weights.mean()
        self._scaling = self._choose_inputs(values, weights)
        sizes = _SIZES if self.n_rules is None else (self.n_rules,)
        width = max(3 * len(self._scaling.kinds), sizes[-1])
        ensure_room("The training table", len(rows), width, "Fit a sample of the rows.")
        _, self.intercept_, self.scale_ = np.ravel(Moments.of(targets[:, None], weights)).tolist()
        scaled = (targets - self.intercept_) / (self.scale_ or 1)
        examples = Examples(self._inputs(values), scaled, weights)
        if self.solver == "lbfgs":
            trained = lbfgs(examples, folds, sizes, self.order, self.max_iter, rng)
        else:
            start = first_system(examples, sizes[-1], self.order, rng, normalized=False)
            trained = descend(start, examples, self.learning_rate, self.max_iter)
        self._system, losses, self.learning_rate_ = trained
        self.n_iter_ = len(losses) - 1
        with np.errstate(over="ignore"):
            self.loss_curve_ = np.array(losses) * self.scale_ * self.scale_
        sample = examples.take(rng.permutation(len(rows))[:SAMPLE_ROWS])
        firing = np.einsum("rn,n->r", self._system.firing(Terms.of(sample.inputs)), sample.weights)
        self.rule_shares_ = firing / (firing.sum() or 1)

    def _choose_inputs(self, values: np.ndarray, weights: np.ndarray) -> Scaling:
        """Take each feature that varies: a number itself, or a category's commonest levels."""
        inputs = []
        for column in np.flatnonzero(Moments.of(values).deviations).tolist():
            if self._encoder.features[column].kind == "category":
                codes = common_levels(values[:, column], _MOST_LEVELS, weights=weights)
                inputs += [Input(column, LEVEL, code) for code in codes]
            else:
                inputs.append(Input(column))
        scaling = Scaling.from_inputs(inputs).standardized(values, weights, keep_gaps=True)
        scaling.scales[scaling.kinds == LEVEL] = 1  # Or a rare level would lie far from all rules.
        return scaling

    def _inputs(self, values: np.ndarray) -> np.ndarray:
        return self._scaling.of(values, _FARTHEST, np.float64, keep_gaps=True)

    def _describe(self) -> list[str]:
        rules = self.rules()
        shown = [f"{rule.share:.0%}: {rule}" for rule in rules[:_DESCRIBED_RULES]]
        rest = [f"And {len(rules) - len(shown):,} more."] if len(rules) > len(shown) else []
        form = "mean" if self._system.normalized else f"sum, added to {self.intercept_:.6g}"
        return [
            f"{count(len(rules), 'rule')}, each shown with its share of the firing. "
            f"The answer is their weighted {form}.",
            *shown,
            *rest,
            *self._describe_columns(),
        ]

    def _check_state(self) -> None:
        super()._check_state()
        features, scaling, system = self._encoder.features, self._scaling, self._system
        scaling.check([len(feature.levels) for feature in features])
        kinds = np.array([LEVEL if each.kind == "category" else LINEAR for each in features])
        numbers = scaling.columns[scaling.kinds == LINEAR]
        require(np.array_equal(scaling.kinds, kinds[scaling.columns]), "_scaling")
        require(len(set(numbers)) == len(numbers), "_scaling")
        width = len(scaling.kinds)
        shapes = system.centres.shape[1], system.consequents.shape[1]
        require(len(system.centres) and shapes == (width, 1 + self.order * width), "_system")
