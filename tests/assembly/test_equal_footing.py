"""The built-ins can do nothing that a third party cannot."""

import numpy as np
import pytest
from attrs import frozen

import deccal
from deccal import testing
from deccal_builtins.feature_maps.minimum import Min
from deccal_builtins.loss_families import Ball, Bounded, Monotone


def stranger(component, dropping=""):
    """The same behaviour in an unrelated class."""

    @frozen
    class Stranger:
        def traits(self):
            return component.traits() - {dropping}

    for name in ("fit", "bind", "members", "worst", "project", "actions"):
        if hasattr(component, name):
            setattr(Stranger, name, getattr(component, name))
    return Stranger()


@pytest.mark.parametrize("family", [Bounded(), Monotone()])
def test_families_take_any_feature_map_that_declares_slopes(family):
    outcomes = np.arange(30.0)
    testing.check_loss_family(family, outcomes=outcomes, config={"feature_map": stranger(Min())})
    with pytest.raises(AssertionError, match="needs coordinates"):
        testing.check_loss_family(family, outcomes=outcomes, config={"feature_map": stranger(Min(), "slopes")})


def test_any_family_that_declares_ball_gets_the_sharp_search(rng):
    said = rng.uniform(5, 10, 300)
    forecast, outcomes = deccal.Point(said), said + rng.normal(size=300)
    families = (Ball(), stranger(Ball()), stranger(Ball(), "ball"))
    own, same, other = (deccal.audit(forecast, outcomes, config={"loss_family": each}).gap for each in families)
    assert own == same != other


@pytest.mark.parametrize(
    ("family", "option", "bad"), [("newsvendor", "over", -1), ("newsvendor", "pack", 0), ("threshold", "miss", -2)]
)
def test_a_bad_option_names_its_row(family, option, bad):
    with pytest.raises(deccal.InputError, match="in row 2") as by_row:
        deccal.loss(family, **{option: [1, np.nan, bad, bad]})
    assert (by_row.value.row, by_row.value.role, by_row.value.names) == (2, "loss", (option,))
    with pytest.raises(deccal.InputError) as for_all:
        deccal.loss(family, **{option: bad})
    assert (for_all.value.row, for_all.value.names) == (None, (option,))
    assert "row" not in str(for_all.value)
