"""What every other layer stands on: errors, limits, safe files and array helpers."""
