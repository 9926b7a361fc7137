"""Plugins found through entry points: sound, broken, rival and absent."""

import importlib
import os
import shutil
import sys

import pytest

import deccal

pytestmark = pytest.mark.filterwarnings("ignore:The rounds stopped")

SOUND = """
from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
from attrs import frozen

import deccal

if TYPE_CHECKING:
    from collections.abc import Sequence

    from deccal.protocols import Array


@frozen
class Bell(deccal.Kernel):
    width: float = 1.0
    shape: Literal["round", "pointed"] = "round"
    notes: Sequence[str] = ()
    standardised: ClassVar[bool] = True

    def gram(self, a: Array, b: Array, /) -> Array:
        return np.exp(-(np.abs(a - b.T) / self.width) ** (2 if self.shape == "round" else 1))


@deccal.hookimpl
def deccal_register(registry: deccal.Registry) -> None:
    registry.feature_maps.add("bell", Bell)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay out a distribution as an installer would, in a folder of its own on the path."""
    modules = []

    def lay_out(name, source, version="1.0"):
        module, folder = name.replace("-", "_"), tmp_path / f"{name}-{version}"
        info = folder / f"{module}-{version}.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        (info / "entry_points.txt").write_text(f"[deccal]\nplugin = {module}\n")
        (folder / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(folder)
        sys.modules.pop(module, None)
        modules.append(module)
        return folder

    yield lay_out
    for module in modules:
        sys.modules.pop(module, None)


def uninstall(folder):
    shutil.rmtree(folder)
    importlib.invalidate_caches()


@pytest.fixture
def fit(biased, two_rounds):
    return lambda feature_map: deccal.calibrate(*biased, config={**two_rounds, "feature_map": feature_map})


def test_a_plugin_is_found_with_its_distribution(install):
    install("bells", SOUND, "2.5")
    origin = deccal.Registry().feature_maps.entry("bell").origin
    assert (origin.distribution, origin.version) == ("bells", "2.5")
    assert "bell" not in deccal.Registry(installed=False).feature_maps


def test_postponed_annotations_are_read_even_beside_one_that_cannot_be(install, fit):
    install("bells", SOUND)
    chosen = fit({"name": "bell", "width": 2, "notes": ["a"]}).config["feature_map"]
    assert chosen == {"name": "bell", "rank": 256, "width": 2.0, "shape": "round", "notes": ["a"]}
    with pytest.raises(deccal.ConfigError, match=r"feature_map.width must be a number"):
        fit({"name": "bell", "width": "wide"})
    with pytest.raises(deccal.ConfigError, match="one of 'round', 'pointed'"):
        fit({"name": "bell", "shape": "square"})


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("import no_such_dependency", "No module named 'no_such_dependency'"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        (SOUND.replace("@deccal.hookimpl", ""), "marked with @deccal.hookimpl"),
        (SOUND.replace("(registry: deccal.Registry)", "(table)"), "table"),
        (SOUND + "    registry.auditors.add('bell', Bell)", "right table"),
    ],
    ids=["import", "syntax", "exit", "unmarked", "argument", "half-way"],
)
def test_a_broken_plugin_stops_no_other_and_is_mentioned(install, fit, source, error):
    install("bells", SOUND)
    install("cracked", source.replace('"bell"', '"gong"'))
    (failure,) = deccal.Registry().failures
    assert failure.origin.distribution == "cracked"
    assert error in failure.error
    assert fit("bell").summary.rounds == 2
    with pytest.raises(deccal.ConfigError, match="The plugin cracked failed to load") as caught:
        fit("gong")
    assert error in str(caught.value)


@pytest.mark.parametrize(("name", "rival"), [("bell", "bells"), ("min", "deccal")])
def test_a_clash_names_both_distributions_and_spares_other_names(install, fit, name, rival):
    install("bells", SOUND)
    install("chimes", SOUND.replace('"bell"', repr(name)))
    with pytest.raises(deccal.PluginError, match=f"(chimes and {rival}|{rival} and chimes) both register .* '{name}'"):
        fit(name)
    assert fit("energy").summary.rounds == 2


def test_loading_says_what_became_of_the_plugin(install, fit, tmp_path):
    path, folder = tmp_path / "model", install("bells", SOUND)
    fit("bell").save(path)
    uninstall(folder)
    with pytest.raises(deccal.PluginError, match=r"'bell'. Install the distribution bells \(it was version 1.0\)"):
        deccal.load(path)

    folder = install("bells", "import no_such_dependency", "1.1")
    with pytest.raises(deccal.PluginError, match="bells is installed, but failed to load: ModuleNotFoundError"):
        deccal.load(path)
    uninstall(folder)

    install("bells", SOUND, "2.0")
    with pytest.warns(deccal.DeccalWarning, match=r"came from bells 1.0, and now comes from bells 2.0"):
        deccal.load(path)


def test_a_loss_family_that_is_installed_while_the_program_runs_is_found(install):
    folder = install("bells", SOUND)
    assert deccal.Probabilities([0.3]).decide(deccal.loss("threshold", miss=4)).tolist() == ["act"]
    source = (
        "import deccal\nfrom deccal_builtins.loss_families.threshold import Threshold\n"
        "deccal_register = deccal.hookimpl(lambda registry: registry.loss_families.add('alarm', Threshold))"
    )
    later = install("alarms", source)
    sys.path.remove(str(later))  # as pip does, it adds to a folder that was on the path already
    shutil.copytree(later, folder, dirs_exist_ok=True)
    os.utime(folder, (0, 0))
    assert deccal.Probabilities([0.3]).decide(deccal.loss("alarm", miss=2)).tolist() == ["wait"]
