"""The contract of a feature map, and of a kernel."""

import numpy as np

from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.core.atoms import average
from deccal.engine.rounds import checked_state
from deccal.protocols import Array, Averages, Embedding, FeatureMap, Kernel, Space, checked
from deccal.testing.asserting import purely, require, require_close, require_row_by_row
from deccal.testing.bench import Bench, generator, run
from deccal.testing.component import reloaded, require_signatures


def check_feature_map(
    feature_map: FeatureMap, /, *, outcomes: object = None, config: ConfigLike = None, registry: Registry | None = None
) -> None:
    """Check a kernel's Gram matrix, and any feature map's embedding, expansion and projection.

    Args:
        feature_map: The component itself, which need not be registered.
        outcomes: Typical outcomes, (n,) or (n, d). By default some are made up.
        config: The partners to check it with.
        registry: Where the config's names are looked up.

    Example:
        >>> check_feature_map(Registry().feature_maps.entry("min").factory())
    """
    run(_check, feature_map, "feature_map", outcomes, config, registry)


def _check(bench: Bench) -> None:
    features = bench.assembly.feature_map
    outcomes = bench.outcomes
    if isinstance(features, Kernel):
        shift, scale = features.standardise(outcomes, bench.weights)
        _gram(features, (outcomes - shift) / scale)
    if bench.domain.classes:  # every class is among the points
        outcomes = np.r_[outcomes, bench.forecast.values[0]]
    weights = np.pad(bench.weights, (0, len(outcomes) - len(bench.weights)))
    state = purely(features.fit, outcomes, weights, generator())
    saved = checked_state(state, "feature map", "fit")
    embedding = features.bind(state)
    require(isinstance(embedding, Embedding), "bind must return an Embedding: anchors, radius, embed, expand, project")
    for protocol in (Embedding, Averages):
        require_signatures(embedding, protocol)
    space = Space(embedding, bench.domain)
    points = purely(space.embed, outcomes)
    require_row_by_row(lambda rows: space.embed(outcomes[rows]), len(outcomes), "embed")
    again = Space(reloaded(features).bind(saved), bench.domain).embed(outcomes)
    require_close(again, points, "the embedding must survive saving; keep all that fit learns in its state")
    longest = np.linalg.norm(points, axis=1).max()
    require(
        longest <= space.radius * (1 + 1e-6), f"radius is {space.radius:.4g}, but an outcome has length {longest:.4g}"
    )
    values = bench.forecast.values
    shares = bench.forecast.weights
    means = average(values, shares, space.embed, space.dimension)
    require_close(purely(space.average, values, shares), means, "average must be the weighted sum of embed")
    _expansion(space, np.r_[means, points])
    _projection(space, points, means, "simplex" in bench.assembly.parts["feature_map"].traits)


def _gram(kernel: Kernel, points: Array) -> None:
    def gram(a: Array, b: Array) -> Array:
        return checked(purely(kernel.gram, a, b), (len(a), len(b)), "kernel", "gram")

    whole = gram(points, points)
    size = np.abs(whole).max()
    require_close(gram(points[:3], points[2:9]), whole[:3, 2:9], "gram must depend on each pair alone", unit=size)
    require_close(whole.T, whole, "gram must be symmetric")
    least = np.linalg.eigvalsh(whole)[0]
    require(
        least >= -1e-7 * len(whole) * size, f"gram must be positive semi-definite, and has the eigenvalue {least:.3g}"
    )


def _expansion(space: Space, predicted: Array) -> None:
    anywhere = predicted + 0.1 * space.radius * generator().standard_normal(predicted.shape)
    weights = purely(space.expand, anywhere)
    require_close(weights.sum(axis=1), 1.0, "the rows of expand must sum to 1", unit=np.abs(weights).max())
    require_close(
        space.expand(2 * anywhere[1:] - anywhere[:-1]), 2 * weights[1:] - weights[:-1], "expand must be affine"
    )
    back = space.expand(predicted) @ space.embed(space.anchors)
    require_close(back, predicted, "expand must give weights on the anchors that embed to the same point", 1e-2)


def _projection(space: Space, points: Array, means: Array, simplex: bool) -> None:
    rng = generator()
    noise = rng.standard_normal(means.shape) * np.geomspace(0.01, 3, len(means))[:, None]
    outside = means + space.radius * noise / np.sqrt(space.dimension)
    projected = purely(space.project, outside)
    require_close(space.project(projected), projected, "project must be idempotent", unit=space.radius)
    before, after = (np.linalg.norm(each[:, None] - points, axis=2) for each in (outside, projected))
    require((after <= before + 1e-6 * space.radius).all(), "project must bring a point no further from any outcome")
    require_close(space.project(points), points, "project must leave an embedded outcome where it is")
    require_row_by_row(lambda rows: space.project(outside[rows]), len(outside), "project")
    if simplex:
        fault = "with the trait 'simplex', coordinates must be probabilities"
        require_close(np.r_[points, projected].sum(axis=1), 1.0, fault)
        require(min(points.min(), projected.min()) >= -1e-9, fault)
