import functools
import io
import shlex
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
import typer

from deccal.cli.app import run
from deccal.tables import source


class Ended(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        return pl.read_csv(io.StringIO(self.out), infer_schema_length=None)

    @property
    def refusal(self):
        """The one line that bad input gets."""
        assert (self.status, self.out) == (2, ""), self.err
        (line,) = [each for each in self.err.splitlines() if not is_note(each)]
        assert line.startswith("Error: ")
        return line


def is_note(line):
    return not line.startswith("Error") and (" matches " in line or line.startswith(("The quantile levels", "Read ")))


def sales(rng, n):
    """Demand is twice the forecast, give or take a fifth."""
    forecast = rng.uniform(20, 60, n).round(1)
    demand = (2 * forecast * rng.uniform(0.8, 1.2, n)).round().astype(int)
    sku = [f"{row:04}" for row in range(n)]
    columns = {"sku": sku, "shop": rng.choice(["north", "south"], n), "margin": rng.choice([1, 9], n)}
    return pl.DataFrame({**columns, "forecast": forecast, "demand": demand})


def pets(rng, n, mix):
    """Overconfident probabilities, from a classifier that expects an even mix."""
    labels = rng.choice(3, n, p=mix)
    odds = np.exp(3 * (1.5 * np.eye(3)[labels] + rng.normal(size=(n, 3))))
    frame = pl.DataFrame(odds / odds.sum(axis=1, keepdims=True), schema=["p_cat", "p_dog", "p_fox"], orient="row")
    return frame.with_columns(pet=np.array(["cat", "dog", "fox"])[labels])


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("examples"), np.random.default_rng(0)
    sales(rng, 400).write_csv(folder / "past.csv")
    sales(rng, 300).write_csv(folder / "new.csv")
    pets(rng, 600, [1 / 3] * 3).write_csv(folder / "pets.csv")
    pets(rng, 400, [0.7, 0.2, 0.1]).write_csv(folder / "strays.csv")
    for table, model, flags in [
        ("past.csv", "sales.model", "--point forecast --outcome demand"),
        ("pets.csv", "pets.model", "--probabilities p_* --outcome pet"),
    ]:
        assert run(["fit", f"{folder / table}", "-o", f"{folder / model}", "--set=rounds.max=0", *flags.split()]) == 0
    return folder


@pytest.fixture
def folder(examples, tmp_path, monkeypatch):
    """A working folder with two tables and a model of numbers, and the same of classes."""
    shutil.copytree(examples, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    return tmp_path


# typer builds all commands from their signatures at each run, which takes longer than most commands here do.
BUILT_ONCE = functools.cache(typer.main.get_command)


@pytest.fixture
def cli(folder, capsys, monkeypatch):
    monkeypatch.setattr(typer.main, "get_command", BUILT_ONCE)

    def invoke(command):
        capsys.readouterr()
        return Ended(run(shlex.split(command)), *capsys.readouterr())

    return invoke


@pytest.fixture(scope="session")
def saved_fits():
    return {}


@pytest.fixture
def fit_once(cli, saved_fits):
    """Runs a fit whose last word is the model's path, or copies the model that it made of the same table before."""

    def fit(command):
        _, table, *_, model = shlex.split(command)
        key = (command, Path(table).read_bytes())
        if key not in saved_fits:
            assert cli(command).status == 0
            saved_fits[key] = {path: path.read_bytes() for path in (Path(model), *Path(f"{model}.history").glob("*"))}
        for path, content in saved_fits[key].items():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)

    return fit


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(source, "_BATCH_ROWS", 64)
    monkeypatch.setattr("deccal.tables.jobs.local._SAMPLE_ROWS", 16)
