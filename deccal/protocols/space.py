"""A fitted feature map, and what follows from it for forecasts and losses."""

import math
from functools import cached_property, partial
from typing import Protocol, runtime_checkable

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array, unrepeated
from deccal.core.atoms import average
from deccal.core.domain import Domain, Label, LabelArray, label_key
from deccal.core.errors import InputError, PluginError, listed, nearest
from deccal.deciding.losses import Loss


@runtime_checkable
class Embedding(Protocol):
    """Outcomes as m orthonormal coordinates, in which inner products are dot products."""

    @property
    def anchors(self) -> Array:
        """(k, d): the outcomes over which a calibrated forecast is weighted."""

    @property
    def radius(self) -> float:
        """R₂: no embedded outcome is longer."""

    def embed(self, outcomes: Array, /) -> Array:
        """φ: (n, d) to (n, m). Classes come as codes."""

    def expand(self, predicted: Array, /) -> Array:
        """Coordinates to weights α over the anchors: (n, m) to (n, k). Affine; rows sum to 1."""

    def project(self, predicted: Array, /) -> Array:
        """The nearest point of a convex set that holds every φ(y): (n, m) to (n, m)."""


@runtime_checkable
class Averages(Protocol):
    """Optional, on an embedding: a quicker way to embed a whole forecast."""

    def average(self, values: Array, weights: Array, /) -> Array:
        """Σⱼ weights[i, j] φ(values[i, j]): (1 or n, k, d) and (n, k) to (n, m)."""


def checked(array: object, shape: tuple[int | None, ...], owner: str, method: str) -> Array:
    """What a component returned, if it has `shape` (None is any length) and is finite."""
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf":
        fault = f"{type(array).__name__}, not an array of numbers"
    elif array.shape != shape and not _fits(array.shape, shape):
        fault = f"shape {array.shape}, not {str(shape).replace('None', 'any')}"
    elif not _is_finite(array):
        fault = "NaN or infinity"
    else:
        return array if array.dtype.kind == "f" else array.astype(np.float64)
    raise PluginError(f"The {owner} returned {fault}, from {method}. Check it with deccal.testing.")


def _fits(found: tuple[int, ...], shape: tuple[int | None, ...]) -> bool:
    return len(found) == len(shape) and all(b in (a, None) for a, b in zip(found, shape, strict=True))


def _is_finite(array: Array) -> bool:
    """A dot product is the quickest pass over an array, and only an overflow needs a second."""
    array = unrepeated(array) if array.ndim else array
    flat = array.ravel("K") if array.flags.forc else None
    return (flat is not None and math.isfinite(np.vdot(flat, flat))) or math.isfinite(array.sum())


def onto_ball(points: Array, radius: float) -> Array:
    """Shrink what is longer than `radius`, along the last axis."""
    lengths = np.linalg.norm(points, axis=-1, keepdims=True)
    return np.asarray(points * (radius / np.maximum(lengths, max(radius, 1e-30))))


@frozen(eq=False, slots=False)
class Space:
    """An `Embedding` as families and auditors get it: checked, and able to translate losses."""

    embedding: Embedding
    domain: Domain
    owner: str = "feature map"
    """How errors name the feature map."""
    rates: Array | None = None
    """For classes, each one's mean probability in the forecasts at hand, (K,), if that is known."""

    @cached_property
    def anchors(self) -> Array:
        """(k, d). Classes are codes."""
        return checked(self.embedding.anchors, (None, self.domain.dimensions), self.owner, "anchors")

    @property
    def outcomes(self) -> LabelArray:
        """The anchors as a loss function gets them: (k,) numbers or labels, or (k, d) vectors."""
        return self.domain.present(self.anchors)

    @property
    def radius(self) -> float:
        """R₂."""
        return float(self.embedding.radius)

    @cached_property
    def dimension(self) -> int:
        """m, the number of coordinates."""
        return int(checked(self.embedding.embed(self.anchors[:1]), (1, None), self.owner, "embed").shape[1])

    def class_named(self, label: Label, /) -> Label:
        """The class that an option names, as the forecast spells it: 1, 1.0, "1" and True are one class."""
        classes = self.domain.classes
        found = [each for each in classes if label_key(each) == label_key(label)]
        if found:
            return found[0]
        raise InputError(f"{label!r} is no class.{nearest(label, classes)} It may be {listed(classes)}.")

    def embed(self, outcomes: Array, /) -> Array:
        """(n, d) to (n, m)."""
        return checked(self.embedding.embed(outcomes), (len(outcomes), self.dimension), self.owner, "embed")

    @cached_property
    def _averages(self) -> Averages | None:
        return self.embedding if isinstance(self.embedding, Averages) else None

    def average(self, values: Array, weights: Array, /) -> Array:
        """Embed weighted outcomes: (1 or n, k, d) and (n, k) to (n, m)."""
        if len(values) == len(unrepeated(weights)) < len(weights):
            return self.average(values, weights[:1]).repeat(len(weights), axis=0)
        if self._averages is not None:
            mean = self._averages.average(values, weights)
            return checked(mean, (len(weights), self.dimension), self.owner, "average")
        return average(values, weights, self.embed, self.dimension)

    def expand(self, predicted: Array, /) -> Array:
        """(n, m) to (n, k)."""
        shape = (len(predicted), len(self.anchors))
        return checked(self.embedding.expand(predicted), shape, self.owner, "expand")

    def project(self, predicted: Array, /) -> Array:
        """(n, m) to (n, m)."""
        return checked(self.embedding.project(predicted), predicted.shape, self.owner, "project")

    @cached_property
    def _expansion(self) -> Array:
        """(m + 1, k), such that expand(p) = [p, 1] · this."""
        rows = self.expand(np.eye(self.dimension + 1, self.dimension))
        return np.vstack([rows[:-1] - rows[-1], rows[-1:]])

    def linearise(self, table: Array, /) -> Array:
        """Losses at the anchors, (k, actions), to each action's r and intercept: (actions, m + 1)."""
        return np.asarray((self._expansion @ table).T)

    def coefficients(self, loss: Loss, /) -> Array:
        """A loss as ⟨r(a), φ(y)⟩ + c(a): (actions, m + 1), with the intercepts c last."""
        (member,) = loss.members(self.domain, lambda: self.anchors)
        return self.linearise(member.table(self.domain, self.anchors))

    def loss(self, coefficients: Array, /, name: str = "loss") -> Loss:
        """The loss ⟨r(a), φ(y)⟩, for r of shape (actions, m)."""
        return Loss(range(len(coefficients)), partial(self._table, coefficients), name=name)

    def _table(self, coefficients: Array, outcomes: LabelArray) -> Array:
        return np.asarray(self.embed(self.domain.encode(outcomes)) @ coefficients.T)
