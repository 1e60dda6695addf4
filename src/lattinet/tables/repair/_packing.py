"""Every column's model in two saved fields: the bytes of all the arrays, and a layout in JSON.

The names of the records and of their fields are therefore part of the file format.
"""

import math
from collections.abc import Sequence
from dataclasses import fields, is_dataclass

import numpy as np

from lattinet.columns import Feature
from lattinet.tables.learners.part import require
from lattinet.tables.learners.trees import Rules
from lattinet.tables.repair._categories import CategoryModel, Partner
from lattinet.tables.repair._design import Design
from lattinet.tables.repair._learner import Learner, input_features
from lattinet.tables.repair._marginal import Marginal
from lattinet.tables.repair._numbers import NumberModel, Residuals
from lattinet.tables.repair._sums import Sum
from lattinet.tables.repair._table import Table

_RECORDS = CategoryModel, Design, Learner, Marginal, NumberModel, Partner, Residuals, Sum, Table


def pack(table: Table) -> tuple[list[object], np.ndarray]:
    """A layout's lists start with what they are: a record's name, "array", "list" or "dict"."""
    data = bytearray()

    def lay(item: object) -> object:
        if isinstance(item, np.ndarray):
            data.extend(item.astype(item.dtype.newbyteorder("<")).tobytes())
            return ["array", item.dtype.name, list(item.shape), len(data) - item.nbytes]
        if isinstance(item, Rules):
            return ["dict", {name: lay(value) for name, value in item.state().items()}]
        if is_dataclass(item):
            return [type(item).__name__, {f.name: lay(getattr(item, f.name)) for f in fields(item)}]
        if isinstance(item, list):
            return ["list", *map(lay, item)]
        return item.item() if isinstance(item, np.generic) else item

    return [lay(table)], np.frombuffer(data, np.uint8)


def unpack(layout: list[object], data: np.ndarray, features: Sequence[Feature]) -> Table:
    """Rebuild the models, refusing whatever could send a compiled loop out of bounds."""
    records, unread = {record.__name__: record for record in _RECORDS}, len(data)

    def build(item: object) -> object:
        nonlocal unread
        match item:
            case ["array", str(name), list(shape), int(start)]:
                dtype = np.dtype(name)
                unread -= math.prod(shape) * dtype.itemsize  # No byte may be unpacked twice.
                require(dtype.kind in "biuf" and min([unread, *shape]) >= 0, "layout_")
                array = np.frombuffer(data, dtype.newbyteorder("<"), math.prod(shape), start)
                require(np.isfinite(array).all(), "arrays_")
                return array.reshape(shape).astype(dtype)
            case ["list", *items]:
                return list(map(build, items))
            case [str(name), dict(laid)]:
                given: dict = {key: build(value) for key, value in laid.items()}
                if name == "Learner":
                    inputs = input_features(features, given["predictors"], given["slopes"].shape[2])
                    given["rules"] = Rules.load(given["rules"], inputs, given["n_outputs"])
                return given if name == "dict" else records[name](**given)
        require(item is None or (isinstance(item, int | float) and math.isfinite(item)), "layout_")
        return item

    table = build(layout[0])
    require(isinstance(table, Table), "layout_")
    assert isinstance(table, Table)
    n_terms = sum(map(len, table.design.spans))
    require(table.design.covariance.shape == (n_terms, n_terms), "layout_")
    require(table.design.means.shape == (n_terms,), "layout_")
    return table
