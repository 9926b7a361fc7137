"""The commands with --scheduler, against the same commands on one file."""

import json
import sys

import numpy as np
import polars as pl
import pytest

from deccal.cli.app import run
from deccal.cli.sources import needs_cluster

pytestmark = pytest.mark.slow

ROLES = ["--point", "forecast", "--outcome", "demand"]
FIT = [*ROLES, "--set", "rounds.max=1"]


@pytest.fixture
def cluster(client, tmp_path, monkeypatch):
    """Writes the same rows to `parts` and `whole.parquet`, and gives the flag."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    forecast = rng.uniform(20, 80, 600)
    table = pl.DataFrame({"forecast": forecast, "demand": rng.poisson(1.2 * forecast), "cost": rng.uniform(1, 9, 600)})
    table.write_parquet("whole.parquet")
    (tmp_path / "parts").mkdir()
    table[:250].write_parquet("parts/1.parquet")
    table[250:].write_parquet("parts/2.parquet")
    return ["--scheduler", client.scheduler.address]


def test_fit_predict_and_decide(cluster):
    assert run(["fit", "parts", *FIT, "-o", "far.model", *cluster]) == 0
    assert run(["fit", "whole.parquet", *FIT, "-o", "near.model"]) == 0
    for command, *options in (["predict", "--mean", "--levels", "0.9"], ["decide", "--loss", "newsvendor:under=@cost"]):
        assert run([command, "far.model", "parts", *options, "-o", command, *cluster]) == 0
        assert run([command, "near.model", "whole.parquet", *options, "-o", "near.parquet"]) == 0
        found, wanted = pl.read_parquet(command), pl.read_parquet("near.parquet")
        assert found.columns == wanted.columns
        np.testing.assert_allclose(found.to_numpy(), wanted.to_numpy(), rtol=1e-6)


def test_audit(cluster, capsys):
    assert run(["audit", "parts", *ROLES, "--json", "--fail-above", "0.01", *cluster]) == 1
    found = json.loads(capsys.readouterr().out)
    assert run(["audit", "whole.parquet", *ROLES, "--json"]) == 0
    assert found["gap"] == pytest.approx(json.loads(capsys.readouterr().out)["gap"])


def test_only_a_folder_of_parquet_files_asks_for_a_cluster(cluster, tmp_path):
    (tmp_path / "other").mkdir()
    assert [needs_cluster([each], None) for each in ("parts", "whole.parquet", "other")] == [
        True,
        False,
        False,
    ]


def test_what_a_cluster_cannot_do_is_refused(cluster, capsys, monkeypatch):
    assert run(["fit", "whole.parquet", *FIT, "-o", "model"]) == 0
    for arguments, message in [
        (["predict", "model", "parts"], "folder"),
        (["audit", "parts", *ROLES, "--loss", "newsvendor:under=@cost"], "@COLUMN"),
        (["audit", "parts", *ROLES, "--outcomes-from", "whole.parquet"], "Join"),
    ]:
        assert run([*arguments, *cluster]) == 2
        assert message in capsys.readouterr().err
    monkeypatch.delitem(sys.modules, "deccal.dask")
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert run(["audit", "parts", *ROLES]) == 2
    assert "[dask]" in capsys.readouterr().err


def test_a_folder_skips_leftovers_and_keeps_keys_and_later_columns(cluster):
    rows = pl.read_parquet("whole.parquet")
    for name, part in {
        "store=007/1": rows[:300],
        "store=012/1": rows[300:].with_columns(note=pl.lit("late")),
        "store=007/_temporary/1": rows,
        "store=007/.1": rows,
    }.items():
        part.write_parquet(f"stores/{name}.parquet", mkdir=True)
    assert run(["fit", "whole.parquet", *FIT, "-o", "model"]) == 0
    assert run(["predict", "model", "stores", "-o", "out", *cluster]) == 0
    assert pl.read_parquet("out").select("store", "note").rows() == [("007", None)] * 300 + [("012", "late")] * 300


def test_a_row_of_totals_in_a_folder_is_refused(cluster, capsys):
    pl.read_parquet("whole.parquet").sum().write_parquet("parts/3.parquet")
    assert run(["audit", "parts", *ROLES, *cluster]) == 2
    assert "parts, row 601: this row is the sum" in capsys.readouterr().err


@pytest.mark.parametrize(
    "form",
    [["--normal", "*_q50,*_sd"], ["--quantiles", "a_q*,b_q*"], ["--samples", "a_q*,b_q*", "--sample-weights", "w_*"]],
    ids=lambda form: form[0],
)
def test_forecasts_of_vectors(cluster, capsys, form):
    rng = np.random.default_rng(0)
    shared = rng.normal(size=300)
    columns = {f"w_q{level}": rng.uniform(1, 2, 300) for level in (10, 50, 90)}
    for name in "ab":
        mean = rng.uniform(20, 80, 300)
        columns |= {name: mean + 3 + 2 * shared + rng.normal(size=300), f"{name}_sd": np.ones(300)}
        columns |= {f"{name}_q10": mean - 1, f"{name}_q50": mean, f"{name}_q90": mean + 1}
    table = pl.DataFrame(columns).rename(lambda name: name.replace("w_q", "w_"))
    table.write_parquet("whole.parquet")
    table[:100].write_parquet("parts/1.parquet")
    table[100:].write_parquet("parts/2.parquet")
    roles = [*form, "--outcome", "a,b"]
    gaps = []
    for name, source, *flags in (["far", "parts", *cluster], ["near.parquet", "whole.parquet"]):
        assert run(["fit", source, *roles, "-o", "m.model", *flags]) == 0
        assert run(["decide", "m.model", source, "--loss", "newsvendor:under=4,over=1", "-o", name, *flags]) == 0
        capsys.readouterr()
        assert run(["audit", source, *roles, "--json", *flags]) == 0
        gaps.append(json.loads(capsys.readouterr().out)["gap"])
    assert gaps[0] == pytest.approx(gaps[1])
    np.testing.assert_allclose(pl.read_parquet("far")["action"], pl.read_parquet("near.parquet")["action"], rtol=1e-6)
