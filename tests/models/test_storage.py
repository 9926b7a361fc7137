import hashlib
import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import deccal
from deccal.core import limits
from deccal.core.files import replacing
from deccal.models.archive import FORMAT
from truth import biased_points

SAVED = Path(__file__).parent / "saved"
SAMPLE = SAVED / "format-1" / "number-context.deccal"
REGISTRY = deccal.Registry()
SEEDED = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("format-*/*.deccal")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_models_of_every_release_open_and_predict_as_they_did(path):
    model, expected = deccal.load(path), json.loads(path.with_suffix(".json").read_text())
    calibrated = model.predict(getattr(deccal, expected["form"])(expected["values"]), **expected["columns"])
    assert [model.summary.start, model.summary.rounds] == expected["summary"]
    if "monitor" in expected:
        assert (model.monitor.alarm, model.monitor.time) == (expected["monitor"]["alarm"], expected["monitor"]["time"])
    if (path.parent.name, path.stem) == ("format-2", "number-live"):  # its tracker is migrated, and keeps its level
        np.testing.assert_allclose(calibrated.mean(), expected["mean"], rtol=0.25)
        return
    np.testing.assert_allclose(calibrated.mean(), expected["mean"], rtol=1e-7)
    if "quantiles" in expected:
        np.testing.assert_allclose(calibrated.quantiles([0.1037, 0.5037, 0.9037]), expected["quantiles"], rtol=1e-7)
    if "totals" in expected:
        np.testing.assert_allclose(calibrated.total(2).quantiles([0.9037]), expected["totals"], rtol=1e-7)


def test_every_format_has_saved_models():
    assert all(list(SAVED.glob(f"format-{version}/*.deccal")) for version in range(1, FORMAT + 1))


def test_a_loaded_model_is_bit_for_bit_the_same(rng, tmp_path):
    forecast, outcomes = biased_points(rng, 400)
    context = {"shop": rng.choice(["a", "b"], 400), "heat": rng.normal(size=400)}
    outcomes += 20 * (context["shop"] == "a")
    model = deccal.calibrate(
        deccal.Point(forecast), outcomes, context=context, config={"rounds": {"max": 5}, "start": "local"}
    )
    model.save(tmp_path / "m")
    loaded = deccal.load(tmp_path / "m")
    before, after = (each.predict(deccal.Point(forecast), context=context).coefficients() for each in (model, loaded))
    assert model.summary.rounds
    assert [each.tobytes() for each in before] == [each.tobytes() for each in after]
    assert (loaded.summary, loaded.config) == (model.summary, model.config)
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "m").read_bytes()


def test_a_models_config_gives_the_same_fit_again(rng):
    forecast, outcomes = biased_points(rng, 200)
    model = deccal.calibrate(deccal.Point(forecast), outcomes, config={"seed": 3, "rounds": {"max": 2}})
    assert deccal.calibrate(deccal.Point(forecast), outcomes, config=model.config).summary == model.summary


def rewritten(path, change):
    """The sample with its JSON changed, and sealed again."""
    with zipfile.ZipFile(SAMPLE) as old:
        manifest, arrays = json.loads(old.read("model.json")), old.read("arrays.bin")
    change(manifest)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as new:
        new.writestr("model.json", json.dumps(manifest))
        new.writestr("arrays.bin", arrays)
        new.comment = bytes(64)
    body = packed.getvalue()[:-64]
    path.write_bytes(body + hashlib.sha256(body).hexdigest().encode())
    return path


def test_refusals_give_their_reason(tmp_path, monkeypatch):
    path = tmp_path / "m"
    for content, reason in ((SAMPLE.read_bytes()[:-200], "cut off"), (b"a,b\n1,2\n", "not a deccal model")):
        path.write_bytes(content)
        with pytest.raises(deccal.ModelFileError, match=reason):
            deccal.load(path)
    with pytest.raises(deccal.ModelFileError, match=r"newer.*Upgrade"):
        deccal.load(rewritten(path, lambda manifest: manifest.update(format=FORMAT + 1)))
    with pytest.raises(deccal.ModelFileError, match="No such file"):
        deccal.load(tmp_path / "absent")
    monkeypatch.setattr(limits, "MODEL_BYTES", SAMPLE.stat().st_size + 1)
    with pytest.raises(deccal.ModelFileError, match="unpacked"):
        deccal.load(SAMPLE)


def test_a_name_in_the_file_is_looked_up_and_never_imported(tmp_path):
    path = rewritten(tmp_path / "m", lambda model: model["config"]["components"]["auditor"].update(name="this"))
    with pytest.raises(deccal.PluginError, match="auditor 'this'"):
        deccal.load(path)
    assert "this" not in sys.modules


@SEEDED
@given(st.integers(0, SAMPLE.stat().st_size - 1) | st.integers(-250, 60), st.integers(1, 255))
def test_any_changed_byte_is_refused(tmp_path_factory, place, flip):
    content, path = bytearray(SAMPLE.read_bytes()), tmp_path_factory.getbasetemp() / "flipped"
    content[place] ^= flip
    path.write_bytes(content)
    with pytest.raises(deccal.ModelFileError):
        deccal.load(path, registry=REGISTRY)


@SEEDED
@given(st.data(), st.sampled_from([None, -1, 10**30, 0.5, "x", [], [-1], {}, True]))
@pytest.mark.slow
def test_any_manifest_gives_a_model_or_a_deccal_error(tmp_path_factory, data, value):
    def spoil(node):
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 4)):
            spoil(node[key])
        else:
            node[key] = value

    path = rewritten(tmp_path_factory.getbasetemp() / "spoilt", spoil)
    try:
        model = deccal.load(path, registry=REGISTRY)
    except deccal.DeccalError as error:
        assert error.code in ("model-file", "plugin", "config") and str(error).endswith((".", "?"))
    else:  # what opens is whole: it can be shown, and saved again
        model.save(path)
        assert repr(deccal.load(path, registry=REGISTRY)) == repr(model)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path, failure):
    (path := tmp_path / "m").write_bytes(b"old")
    with pytest.raises((KeyboardInterrupt, deccal.InputError)), replacing(path) as file:
        file.write(b"half")
        raise failure
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"old", [path])


@pytest.mark.slow
def test_a_kill_during_a_save_leaves_the_old_file(tmp_path):
    (path := tmp_path / "m").write_bytes(b"old")
    script = "import os, sys, deccal; os.fsync = lambda _: os._exit(9); deccal.load(sys.argv[1]).save(sys.argv[2])"
    assert subprocess.run([sys.executable, "-c", script, SAMPLE, path], check=False).returncode == 9
    assert path.read_bytes() == b"old"


def test_a_manifest_with_an_option_out_of_range_names_it_and_a_remedy(tmp_path):
    path = rewritten(tmp_path / "spoilt", lambda manifest: manifest["config"]["rounds"].update(epsilon=-1))
    with pytest.raises(deccal.ConfigError, match=r"'epsilon' must be > 0: -1\.0\. Change it, or leave it out\.$"):
        deccal.load(path, registry=REGISTRY)
