"""The adaptive tracker for numbers, and for each dimension of a vector as a series of its own."""
