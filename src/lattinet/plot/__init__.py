"""Pictures of models and results. Each function takes `ax=` or returns a figure."""

# ruff: noqa: E402
from lattinet._extras import require

require("plot")

from importlib import import_module

from matplotlib.figure import Figure

from lattinet._base import Model
from lattinet._catalog import MODELS
from lattinet.errors import InputError
from lattinet.plot.boxes import blame_map, member_cells
from lattinet.plot.competitive import map_overview, prototypes
from lattinet.plot.fuzzy import (
    class_profiles,
    decision_regions,
    perceptron_weights,
    weight_history,
    word_sets,
)
from lattinet.plot.guard import batch_comparison
from lattinet.plot.maps import component_planes, hits, labels, u_matrix, unit_clusters
from lattinet.plot.memory import gallery, stored_patterns, weight_matrix
from lattinet.plot.predictors import contributions, effect
from lattinet.plot.takagi_sugeno import fuzzy_sets

__all__ = [
    "batch_comparison",
    "blame_map",
    "class_profiles",
    "component_planes",
    "contributions",
    "decision_regions",
    "effect",
    "fuzzy_sets",
    "gallery",
    "hits",
    "labels",
    "map_overview",
    "member_cells",
    "overview",
    "perceptron_weights",
    "prototypes",
    "stored_patterns",
    "u_matrix",
    "unit_clusters",
    "weight_history",
    "weight_matrix",
    "word_sets",
]

# A model is drawn by its family's module, unless it is listed here.
_MODULES = MODELS | {
    "LatticeClassifier": "predictors",
    "LatticeDetector": "boxes",
    "LatticeImputer": "imputer",
    "LatticeRegressor": "predictors",
    "TakagiSugenoRegressor": "takagi_sugeno",
}


def overview(model: Model) -> Figure:
    """Draw what any fitted model has learned. `lattinet show --plot` saves this figure."""
    for cls in type(model).__mro__:
        if cls.__name__ in _MODULES:
            return import_module(f"lattinet.plot.{_MODULES[cls.__name__]}").overview(model)
    raise InputError(f"A {type(model).__name__} is not one of lattinet's models.")
