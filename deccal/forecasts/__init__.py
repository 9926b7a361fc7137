"""Forecasts in the forms that people have them in, and what can be asked of any forecast."""
