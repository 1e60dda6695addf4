"""Filling gaps and finding bad values, with a model of each column given the others."""

from lattinet.tables.repair._corrections import Correction
from lattinet.tables.repair._model import LatticeImputer

__all__ = ["Correction", "LatticeImputer"]
