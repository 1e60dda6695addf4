"""The base of every estimator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from lattinet._base.parameters import check_parameters
from lattinet._base.state import Field, Labels, Saved, Value, build_state, export
from lattinet._base.validation import (
    Rows,
    Table,
    check_same_length,
    check_table,
    column_names,
    mismatched_names,
    mismatched_width,
    require_target,
)
from lattinet._interrupts import interruptible
from lattinet._spelling import Notation
from lattinet._text import printable
from lattinet.errors import InputError

T = TypeVar("T")
Command = Literal["recall", "predict", "check", "repair"]

_COMMON_STATE: dict[str, Field] = {
    "n_features_in_": Value(int),
    "feature_names_in_": Labels("inputs", optional=True),
    "target_names_in_": Labels("targets", optional=True),
    "image_shape_": Value(list, optional=True),
    # The fields of `Notation`.
    "missing_in_": Value(list[str], optional=True),
    "units_in_": Value(dict, optional=True),
    "marks_in_": Value(dict, optional=True),
    "booleans_in_": Value(list[str], optional=True),
}


@dataclass(frozen=True)
class Provenance:
    """What a reader knows about rows from files, and a bare array cannot carry to a model."""

    names: Sequence[str] | None = None
    target_names: Sequence[str] = ()
    image_shape: Sequence[int] | None = None
    row_names: Sequence[str] | None = None  # Each image's file.
    notation: Notation = field(default_factory=Notation)


class derived(Generic[T]):
    """A property worked out from the learned state, kept until the next fit, and never saved."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute, self.name, self.__doc__ = compute, compute.__name__, compute.__doc__

    def __get__(self, model: Any, owner: type) -> T:
        if model is None:
            return self  # type: ignore[return-value]
        if self.name not in model.__dict__.get("_cache", ()):
            model._check_fitted()
            model._cache[self.name] = self.compute(model)
        return model._cache[self.name]


class Model(BaseEstimator):
    """A scikit-learn estimator whose fit either succeeds or changes nothing.

    A subclass declares `_state`, and writes `_fit` and `_describe`. `_fit` replaces the attributes
    in `_state` and never writes into their arrays, so that a failure can be rolled back.
    """

    _state: ClassVar[dict[str, Field]] = {}
    # By format version, the function that rewrites a saved model as the next version. Those of
    # a class's bases run too, after its own.
    _upgrades: ClassVar[dict[int, Callable[[Saved], Saved]]] = {}
    # The parameters that give the state its meaning. Changing one calls for a new fit.
    _fixed_by_fit: ClassVar[tuple[str, ...]] = ()

    # What the model can do. The command line reads these, and nothing else about its class.
    _takes_missing: ClassVar[bool] = False
    _takes_text: ClassVar[bool] = False  # Categories and times, through the column encoder.
    _takes_free_text: ClassVar[bool] = False  # Columns of the kind "text".
    _takes_identifiers: ClassVar[bool] = False  # Columns that differ in nearly every row.
    _takes_sequences: ClassVar[bool] = False  # `lengths`, in `fit` and `predict`.
    _takes_weights: ClassVar[bool] = False  # `sample_weight`, in `fit`.
    _takes_groups: ClassVar[bool] = False  # `groups`, in `fit`.
    _takes_rules: ClassVar[bool] = False  # `rules`, in `fit`.
    _takes_any_size: ClassVar[bool] = False  # Images as a list of arrays, each of its own size.
    _recalls: ClassVar[bool] = False  # It has `recall`, whatever its `_command`.
    _identifies: ClassVar[bool] = False  # `_match`, which names the pattern that a probe is.
    _words: ClassVar[tuple[str, ...]] = ()  # Words that may stand for a value among numbers.
    # Parameters that the command line will not default, each with the advice for choosing it.
    _must_choose: ClassVar[dict[str, str]] = {}
    _set_by_target: ClassVar[str | None] = None  # A parameter that says whether there are targets.
    _targets: ClassVar[Literal["numbers", "labels", "either"]] = "numbers"
    # Whether `partial_fit` on chunks equals `fit`, in memory that does not grow with the rows.
    _streams: ClassVar[bool] = False

    n_features_in_: int
    feature_names_in_: np.ndarray
    image_shape_: list[int]

    @property
    def _command(self) -> Command:
        """The command that applies this model."""
        return "predict"

    @property
    def _takes_complex(self) -> bool:
        return False

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn from the rows of `X`, forgetting anything learned before."""
        return self._learn(X, y, reset=True)

    def describe(self) -> list[str]:
        """Say what the model has learned, a line at a time. `lattinet show` prints these."""
        self._check_fitted()
        return [printable(line) for line in self._describe()]

    def _describe(self) -> list[str]:
        raise NotImplementedError

    def _fit(self, X: Rows, y: Rows, *, reset: bool) -> None:
        raise NotImplementedError

    def _check_state(self) -> None:
        """Raise `InputError` if a loaded state, though well shaped, is unsafe or makes no sense."""

    def _fit_from(self, origin: Provenance, X: Rows, y: Rows, **extras: object) -> Self:
        """Fit rows that were read from files."""
        return self._learn(X, y, reset=True, **extras)._adopt(origin)

    def _adopt(self, origin: Provenance) -> Self:
        """Take the names, units and image shape of the rows that were just fitted."""
        if origin.names:
            self.feature_names_in_ = np.array(origin.names, object)
        if origin.target_names:
            self.target_names_in_ = np.array(origin.target_names, object)
        if origin.image_shape:
            self.image_shape_ = list(origin.image_shape)
        self._keep_notation(origin.notation)
        self._cache.clear()
        return self

    def _keep_notation(self, notation: Notation) -> None:
        for name, value in vars(notation).items():
            if value:
                setattr(self, f"{name}_in_", (dict if isinstance(value, Mapping) else list)(value))

    @property
    def _notation(self) -> Notation:
        saved = {each.name: getattr(self, f"{each.name}_in_", None) for each in fields(Notation)}
        return Notation(**{name: value for name, value in saved.items() if value})

    def _remarks(self, X: Rows, y: Rows, *, is_all: bool) -> list[str]:
        """What `lattinet fit` should say of this fit. `X` is all of its rows, or the first ones."""
        return []

    def _learn(self, X: Rows, y: Rows, *, reset: bool, **extras: object) -> Self:
        check_parameters(self)
        before = dict(self.__dict__)
        try:
            if reset:
                for name in self._fields():
                    self.__dict__.pop(name, None)
                self._mark_fitted()
            with interruptible():
                self._fit(X, y, reset=reset, **extras)
        except BaseException:
            self.__dict__ = before
            raise
        self._mark_fitted()
        return self

    @classmethod
    def _fields(cls) -> dict[str, Field]:
        return _COMMON_STATE | cls._state

    def _export_state(self) -> dict[str, Any]:
        """Give what was learned as arrays, plain values, and lists and dicts of them."""
        self._check_fitted()
        state = {name: self.__dict__[name] for name in self._fields() if name in self.__dict__}
        return state | {name: export(state[name]) for name in self._records(state)}

    @classmethod
    def _records(cls, state: Mapping[str, object]) -> dict[str, Field]:
        """The fields of `state` that `export` changes."""
        return {
            name: field
            for name, field in cls._fields().items()
            if name in state and isinstance(field, Value) and not field.is_plain
        }

    def _import_state(self, state: dict[str, Any]) -> Self:
        """Take a state from outside, after checking it."""
        check_parameters(self)
        built = build_state(self._fields(), state)
        # An optional record that a file leaves out was None when it was saved.
        records = self._records(built).keys() & self._state.keys()
        self.__dict__.update({k: v for k, v in built.items() if k in state or k in records})
        self._mark_fitted()
        self._check_state()
        return self

    def _mark_fitted(self) -> None:
        self._cache: dict[str, Any] = {}
        self._fitted_with = {name: getattr(self, name) for name in self._fixed_by_fit}

    def _check_fitted(self) -> None:
        if "_fitted_with" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        for name, value in self._fitted_with.items():
            now = getattr(self, name)
            if now is not value and now != value:
                raise InputError(
                    f"The model was fitted with {name}={value!r}, which is now {now!r}. "
                    "Call fit again, or set it back."
                )

    def _read(self, X: Rows, *, reset: bool = False, dtype: type | None = np.float64) -> Table:
        """Check rows for the model. With `reset`, they define its columns."""
        self._check_fitted()
        table = check_table(X, missing=self._takes_missing, dtype=dtype)
        self._match_columns(table.values.shape[1], table.columns, reset=reset)
        return table

    def _read_targets(
        self,
        Y: Rows,
        n_rows: int | None,
        *,
        reset: bool,
        missing: bool = False,
        dtype: type | None = np.float64,
    ) -> Table:
        """Check numeric targets, one or many to a row."""
        table = check_table(require_target(Y), "Y", missing=missing, flat=True, dtype=dtype)
        if n_rows is not None:
            check_same_length(n_rows, len(table.values))
        if reset:
            self._name_targets(Y)
        elif table.columns:
            _check_names(table.columns, getattr(self, "target_names_in_", None))
        return table

    def _name_targets(self, Y: Rows) -> None:
        if names := column_names(Y):
            self.target_names_in_ = np.array(names, dtype=object)

    def _match_columns(self, width: int, names: list[str] | None, *, reset: bool) -> None:
        if reset:
            self.n_features_in_ = width
            if names:
                self.feature_names_in_ = np.array(names, dtype=object)
        elif names:
            _check_names(names, getattr(self, "feature_names_in_", None))
        if width != self.n_features_in_:
            raise mismatched_width(width, self.n_features_in_, type(self).__name__)

    def _input_names(self) -> list[str]:
        """The user's column names, or x0, x1 and so on."""
        if hasattr(self, "feature_names_in_"):
            return list(self.feature_names_in_)
        return [f"x{index}" for index in range(self.n_features_in_)]

    def _output_names(self, width: int) -> list[str]:
        """The user's target names, or y, or y0, y1 and so on."""
        if hasattr(self, "target_names_in_"):
            return list(self.target_names_in_)
        return ["y"] if width == 1 else [f"y{index}" for index in range(width)]

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted_with" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_missing
        return tags

    def _get_fitted_attr_html(self, *arguments: object, **options: object) -> object:
        # To show a model in a notebook, scikit-learn reads every property. Ours can be costly.
        stored = BaseEstimator()
        stored.__dict__.update((k, v) for k, v in vars(self).items() if v is not None)
        return stored._get_fitted_attr_html(*arguments, **options)

    def __getstate__(self) -> dict[str, object]:
        # Derived values can be large, and laid out for this machine's vectors.
        state = super().__getstate__()
        state = state | {name: export(state[name]) for name in self._records(state)}
        return state | {"_cache": {}} if "_cache" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        declared = self._fields()
        axes = {k: v for k, v in declared.items() if k in state and not isinstance(v, Value)}
        records = self._records(state)
        super().__setstate__(state | build_state(axes | records, state) if records else state)


class Incremental(Model):
    """A model that can go on learning."""

    def partial_fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn from more rows. If they are refused, the model stays as it was."""
        return self._learn(X, y, reset=not self.__sklearn_is_fitted__())


def _check_names(given: list[str], fitted: np.ndarray | None) -> None:
    if fitted is not None and given != list(fitted):
        raise mismatched_names(given, list(fitted))
