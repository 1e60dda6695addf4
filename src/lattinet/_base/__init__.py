"""What every estimator shares: the fit transaction, validation, parameters and saved state."""

from lattinet._base.model import Command, Incremental, Model, Provenance, derived
from lattinet._base.parameters import Count, Jobs, Range, Seed
from lattinet._base.state import Array, Labels, Value, require
from lattinet._base.validation import Table, check_table, read_labels

__all__ = [
    "Array",
    "Command",
    "Count",
    "Incremental",
    "Jobs",
    "Labels",
    "Model",
    "Provenance",
    "Range",
    "Seed",
    "Table",
    "Value",
    "check_table",
    "derived",
    "read_labels",
    "require",
]
