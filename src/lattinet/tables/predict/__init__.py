"""The classifier and the regressor: a blend of parts, and the reasons for its answers."""

from lattinet.tables.predict._classifier import LatticeClassifier
from lattinet.tables.predict._regressor import LatticeRegressor

__all__ = ["LatticeClassifier", "LatticeRegressor"]
