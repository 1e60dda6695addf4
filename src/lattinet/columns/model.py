"""The base of the models that take mixed tables."""

from typing import ClassVar, cast, get_args

from lattinet._base import Model, Value, derived
from lattinet._base.state import Field
from lattinet._base.validation import Rows
from lattinet._text import listing
from lattinet.columns import times
from lattinet.columns.encoder import Encoded, Encoder, Feature, Kind
from lattinet.errors import InputError


class TableModel(Model):
    """Reads numbers, categories, times and gaps through one encoder, which is saved with it."""

    _takes_missing = True
    _takes_text = True
    _state: ClassVar[dict[str, Field]] = {"encoding_": Value(list)}

    encoding_: list[dict]  # The fields of each `Feature`.

    @property
    def categories_(self) -> list[list[str] | None]:
        """For each column, its categories, or None if it holds numbers or times."""
        columns = self._encoder.columns
        return [list(column.levels) if column.kind == "category" else None for column in columns]

    @derived
    def _encoder(self) -> Encoder:
        features = [
            Feature(**cast(dict, each | {"levels": tuple(each["levels"])}))
            for each in self.encoding_
        ]
        named = hasattr(self, "feature_names_in_")
        return Encoder(features, named=named, owner=type(self).__name__)

    def _encode(self, X: Rows, *, reset: bool = False, lenient: bool = False) -> Encoded:
        """Encode rows. With `reset`, they define the columns. See `Encoded` for `lenient`."""
        if not reset:
            return self._encoder.encode(X, lenient=lenient)
        owner, supervised = type(self).__name__, self.__sklearn_tags__().target_tags.required
        encoder, encoded = Encoder.fit(X, owner, lenient=lenient, supervised=supervised)
        names = [column.name for column in encoder.columns]
        self._match_columns(len(names), names if encoder.named else None, reset=True)
        self._keep_features(encoder.features)
        self._cache["_encoder"] = encoder
        return encoded

    def _keep_features(self, features: tuple[Feature, ...]) -> None:
        self.encoding_ = [vars(each) | {"levels": list(each.levels)} for each in features]
        self._cache.pop("_encoder", None)

    def _describe_columns(self) -> list[str]:
        columns = self._encoder.columns
        counted = [f"{c.name} ({len(c.levels):,})" for c in columns if c.kind == "category"]
        dated = [column.name for column in columns if column.kind == "time"]
        kinds = {"categories": counted, "times": dated}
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
    return (
        placed
        and feature.kind in get_args(Kind)
        and type(feature.source) is int
        and all(type(text) is str for text in (feature.name, *feature.levels))
        and all(type(value) is float for value in (feature.low, feature.high, feature.rare_share))
        and (feature.kind != "time" or times.is_format(feature.form))
    )
