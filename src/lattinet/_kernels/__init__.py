"""Compiled loops that the families share, and how they are compiled and threaded."""
