"""A start for vectors: a margin for each dimension, and how they move together."""

from deccal_builtins.starts.copula.start import Copula

__all__ = ["Copula"]
