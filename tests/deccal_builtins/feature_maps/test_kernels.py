"""Each feature map against its formula, written out again here."""

import numpy as np
import pytest
from scipy.optimize import isotonic_regression

import deccal
from deccal import theory


def distance(a, b):
    return np.sqrt(((a[:, None] - b[None]) ** 2).sum(axis=2))


FORMULAS = {
    "linear": ({}, lambda a, b: a @ b.T),
    "polynomial": ({"degree": 3, "offset": 0.5}, lambda a, b: (0.5 + a @ b.T) ** 3),
    "exponential": ({}, lambda a, b: np.exp(a @ b.T)),
    "gaussian": ({"bandwidth": 0.4}, lambda a, b: np.exp(-(distance(a, b) ** 2) / 0.32)),
    "laplace": ({"bandwidth": 0.4}, lambda a, b: np.exp(-distance(a, b) / 0.4)),
}
KERNELS = [*FORMULAS, "energy"]


def in_ball(n, d, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (n, d)) / np.sqrt(d)


def space_on(points, name, **options):
    given = points[:, 0] if points.shape[1] == 1 else points
    return theory.fit_space(deccal.Point(given), given, config={"feature_map": {"name": name, **options}})


def inner_products(space, a, b):
    return space.embed(a) @ space.embed(b).T


@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize("name", FORMULAS)
def test_coordinates_give_the_gram_matrix(name, d):
    (options, formula), points, new = FORMULAS[name], in_ball(80, d), 0.9 * in_ball(20, d, seed=1)
    space = space_on(points, name, scaled=False, **options)
    assert np.abs(inner_products(space, points, points) - formula(points, points)).max() < 1e-9
    assert np.abs(inner_products(space, new, points) - formula(new, points)).max() < 1e-6


def test_min_gives_its_gram_matrix():
    points = np.r_[[[0.0]], np.abs(in_ball(60, 1))]
    space = space_on(points, "min", unit=1.0)
    assert np.allclose(inner_products(space, points, points), np.minimum(points, points.T), atol=1e-12)


def test_delta_gives_its_gram_matrix():
    space = theory.fit_space(deccal.Probabilities(np.full((4, 3), 1 / 3)), [0, 1, 2, 1])
    codes = np.array([[0.0], [1], [2], [1]])
    assert np.array_equal(inner_products(space, codes, codes), codes == codes.T)


def test_energy_distances_are_those_of_scaled_outcomes():
    points = in_ball(80, 2) * [1, 500]
    scaled, coordinates = points / np.ptp(points, axis=0), space_on(points, "energy").embed(points)
    assert np.allclose(distance(coordinates, coordinates) ** 2, distance(scaled, scaled), atol=1e-9)


@pytest.mark.parametrize("name", KERNELS)
def test_coordinates_do_not_depend_on_the_unit(name):
    points = np.random.default_rng(0).lognormal(size=(300, 2))
    other = points * [1e-4, 7000] + [0.3, -273.15]
    assert np.allclose(space_on(points, name).embed(points), space_on(other, name).embed(other), atol=1e-8)


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.slow
def test_a_fit_does_not_depend_on_the_unit(name):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(200, 2))
    outcomes, members = signal + 1 + rng.normal(size=(200, 2)), signal[:, None] + rng.normal(size=(200, 3, 2))
    config = {"feature_map": {"name": name, "rank": 40}, "start": "as-given", "rounds": {"max": 2}}
    means = []
    for unit in (1, 1000):
        model = deccal.calibrate(deccal.Samples(members * unit), outcomes * unit, config=config)
        assert model.summary.rounds
        means.append(model.predict(deccal.Samples(members * unit)).mean() / unit)
    assert np.allclose(*means, atol=1e-6)
    assert np.abs((outcomes - means[0]).mean(axis=0)).max() < 0.6  # the bias was 1


@pytest.mark.parametrize("name", KERNELS)
def test_the_radius_bounds_outcomes_far_beyond_the_fitted_range(name):
    space = space_on(50 + 10 * in_ball(200, 2), name)
    far = 50 + in_ball(50, 2, seed=1) * np.logspace(1, 12, 50)[:, None]
    assert np.linalg.norm(space.embed(far), axis=1).max() <= space.radius * (1 + 1e-12)


def test_no_fitted_outcome_is_cut_short_when_pivots_come_from_a_subset():
    points = np.random.default_rng(0).normal(size=(9000, 4))
    space = space_on(points, "linear", scaled=False)
    assert space.radius == pytest.approx(np.linalg.norm(points, axis=1).max())
    assert np.allclose(space.expand(space.embed(points[:500])) @ space.anchors, points[:500], atol=1e-8)


@pytest.mark.parametrize("name", ["linear", "polynomial", "exponential"])
def test_an_outcome_beyond_the_range_counts_as_at_its_edge(name):
    space = space_on(np.linspace(10, 30, 101)[:, None], name)
    assert space.expand(space.embed(np.array([[1e6], [-1e6]]))) @ space.anchors[:, 0] == pytest.approx([30, 10], 1e-4)


def test_a_stated_radius_lets_the_linear_kernel_reach_further():
    space = space_on(in_ball(50, 1), "linear", scaled=False, radius=5.0)
    assert space.radius == 5
    assert space.expand(space.embed(np.array([[4.0]]))) @ space.anchors[:, 0] == pytest.approx([4])


@pytest.mark.parametrize("name", KERNELS)
def test_expand_undoes_embed(name):
    space = space_on(in_ball(400, 2), name, rank=60)
    coordinates = space.embed(0.9 * in_ball(30, 2, seed=1)).reshape(10, 3, -1).mean(axis=1)
    alpha = space.expand(coordinates)
    assert np.allclose(alpha.sum(axis=1), 1)
    assert np.abs(alpha @ space.embed(space.anchors) - coordinates).max() < 1e-4


@pytest.mark.parametrize("name", KERNELS)
def test_constant_outcomes_embed(name):
    points = np.full((20, 2), 3.0)
    space = space_on(points, name)
    assert np.allclose(space.expand(space.embed(points)) @ space.anchors, 3)


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("exponential", {"scaled": False}, "unit ball.*scaled = true"),
        ("linear", {"scaled": False, "radius": 1.0}, "feature_map.radius"),
        ("gaussian", {"bandwidth": 0}, "bandwidth"),
        ("polynomial", {"degree": 0}, "degree"),
    ],
)
def test_refusals(name, options, words):
    with pytest.raises(deccal.DeccalError, match=words):
        space_on(5 * in_ball(30, 2), name, **options)


@pytest.mark.parametrize("noise", [0, 0.02])
def test_the_survival_projection_equals_a_row_by_row_regression(rng, noise):
    """Rows that need nothing, only a clip, a little pooling, and a pool that reaches far from its one rise."""
    outcomes = rng.normal(size=40)
    space = theory.fit_space(deccal.Point(outcomes), outcomes)
    roots = space.embed(space.anchors[-1:])[0]
    falling = -np.sort(-rng.random((30, len(roots))))
    spiked = falling + np.geomspace(0.01, 9, 30)[:, None] * (np.arange(len(roots)) == 25)
    curves = rng.permutation(np.r_[3 * falling - 1, spiked, falling + noise * rng.normal(size=falling.shape)])
    wanted = [isotonic_regression(each, weights=roots**2, increasing=False).x.clip(0, 1) for each in curves]
    given = curves * roots
    assert space.project(given) / roots == pytest.approx(np.array(wanted), abs=1e-12)
    assert np.array_equal(given, curves * roots)


@pytest.mark.parametrize("shared", [True, False])
def test_a_survival_curve_is_the_mean_of_its_atoms_and_expands_to_them(rng, shared):
    outcomes = rng.normal(size=40)
    space = theory.fit_space(deccal.Point(outcomes), outcomes)
    values = 2 * rng.normal(size=(1 if shared else 7, 5, 1))  # some lie beyond the knots
    weights = np.asfortranarray(rng.dirichlet(np.ones(5), 7))
    each = np.broadcast_to(space.embed(values.reshape(-1, 1)).reshape(len(values), 5, -1), (7, 5, space.dimension))
    curves = space.average(values, weights)
    assert curves == pytest.approx(np.einsum("nk,nkm->nm", weights, each), abs=1e-14)
    assert space.expand(curves) @ space.embed(space.anchors) == pytest.approx(curves, abs=1e-13)
    assert space.expand(curves).min() == 0


def test_a_curve_is_projected_alike_among_thousands_and_alone(rng):
    """Rows are pooled in one run, end to end, which must cost the later ones no digits."""
    outcomes = rng.normal(size=12)
    space = theory.fit_space(deccal.Point(outcomes), outcomes)
    roots = space.embed(space.anchors[-1:])[0]
    curves = np.linspace(1.1, -0.1, len(roots)) + 0.1 * rng.normal(size=(12_000, len(roots)))
    together = space.project(curves * roots)
    alone = [isotonic_regression(each, weights=roots**2, increasing=False).x.clip(0, 1) for each in curves[::37]]
    assert together[::37] / roots == pytest.approx(np.array(alone), abs=2e-15, rel=0)
    assert space.expand(together).min() == 0
