"""Judging a batch as a whole, from a small profile of the rows that a detector was fitted on."""

from lattinet.tables.guard.batches._history import History
from lattinet.tables.guard.batches._profile import Profile
from lattinet.tables.guard.batches._report import BatchFinding, BatchReport
from lattinet.tables.guard.batches._verdict import BatchCheck, Judged

__all__ = ["BatchCheck", "BatchFinding", "BatchReport", "History", "Judged", "Profile"]
