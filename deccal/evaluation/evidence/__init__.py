"""Is this difference real? Folds, held-out scores and standard errors."""
