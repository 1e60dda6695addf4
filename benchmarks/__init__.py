"""Timings and quality comparisons beside the peers. `make bench` runs them all."""
