"""The core knows no built-in."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import deccal

SCRIPT = """
import sys
sys.modules["deccal_builtins"] = None  # importing it now fails

import numpy as np
import deccal
from deccal.protocols import Panel

class Bell(deccal.Kernel):
    def gram(self, a, b):
        return np.exp(-(a - b.T) ** 2 / 8)

class Guess:
    def members(self, space, rng):
        guesses = np.arange(4.0, 16.0)
        return [deccal.Loss(guesses, lambda y: 1 - np.exp(-(y[:, None] - guesses) ** 2 / 8))]

class Least:
    def choose(self, expected):
        return np.eye(expected.shape[-1])[expected.argmin(axis=-1)]

class First:
    def search(self, sample, space, family, rule, rng):
        panel = Panel.of(family, space, rng)
        return panel.witness(sample, panel.policies(sample)[0], rule)

class Means:
    def moments(self, block, choices):
        return {"errors": block.error_sums(choices), "weights": block.weights @ choices}
    def solve(self, sums, witness, epsilon):
        return {"shifts": sums["errors"] / (sums["weights"][:, None] + 1e-9)}
    def apply(self, patch, predicted, choices):
        return predicted + choices @ patch["shifts"]

class Same:
    def candidates(self):
        return [self]
    def fit(self, forecast, outcomes, weights):
        return {}
    def apply(self, state, forecast):
        return forecast

registry = deccal.Registry(installed=False)
tables = [table for table in registry.tables.values() if table is not registry.outcome_kinds]
assert not any(table.entries() for table in tables)
for table, factory in zip(tables, (Bell, Guess, Least, First, Means, Same)):
    table.add("mine", factory)
config = {kind: "mine" for kind, table in registry.tables.items() if "mine" in table}  # a fit needs no tracker

rng = np.random.default_rng(0)
said = rng.uniform(5, 10, 600)
outcomes = said + 2 + rng.standard_normal(600)
deccal.calibrate(deccal.Point(said[:300]), outcomes[:300], config=config, registry=registry).save("model")
model = deccal.load("model", registry=registry)
report = model.audit(deccal.Point(said[300:]), outcomes[300:], Guess().members(None, None), registry=registry)
print(model.summary.rounds, report.before.gap, report.gap)
"""


@pytest.mark.slow
def test_no_module_of_the_core_imports_a_built_in():
    sources = list(Path(deccal.__file__).parent.rglob("*.py"))
    assert len(sources) > 20
    for source in sources:
        for node in ast.walk(ast.parse(source.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert "deccal_builtins" not in ast.unparse(node), source


@pytest.mark.slow
def test_the_engine_works_with_a_registry_filled_by_hand(tmp_path):
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rounds, before, after = map(float, done.stdout.split())
    assert rounds >= 1
    assert after < before / 3
