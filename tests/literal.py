"""Algorithms 1 and 2 as Appendix L has them: a Gram matrix, and coefficients over every outcome seen.

Nothing here comes from deccal. It takes n² memory and n³ time a round.
"""

import numpy as np


def quantal(alpha, losses, beta):
    """k(x, a), from coefficients (n, N) and the losses ℓ′(a, yᵢ) at the anchors, (N, actions)."""
    expected = alpha @ losses
    odds = np.exp(-beta * (expected - expected.min(axis=1, keepdims=True)))
    return odds / odds.sum(axis=1, keepdims=True)


def errors(alpha, seen, choices):
    """Each Gₐ as coefficients over the anchors, (actions, N). Row i's outcome is the anchor `seen[i]`."""
    residual = -alpha
    residual[np.arange(len(alpha)), seen] += 1
    return choices.T @ residual / len(alpha)


def norms(coefficients, gram):
    return np.sqrt(((coefficients @ gram) * coefficients).sum(axis=1))


def project(alpha, gram, r2):
    return alpha * np.minimum(1, r2 / norms(alpha, gram))[:, None]


def algorithm_1(alpha, seen, gram, choices, *, epsilon, r1, r2):
    """One round's new coefficients."""
    g = errors(alpha, seen, choices)
    eta = epsilon / (2 * r1**2)
    adjustments = eta * r1 * g / norms(g, gram)[:, None]
    return project(alpha + choices @ adjustments, gram, r2)


def algorithm_2(alpha, seen, gram, choices, *, r2):
    """One round's new coefficients."""
    g = errors(alpha, seen, choices)
    d = choices.T @ choices / len(alpha)
    return project(alpha + choices @ np.linalg.inv(d + np.eye(len(d))) @ g, gram, r2)
