"""Which rows are held out of training together, so that they stand for the user's next ones."""

from lattinet._holdout.folds import deal_folds, group_rows
from lattinet._holdout.groups import read_groups
from lattinet._holdout.hashing import hash_rows
from lattinet._holdout.training import training_rows

__all__ = ["deal_folds", "group_rows", "hash_rows", "read_groups", "training_rows"]
