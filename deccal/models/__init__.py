"""A calibrated model: making it, predicting with it, and saving it."""
