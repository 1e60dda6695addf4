"""The old name of `projections`, until the classifier has moved."""

from lattinet.tables.geometry.projections import project

__all__ = ["project"]
