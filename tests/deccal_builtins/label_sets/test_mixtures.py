"""What is worked out from mixtures of independent labels, against a sum over every set."""

from itertools import combinations, product

import numpy as np
import pytest

import deccal
from deccal.forecasts.labels import label_sets
from deccal.forecasts.piece import Mixture
from deccal.protocols import Atoms, Domain, Tracked
from deccal_builtins.label_sets import fitting, model
from deccal_builtins.label_sets.features import LabelFeatures
from deccal_builtins.trackers.labels import LabelOffsets
from label_worlds import crowded
from sklearn import metrics


def all_sets(labels):
    return np.array(list(product([0.0, 1.0], repeat=labels)))


def mixture(rng, rows, labels, count=4):
    """One atom is a set, and one has a label that is certain."""
    values = rng.beta(0.5, 1.5, (rows, count, labels))
    values[:, 0] = values[:, 0].round()
    values[:, 1, 0] = 1
    return Atoms.plain(label_sets(), values, rng.dirichlet(np.ones(count), rows))


def chances(atoms, sets):
    by_atom = np.where(sets[:, None, None] > 0, atoms.values, 1 - atoms.values).prod(axis=3)
    return (by_atom * atoms.weights).sum(axis=2).T


def forecast_of(atoms):
    labels = atoms.values.shape[2]
    return Mixture(Domain(atoms.kind, labels, labels=tuple(range(labels))), atoms)


def set_named(name, labels):
    return np.isin(np.arange(labels), [] if name == "none" else list(map(int, name.split("|")))).astype(float)


def test_few_labels_have_exact_expected_losses(rng):
    atoms = mixture(rng, 5, 7)
    slopes = rng.normal(size=(7, 3))
    loss = deccal.Loss(["a", "b", "c"], lambda y: np.sin(y @ slopes))
    wanted = chances(atoms, all_sets(7)) @ loss.function(all_sets(7))
    assert forecast_of(atoms).expected_loss(loss) == pytest.approx(wanted)


@pytest.mark.slow
def test_many_labels_are_drawn_without_bias_and_alike_in_any_batch(rng):
    atoms = mixture(rng, 150, 12)
    sets = all_sets(12)

    def function(y):
        assert np.isin(y, (0, 1)).all()
        return np.c_[y.sum(axis=1) > 4, y[:, 1] * y[:, 2], y[:, 3]]

    loss = deccal.Loss(["a", "b", "c"], function)
    found = forecast_of(atoms).expected_loss(loss)
    errors = found - np.vstack([chances(atoms.take([row]), sets) for row in range(150)]) @ function(sets)
    assert np.abs(errors.mean(axis=0)).max() < 0.003
    assert errors.std(axis=0).max() < 0.02
    assert forecast_of(atoms.take(slice(7, 8))).expected_loss(loss) == pytest.approx(found[7:8])


def test_a_label_that_is_certain_is_so_in_every_draw(rng):
    said = rng.random((20, 30))
    said[:, :2] = [0, 1]
    draws = deccal.Labels(said).sample(200)
    assert (draws[..., :2] == [0, 1]).all()
    assert np.abs(draws.mean(axis=1) - said).mean() < 0.04


@pytest.mark.parametrize("count", [2, 9])
def test_the_score_is_a_sum_of_brier_scores(rng, count):
    atoms = mixture(rng, 6, 5, count)
    outcomes = rng.integers(2, size=(6, 5)).astype(float)

    def events(y):
        pairs = [y[:, one] * y[:, other] for one, other in combinations(range(5), 2)]
        return np.column_stack([y, *pairs, y.sum(axis=1, keepdims=True) <= np.arange(5)])

    wanted = ((chances(atoms, all_sets(5)) @ events(all_sets(5)) - events(outcomes)) ** 2).sum(axis=1)
    assert atoms.outcome_kind.score(atoms, outcomes, np.ones(5)) == pytest.approx(wanted)


def test_an_atoms_coordinates_are_the_mean_of_its_sets(rng):
    atoms = mixture(rng, 6, 5, count=2)
    features = LabelFeatures()
    embedding = features.bind(features.fit(crowded(rng, 200, 5, centre=-1)[1], np.ones(200), rng))
    found = np.einsum("nk,nkm->nm", atoms.weights, embedding.embed(atoms.values.reshape(-1, 5)).reshape(6, 2, -1))
    assert found == pytest.approx(chances(atoms, all_sets(5)) @ embedding.embed(all_sets(5)))


def test_the_tracker_tilts_every_set(rng):
    atoms = mixture(rng, 3, 4)
    tracker = LabelOffsets()
    state, width = tracker.begin(atoms, np.zeros((3, 4)))
    offsets = np.array([1.0, -2.0, 0.0, 0.5])
    state["of labels"][0, 1] = offsets  # with no curvature but the prior's, which is 1
    state["trust"][0] = 1
    found = tracker.apply(state, Tracked(atoms, atoms, np.zeros((3, width)), np.ones(3)))
    wanted = chances(atoms, all_sets(4)) * np.exp(all_sets(4) @ offsets)
    assert chances(found, all_sets(4)) == pytest.approx(wanted / wanted.sum(axis=1, keepdims=True))


def test_the_fits_loss_is_the_mixtures_log_loss_and_has_its_slopes(rng):
    said, outcomes = crowded(rng, 120, 4, centre=-1)
    covariates = rng.normal(size=(120, 1))
    weights = rng.uniform(0.5, 1.5, 120)
    problem = fitting._Problem(said, covariates, outcomes, weights, 30.0)
    at = {name: rng.normal(0, 0.1, block.curvature.shape) for name, block in problem.blocks().items()}

    def log_loss(at):
        atoms = Atoms.plain(label_sets(), *model.mixture(problem.state(at), said, covariates))
        return -weights @ np.log(np.diag(chances(atoms, outcomes)))

    loss, slopes = problem.loss(at)
    assert loss == pytest.approx(log_loss(at), rel=1e-5)
    for name, values in at.items():
        step = 1e-5 * rng.normal(size=values.shape)
        change = log_loss(at | {name: values + step}) - log_loss(at | {name: values - step})
        assert np.vdot(slopes[name], step) == pytest.approx(change / 2, rel=1e-2, abs=1e-8), name


def test_components_that_are_left_out_change_no_labels_probability(rng, monkeypatch):
    said, outcomes = crowded(rng, 200, 6, centre=-1)
    state = fitting.fit(said, np.zeros((200, 0)), outcomes, np.ones(200), np.inf)
    whole = Atoms.plain(label_sets(), *model.mixture(state, said, np.zeros((200, 0))))
    monkeypatch.setattr(model, "_MOST_ATOMS", 3)
    short = Atoms.plain(label_sets(), *model.mixture(state, said, np.zeros((200, 0))))
    assert short.weights.shape[1] == 3 < whole.weights.shape[1]
    assert short.mean() == pytest.approx(whole.mean())


SKLEARN = {
    "hamming": ({}, metrics.hamming_loss),
    "f-beta": ({"beta": 2}, lambda y, a: 1 - metrics.fbeta_score(y, a, beta=2, average="samples", zero_division=1)),
    "jaccard": ({}, lambda y, a: 1 - metrics.jaccard_score(y, a, average="samples", zero_division=1)),
    "exact-match": ({}, metrics.zero_one_loss),
    "miss-any": ({"per_label": 0.05}, lambda y, a: np.mean((y > a).any(axis=1) + 0.05 * a.sum(axis=1))),
}


@pytest.mark.parametrize("measure", SKLEARN)
def test_the_family_has_the_usual_losses(measure):
    options, wanted = SKLEARN[measure]
    loss = deccal.Labels(np.full((1, 3), 0.5)).resolve(deccal.loss("label-set", measure=measure, **options))
    assert len(loss.actions) == 8
    for name, costs in zip(loss.actions, loss.function(all_sets(3)).T, strict=True):
        assert costs.mean() == pytest.approx(wanted(all_sets(3), np.tile(set_named(name, 3), (8, 1))))


@pytest.mark.slow
@pytest.mark.parametrize("measure", SKLEARN)
def test_the_search_comes_near_the_best_of_all_sets(rng, measure):
    atoms = mixture(rng, 25, 11)
    forecast = forecast_of(atoms)
    names = ["|".join(map(str, np.flatnonzero(each))) or "none" for each in all_sets(11)]
    every = forecast.resolve(deccal.loss("label-set", measure=measure, sets=names))
    exact = chances(atoms, all_sets(11)) @ every.function(all_sets(11))
    actions, promised = forecast.decisions(deccal.loss("label-set", measure=measure))
    truly = exact[np.arange(25), [every.actions.index(each) for each in actions]]
    assert truly.mean() < 1.02 * exact.min(axis=1).mean()
    assert promised.mean() == pytest.approx(truly.mean(), rel=0.02)


def test_stated_sets_are_the_only_actions():
    forecast = deccal.Labels([[0.9, 0.8] + [0.1] * 10], ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"])
    assert forecast.decide(deccal.loss("label-set", beta=1, sets=["none", "b|c", "l"])).tolist() == ["b|c"]
    with pytest.raises(deccal.InputError, match="'z' is no known label"):
        forecast.decide(deccal.loss("label-set", beta=1, sets=["a|z"]))
    with pytest.raises(deccal.DeccalError, match="Choose one measure"):
        deccal.loss("label-set", measure="jaccard", beta=2)
    with pytest.raises(deccal.InputError, match="stands for 5 decision makers"):
        forecast.decide(deccal.loss("label-set"))
