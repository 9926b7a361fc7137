"""The first repair of a forecast, chosen on held-out rows."""
