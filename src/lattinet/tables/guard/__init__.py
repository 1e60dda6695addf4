"""Guarding a feed: `rows` flags unusual rows, and `batches` judges a batch as a whole."""
