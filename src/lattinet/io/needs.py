"""What a model asks of the data, in terms that a reader can act on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from lattinet._spelling import Notation
from lattinet.columns.schema import Feature


@dataclass(frozen=True)
class Needs:
    """`width` is None for a model that is yet to be fitted, whose columns the data then decides.

    `schema` has a fitted table model's columns, and `notation` how its cells were written.
    A `lenient` reading hands over the words among a column's numbers, and passes over a column
    that is absent. `words` are those, in lower case, that the model takes for a number.
    `takes_all` leaves out no column but a stored index, and marks the identifiers.
    With `any_size`, images come as a list of arrays, each at its own size.
    """

    takes_text: bool = False
    takes_free_text: bool = False
    takes_identifiers: bool = False
    takes_all: bool = False
    is_complex: bool = False
    targets: Literal["numbers", "labels", "either"] = "numbers"
    width: int | None = None
    names: Sequence[str] | None = None
    target_names: Sequence[str] = ()
    schema: Sequence[Feature] = ()
    notation: Notation = field(default_factory=Notation)
    lenient: bool = False
    words: Sequence[str] = ()
    image_shape: Sequence[int] | None = None
    any_size: bool = False
