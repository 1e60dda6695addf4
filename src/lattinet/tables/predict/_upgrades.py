"""Rewriting a classifier or regressor that an earlier release saved."""

import numpy as np

from lattinet._base.state import Saved, build, take
from lattinet.columns import Feature
from lattinet.tables.geometry.upgrade import with_encoding
from lattinet.tables.learners.boxes import BoxEnsemble
from lattinet.tables.learners.boxes.upgrade import cells_from_1, cells_from_2, guess_quantiles
from lattinet.tables.learners.fuzzy import fuzzy_from_2
from lattinet.tables.learners.trees import rules_from_2
from lattinet.tables.predict._intervals import with_answer
from lattinet.tables.predict._marginals import N_QUANTILES
from lattinet.tables.predict.dates import Timeline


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
        "quantiles_": np.array(
            [guess_quantiles(cells, each.source, N_QUANTILES) for each in features]
        ),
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
    parts = [readers[name]() for name in state.pop("parts_")]
    state["_ensemble"], state["_validations"] = take(state, "blend_") | {"parts": parts}, []
    return Saved(saved.parameters, state | {"_signs": []})


def regressor_from_2(saved: Saved) -> Saved:
    state = parts_from_2(saved).state
    features = [Feature(**each) for each in state["encoding_"]]
    state["_timeline"] = Timeline.of_months(state.pop("seasons_"), features)
    spread = (
        rules_from_2(state, with_answer(features), "interval_rules_")
        if state["interval_rmse_"]
        else None
    )
    state["_intervals"] = take(state, "interval_") | {"spread": spread}
    return Saved(saved.parameters | {"loss": "squared_error"}, state | {"loss_": "squared_error"})
