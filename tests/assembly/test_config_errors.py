"""A wrong config fails before any work, with the key, what is allowed and the nearest name."""

import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

import deccal
from deccal.assembly.assemble import Assembly, assemble
from deccal.assembly.config import Outcome, Rounds
from deccal.assembly.options import fields_of

REGISTRY = deccal.Registry()


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"auditer": "gradient"}, ["'auditer'", "Did you mean 'auditor'", "'patcher'"]),
        ({"auditor": "gradiant"}, ["auditor.name", "Did you mean 'gradient'"]),
        ({"auditor": "zhao"}, ["auditor.name may be", "'gradient'", "belongs under patcher"]),
        ({"auditor": {"restart": 2}}, ["auditor.restart ", "Did you mean 'restarts'", "'steps'"]),
        ({"auditor": {"restarts": 2.5}}, ["auditor.restarts", "a whole number"]),
        ({"auditor": {"restarts": 0}}, ["auditor", "restarts", ">= 1"]),
        ({"auditor": 3}, ["auditor must be a name or a component", "'gradient'"]),
        ({"preset": "papre"}, ["Did you mean 'paper'", "'zhao'"]),
        ({"seed": -1}, ["seed", "from 0 up"]),
        ({"rounds": 5}, ["rounds must be a table"]),
        ({"rounds": {"stop": "never"}}, ["rounds.stop", "'held-out', 'gap'"]),
        ({"rounds": {"stop": "gap"}}, ["rounds.epsilon"]),
        ({"outcome": {"lowr": 0}}, ["outcome.lowr", "Did you mean 'lower'"]),
        ({"start": "locale"}, ["start.name", "Did you mean 'local'"]),
        ({"start": {"knots": 4}}, ["start.name", "'local'"]),
        ({"start": {"name": "local", "frame": "shifted"}}, ["start.frame", "'shift'"]),
        ("no-such-file.toml", ["no-such-file.toml", "TOML"]),
    ],
)
def test_a_mistake_is_explained_before_any_work(biased, config, words):
    steps = []
    with pytest.raises(deccal.ConfigError) as caught:
        deccal.calibrate(*biased, config=config, registry=REGISTRY, progress=steps.append)
    assert [word for word in words if word not in str(caught.value)] == []
    assert steps == []


@pytest.mark.parametrize(
    ("start", "kind", "message"),
    [
        ("local", "class", "'local' cannot work with a forecast of classes: it takes numbers and vectors.*'scaling'"),
        ("scaling", "vector", "'scaling' cannot work with a forecast of vectors.*'local'"),
        ({"name": "local", "knots": 4}, "vector", "'local' cannot work .* `knots` is for numbers"),
        ({"name": "scaling", "ridge": 1.0}, "number", "'scaling' cannot work .* `ridge` is for classes"),
    ],
)
def test_a_start_that_cannot_suit_the_outcome_is_refused_at_assembly(start, kind, message):
    with pytest.raises(deccal.ConfigError, match=message):
        assemble({"start": start}, kind, REGISTRY)
    assert assemble({"start": start}, kind, REGISTRY, patching=False).kind == kind  # an audit uses no start


def test_a_start_that_hangs_on_the_rows_is_refused_once_they_are_seen(biased):
    assert assemble({"start": "scaling"}, "number", REGISTRY).starts[0].name == "scaling"
    with pytest.raises(deccal.ConfigError, match="no spread to scale"):
        deccal.calibrate(*biased, config={"start": "scaling"})


NAMES = sorted({name for table in REGISTRY.tables.values() for name in table})
SCALARS = st.one_of(
    st.sampled_from([None, True, False, 0, 1, 4, 0.5, 10**400, "gap", "ball", "0:9:1", "1:0:0", np.float32(2), np.exp]),
    st.sampled_from([*NAMES, b"min", dict, np.ones(2), np.ones((2, 2)), np.array(1.0), np.array(["min", "min"])]),
    st.integers(),
    st.floats(),
    st.text(max_size=4),
)
JUNK = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


def table(factory, **fixed):
    keys = st.sampled_from([*fields_of(factory), "name", "other", 7])
    return st.dictionaries(keys, JUNK, max_size=2).map(lambda options: fixed | options)


TABLES = {
    kind: st.one_of([table(entry.factory, name=entry.name) for entry in known.entries()])
    for kind, known in REGISTRY.tables.items()
    if kind != "outcome_kind"
} | {
    "rounds": table(Rounds),
    "outcome": table(Outcome),
    "preset": st.sampled_from(["paper", "zhao"]),
    "seed": st.integers(0),
}
# Few keys at a time, or the first mistake would hide all the others.
CONFIGS = st.lists(
    st.one_of([st.tuples(st.just(key), sound | JUNK) for key, sound in TABLES.items()]),
    max_size=3,
).map(dict)


@pytest.mark.slow
@seed(0)
@settings(max_examples=600, deadline=None, database=None)
@given(CONFIGS, st.sampled_from(["number", "vector", "class"]), st.booleans())
def test_any_config_gives_an_assembly_or_a_deccal_error(config, kind, context):
    try:
        result = assemble(config, kind, REGISTRY, context=context)
    except deccal.DeccalError as error:
        result = error
    assert isinstance(result, Assembly | deccal.DeccalError)
