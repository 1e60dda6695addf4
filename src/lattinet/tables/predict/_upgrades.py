"""Rewriting a classifier or regressor that an earlier release saved."""

import numpy as np
from scipy.special import ndtri

from lattinet._base.state import Saved, build, take
from lattinet.columns import UNSEEN, Feature
from lattinet.tables.geometry.coordinates import LEVEL, LINEAR, MISSING, SQUASHED
from lattinet.tables.geometry.faces import MIDDLE
from lattinet.tables.geometry.upgrade import with_encoding
from lattinet.tables.learners.boxes import BoxEnsemble
from lattinet.tables.learners.boxes.upgrade import cells_from_1, cells_from_2
from lattinet.tables.learners.fuzzy import fuzzy_from_2
from lattinet.tables.learners.trees import rules_from_2
from lattinet.tables.predict._intervals import with_answer
from lattinet.tables.predict._marginals import N_QUANTILES, midpoints


def classifier_from_1(saved: Saved) -> Saved:
    """Version 1 was the cells alone."""
    state = cells_from_1(with_encoding(saved.state))
    features, n_classes = [Feature(**each) for each in state["encoding_"]], len(state["classes_"])
    cells = build(BoxEnsemble, cells_from_2(dict(state)))
    cells.check(features, n_classes)
    state |= {
        "parts_": ["cells"],
        "blend_weights_": np.ones(1),
        "blend_offsets_": np.zeros(n_classes),
        "quantiles_": np.array([_guess_quantiles(cells, feature) for feature in features]),
    }
    return Saved(saved.parameters | {"parts": ("cells",)}, state)


def parts_from_2(saved: Saved) -> Saved:
    """Version 2 kept every part's arrays side by side."""
    state = dict(saved.state)
    features = [Feature(**each) for each in state["encoding_"]]
    readers = {
        "cells": lambda: cells_from_2(state) | {"class": "BoxEnsemble"},
        "rules": lambda: rules_from_2(state, features),
        "fuzzy": lambda: fuzzy_from_2(state, features),
    }
    state["_parts"] = [readers[name]() for name in state["parts_"]]
    return Saved(saved.parameters, state)


def regressor_from_2(saved: Saved) -> Saved:
    state = parts_from_2(saved).state
    features = with_answer([Feature(**each) for each in state["encoding_"]])
    spread = rules_from_2(state, features, "interval_rules_") if state["interval_rmse_"] else None
    state["_intervals"] = take(state, "interval_") | {"spread": spread}
    return Saved(saved.parameters, state)


def _guess_quantiles(cells: BoxEnsemble, feature: Feature) -> np.ndarray:
    """Version 1 kept each coordinate's mean and deviation, and that is enough for explanations."""
    known = cells.coordinates
    own, found = known.columns == feature.source, np.full(N_QUANTILES, np.nan)
    present = 1 - known.offsets[own & (known.kinds == MISSING)].sum().clip(0, 1)
    shares = midpoints(round(present * N_QUANTILES))
    if (levels := own & (known.kinds == LEVEL)).any():
        places = np.searchsorted(np.cumsum(known.offsets[levels]), shares * present)
        found[: len(shares)] = np.append(known.codes[levels], UNSEEN)[places]
    for place in np.flatnonzero(own & np.isin(known.kinds, (LINEAR, SQUASHED))).tolist():
        values = known.offsets[place] + known.scales[place] * ndtri(shares).clip(
            *_span(cells, place)
        )
        if known.kinds[place] == SQUASHED:
            values = known.centres[place] + known.knees[place] * np.sinh(values)
        found[: len(shares)] = values
    return found


def _span(cells: BoxEnsemble, place: int) -> tuple[float, float]:
    """A coordinate's extremes, from the boxes of any face that is that coordinate alone."""
    members = cells.members
    alone = (members.terms[..., 0] == place) & ~members.weights[..., 1:].any(axis=2)
    for member, face in np.argwhere(alone)[:1]:
        levels = members.bounds[members.boxes(member), :, face].astype(float)
        ends = (levels - MIDDLE) / members.weights[member, face, 0]
        return ends.min(), ends.max()
    return -np.inf, np.inf
