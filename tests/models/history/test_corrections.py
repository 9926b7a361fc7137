"""Rows that come late, twice, or wrong and then corrected."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import deccal
from shops import BAKER, QUICK, chain, fit, known, times, update

pytestmark = pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
TABLE = times(chain(61, 6), chain(61, 6).day >= 44, 1.4)
NEXT = TABLE[TABLE.day == 60]
NO_ROUNDS = {"rounds": {"max": 0}}


def days(first, last=None, table=TABLE):
    return table[table.day.between(first, first if last is None else last)]


def promised(model):
    return model.predict(**known(NEXT)).decisions(BAKER)[1]


def counts(model):
    told = model.last_update
    return told.rows, told.repeated, told.restated, told.late


@pytest.fixture(scope="module")
def first():
    return fit(days(0, 29))


@pytest.fixture(scope="module")
def on_time(first):
    return update(first, days(30, 59))


@pytest.mark.parametrize("seed", [0, *(pytest.param(each, marks=pytest.mark.slow) for each in range(1, 8))])
def test_any_order_batching_repetition_and_correction_ends_as_if_on_time(first, on_time, seed):
    rng = np.random.default_rng(seed)
    right = days(30, 59)
    right = right.assign(due=right.day + rng.choice([0, 0, 0, 2, 9, 25], len(right)) * (seed % 2))
    if not seed % 2:  # whole days in any order
        right["due"] = rng.permutation(60)[right.day]
    wrong = right.sample(20, random_state=seed)
    wrong = wrong.assign(demand=wrong.demand * rng.choice([0, 2, 1000], 20), due=wrong.due - rng.integers(1, 20, 20))
    again = right.sample(30, random_state=seed + 1)
    stream = pd.concat([wrong, right, again.assign(due=again.due + 5)]).sort_values("due", kind="stable")
    model = first
    for _, batch in stream.groupby(np.cumsum(rng.random(len(stream)) < 0.04)):
        model = update(model, batch)
    np.testing.assert_allclose(promised(model), promised(on_time), rtol=0.01)


@pytest.mark.parametrize("day", [5, 33, 58], ids=["of the fit", "before a refit", "recent"])
def test_a_correction_takes_the_place_of_its_row(on_time, day):
    wrong = times(TABLE, TABLE.day == day, 3)
    model = update(update(fit(days(0, 29, wrong)), days(30, 59, wrong)), days(day - 1, day))
    assert counts(model) == (6, 6, 6, 0)
    np.testing.assert_allclose(promised(model), promised(on_time), rtol=1e-6)
    assert counts(update(model, days(day))) == (0, 6, 0, 0)


def test_rows_are_told_apart_within_one_call(first):
    today = days(30)
    model = update(first, pd.concat([today, today, today[:2].assign(demand=7)]))
    assert counts(model) == (6, 6, 2, 0)
    np.testing.assert_allclose(promised(model), promised(update(first, today.assign(demand=[7, 7, *today.demand[2:]]))))


@pytest.mark.slow
def test_an_undo_takes_back_one_update_after_another(first, on_time):
    models = [first]
    for batch in (days(30, 43), days(44, 50), times(days(40, 59), TABLE.day > 0, 9)):
        models.append(update(models[-1], batch))
    assert models[-1].monitor.alarm
    model = models.pop().undo()
    assert (model.last_update.undone, model.monitor.to_dict()) == (120, models[-1].monitor.to_dict())
    np.testing.assert_allclose(promised(update(model, days(51, 59))), promised(on_time))
    while models:
        np.testing.assert_allclose(promised(model), promised(models.pop()), rtol=1e-6)
        model = model.undo() if models else model
    with pytest.raises(deccal.InputError, match="no update left"):
        model.undo()


@pytest.mark.slow
def test_undoing_twice_keeps_an_alarm_from_before_those_updates(first):
    alarmed = update(first, times(days(30, 50), TABLE.day >= 40, 9))
    later = update(update(alarmed, days(51, 52)), days(53, 54))
    assert alarmed.monitor.alarm and later.undo().undo().monitor.time == alarmed.monitor.time


def test_a_model_fitted_without_time_starts_its_history_at_its_first_update():
    past = days(0, 29)
    plain = deccal.calibrate(deccal.Point(past.forecast), past.demand, series=past.shop, config=QUICK)
    right = update(plain, days(30, 50))
    mended = update(update(update(plain, times(days(35, 50), TABLE.day == 36, 0)), days(36)), days(30, 34))
    np.testing.assert_allclose(promised(mended), promised(right), rtol=0.01)
    assert (promised(right.undo()) == promised(plain)).all()


def test_an_id_identifies_a_row_and_can_correct_its_time(rng):
    chance = rng.beta(2, 4, 1240)
    table = pd.DataFrame({"day": np.arange(1240) // 40, "p": chance, "y": rng.random(1240) < chance})

    def rows(some):
        return {"forecast": deccal.Probabilities(some.p), "outcomes": some.y, "time": some.day, "id": some.index}

    model = deccal.calibrate(**rows(table[:1200]), config=NO_ROUNDS)
    today = table[1200:]
    model = model.update(**rows(today.assign(day=today.day.mask(today.index == 1200, 28), y=True)))
    assert counts(model.update(**rows(today))) == (
        1 + (~today.y[1:]).sum(),
        today.y[1:].sum(),
        1 + (~today.y[1:]).sum(),
        0,
    )


def test_rows_that_nothing_identifies_are_a_resend_only_if_they_include_a_whole_batch(rng):
    chance = rng.beta(2, 4, 1260)
    table = pd.DataFrame({"day": np.minimum(np.arange(1260) // 40, 30), "p": chance, "y": rng.random(1260) < chance})

    def rows(some):
        return {"forecast": deccal.Probabilities(some.p), "outcomes": some.y, "time": some.day}

    model = deccal.calibrate(**rows(table[:1200]), config=NO_ROUNDS)
    twins = pd.concat([table[1200:1220], table[1200:1202]])
    model = model.update(**rows(twins))
    assert counts(model) == (22, 0, 0, 0)
    assert counts(model.update(**rows(twins))) == (0, 22, 0, 0)
    assert counts(model.update(**rows(table[1220:]))) == (40, 0, 0, 0)
    assert counts(model.update(**rows(pd.concat([table[1220:], twins])))) == (40, 22, 0, 0)
    with pytest.raises(deccal.InputError, match=r"may be corrections.*`id`"):
        model.update(**rows(twins[:5].assign(y=~twins.y[:5])))
    assert counts(pickle.loads(pickle.dumps(model)).update(**rows(twins))) == (0, 22, 0, 0)


def test_two_customers_in_one_second_stay_two(rng):
    forecast = rng.uniform(20, 30, 102)
    outcomes = rng.poisson(forecast)
    model = deccal.calibrate(deccal.Point(forecast[:100]), outcomes[:100], time=np.arange(100), config=QUICK)
    model = model.update(deccal.Point(forecast[100:]), outcomes[100:], time=[100, 100])
    assert counts(model) == (2, 0, 0, 0)
    assert counts(model.update(deccal.Point(forecast[100:]), outcomes[100:] + np.arange(2), time=[100, 100])) == (
        1,
        1,
        1,
        0,
    )


@pytest.mark.slow
def test_a_class_whose_labels_come_days_after_the_others_keeps_its_rate(rng):
    day = np.arange(60).repeat(500)
    chance = rng.beta(1, 24, len(day))
    label = (rng.random(len(day)) < chance).astype(int)
    model = deccal.calibrate(
        deccal.Probabilities(chance[day < 30]), label[day < 30], time=day[day < 30], config=NO_ROUNDS
    )
    for today in range(30, 60):
        told = (day >= 30) & (day + 4 * label == today)
        model = model.update(deccal.Probabilities(chance[told]), label[told], time=day[told])
        if today >= 38:
            assert model.predict(deccal.Probabilities(chance)).probabilities()[:, 1].mean() == pytest.approx(
                0.04, rel=0.15
            )
    assert not model.monitor.alarm


@pytest.mark.slow
def test_refits_go_on_as_the_history_grows():
    table = chain(230, 50)
    model = update(fit(days(0, 99, table)), days(100, 229, table))
    assert model.summary.rows == 225 * 50


@pytest.mark.slow
def test_a_drift_that_the_tracker_cannot_follow_brings_a_fit_to_recent_rows(rng):
    day = np.arange(160).repeat(60)
    said = rng.dirichlet(np.full(4, 0.3), len(day))
    true = np.where(day[:, None] < 110, said, said[:, [1, 0, 3, 2]])  # the classes change places
    label = (rng.random((len(day), 1)) > true.cumsum(axis=1)[:, :-1]).sum(axis=1)
    model = deccal.calibrate(deccal.Probabilities(said[day < 100]), label[day < 100], time=day[day < 100])
    new = (day >= 100) & (day < 148)
    model = model.update(deccal.Probabilities(said[new]), label[new], time=day[new])
    found = model.predict(deccal.Probabilities(said[day >= 148])).probabilities()
    assert np.abs(found - true[day >= 148]).mean() < 0.25 * np.abs(said - true)[day >= 148].mean()


@pytest.mark.slow
@pytest.mark.parametrize("form", ["quantiles", "normal", "samples", "vector"])
def test_every_form_of_forecast_is_replayed_from_its_files(form, rng, tmp_path):
    members = rng.lognormal(0, 0.1, (len(TABLE), 5))
    members[::7, 0] = np.nan
    context = pd.DataFrame(
        {"x": np.where(TABLE.day % 5, TABLE.day % 3, np.nan), "kind": np.resize(["a", None, "b"], 366)}
    )

    def rows(some):
        mean = some.forecast.to_numpy()
        forecasts = {
            "quantiles": lambda: deccal.Quantiles(mean[:, None] * [0.9, 1, 1.1], [0.1, 0.5, 0.9]),
            "normal": lambda: deccal.Parametric(stats.norm(mean, scale=3)),
            "samples": lambda: deccal.Samples(mean[:, None] * members[some.index]),
            "vector": lambda: deccal.Point(np.c_[mean, mean]),
        }
        roles = {"time": pd.Timestamp("2024-01-01") + pd.to_timedelta(some.day, "D"), "series": some.shop}
        return {"forecast": forecasts[form](), "context": context.loc[some.index], **roles}

    def learnt(method, some, **more):
        outcomes = np.c_[some.demand, some.forecast] if form == "vector" else some.demand
        return method(outcomes=outcomes, weights=1.0 + some.shop, **rows(some), **more)

    config = NO_ROUNDS | {"start": "local"}
    right = learnt(learnt(deccal.calibrate, days(0, 39), config=config).update, days(40, 50))
    wrong = learnt(deccal.calibrate, days(0, 39, times(TABLE, TABLE.day == 30, 2)), config=config)
    learnt(wrong.update, days(40, 50)).save(tmp_path / "m")
    mended = learnt(deccal.load(tmp_path / "m").update, days(29, 41))
    assert counts(mended) == (6, 72, 6, 0)
    np.testing.assert_allclose(mended.predict(**rows(NEXT)).mean(), right.predict(**rows(NEXT)).mean(), rtol=1e-6)
