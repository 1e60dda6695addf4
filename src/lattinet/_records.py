"""The base of every explanation."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from lattinet._text import printable


@dataclass(frozen=True)
class Record(ABC):
    """A fact that prints as a sentence. `pandas.DataFrame(records)` makes a table of them."""

    @abstractmethod
    def sentence(self) -> str:
        """The fact, in the user's column names and units."""

    def __str__(self) -> str:
        return printable(self.sentence())
