"""Each clause of a contract check catches a component that breaks it, and says what broke."""

import itertools

import numpy as np
import pytest
from attrs import evolve, frozen

import deccal
from deccal import testing
from deccal.protocols import Atoms, Panel
from deccal_builtins.auditors.gradient import Gradient
from deccal_builtins.decision_rules.quantal import Quantal
from deccal_builtins.feature_maps.delta import Delta
from deccal_builtins.loss_families.ball import Ball
from deccal_builtins.patchers.zhao import Zhao
from deccal_builtins.starts.as_given import AsGiven
from deccal_builtins.starts.local import Local

COUNTER = itertools.count(1)


def broken(base, **methods):
    """An instance of a sound class, with some methods replaced."""
    return type("Broken", (base,), methods)()


def catches(check, component, message, **keywords):
    with pytest.raises(AssertionError, match=f"^Broken.*{message}"):
        check(component, **keywords)


def cases(*rows):
    return pytest.mark.parametrize(("message", "methods"), rows, ids=[row[0] for row in rows])


def remember(self, **learnt):
    """Keep something on the component, where a model file will not find it."""
    vars(self).update(learnt)


@cases(
    ("positive semi-definite", {"gram": lambda self, a, b: np.abs(a - b.T)}),
    ("symmetric", {"gram": lambda self, a, b: a @ (b + 1).T}),
    ("each pair alone", {"gram": lambda self, a, b: (a - a.mean()) @ (b - b.mean()).T}),
    (r"shape \(60,\), not \(60, 60\)", {"gram": lambda self, a, b: (a * b).sum(axis=1)}),
    ("NaN", {"gram": lambda self, a, b: np.full((len(a), len(b)), np.nan)}),
    ("not change its arguments", {"gram": lambda self, a, b: np.add(a, 1, out=a) @ (b + 1).T}),
    ("ZeroDivisionError", {"gram": lambda self, a, b: 1 / 0}),
    ("TypeError: .* positional argument", {"gram": lambda self, a: a}),
    ("on vectors of 2: ValueError", {"gram": lambda self, a, b: np.exp(-np.abs(a - b.T))}),
)
def test_kernels(message, methods):
    catches(testing.check_feature_map, broken(deccal.Kernel, **methods), message)


SIMPLEX = type(Delta().bind({"codes": np.arange(3.0)}))


@cases(
    ("idempotent", {"project": lambda self, p: (p + SIMPLEX.project(self, p)) / 2}),
    ("no further from any outcome", {"project": lambda self, p: np.eye(3)[p.argmax(axis=1)]}),
    ("coordinates must be probabilities", {"project": lambda self, p: p}),
    ("radius is 0.5", {"radius": 0.5}),
    ("radius must be a field or a property", {"radius": lambda self: 1.0}),
    ("sum to 1", {"expand": lambda self, p: p}),
    ("affine", {"expand": lambda self, p: SIMPLEX.project(self, p)}),
    ("embed to the same point", {"expand": lambda self, p: SIMPLEX.expand(self, p)[:, ::-1]}),
    ("embed must work row by row", {"embed": lambda self, y: SIMPLEX.embed(self, y) / len(y)}),
    ("weighted sum of embed", {"average": lambda self, values, weights: weights**2}),
    (r"average must be a method that takes \(values, weights\)", {"average": lambda self, values: values}),
)
def test_embeddings(message, methods):
    embedding = type("Faulty", (SIMPLEX,), methods)
    component = broken(Delta, bind=lambda self, state: embedding(state["codes"][:, None]))
    catches(testing.check_feature_map, component, message)


@cases(
    ("bind must return an Embedding", {"bind": lambda self, state: state}),
    ("other than numbers", {"fit": lambda self, y, w, rng: {"codes": "abc"}}),
    ("same result again", {"fit": lambda self, y, w, rng: {"codes": np.arange(3.0) + next(COUNTER)}}),
    (
        "survive saving",
        {
            "order": (0, 1, 2),
            "fit": lambda self, y, w, rng: remember(self, order=(2, 1, 0)) or {},
            "bind": lambda self, state: SIMPLEX(np.array(self.order, float)[:, None]),
        },
    ),
)
def test_feature_maps(message, methods):
    catches(testing.check_feature_map, broken(Delta, **methods), message)


def lone(function):
    return {"members": lambda self, space, rng: [deccal.Loss([0], function)]}


@cases(
    ("at least one Loss", {"members": lambda self, space, rng: []}),
    ("returned shape", lone(lambda y: y)),
    ("row by row", lone(lambda y: (y - y.mean())[:, None])),
    ("same losses again", {"members": lambda self, space, rng: Ball.members(self, space, rng)[next(COUNTER) % 2 :]}),
    ("there are 32 members", {"only": lambda self: deccal.Loss([0], lambda y: y[:, None])}),
    ("make ⟨r, G⟩ largest", {"worst": lambda self, errors, space: Ball.worst(self, errors, space) / 2}),
    ("point of the set", {"worst": lambda self, errors, space: Ball.worst(self, errors, space) * 2}),
    ("idempotent", {"project": lambda self, loss, space: loss / 2}),
    ("as a batch", {"worst": lambda self, errors, space: errors / (np.linalg.norm(errors) + 1e-9)}),
    ("bounded set", {"constraints": lambda self, loss, space: [loss >= 0]}),
    ("must be convex", {"constraints": lambda self, loss, space: [loss**2 >= 1]}),
    ("agree on the largest gap", {"constraints": lambda self, loss, space: [loss**2 <= 1]}),
    (r"constraints must be a method that takes \(loss, space\)", {"constraints": lambda self, loss: []}),
)
def test_loss_families(message, methods):
    catches(testing.check_loss_family, broken(Ball, **methods), message)


def test_an_optional_protocol_must_be_whole():
    component = broken(object, **lone(lambda y: y[:, None]), worst=lambda self, errors, space: errors, actions=2)
    catches(testing.check_loss_family, component, "ConvexFamily needs .* 'project' is missing")


def test_constraints_must_admit_the_members():
    members = {"members": lambda self, space, rng: [deccal.Loss([0], lambda y, s=s: s * y[:, None]) for s in (1, -1)]}
    component = broken(object, **members, constraints=lambda self, loss, space: [loss == 0])
    catches(testing.check_loss_family, component, "constraints must hold of the members")


def naive_softmax(self, expected):
    with np.errstate(all="ignore"):
        odds = np.exp(-self.beta * expected)
        return odds / odds.sum(axis=-1, keepdims=True)


@cases(
    ("sum to 1", {"choose": lambda self, f: Quantal.choose(self, f) / 2}),
    ("negative", {"choose": lambda self, f: 2 * Quantal.choose(self, f) - 1 / f.shape[-1]}),
    ("greatest loss", {"choose": lambda self, f: Quantal.choose(self, -f)}),
    ("row by row", {"choose": lambda self, f: Quantal.choose(self, f - f.mean(axis=0))}),
    ("NaN or infinity", {"choose": naive_softmax}),
    ("finite differences", {"backward": lambda self, k, slopes: -Quantal.backward(self, k, slopes)}),
    (r"backward must be a method that takes \(choices, slopes\)", {"backward": lambda self, k: k}),
    ("traits must return a frozenset", {"traits": lambda self: frozenset({"numbers"})}),
    (r"objection must be a method that takes \(parts\)", {"objection": lambda self: None}),
    ("constructor takes 'heat'", {"__init__": lambda self, heat=1: Quantal.__init__(self)}),
    ("'heat' cannot be set .* @attrs.frozen", {"__annotations__": {"heat": float}, "heat": 1.0}),
)
def test_decision_rules(message, methods):
    catches(testing.check_decision_rule, broken(Quantal, **methods), message)


def test_the_wrong_kind_of_component():
    catches(testing.check_auditor, broken(Quantal), "needs the methods 'search'")


def test_options_that_cannot_be_saved():
    @frozen
    class Broken(Quantal):
        link: object = np.exp

    catches(testing.check_decision_rule, Broken(), "so that they can be saved")


@pytest.mark.parametrize(
    ("message", "spoil"),
    [
        ("claims a gap", lambda found: evolve(found, gap=2 * found.gap)),
        ("claims a gap", lambda found: evolve(found, policy=0 * found.policy)),
        ("belong to the family", lambda found: evolve(found, loss=2 * found.loss, gap=2 * found.gap)),
        ("must find a gap", lambda found: evolve(found, loss=0 * found.loss, gap=0.0)),
        ("witness's policy", lambda found: evolve(found, policy=found.loss)),
        ("below the gap", lambda found: evolve(found, bound=found.gap / 2, bound_over="all rules")),
        ("needs bound_over", lambda found: evolve(found, bound=2 * found.gap)),
        ("returned float, not a Witness", lambda found: found.gap),
    ],
)
@pytest.mark.parametrize("family", ["ball", "newsvendor"])
def test_auditors(message, spoil, family):
    def search(self, sample, space, family, rule, rng):
        panel = Panel.of(family, space, rng)
        return spoil(panel.witness(sample, panel.policies(sample)[0], rule))

    catches(testing.check_auditor, broken(Gradient, search=search), message, config={"loss_family": family})


def means(self, block, choices):
    return {name: values / len(block) for name, values in Zhao.moments(self, block, choices).items()}


@cases(
    ("must add over blocks", {"moments": means}),
    ("narrow its witness's gap", {"apply": lambda self, patch, p, k: p - k @ patch["shifts"]}),
    ("row by row", {"apply": lambda self, patch, p, k: p + k.mean(axis=0) @ patch["shifts"]}),
    ("scale of the weights", {"solve": lambda self, sums, witness, epsilon: {"shifts": sums["errors"] / 99}}),
    ("not change its arguments", {"apply": lambda self, patch, p, k: np.add(p, k @ patch["shifts"], out=p)}),
    (
        "survive saving",
        {
            "shifts": None,
            "solve": lambda self, *given: remember(self, **Zhao.solve(self, *given)) or {},
            "apply": lambda self, patch, p, k: p if self.shifts is None else p + k @ self.shifts,
        },
    ),
)
def test_patchers(message, methods):
    catches(testing.check_patcher, broken(Zhao, **methods), message)


def moved(forecast, by):
    return Atoms.plain(forecast.kind, forecast.outcomes() + by, forecast.weights)


@cases(
    ("its own class", {"candidates": lambda self: [AsGiven()]}),
    ("sum to 1", {"apply": lambda self, state, f: evolve(f, weights=2 * f.weights)}),
    ("scale that is not positive", {"apply": lambda self, state, f: evolve(f, scale=0 * f.scale)}),
    ("row by row", {"apply": lambda self, state, f: moved(f, f.mean().mean())}),
    ("keep the classes' codes", {"apply": lambda self, state, f: moved(f, 1)}),
    ("not Atoms", {"apply": lambda self, state, f: f.mean()}),
    (
        "survive saving",
        {
            "bias": 0.0,
            "fit": lambda self, f, y, w: remember(self, bias=y.mean()) or {},
            "apply": lambda self, state, f: moved(f, self.bias),
        },
    ),
)
def test_starts(message, methods):
    catches(testing.check_start, broken(AsGiven, **methods), message)


def test_a_blend_that_leaves_out_the_other_fit():
    careless = broken(Local, blend_fits=lambda self, state, other, other_state, share: state)
    catches(testing.check_start, careless, "blend_fits must give the mixture")
