"""What a model asks of the data, in terms that a reader can act on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Needs:
    """`width` is None for a model that is yet to be fitted, whose columns the data then decides.

    `categories` gives a fitted model's known values, by the index of each text column.
    """

    takes_text: bool = False
    is_complex: bool = False
    targets: Literal["numbers", "labels", "either"] = "numbers"
    width: int | None = None
    names: Sequence[str] | None = None
    target_names: Sequence[str] = ()
    categories: Mapping[int, Sequence[str]] = field(default_factory=dict)
    image_shape: Sequence[int] | None = None
