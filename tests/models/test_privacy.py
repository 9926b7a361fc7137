"""No row can be read back from a model file or a pickle."""

import io
import json
import pickle
import zipfile

import numpy as np
import pytest

import deccal
from deccal.core.atoms import Atoms
from deccal_builtins.starts.cautious import Cautious
from deccal_builtins.starts.cells import CELL_ROWS, RUN_ROWS, cell_means, cells_of
from deccal_builtins.starts.histograms import Ranked
from deccal_builtins.starts.local import Local

pytestmark = pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
ROWS = 240
LONE = 6  # the first rows are each a whole series
RUN = 8  # so many values in the rows' order are no accident
QUICK = {"rounds": {"max": 2}}


def table(kind, rows=ROWS):
    """The forecast, the outcomes, the roles, and every column of numbers by name."""
    rng = np.random.default_rng(0)
    series = np.r_[100 + np.arange(LONE), np.arange(rows - LONE) % 12]
    salary = rng.uniform(30_000, 90_000, rows)
    weights = rng.uniform(0.5, 2, rows)
    roles = {"series": series, "context": {"salary": salary}, "by": series % 2, "weights": weights}
    roles["time"] = np.arange(rows) // 12
    columns = {"salary": salary, "weights": weights}
    if kind == "class":
        said = rng.dirichlet([2, 2, 2], rows)
        outcomes = np.where(rng.random(rows) < 0.6, series % 3, said.argmax(axis=1))
        return deccal.Probabilities(said), outcomes, roles, columns | {"forecast": said}
    said = rng.uniform(20, 80, (rows, 3) if kind == "vector" else (rows, 1))
    bias = 1.1 + 0.05 * (series % 12) + salary / 300_000
    outcomes = said * bias[:, None] * rng.lognormal(0, 0.05, said.shape)
    columns |= {"forecast": said, "outcome": outcomes, "error": outcomes - said, "ratio": outcomes / said}
    if kind == "vector":
        return deccal.Point(said), outcomes, roles, columns
    forecast = deccal.Samples(said + np.arange(-3, 4, 3)) if kind == "samples" else deccal.Point(said[:, 0])
    return forecast, outcomes[:, 0], roles, columns


def saved_arrays(model, tmp_path):
    """By their place in the file. The pickle must be that file and little else."""
    model.save(tmp_path / "m.deccal")
    pickled = pickle.dumps(model)
    file = zipfile.ZipFile(tmp_path / "m.deccal")
    inside = zipfile.ZipFile(io.BytesIO(pickled[pickled.index(b"PK\x03\x04") :]))
    assert all(inside.read(name) == file.read(name) for name in file.namelist())
    assert len(pickled) < (tmp_path / "m.deccal").stat().st_size + 500
    content = file.read("arrays.bin")

    def walk(place, node):
        if isinstance(node, dict) and "offset" in node:
            values = np.frombuffer(content, node["dtype"], int(np.prod(node["shape"])), node["offset"])
            yield place, values.reshape(node["shape"]).astype(float)
        elif isinstance(node, dict | list):
            for key, each in node.items() if isinstance(node, dict) else enumerate(node):
                yield from walk(f"{place}/{key}", each)

    return dict(walk("", json.loads(file.read("model.json"))))


def rows_of(values, column):
    """For each of the values, the row of `column` that has it, or -1."""
    order = np.argsort(column)
    nearest = order[np.searchsorted(column[order], values - 1e-9 * np.abs(values)).clip(max=len(column) - 1)]
    return np.where(np.isclose(column[nearest], values, rtol=1e-9, atol=0), nearest, -1)


def leaks(arrays, columns):
    """Values in the rows' order; and two columns' values, of the same rows, at the same places in arrays."""
    found = set()
    seen = []
    for place, array in arrays.items():
        lines = np.atleast_1d(array)
        for name, values in columns.items():
            for column in values.reshape(len(values), -1).T if lines.size else ():
                with np.errstate(invalid="ignore"):
                    rows = rows_of(lines.reshape(len(lines), -1), column).max(axis=1)
                held = rows[rows >= 0]
                if len(held) >= RUN and (np.diff(held) > 0).mean() > 0.9:
                    found.add(f"{name} in the rows' order at {place}")
                if len(held):
                    seen.append((name, place, rows))
    for name, place, rows in seen:
        for other, elsewhere, others in seen:
            if name < other and len(rows) == len(others) and ((rows == others) & (rows >= 0)).sum() >= LONE:
                found.add(f"{name} at {place} beside {other} at {elsewhere}")
    return sorted(found)


def test_the_search_finds_columns_that_are_whole_or_paired():
    *_, columns = table("vector")
    order = np.random.default_rng(1).permutation(ROWS)
    assert leaks({"a": columns["salary"][::3]}, columns)
    assert leaks({"a": columns["forecast"][order], "b": columns["error"][order]}, columns)
    assert not leaks({"a": columns["forecast"][order], "b": columns["error"][order[::-1]]}, columns)


@pytest.mark.slow
@pytest.mark.parametrize(
    "given", [(), ("series", "weights"), ("series", "context", "by"), ("series", "context", "time")], ids="+".join
)
@pytest.mark.parametrize("kind", ["number", "samples", "vector", "class"])
def test_a_fit_holds_no_column_whole_or_paired(tmp_path, kind, given):
    forecast, outcomes, roles, columns = table(kind)
    model = deccal.calibrate(forecast, outcomes, config=QUICK, **{role: roles[role] for role in given})
    assert model.summary.start != "as-given"
    assert not leaks(saved_arrays(model, tmp_path), columns)


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["paper", "zhao"])
def test_no_error_tells_which_anchors_are_one_row(tmp_path, preset):
    forecast, outcomes, _, columns = table("vector", 60)
    model = deccal.calibrate(forecast, outcomes, config={"preset": preset, **QUICK})
    arrays = saved_arrays(model, tmp_path)
    assert not leaks(arrays, columns)
    (probes,) = (values for place, values in arrays.items() if place.endswith("probes"))
    distances = np.abs(probes[:, None] - columns["error"]).max(axis=2).min(axis=1)
    assert np.median(distances) > 0.1 * columns["error"].std()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["number", "class", "censored", "boosted"])
def test_a_series_of_one_row_leaves_no_figures_of_its_own(kind):
    forecast, outcomes, roles, _ = table(kind)
    more = {"censored": np.arange(ROWS) % 5 == 4} if kind == "censored" else {}
    config = {"rounds": {"max": 0}} | ({"start": "boosted"} if kind == "boosted" else {})
    model = deccal.calibrate(forecast, outcomes, series=roles["series"], config=config, **more)
    same = forecast[np.zeros(LONE, int)]

    def answers(series):
        result = model.predict(same, series=series)
        return result.probabilities() if kind == "class" else result.quantiles([0.1, 0.5, 0.9])

    assert not np.ptp(answers(roles["series"][:LONE]), axis=0).any()
    assert np.ptp(answers(np.arange(LONE)), axis=0).any()


@pytest.mark.slow
def test_sightings_are_rounded_and_name_no_short_series(tmp_path):
    forecast, outcomes, roles, columns = table("number")
    censored = np.arange(ROWS) % 5 == 4
    model = deccal.calibrate(forecast, outcomes, series=roles["series"], censored=censored, config=QUICK)
    (highest,) = (values for place, values in saved_arrays(model, tmp_path).items() if place.endswith("highest"))
    assert len(highest) == 12 + 1
    assert outcomes.max() <= highest[..., 0].max() < 1.1 * outcomes.max()
    assert not any(np.isin(columns[name], highest).any() for name in ("outcome", "error", "ratio"))


@pytest.mark.slow
def test_a_fit_to_vectors_keeps_its_errors_in_one_frame_only():
    rng = np.random.default_rng(0)
    said = rng.uniform(48, 52, (100, 3))  # so narrow that the frames are about as good as each other
    summary = deccal.calibrate(deccal.Point(said), said + rng.normal(3, 4, said.shape), config=QUICK).summary
    assert len(summary.trials) > 1
    assert not summary.averaged


@pytest.mark.parametrize("start", [Local(frame="shift", neighbours=20), Cautious()])
def test_kept_vectors_say_nothing_of_the_order_of_rows(start):
    *_, columns = table("vector")

    def state(rows):
        points = Atoms.plain("vector", columns["forecast"][rows, None], np.ones((ROWS, 1)))
        return start.fit(points, columns["outcome"][rows], columns["weights"][rows])

    forwards = state(np.arange(ROWS))
    for name, values in state(np.random.default_rng(1).permutation(ROWS)).items():
        assert values == pytest.approx(forwards[name]), name


def test_a_histogram_does_not_tell_which_forecast_of_a_cell_had_an_error():
    rng = np.random.default_rng(0)
    means = np.sort(rng.uniform(size=20 * RUN_ROWS))
    errors = rng.normal(size=len(means))
    swapped = rng.permuted(errors.reshape(-1, RUN_ROWS), axis=1).ravel()
    one, other = (Ranked.of(means, each, np.ones(len(means))).histograms(12) for each in (errors, swapped))
    assert one["masses"] == pytest.approx(other["masses"])
    assert not np.isin(means, one["marks"]).any()


@pytest.mark.parametrize("rows", [1, 7, 53, 2500])
def test_every_cell_has_enough_rows(rows):
    rng = np.random.default_rng(0)
    for points in (rng.normal(size=(rows, 3)), rng.geometric(0.4, (rows, 3)).astype(float), np.ones((rows, 3))):
        cells = cells_of(points)
        assert sorted(np.concatenate(cells)) == list(range(rows))
        assert min(map(len, cells)) >= min(rows, CELL_ROWS)
        means = cell_means(points[:, 0])
        assert np.unique(means, return_counts=True)[1].min() >= min(rows, RUN_ROWS)
        assert means.mean() == pytest.approx(points[:, 0].mean())


def test_vectors_of_outcomes_cannot_be_read_where_every_forecast_is_the_same(rng):
    outcomes = 100 + 10 * (rng.normal(size=(400, 1)) + 0.5 * rng.normal(size=(400, 8)))
    forecast = Atoms.plain("vector", np.full((400, 1, 8), 100.0), np.ones((400, 1)))
    kept = 100 + Local("shift", neighbours=150).fit(forecast, outcomes, np.ones(400))["past"]
    nearest = np.abs(kept[:, None] - outcomes).max(axis=2).min(axis=1)
    assert np.median(nearest) > 2 and np.mean(nearest < 0.5) < 0.02
    assert np.cov(kept.T) == pytest.approx(np.cov(outcomes.T), rel=0.1)
