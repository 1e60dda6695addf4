"""RMAM, FMAM, LEMAM and the rest of their framework.

All are one model: side W of the difference algebra, run on coded values. `_coding` maps to and
from that scale, `_store` learns the minima, and `_recall` applies them.
"""

from lattinet.memory.morphological._auto import AutoassociativeMemory
from lattinet.memory.morphological._constraints import Repair
from lattinet.memory.morphological._hetero import HeteroassociativeMemory
from lattinet.memory.morphological._merging import merge
from lattinet.memory.morphological._scale import Scale

__all__ = ["AutoassociativeMemory", "HeteroassociativeMemory", "Repair", "Scale", "merge"]
