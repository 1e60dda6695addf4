"""What every estimator shares: the fit transaction, validation, parameters and saved state."""

from lattinet._base.model import Incremental, Model, derived
from lattinet._base.parameters import Count, Jobs, Range, Seed
from lattinet._base.state import Array, Labels, Value
from lattinet._base.validation import Table, read_labels, read_table

__all__ = [
    "Array",
    "Count",
    "Incremental",
    "Jobs",
    "Labels",
    "Model",
    "Range",
    "Seed",
    "Table",
    "Value",
    "derived",
    "read_labels",
    "read_table",
]
