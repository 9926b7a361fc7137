"""The fit: rows, held-out choices, and the rounds of audit and patch."""
