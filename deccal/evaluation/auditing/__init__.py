"""The audit: find a witness on some rows, measure it on the others, and say what it means."""
