"""One Takagi-Sugeno system, small enough to read."""

from lattinet.fuzzy.takagi_sugeno._model import TakagiSugenoRegressor
from lattinet.fuzzy.takagi_sugeno._wording import FuzzyRule, GaussianSet, GradedSet, LinearTerm

__all__ = ["FuzzyRule", "GaussianSet", "GradedSet", "LinearTerm", "TakagiSugenoRegressor"]
