"""What does the paper say? Audit, patch and project, as a step over a state."""
