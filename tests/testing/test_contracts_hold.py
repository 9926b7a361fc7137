"""Every built-in passes its contract check, and the checks take what a plugin's author gives them."""

import subprocess
import sys

import numpy as np
import pytest
from attrs import frozen

import deccal
from deccal import testing

REGISTRY = deccal.Registry()
SLOW = ("boosted", "adaptive", "exact", "milp", "common-sets")
BUILT_IN = [
    pytest.param(kind, entry, id=f"{kind}-{entry.name}", marks=[pytest.mark.slow] if entry.name in SLOW else [])
    for kind, table in REGISTRY.tables.items()
    for entry in table.entries()
    if entry.origin.distribution == "deccal"
]


def test_every_kind_has_built_ins_and_a_check():
    assert not REGISTRY.failures
    # The standard stages are in no table.
    assert {f"check_{each.values[0]}" for each in BUILT_IN} | {"check_stage"} == set(testing.__all__)


@pytest.mark.parametrize(("kind", "entry"), BUILT_IN)
def test_a_built_in_keeps_its_contract(kind, entry):
    component = entry.factory()
    assert getattr(testing, f"check_{kind}")(component, registry=REGISTRY) is None


@frozen
class Brownian(deccal.Kernel):
    """A kernel on positive numbers alone."""

    def gram(self, a, b, /):
        return np.minimum(a, b.T)


def test_a_check_uses_the_outcomes_that_it_is_given():
    testing.check_feature_map(Brownian(), outcomes=[1.0, 2.5, 40.0])
    with pytest.raises(AssertionError, match="Brownian, on numbers: gram must be positive semi-definite"):
        testing.check_feature_map(Brownian(), outcomes=[-1.0, 2.5, 40.0])


@pytest.mark.parametrize("labels", [["cat", "dog", "cat"], [True, False], [3, 7, 11], np.arange(100)])
def test_labels_are_classes(labels):
    assert testing.check_feature_map(REGISTRY.feature_maps.entry("delta").factory(), outcomes=labels) is None


@pytest.mark.parametrize("outcomes", [[], [1.0, 1.0], [1.0, np.nan, 2.0], np.ones((3, 2, 2)), 4.0])
def test_unusable_outcomes_are_not_blamed_on_the_component(outcomes):
    with pytest.raises(deccal.InputError, match="at least two that differ"):
        testing.check_feature_map(Brownian(), outcomes=outcomes)


def test_a_check_with_no_partners_fails_instead_of_passing_idly():
    tilt = REGISTRY.patchers.entry("tilt").factory()
    with pytest.raises(AssertionError, match=r"Tilt has no partners .* 'tilt' cannot work with"):
        testing.check_patcher(tilt, config={"feature_map": "delta", "rounds": {"projection": "ball"}})


@pytest.mark.slow
def test_checks_need_no_pytest_and_hold_under_optimisation():
    script = """
import sys
from deccal.testing import check_decision_rule
class Ones:
    def choose(self, expected):
        return 1 + 0 * expected
try:
    check_decision_rule(Ones())
except AssertionError as error:
    print("pytest" in sys.modules, error)
"""
    done = subprocess.run([sys.executable, "-O", "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.startswith("False Ones, on numbers: choose must return probabilities that sum to 1")
