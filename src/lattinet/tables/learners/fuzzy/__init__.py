"""Fuzzy rules: Takagi-Sugeno systems with Gaussian sets, trained by gradient."""

from lattinet.tables.learners.fuzzy._part import Fuzzy, fuzzy_from_2

__all__ = ["Fuzzy", "fuzzy_from_2"]
