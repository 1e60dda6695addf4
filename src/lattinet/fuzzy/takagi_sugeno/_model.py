"""The Takagi-Sugeno regressor."""

from functools import partial
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import check_random_state

from lattinet._base import Array, Count, Range, Seed, Value
from lattinet._base.state import Field
from lattinet._base.validation import Rows
from lattinet._kernels.budget import ensure_room
from lattinet._kernels.threads import spans
from lattinet._text import count
from lattinet.columns import TableModel
from lattinet.columns.targets import read_numbers, read_weights, tame
from lattinet.fuzzy.takagi_sugeno._solvers import N_STARTS, adam, descend, first_system
from lattinet.fuzzy.takagi_sugeno._system import Examples, System, powers_of
from lattinet.fuzzy.takagi_sugeno._wording import FuzzyRule, GaussianSet, GradedSet
from lattinet.tables.learners.losses import Units
from lattinet.tables.learners.part import Task, require
from lattinet.tables.predict._training import make_task

_MOST_LEVELS = 16  # Of a category, that get a grade of their own.
_NUMBER = -1  # In place of a level's code, for an input that is a feature's own value.
_FARTHEST = 1e6  # Spreads. Squares of more would lose the centres to rounding.
_BLOCK_ROWS = 4096
_DESCRIBED_RULES = 8


class TakagiSugenoRegressor(RegressorMixin, TableModel):
    """Predicts a number by a few fuzzy rules with Gaussian sets, which can be read.

    Rule i is "if x_1 is A_1i and x_2 is A_2i ... then y is c_i". With centres a and reciprocal
    widths b, it fires with the strength h_i, and the answer is the weighted mean ::

        h_i(x) = exp(-sum over l of (x_l - a_li)^2 b_li^2)        y(x) = sum(c_i h_i) / sum(h_i)

    Columns need no scaling. A category has a grade for each of its common levels, and a missing
    cell is left out of the product. `LatticeRegressor` is more accurate, and has no rules to read.

    Parameters
    ----------
    n_rules : int
        The number of rules.
    solver : {"adam", "gradient"}
        "adam" stops on held-out rows, and drops the sets that a rule does not need. "gradient" is
        the paper's batch descent at a constant rate, where y is the mean plus sum(c_i h_i).
    learning_rate : float or None
        The step, on standardised columns and the mean loss. None is 0.04 for "adam", and for
        "gradient" the largest power of two, from 8 down, at which the loss never rises.
    max_iter : int
        The most steps.
    random_state : int, RandomState or None
        The seed.

    Attributes
    ----------
    loss_curve_ : ndarray
        Half the mean squared error on the training rows: at the start, and then after every step
        of "gradient", or every 20 steps of "adam".
    learning_rate_ : float
        The step that was used.
    intercept_ : float
        The mean of the target.

    References
    ----------
    Wu, Li, Yang and Liu, "A modified gradient-based neuro-fuzzy learning algorithm and its
    convergence" (Information Sciences 180, 2010). The formulas are reconstructed from its
    abstract, and the defaults are our own.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.linspace(0, 6, 200)[:, None]
    >>> model = TakagiSugenoRegressor(4, random_state=0).fit(X, np.sin(X[:, 0]))
    >>> round(model.score(X, np.sin(X[:, 0])), 2)
    1.0
    """

    _takes_weights = True
    _fixed_by_fit = ("solver",)
    _state: ClassVar[dict[str, Field]] = TableModel._state | {
        "inputs_": Array("int32", (2, "sets")),  # Each input's feature, and its level or `_NUMBER`.
        "input_scaling_": Array("float64", (2, "sets")),  # Means and spreads.
        "parameters_": Array("float64", ("rules", "parameters")),
        "rule_shares_": Array("float64", ("rules",)),
        "intercept_": Value(float),
        "scale_": Value(float),
        "loss_curve_": Array("float64", ("losses",)),
        "learning_rate_": Value(float),
        "n_iter_": Value(int),
    }

    def __init__(
        self,
        n_rules: Annotated[int, Range(1, 10_000)] = 16,
        solver: Literal["adam", "gradient"] = "adam",
        *,
        learning_rate: Annotated[float, Range(0, 1000, strict=True)] | None = None,
        max_iter: Count = 2000,
        random_state: Seed = None,
    ) -> None:
        self.n_rules = n_rules
        self.solver = solver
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
        values, system = self._encode(X).values, self._system
        blocks = (self._powers(values[rows]) for rows in spans(len(values), _BLOCK_ROWS))
        answers = np.concatenate([system.answers(system.firing(powers)) for powers in blocks])
        return self.intercept_ + self.scale_ * answers

    def rules(self) -> list[FuzzyRule]:
        """Give the rules, those that fire most first. Each prints as a sentence."""
        system, target = self._system, self._output_names(1)[0]
        offset = self.intercept_ if system.normalized else 0.0
        return [
            FuzzyRule(
                sets=self._sets(system, int(rule)),
                target=target,
                consequent=float(offset + self.scale_ * system.consequents[rule]),
                share=float(self.rule_shares_[rule]),
                adds=not system.normalized,
            )
            for rule in np.argsort(-self.rule_shares_, kind="stable")
        ]

    def _sets(self, system: System, rule: int) -> tuple[GaussianSet | GradedSet, ...]:
        a, b = system.centres[rule], np.abs(system.sharpness[rule])
        (sources, codes), (means, spreads) = self.inputs_, self.input_scaling_
        sets: list[GaussianSet | GradedSet] = []
        for source in np.unique(sources[b > 0]):
            feature, own = self._encoder.features[source], np.flatnonzero(sources == source)
            if feature.kind != "category":
                (i,) = own
                effect = b[i] ** 2 * (2 + 4 * a[i] ** 2) ** 0.5  # As if the column were normal.
                centre, width = float(means[i] + spreads[i] * a[i]), float(spreads[i] / b[i])
                sets.append(GaussianSet(feature.name, centre, width, float(effect), feature))
                continue
            indicators = (np.eye(len(own) + 1, len(own)) - means[own]) / spreads[own]
            gaps = indicators[:, None] - system.centres[:, own]
            by_rule = -((gaps * system.sharpness[:, own]) ** 2).sum(axis=2)
            # A mean cancels any factor that the rules share, so each level's best rule gets a 1.
            logs = by_rule[:, rule] - by_rule.max(axis=1) * system.normalized
            shares = np.append(means[own], max(1 - means[own].sum(), 0))
            effect = (shares * (logs - (shares * logs).sum()) ** 2).sum() ** 0.5
            *grades, otherwise = np.exp(logs).tolist()
            named = dict(zip((feature.levels[code] for code in codes[own]), grades, strict=True))
            sets.append(GradedSet(feature.name, named, otherwise, float(effect)))
        return tuple(sorted(sets, key=lambda each: -each.effect))

    def _fit(
        self, X: Rows, y: ArrayLike, *, reset: bool, sample_weight: ArrayLike | None = None
    ) -> None:
        values = self._encode(X, reset=True).values
        targets, weights = read_numbers(y, len(values)), read_weights(sample_weight, len(values))
        self._name_targets(y)
        targets = tame(targets, weights)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31, size=4))
        task = make_task(
            values, self._encoder.features, targets, weights, n_classes=0, rng=rng, n_jobs=1
        )
        self._choose_inputs(task)
        width = max(3 * self.inputs_.shape[1], self.n_rules if self.solver == "gradient" else 0)
        ensure_room("The training table", len(task.targets), width, "Fit a sample of the rows.")
        units = Units.of(task)
        self.intercept_, self.scale_ = float(units.offsets[0]), units.scale
        scaled = (task.targets - self.intercept_) / (units.scale or 1)
        examples = Examples(self._powers(task.values), scaled, task.unit_weights())
        first = partial(first_system, examples, self.n_rules, rng)
        if self.solver == "adam":
            starts = [first(normalized=True) for _ in range(N_STARTS)]
            splits = [task.split(fold) for fold in range(task.n_folds)]
            trained = adam(starts, examples, splits, self.learning_rate, self.max_iter, rng)
        else:
            trained = descend(first(normalized=False), examples, self.learning_rate, self.max_iter)
        self.parameters_, self.n_iter_ = trained.system.parameters, trained.n_steps
        self.learning_rate_ = float(trained.rate)
        with np.errstate(over="ignore"):
            self.loss_curve_ = np.array(trained.losses) * units.scale * units.scale
        sample = examples.take(rng.permutation(len(scaled))[:_BLOCK_ROWS])
        firing = np.einsum("nr,n->r", trained.system.firing(sample.powers), sample.weights)
        self.rule_shares_ = firing / (firing.sum() or 1)

    def _choose_inputs(self, task: Task) -> None:
        """Take each feature that varies: a number itself, or a category's commonest levels."""
        inputs, scaling, weights = [], [], task.unit_weights()
        for index, (feature, column) in enumerate(zip(task.features, task.values.T, strict=True)):
            known, shares = column[column == column], weights[column == column]
            if not len(known) or known.min() == known.max():
                continue
            if feature.kind == "category":
                totals = np.bincount(known.astype(np.intp) + 1, shares)[1:] / shares.sum()
                common = np.argsort(-totals, kind="stable")[:_MOST_LEVELS]
                inputs += [(index, code) for code in common if totals[code]]
                scaling += [(totals[code], 1.0) for code in common if totals[code]]
            else:
                size = np.abs(known).max()  # Squares of 1e200 would overflow.
                mean = np.average(known / size, weights=shares)
                spread = np.average((known / size - mean) ** 2, weights=shares) ** 0.5
                inputs.append((index, _NUMBER))
                scaling.append((mean * size, spread * size or size))
        self.inputs_ = np.array(inputs, np.int32).reshape(-1, 2).T.copy()
        self.input_scaling_ = np.array(scaling, np.float64).reshape(-1, 2).T.copy()

    def _powers(self, values: np.ndarray) -> np.ndarray:
        (sources, codes), (means, spreads) = self.inputs_, self.input_scaling_
        cells = values[:, sources]
        cells = np.where((codes == _NUMBER) | np.isnan(cells), cells, cells == codes)
        with np.errstate(over="ignore"):
            return powers_of(((cells - means) / spreads).clip(-_FARTHEST, _FARTHEST))

    @property
    def _system(self) -> System:
        self._check_fitted()
        return System(self.parameters_, self.solver == "adam")

    def _describe(self) -> list[str]:
        rules = self.rules()
        shown = [f"{rule.share:.0%}: {rule}" for rule in rules[:_DESCRIBED_RULES]]
        rest = [f"And {len(rules) - len(shown):,} more."] if len(rules) > len(shown) else []
        form = "mean" if self.solver == "adam" else f"sum, added to {self.intercept_:.6g}"
        return [
            f"{count(len(rules), 'rule')}, each shown with its share of the firing. "
            f"The answer is their weighted {form}.",
            *shown,
            *rest,
            *self._describe_columns(),
        ]

    def _check_state(self) -> None:
        super()._check_state()
        features, (sources, codes) = self._encoder.features, self.inputs_.tolist()
        for source, code in zip(sources, codes, strict=True):
            require(0 <= source < len(features), "inputs_")
            is_level = 0 <= code < len(features[source].levels)
            is_alone = code == _NUMBER and sources.count(source) == 1
            require(is_level if features[source].kind == "category" else is_alone, "inputs_")
        spreads = self.input_scaling_[1]
        require(np.isfinite(self.input_scaling_).all() and (spreads > 0).all(), "input_scaling_")
        fits = len(self.parameters_) and self.parameters_.shape[1] == 2 * len(sources) + 1
        require(fits and np.isfinite(self.parameters_).all(), "parameters_")
        require(np.isfinite([self.intercept_, self.scale_]).all(), "scale_")
