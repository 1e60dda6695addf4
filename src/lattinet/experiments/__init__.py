"""The demo, and the results of the papers."""
