"""Whatever befalls an update, the model is the old one or the new one, whole."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import deccal

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="needs fork and limits on files")]

# Each child is killed after one more call into the system than the last, until one gets through.
KILLED = """
import itertools, os, shutil, signal, sys
import deccal

new = deccal.load("new.deccal")
for calls in itertools.count():
    shutil.copy("m.deccal", f"killed-{calls}")
    shutil.copytree("m.deccal.history", f"killed-{calls}.history")
    if not (child := os.fork()):
        seen = itertools.count()
        def watch(frame, event, called):
            if event == "c_return" and called.__name__ in ("open", "write", "flush", "fsync", "chmod", "replace"):
                if frame.f_globals["__name__"].startswith(("deccal", "pathlib", "shutil")) and next(seen) == calls:
                    os.kill(os.getpid(), signal.SIGKILL)
        sys.setprofile(watch)
        new.save(f"killed-{calls}")
        os._exit(0)
    if not os.waitpid(child, 0)[1]:
        break
"""


@pytest.fixture
def job(cli, fit_once):
    y = np.random.default_rng(0).normal(100, 10, 400)
    rows = pl.DataFrame({"week": np.arange(400) // 10, "f": 100, "y": y})
    rows.head(380).write_csv("past.csv")
    rows.tail(20).write_csv("new.csv")
    fit_once("fit past.csv --point f --outcome y --time week --set rounds.max=0 -o m.deccal")
    return cli


def test_killed_at_each_step_of_saving(job):
    assert job("update m.deccal new.csv -o new.deccal").status == 0
    subprocess.run([sys.executable, "-c", KILLED], check=True)
    models = [deccal.load(path) for path in Path().glob("killed-*") if path.is_file()]
    rows = [model.monitor.rows for model in models]
    assert all(model._contents.history.covered_since() == -np.inf for model in models)
    assert {len(pl.read_parquet(path)) for path in Path().glob("killed-*.history")} == {380, 400}
    assert set(rows) == {0, 20}
    assert rows.count(0) >= 4


def test_an_undo_takes_back_the_last_update_and_its_file(job):
    assert job("update m.deccal new.csv").status == 0
    assert job("update m.deccal --undo").out.startswith("Took back the last update, of 20 rows")
    assert len(pl.read_parquet("m.deccal.history")) == 380
    assert job("update m.deccal new.csv").out.startswith("Learnt from 20 rows")


def test_a_fit_says_where_its_rows_are_and_where_the_old_ones_went(job):
    said = job("fit new.csv --point f --outcome y --time week -o m.deccal").err
    assert "m.deccal.history, holds the table's rows" in " ".join(said.split())
    assert "m.deccal.history.old" in "".join(said.split())


def test_a_lock_file_that_cannot_be_written_does_not_stop_an_update(job, monkeypatch):
    Path(".m.deccal.lock").touch()
    opened = os.open

    def as_another_user(path, flags, *more, **keywords):
        if str(path).endswith(".lock") and flags & os.O_RDWR:
            raise PermissionError(13, "Permission denied")
        return opened(path, flags, *more, **keywords)

    monkeypatch.setattr(os, "open", as_another_user)
    assert job("update m.deccal new.csv").status == 0


def test_with_no_room_for_the_new_model(job):
    import resource

    old = Path("m.deccal").read_bytes()
    ended = subprocess.run(
        [sys.executable, "-B", "-m", "deccal", "update", "m.deccal", "new.csv"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (len(old) // 2,) * 2),
        capture_output=True,
        text=True,
    )
    assert (ended.returncode, ended.stdout) == (2, "")
    assert "Any earlier file there is unchanged" in ended.stderr
    assert (Path("m.deccal").read_bytes(), list(Path().glob(".*.tmp"))) == (old, [])
    assert job("update m.deccal new.csv").out.startswith("Learnt from 20 rows")
