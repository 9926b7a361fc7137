"""What flows through deccal? Outcomes, forecasts as weighted outcomes, and the errors and limits that all share."""
