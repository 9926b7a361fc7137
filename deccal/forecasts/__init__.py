"""Forecasts in the five forms that people have them, and what can be asked of any forecast."""
