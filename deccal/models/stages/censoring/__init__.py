"""Outcomes that are known only to be at least some value."""
