"""Models for mixed tables: predict a label or a number, guard a feed, and repair a table."""

from lazy_loader import attach_stub

# Each name in __init__.pyi loads on first use, so a command imports only the model that it runs.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
