"""What a column is, for files and data frames alike, and how a model reads it as numbers."""

from lattinet.columns.categories import UNSEEN, Texts
from lattinet.columns.encoder import Encoded, Encoder, Feature
from lattinet.columns.model import TableModel

__all__ = ["UNSEEN", "Encoded", "Encoder", "Feature", "TableModel", "Texts"]
