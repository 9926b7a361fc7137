"""Which action is best? Losses, and the actions that minimise them."""
