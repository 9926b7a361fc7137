import json
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
from attrs import frozen
from sklearn.base import clone

import deccal
from truth import biased_points

SAVED = Path(__file__).parent / "saved"
STORED = sorted(path for path in SAVED.glob("pickles-*/*") if path.suffix != ".json")


def opened(path):
    return joblib.load(path) if path.suffix == ".joblib" else pickle.loads(path.read_bytes())


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.name}")
@pytest.mark.slow
def test_wrappers_of_every_release_open_whole(path, rng, tmp_path):
    expected, estimator = json.loads(path.with_suffix(".json").read_text()), opened(path)
    for each in (estimator, pickle.loads(pickle.dumps(estimator))):
        predicted = getattr(each, "predict_proba", each.predict)(np.array(expected["x"]))
        np.testing.assert_allclose(predicted, expected["predicted"], rtol=1e-7)
    wrapper = estimator[-1] if hasattr(estimator, "steps") else estimator
    wrapper.model_.save(tmp_path / "m")
    assert str(deccal.load(tmp_path / "m", registry=wrapper.registry).summary) == expected["summary"]
    x = rng.normal(size=(60, len(expected["x"][0])))
    assert wrapper.get_params()["context"] is None is wrapper.context_of(x)
    assert clone(wrapper).fit(x, x[:, 0] > 0).model_.summary.rows == 60  # its config and registry still work


@pytest.mark.slow
def test_an_old_pickle_opens_where_deccal_was_not_yet_imported():
    script = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).model_.summary.rounds)"
    done = subprocess.run([sys.executable, "-c", script, SAVED / "pickles-1" / "vector.pickle"], capture_output=True)
    assert done.stdout.strip() == b"4"


def test_a_model_pickles_as_its_file(tmp_path):
    model = deccal.load(SAVED / "format-1" / "number-context.deccal")
    model.save(tmp_path / "m")
    held = [argument for _, argument, _ in pickletools.genops(pickle.dumps(model))]
    assert (tmp_path / "m").read_bytes() in held
    assert [each for each in held if isinstance(each, str)] == ["deccal.models.model", "Model"]


@frozen
class Stay:
    def candidates(self):
        return [self]

    def fit(self, forecast, outcomes, weights):
        return {}

    def apply(self, state, forecast):
        return forecast


def test_a_pickle_carries_a_component_that_no_file_could_name(rng):
    forecast, outcomes = biased_points(rng, 200)
    model = deccal.calibrate(deccal.Point(forecast), outcomes, config={"start": Stay(), "rounds": {"max": 2}})
    again = pickle.loads(pickle.dumps(model))
    assert again.config == model.config and model.summary.rounds
    assert (again.predict(deccal.Point(forecast)).mean() == model.predict(deccal.Point(forecast)).mean()).all()
