"""Fuzzy rules: Takagi-Sugeno systems with Gaussian sets, trained by gradient."""

from lattinet.tables.learners.fuzzy._part import Fuzzy
from lattinet.tables.learners.fuzzy._products import multiply

__all__ = ["Fuzzy", "multiply"]
