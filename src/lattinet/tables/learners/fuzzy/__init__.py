"""Fuzzy rules: Takagi-Sugeno systems with Gaussian sets, trained by gradient."""

from lattinet.tables.learners.fuzzy._part import Fuzzy

__all__ = ["Fuzzy"]
