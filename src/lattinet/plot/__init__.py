"""Pictures of models and results. Each function takes `ax=` or returns a figure."""

# ruff: noqa: E402, F403
from importlib import import_module
from typing import Any

from lattinet._catalog import MODELS
from lattinet._extras import require

require("plot")

from lattinet.plot.competitive import *
from lattinet.plot.ensemble import *
from lattinet.plot.fuzzy import *
from lattinet.plot.memory import *


def overview(model: Any) -> Any:
    """Draw what any fitted model has learned. `lattinet show --plot` saves this figure."""
    return import_module(f"lattinet.plot.{MODELS[type(model).__name__]}")._overview(model)
