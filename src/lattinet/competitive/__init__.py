"""competitive."""
