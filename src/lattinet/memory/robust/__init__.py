"""The memory that is not told what damaged its probes.

`codebook` lays the patterns out, `cells` reads a probe, `screen` shortlists sixteen patterns, and
`damage` weighs each under several kinds of damage. `search` runs them in that order.
"""

from lattinet.memory.robust.model import Recognition, RobustMemory

__all__ = ["Recognition", "RobustMemory"]
