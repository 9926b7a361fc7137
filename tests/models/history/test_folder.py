"""The history beside a model's file."""

import os
import pickle
import shutil
import stat
import zipfile
from pathlib import Path

import polars as pl
import pytest

import deccal
from deccal.models.history import files
from shops import QUICK, chain, fit, known, times, update

TABLE = chain(45, 6)
SAVED = Path(__file__).parents[1] / "saved"


def days(first, last=None):
    return TABLE[TABLE.day.between(first, first if last is None else last)]


def means(model):
    return model.predict(**known(days(44))).mean()


def rows_beside(path):
    return pl.read_parquet(f"{path}.history")


@pytest.fixture(scope="module")
def model():
    return update(fit(days(0, 35)), days(36))


def test_the_rows_are_beside_the_file_and_not_in_it_or_in_a_pickle(model, tmp_path):
    model.save(tmp_path / "m")
    kept = rows_beside(tmp_path / "m").sort("row")
    assert kept["outcome"].to_list() == days(0, 36).demand.tolist()
    assert kept["forecast"].list.first().to_list() == days(0, 36).forecast.tolist()
    content = zipfile.ZipFile(tmp_path / "m").read("arrays.bin")
    assert not [name for name in ("forecast", "demand") if days(0, 3)[name].to_numpy().tobytes() in content]
    assert len(pickle.dumps(model)) < (tmp_path / "m").stat().st_size + 200


def test_saving_under_another_name_copies_the_history(model, tmp_path):
    model.save(tmp_path / "m")
    deccal.load(tmp_path / "m").save(tmp_path / "copy")
    shutil.rmtree(tmp_path / "m.history")
    assert deccal.load(tmp_path / "copy").undo().last_update.undone == 6


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_the_history_has_the_permissions_of_the_model(model, tmp_path):
    (tmp_path / "m").touch()
    (tmp_path / "m").chmod(0o640)
    model.save(tmp_path / "m")
    assert stat.S_IMODE((tmp_path / "m.history").stat().st_mode) == 0o750
    assert {stat.S_IMODE(each.stat().st_mode) for each in (tmp_path / "m.history").iterdir()} == {0o640}


def test_a_new_fit_moves_the_old_history_aside(model, tmp_path):
    model.save(tmp_path / "m")
    with pytest.warns(deccal.DeccalWarning, match=r"Moved .* to .*m\.history\.old"):
        fit(days(0, 9)).save(tmp_path / "m")
    assert (len(rows_beside(tmp_path / "m")), len(pl.read_parquet(tmp_path / "m.history.old"))) == (60, 37 * 6)


def test_restoring_an_older_file_mixes_in_no_rows_and_destroys_none(model, tmp_path):
    path = tmp_path / "m"
    model.save(path)
    older = path.read_bytes()
    update(model, times(days(37), TABLE.day > 0, 5)).save(path)
    newer = path.read_bytes()
    path.write_bytes(older)
    restored = update(deccal.load(path), days(37, 38))
    assert (restored.last_update.rows, restored.last_update.restated) == (12, 0)
    restored.save(path)
    assert rows_beside(path).sort("row")["outcome"].to_list() == days(0, 38).demand.tolist()
    path.write_bytes(newer)
    assert update(deccal.load(path), days(37)).last_update.restated == 6


def test_without_its_history_a_model_goes_on_and_says_what_it_cannot_do(model, tmp_path):
    model.save(tmp_path / "m")
    shutil.rmtree(tmp_path / "m.history")
    for bare in (deccal.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert (means(update(bare, days(37))) == means(update(model, days(37)))).all()
        with pytest.warns(deccal.DeccalWarning, match="if any is a correction, that was not made"):
            again = update(bare, days(35, 36))
        assert (again.last_update.repeated, means(again).tolist()) == (12, means(model).tolist())
        assert update(update(bare, days(38)), days(37)).last_update.rows == 6
        with pytest.raises(deccal.InputError, match="undo needs the model's history"):
            bare.undo()
    with pytest.warns(deccal.DeccalWarning, match="refit is due"):
        update(bare, chain(60, 6)[lambda table: table.day > 36])


@pytest.mark.parametrize("most", [0, 100])
def test_the_bound_lets_the_oldest_periods_go(most, tmp_path):
    path = tmp_path / "m"
    fit(days(0, 29), QUICK | {"history": {"rows": most}}).save(path)
    for day in range(30, 40):
        update(deccal.load(path), days(day)).save(path)
    if not most:
        assert list(tmp_path.iterdir()) == [path]
        return
    kept = rows_beside(path)
    assert 80 <= len(kept) <= 100 and not (tmp_path / "m.history.old").exists()
    assert sorted(kept["time"]) == TABLE.day[TABLE.day < 40].tolist()[-len(kept) :]


def test_an_update_says_once_that_the_history_is_missing(model, tmp_path, recwarn):
    model.save(tmp_path / "m")
    shutil.rmtree(tmp_path / "m.history")
    with pytest.warns(deccal.DeccalWarning, match="history is missing"):
        update(deccal.load(tmp_path / "m"), days(37)).save(tmp_path / "m")
    update(deccal.load(tmp_path / "m"), days(38))
    assert not [each for each in recwarn if "history" in str(each.message)]


def test_an_update_that_is_on_time_reads_no_file_of_the_history(model, tmp_path, monkeypatch):
    model.save(tmp_path / "m")
    monkeypatch.setattr(files.Files, "_path", None)
    update(deccal.load(tmp_path / "m"), days(37)).save(tmp_path / "m")
    assert len(rows_beside(tmp_path / "m")) == 38 * 6


@pytest.mark.parametrize("writes", [0, 1], ids=["at the history", "at the model"])
def test_a_full_disk_leaves_a_model_that_agrees_with_its_history(model, tmp_path, monkeypatch, writes):
    path = tmp_path / "m"
    model.save(path)
    done = []

    def fsync(_):
        if len(done) == writes:
            raise OSError(28, "No space left on device")
        done.append(True)

    with monkeypatch.context() as patch, pytest.raises(deccal.InputError, match="No space"):
        patch.setattr(os, "fsync", fsync)
        update(deccal.load(path), times(days(37), TABLE.day > 0, 2)).save(path)
    later = update(deccal.load(path), days(37))
    later.save(path)
    assert (later.last_update.rows, later.last_update.restated, len(rows_beside(path))) == (6, 0, 38 * 6)


def test_a_damaged_file_is_named(model, tmp_path):
    model.save(tmp_path / "m")
    min((tmp_path / "m.history").iterdir()).write_bytes(b"PAR1")
    with pytest.raises(deccal.InputError, match=r"Cannot read .*parquet.*Restore it"):
        update(deccal.load(tmp_path / "m"), days(3))


@pytest.mark.parametrize("name", ["kept-rows", "censored", "class", "vector", "paths", "by"])
def test_the_rows_inside_a_model_of_format_2_move_to_its_history(name, tmp_path):
    old = pickle.loads(pickle.dumps(deccal.load(SAVED / "live-2" / f"{name}.deccal")))
    old.save(tmp_path / "m")
    periods = 84 if name == "paths" else 85
    assert len(rows_beside(tmp_path / "m")) == periods * (40 if name == "class" else 8)


def test_a_stored_history_still_serves_an_undo():
    model = deccal.load(SAVED / "live-3" / "paths.deccal")
    assert model.undo().last_update.undone == 8


def test_no_hash_in_the_file_stands_for_one_row_of_round_numbers(tmp_path):
    table = days(0, 35).round()
    model = fit(table)
    assert not len(model._contents.fingerprint.marks)
    with pytest.warns(deccal.DeccalWarning, match="own calibration rows"):
        model.audit(outcomes=table.demand, **known(table))
