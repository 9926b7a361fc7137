import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

import deccal
from deccal.assembly.options import fields_of
from deccal.cli import values
from deccal.cli.flags import ConfigFlags
from deccal.cli.losses import parse_loss
from deccal.cli.settings import config_of, require_sound
from deccal.tables.columns import Columns
from deccal.tables.dataset import extract
from deccal.tables.source import read_table

REGISTRY = deccal.Registry()
MODULE = """
import numpy as np
import deccal

print("loading")

def cost(y, actions, under=1):
    short = y[:, None] - actions
    return np.maximum(np.reshape(under, (-1, 1)) * short, -short)

def make(under=4):
    return deccal.loss("newsvendor", under=under, actions="0:144:12")

LOSS = make()
"""


@pytest.fixture
def module(folder):
    Path("shop_losses.py").write_text(MODULE)
    yield
    sys.modules.pop("shop_losses", None)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("4", 4),
        ("-.5e1", -5.0),
        ("007", "007"),
        ("0:300:12", "0:300:12"),
        ("0.3/0.7", (0.3, 0.7)),
        ("wait/act", ("wait", "act")),
        ('"N/A"', "N/A"),
        ("[1, 2]", [1, 2]),
        ("False", False),
    ],
)
def test_values(text, wanted):
    assert repr(values.value(text)) == repr(wanted)


def test_names_may_hold_commas_between_quotes():
    assert values.names(['a, "b,c"', "d"]) == ("a", "b,c", "d")


@pytest.mark.parametrize(
    ("spec", "under"),
    [
        ("shop_losses:LOSS", "4"),
        ("shop_losses.py:make", "4"),
        ("shop_losses:make:under=@margin", "@margin"),
        ("shop_losses:cost:actions=0:144:12,under=4", "4"),
        ("shop_losses:cost,actions=0:144:12,under=@margin", "@margin"),
    ],
)
def test_a_loss_from_the_working_folder(cli, module, spec, under):
    own, known = (
        cli(f"decide sales.model new.csv --loss {each}").table
        for each in (spec, f"newsvendor:under={under},actions=0:144:12")
    )
    assert own["action"].to_list() == known["action"].to_list()
    np.testing.assert_allclose(own["expected_loss"], known["expected_loss"])


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("newsvendr:under=4", "Did you mean 'newsvendor'"),
        ("newsvendor:undr=@margin", "Did you mean 'under'"),
        ("newsvendor:4", "key=value"),
        ("newsvendor:under=4,actions=@margin", "cannot differ by row"),
        ("newsvendor:under=margin", "@margin"),
        ("newsvendor:under=1,under=2", "twice"),
        ("newsvendor:under=lots", "must be a number"),
        ("newsvendor:under=1/3", "@COLUMN"),
        ("newsvendor:under=@margn", "Did you mean 'margin'"),
        ("newsvendor", "6 decision makers"),
        ("newsvendor:under=4 --all-actions", "actions=0:300:12"),
        ("absent.csv", "Cannot read absent.csv"),
        ("absent:loss", "no module"),
        ("shop_losses:cost", "give the actions"),
        ("shop_losses:cost:actions=9:1", "first:last:step"),
        ("shop_losses:cost:actions=1/2,over=1", "unexpected keyword"),
        ("shop_losses:LOSS:under=2", "finished Loss"),
        ("shop_losses:maek", "Did you mean 'make'"),
    ],
)
def test_a_wrong_loss_is_refused_with_the_remedy(cli, module, spec, words):
    ended = cli(f"decide sales.model new.csv --loss {spec}")
    assert words in ended._replace(err=ended.err.removeprefix("loading\n")).refusal


VALUES = st.one_of(
    st.sampled_from(["0", "1", "-1", "0.5", "1e999", "9" * 400, "nan", "true", "1/2", "1/a", "/", "0:9:3", "0:1e99"]),
    st.sampled_from(["@margin", "@shop", "@", "[", "[]", "[[1]]", "{}", "{a=1}", '"', "exact", "paper", "2024-01-01"]),
    st.text(max_size=6),
)
PROPERTY = settings(
    max_examples=300, deadline=None, database=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@st.composite
def loss_specs(draw):
    family = draw(st.sampled_from(list(REGISTRY.loss_families)))
    keys = st.sampled_from([*fields_of(REGISTRY.loss_families.entry(family).factory), "name", "registry"])
    options = draw(st.dictionaries(keys, VALUES, max_size=3))
    head = draw(st.sampled_from([family, family, family, "shop_losses:cost", "shop_losses:make"]))
    return f"{head}:{','.join(f'{key}={value}' for key, value in options.items())}"


@pytest.mark.slow
@seed(0)
@PROPERTY
@given(text=loss_specs() | st.text(alphabet='qz:=,@/."\\\0 1', max_size=12))
def test_any_loss_spec_gives_a_loss_or_a_refusal(module, text):
    with suppress(deccal.DeccalError):
        spec = parse_loss(text, REGISTRY)
        data = extract(read_table("new.csv"), Columns(form="point", forecast=("forecast",), outcome=("demand",)))
        assert isinstance(spec.bound(data), deccal.Loss)


KEYS = st.sampled_from(
    [
        *["seed", "seed.x", "preset", "rounds", "rounds.max", "rounds.stop", "rounds.epsilon", "outcome.lower", "."],
        *["auditor", "auditor.name", "auditor.name.x", "auditor.restarts", "start", "start.name", "feature_map.knots"],
    ]
)


@pytest.mark.slow
@seed(0)
@PROPERTY
@given(st.lists(st.builds("{}={}".format, KEYS, VALUES) | st.text(max_size=8), min_size=1, max_size=2))
def test_any_settings_give_a_config_or_a_refusal(texts):
    with suppress(deccal.DeccalError):
        config = config_of(ConfigFlags(settings=texts))
        require_sound(config, Columns(form="point", forecast=("f",)), REGISTRY, patching=True)
        assert set(config) <= set(fields_of(deccal.Config))
