"""RMAM, FMAM, LEMAM and the rest of their framework.

All are one model: side W of the difference algebra, run on coded values. `coding` maps to and from
that scale, `store` learns the minima, and `recall` applies them.
"""

from lattinet.memory.morphological.auto import AutoassociativeMemory
from lattinet.memory.morphological.hetero import HeteroassociativeMemory
from lattinet.memory.morphological.merging import merge

__all__ = ["AutoassociativeMemory", "HeteroassociativeMemory", "merge"]
