"""The paper's algorithm: audit, patch and project."""
