"""Label sets whose truth is known."""

import numpy as np
from scipy.special import expit

QUICK = {"start": {"name": "common-sets", "ridge": 1000}, "stages": ["start", "gate", "coding", "tracking"]}


def independent(rng, rows, labels, centre=-1.5):
    """A true forecast, and its outcomes."""
    said = expit(rng.normal(centre, 1.5, (rows, labels)))
    return said, (rng.random(said.shape) < said).astype(float)


def exclusive(rng, rows, labels):
    """Each label's probability is true, but exactly one label comes."""
    said = rng.dirichlet(np.ones(labels), rows)
    return said, np.eye(labels)[(said.cumsum(axis=1) > rng.random((rows, 1))).argmax(axis=1)]


def crowded(rng, rows, labels, centre=-3.0):
    """Each label's probability is true, but a hidden cause brings many labels at once. Most sets are unique."""
    logits = rng.normal(centre, 1.0, (rows, labels))
    said = (expit(logits - 1.5) + expit(logits + 1.5)) / 2
    return said, (rng.random(said.shape) < expit(logits + rng.choice([-1.5, 1.5], (rows, 1)))).astype(float)
