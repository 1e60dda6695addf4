"""The classifier: cells cut until each holds one class, and a vote among the nearest."""
