"""Free text: a linear model on hashed terms, which learns what the other columns leave."""

from lattinet.tables.learners.text._model import Text, TextAttribution
from lattinet.tables.learners.text._terms import identified, rows_of

__all__ = ["Text", "TextAttribution", "identified", "rows_of"]
