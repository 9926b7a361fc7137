"""Which action is best? Losses, their limits, and the actions that minimise them."""
