"""RobustMemory's earlier model files."""

from lattinet._base.state import Saved


def from_1(saved: Saved) -> Saved:
    """Version 1 answered every probe, searched for no shift, and had no thresholds."""
    return Saved(saved.parameters | {"strangers": "nearest"}, saved.state | {"plain_search": True})
