"""Lattice neural networks: models that compute with min and max in place of sum and product."""

from lazy_loader import attach_stub

__version__ = "0.3.0"

# Each name in __init__.pyi loads on first use, so importing the package costs next to nothing.
__getattr__, __dir__, _names = attach_stub(__name__, __file__)
# `from lattinet import *` must not need the optional libraries that some modules do.
_MODULES = {"distributed", "errors", "fuzzy", "linalg", "nn", "plot", "rules"}
__all__ = [name for name in _names if name not in _MODULES]
