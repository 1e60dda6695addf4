"""The memory that is not told what damaged its probes.

`_storage` keeps the patterns and `_codebook` lays them out. For each probe, `_search` runs `_cells`
(each value's probability), `_screen` (a shortlist of sixteen), `_lattice` and `_noise` (their
scores) and `_evidence`. `_index` surrounds that with exact matches, threads and close calls.
`_novelty` decides which answers to believe, and `_ink` compares the writing on pages. Images go
through `_scans`, which adds `_alignment`: a search over shifts, on `_pyramid`'s detail.
"""

from lattinet.memory.robust._matches import Recognition
from lattinet.memory.robust._model import RobustMemory

__all__ = ["Recognition", "RobustMemory"]
