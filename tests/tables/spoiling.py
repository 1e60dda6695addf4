"""Spoiling one array of a model's exported state."""

import numpy as np


def spoiled(state, name, value, path=""):
    """Fill with `value` each array whose path ends in `name`, such as "members_terms_"."""
    if isinstance(state, dict):
        return {k: spoiled(v, name, value, f"{path}{k.strip('_')}_") for k, v in state.items()}
    if isinstance(state, list):
        return [spoiled(each, name, value, path) for each in state]
    return np.full_like(state, value) if path.endswith(name) else state
