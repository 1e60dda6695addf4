"""The memory that is not told what damaged its probes.

`storage` keeps the patterns and `codebook` lays them out. For each probe, `search` runs `cells`
(what the probe says), `screen` (a shortlist of sixteen), `damage` (their scores) and `evidence`.
`index` surrounds that with exact matches, threads and close calls.
"""

from lattinet.memory.robust.model import Recognition, RobustMemory

__all__ = ["Recognition", "RobustMemory"]
