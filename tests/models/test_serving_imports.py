"""Loading a model, `predict` and `decide` need five libraries, and import no other even where it is installed."""

import datetime
import json
import os
import pickle
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

import deccal
import deccal_builtins

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")]
SAVED = Path(__file__).parent / "saved"
NEEDED = ("numpy", "scipy", "attrs", "cattrs", "pluggy", "typing_extensions")  # the last is one that cattrs needs
ORDER = ("newsvendor", {"under": 4, "over": 1}, {})
ALERT = ("threshold", {"miss": 4}, {})
SERVICE = """
import pickle, sys
from pathlib import Path

def serve(path, form, arguments, roles, losses):
    import deccal

    calibrated = deccal.load(path).predict(getattr(deccal, form)(**arguments), **roles)
    found = []
    for family, options, limits in losses:
        if family == "threshold":
            options = {"at": calibrated.classes[-1], **options}
        loss = deccal.loss(family, **options)
        loss = loss.subject_to(**limits) if limits else loss
        found.append(calibrated.decide(loss).tolist())
    if Path(path).stem == "paths":
        found.append(calibrated.total(2).decide(loss).tolist())
    return found

if __name__ == "__main__":
    # What these import by themselves, where it is installed, is not deccal's doing.
    import attrs, cattrs, pluggy, scipy.optimize, scipy.stats
    before = set(sys.modules)
    decisions = [serve(*request) for request in pickle.loads(Path(sys.argv[1]).read_bytes())]
    imported = {name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names
    Path(sys.argv[2]).write_bytes(pickle.dumps((decisions, imported)))
"""


def stored_requests():
    for path in sorted(SAVED.glob("*/*.deccal")):
        told = json.loads(path.with_suffix(".json").read_text())
        rows = told.get("next") or {"values": told["values"], **told["columns"]}
        roles = {role: each for role, each in rows.items() if role not in ("values", "outcomes", "censored")}
        loss = ALERT if told["form"] == "Probabilities" else ORDER
        yield str(path), told["form"], {"values": rows["values"]}, roles, [loss]


def fresh_requests(folder, rng):
    """Of what no stored model has."""

    def saved(name, model):
        model.save(folder / name)
        return str(folder / name)

    days = np.busday_offset("2024-01-01", np.arange(63)).repeat(6)
    shops = np.tile(list("abcdef"), 63)
    heat = rng.normal(size=len(days))
    forecast = rng.uniform(20, 40, len(days))
    sales = rng.poisson(forecast + 15 * (heat > 0))

    def roles(rows):
        return {"time": days[rows], "series": shops[rows], "context": {"heat": heat[rows], "shop": shops[rows]}}

    past, closed, coming = slice(360), slice(360, 366), slice(366, None)
    model = deccal.calibrate(deccal.Point(forecast[past]), sales[past], config={"start": "boosted"}, **roles(past))
    path = saved("dated", model.update(deccal.Point(forecast[closed]), sales[closed], **roles(closed)))
    assert Path(f"{path}.history").is_dir()
    limited = [(*ORDER[:2], limits) for limits in ({}, {"budget": 200}, {"service": 0.9}, {"risk": "cvar:0.9"})]
    in_cases = ("newsvendor", {**ORDER[1], "pack": 6, "minimum": 12}, {"budget": 200})
    yield path, "Point", {"values": forecast[coming]}, roles(coming), [*limited, in_cases]
    for spelt in (days[coming].astype(str).tolist(), days[coming].astype(datetime.date).tolist()):
        yield path, "Point", {"values": forecast[coming]}, {**roles(coming), "time": spelt}, [ORDER]

    levels = {"levels": [0.1, 0.5, 0.9]}
    values = forecast[:, None] + [-3, 0, 3]
    path = saved("quantiles", deccal.calibrate(deccal.Quantiles(values, **levels), sales))
    yield path, "Quantiles", {"values": values[:5], **levels}, {}, [ORDER]

    chances = rng.dirichlet([1, 1, 1], 300)
    tags = rng.random((300, 3)) < chances**2
    path = saved("labels", deccal.calibrate(deccal.Labels(chances), tags.astype(int)))
    yield path, "Labels", {"probabilities": chances[:5]}, {}, [("label-set", {"measure": "jaccard"}, {})]

    grades = (rng.random((300, 1)) ** 2 > chances.cumsum(axis=1)).sum(axis=1)
    path = saved("grades", deccal.calibrate(deccal.Probabilities(chances, ordered=True), grades))
    capped = (*ALERT[:2], {"capacity": {"act": 2}})
    yield path, "Probabilities", {"values": chances[:20], "ordered": True}, {}, [ALERT, capped]

    pairs = rng.normal(50, 5, (300, 2))
    path = saved("vectors", deccal.calibrate(deccal.Point(pairs), pairs + rng.normal(2, 3, (300, 2))))
    yield path, "Point", {"values": pairs[:5]}, {}, [ORDER]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """A function that serves all requests in a new process; and the decisions that this one makes."""
    folder = tmp_path_factory.mktemp("service")
    requests = [*stored_requests(), *fresh_requests(folder, np.random.default_rng(0))]
    (folder / "requests").write_bytes(pickle.dumps(requests))
    (folder / "service.py").write_text(SERVICE)
    here = {"__name__": "service"}
    exec(SERVICE, here)

    def run(*flags, **environment):
        command = [sys.executable, *flags, "-W", "ignore", "service.py", "requests", "answers"]
        done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
        assert not done.returncode, done.stderr
        return pickle.loads((folder / "answers").read_bytes())

    return run, [here["serve"](*request) for request in requests]


def test_serving_imports_no_other_library_that_is_installed(service):
    run, expected = service
    decisions, imported = run()
    assert imported <= {"deccal", "deccal_builtins", "attr", *NEEDED}
    np.testing.assert_equal(decisions, expected)


@pytest.mark.skipif(os.name == "nt", reason="it needs symbolic links")
def test_serving_works_where_nothing_else_is_installed(service, tmp_path):
    run, expected = service
    items = {Path(package.__file__).parent for package in (deccal, deccal_builtins)}
    for name in (*NEEDED, "deccal"):
        tops = {file.parts[0] for file in metadata.files(name)} - {"..", "__pycache__", "deccal", "deccal_builtins"}
        items |= {Path(metadata.distribution(name).locate_file(top)) for top in tops}
    for item in items:
        (tmp_path / item.name).symlink_to(item)
    decisions, _ = run("-S", PYTHONPATH=str(tmp_path))  # -S leaves out the environment's own packages
    np.testing.assert_equal(decisions, expected)
