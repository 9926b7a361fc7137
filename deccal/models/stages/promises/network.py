"""A small neural network that a loss has taught, so that a model can keep a function of vectors as arrays."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np
from attrs import frozen
from numpy.random import Generator

from deccal.core.arrays import Array

_HIDDEN = (64, 64)
_BATCH = 192
_RATE = 6e-3  # at the first step; it falls evenly to nothing
_MOMENTUM = 0.9
_SMOOTHING = 0.99
_TINY = 1e-8


@frozen(eq=False)
class Network:
    """Affine layers with rectifiers between them. Its outputs are ⟨r(a), φ(y)⟩ + c(a), for a φ that was learnt."""

    centre: Array
    """(d,), which is taken off the outcomes first."""
    slopes: tuple[Array, ...]
    """(inputs, outputs) for each layer."""
    intercepts: tuple[Array, ...]

    @classmethod
    def fit(cls, points: Array, losses: Array, steps: int, rng: Generator) -> Self:
        """Least squares from (j, d) outcomes to their (j, actions) losses."""
        centre = points.mean(axis=0)
        spread = np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), np.inf)
        usual = losses.mean(axis=0)
        unit = (losses - usual).std() or 1.0
        inputs = ((points - centre) / spread).astype(np.float32)
        slopes, intercepts = _trained(inputs, ((losses - usual) / unit).astype(np.float32), steps, rng)

        slopes[0] = slopes[0] / spread[:, None].astype(np.float32)
        slopes[-1] = slopes[-1] * np.float32(unit)
        intercepts[-1] = intercepts[-1] * unit + usual
        return cls(centre, tuple(slopes), tuple(intercepts))

    def __call__(self, points: Array) -> Array:
        """(j, d) to (j, actions)."""
        return _activations((points - self.centre).astype(np.float32), self.slopes, self.intercepts)[-1]


def _activations(inputs: Array, slopes: Sequence[Array], intercepts: Sequence[Array]) -> list[Array]:
    """The inputs, and each layer's outputs."""
    found = [inputs]
    for slope, intercept in zip(slopes, intercepts, strict=True):
        outputs = found[-1] @ slope
        outputs += intercept
        is_last = len(found) == len(slopes)
        found.append(outputs if is_last else np.maximum(outputs, 0, out=outputs))
    return found


def _trained(inputs: Array, targets: Array, steps: int, rng: Generator) -> tuple[list[Array], list[Array]]:
    """By Adam (Kingma and Ba, 2015). All parameters are views of one array, so that a step is a few operations."""
    shapes = list(pairwise((inputs.shape[1], *_HIDDEN, targets.shape[1])))
    ends = np.cumsum([(before + 1) * after for before, after in shapes])
    parameters = np.zeros(ends[-1], np.float32)
    layers = [each.reshape(-1, after) for each, (_, after) in zip(np.split(parameters, ends[:-1]), shapes, strict=True)]
    slopes = [layer[:-1] for layer in layers]
    intercepts = [layer[-1] for layer in layers]
    for slope in slopes[:-1]:
        slope[:] = rng.normal(0, len(slope) ** -0.5, slope.shape)

    mean = np.zeros_like(parameters)
    square = np.zeros_like(parameters)
    for step in range(1, steps + 1):
        rows = rng.integers(len(inputs), size=_BATCH)
        gradient = _gradient(_activations(inputs[rows], slopes, intercepts), targets[rows], slopes)
        mean += (1 - _MOMENTUM) * (gradient - mean)
        square += (1 - _SMOOTHING) * (gradient**2 + _TINY - square)
        rate = _RATE * (1 - step / steps) * (1 - _SMOOTHING**step) ** 0.5 / (1 - _MOMENTUM**step)
        parameters -= rate * mean / np.sqrt(square)
    return slopes, intercepts


def _gradient(activations: Sequence[Array], targets: Array, slopes: Sequence[Array]) -> Array:
    """Of half the summed squared error, laid out as the parameters are."""
    errors = activations[-1] - targets
    parts = list[Array]()
    for inputs, slope in zip(activations[-2::-1], slopes[::-1], strict=True):
        parts = [(inputs.T @ errors).ravel(), errors.sum(axis=0), *parts]
        errors = (errors @ slope.T) * (inputs > 0)
    return np.concatenate(parts)
