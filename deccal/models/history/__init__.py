"""What was forecast and what happened, kept beside a model. The model follows from its config and its history."""
