"""What flows through deccal? Outcomes, and forecasts as weighted outcomes."""
