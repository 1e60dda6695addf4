"""Opening version 2 files, which held the models as one run of bytes and a layout in JSON."""

import math
from typing import Any

import numpy as np

from lattinet._base.state import Saved, require
from lattinet.columns import Feature
from lattinet.tables.learners.trees import rules_from_2
from lattinet.tables.repair._learner import input_features

_RENAMED = {
    "Marginal": {"shares": "cumulative"},
    "Partner": {"shares": "frequencies"},
    "CategoryModel": {"partner": "rare"},
    "NumberModel": {"filler": "by_value", "judge": "by_score"},
    "Table": {"guides": "top_predictors", "gappy": "often_missing"},
}


def from_version_2(saved: Saved) -> Saved:
    state = dict(saved.state)
    data, (layout,) = state.pop("arrays_"), state.pop("layout_")
    features = [
        Feature(each["name"], each["source"], each["kind"], tuple(each["levels"]))
        for each in state["encoding_"]
    ]
    unread = len(data)

    def unpack(item: Any) -> Any:
        nonlocal unread
        match item:
            case ["array", str(name), list(shape), int(start)]:
                dtype = np.dtype(name)
                unread -= math.prod(shape) * dtype.itemsize  # So a small file cannot fill memory.
                require(dtype.kind in "biuf" and min([unread, *shape]) >= 0, "layout_")
                array = np.frombuffer(data, dtype.newbyteorder("<"), math.prod(shape), start)
                return array.reshape(shape).astype(dtype)
            case ["list", *items]:
                return list(map(unpack, items))
            case [str(name), dict(fields)]:
                renamed = _RENAMED.get(name, {})
                record = {renamed.get(key, key): unpack(value) for key, value in fields.items()}
                if name == "Learner":
                    n_scores = record["slopes"].shape[2]
                    inputs = input_features(features, record["predictors"], n_scores)
                    record["rules"] = rules_from_2(record["rules"], inputs)
                return record | {"class": name}
        return item

    return Saved(saved.parameters, state | {"_table": unpack(layout)})
