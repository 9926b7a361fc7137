"""Smooth functions along an order of classes."""

import numpy as np

from deccal.protocols import Array


def polynomials(count: int, most: int) -> Array:
    """Orthogonal polynomials of degree 1 and up, at `count` classes, each with a mean square of 1: (count, ≤ most).

    Added to logits, the first moves a forecast along the order, the second widens it, and the third skews it.

    Example:
        >>> polynomials(2, 3).round(6).tolist()
        [[-1.0], [1.0]]
    """
    powers = np.vander(np.linspace(-1, 1, count), min(count, most + 1), increasing=True)
    basis = np.linalg.qr(powers)[0][:, 1:]
    return np.asarray(basis * np.sign(basis[-1]) * np.sqrt(count))
