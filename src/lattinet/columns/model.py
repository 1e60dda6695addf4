"""The base of the models that take mixed tables."""

import warnings
from typing import ClassVar

from lattinet._base import Model, Value, derived
from lattinet._base.state import Field
from lattinet._base.validation import Rows
from lattinet._text import listing
from lattinet.columns import times
from lattinet.columns.encoder import Encoded, Encoder
from lattinet.columns.schema import Feature
from lattinet.errors import InputError


class TableModel(Model):
    """Reads numbers, categories, times and gaps through one encoder, which is saved with it."""

    _takes_missing = True
    _takes_text = True
    _state: ClassVar[dict[str, Field]] = {"encoding_": Value(tuple[Feature, ...])}

    encoding_: tuple[Feature, ...]  # The schema.

    @property
    def categories_(self) -> list[list[str] | None]:
        """For each column, its categories, or None if it holds numbers, times or text."""
        columns = self._encoder.columns
        return [list(column.levels) if column.kind == "category" else None for column in columns]

    @derived
    def _encoder(self) -> Encoder:
        named = hasattr(self, "feature_names_in_")
        return Encoder(
            self.encoding_, named=named, owner=type(self).__name__, notation=self._notation
        )

    def _encode(self, X: Rows, *, reset: bool = False, lenient: bool = False) -> Encoded:
        """Encode rows. With `reset`, they define the columns. See `Encoded` for `lenient`."""
        if not reset:
            return self._encoder.encode(X, lenient=lenient)
        encoder, encoded = Encoder.fit(
            X,
            type(self).__name__,
            lenient=lenient,
            supervised=self.__sklearn_tags__().target_tags.required,
            words=self._words,
            text=(getattr(self, "text_features", None) or ()) if self._takes_free_text else None,
        )
        for name, remedy in () if self._takes_identifiers else encoder.unused(encoded):
            problem = f"Column {name!r} differs in nearly every row, so the model does not use it."
            warnings.warn(problem + remedy, stacklevel=5)
        self._keep_notation(encoder.notation)
        names = [column.name for column in encoder.columns]
        self._match_columns(len(names), names if encoder.named else None, reset=True)
        self._keep_features(encoder.features)
        self._cache["_encoder"] = encoder
        return encoded

    def _keep_features(self, features: tuple[Feature, ...]) -> None:
        self.encoding_ = features
        self._cache.pop("_encoder", None)

    def _describe_columns(self) -> list[str]:
        columns = self._encoder.columns
        counted = [f"{c.name} ({len(c.levels):,})" for c in columns if c.kind == "category"]
        dated, texts = ([c.name for c in columns if c.kind == kind] for kind in ("time", "text"))
        kinds = {"categories": counted, "text": texts, "times": dated}
        return [f"Columns of {kind}: {listing(names)}." for kind, names in kinds.items() if names]

    def _check_state(self) -> None:
        features, width = self._encoder.features, self.n_features_in_
        if len(self._encoder.columns) != width or not all(
            _is_sound(feature, index, features[:width]) for index, feature in enumerate(features)
        ):
            raise InputError("encoding_ holds an impossible value")


def _is_sound(feature: Feature, index: int, columns: tuple[Feature, ...]) -> bool:
    if feature.kind in times.CYCLES:
        placed = index >= len(columns) and feature.source in range(len(columns))
        placed = placed and columns[feature.source].kind == "time"
    else:
        placed = feature.source == index
    has_form = feature.form is not None
    return placed and (times.is_zone(feature.zone) if has_form else feature.kind != "time")
