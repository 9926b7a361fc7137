import json
import sys
from pathlib import Path

import pytest

RIVAL = '''
import attrs
import deccal

@attrs.frozen
class Rival(deccal.Kernel):
    """A [red]rival."""

    period: float = float("inf")
    """How long a cycle is."""

    def gram(self, a, b):
        return a @ b.T

@deccal.hookimpl
def deccal_register(registry):
    registry.feature_maps.add("gaussian", Rival)
'''


@pytest.fixture
def troubled(folder):
    """Two more distributions: one claims a name that is taken, and one cannot be imported."""
    for name, code in {"rival_plugin": RIVAL, "broken_plugin": "raise RuntimeError('no licence')"}.items():
        Path(f"{name}.py").write_text(code)
        (info := Path(f"{name}-1.0.dist-info")).mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[deccal]\n{name} = {name}\n")
    sys.path.append(str(folder))
    yield
    sys.modules.pop("rival_plugin", None)


def test_every_component_has_its_summary_and_defaults(cli):
    components = json.loads(cli("plugins --json").out)["components"]
    assert len({each["kind"] for each in components}) == 8
    assert all(each["summary"] and each["distribution"] for each in components)
    shown = cli("plugins").out
    assert all(f"  {each['name']} ({each['distribution']})" in shown for each in components)
    assert "restarts=" in shown
    assert max(map(len, shown.splitlines())) <= 80


def test_one_name_in_full_shows_each_kind_that_has_it(cli):
    shown = cli("plugins linear").out
    assert "linear: feature_map from deccal" in shown
    assert "linear: loss_family from deccal" in shown
    assert "Did you mean 'linear'" in cli("plugins linaer").refusal


def test_broken_plugins_and_clashes_are_shown(cli, troubled):
    listing = json.loads(cli("plugins --json").out, parse_constant=pytest.fail)
    assert [(each["distribution"], each["error"]) for each in listing["failures"]] == [
        ("broken_plugin", "RuntimeError: no licence")
    ]
    assert [sorted(each["distributions"]) for each in listing["clashes"]] == [["deccal", "rival_plugin"]]
    shown = " ".join(cli("plugins gaussian").out.split())
    for words in ("A [red]rival.", "How long a cycle is.", "no licence", "both register a feature_map"):
        assert words in shown
