"""What every estimator shares: the fit transaction, validation, parameters and saved state."""

from lazy_loader import attach_stub

# Each name in __init__.pyi loads on first use, so that reading a file needs no scikit-learn.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
