"""What a column is, for files and data frames alike, and how a model reads it as numbers.

`kinds` judges a column, `schema` says how to read it, `parsing` reads it, and `encoder` turns the
result into one matrix. `frames` finds the cells in memory, as `io` does in files.
"""

from lazy_loader import attach_stub

# Each name in __init__.pyi loads on first use, so that reading a file needs no scikit-learn.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
