"""Label sets, from the fit to the backtest."""

import pickle

import numpy as np
import pytest
from scipy.special import expit, logit

import deccal
from deccal import Labels
from deccal.data.reading import read_batch
from deccal.models.model import contents_of
from deccal.models.stages.start.started import Started
from label_worlds import QUICK, crowded, exclusive, independent

pytestmark = pytest.mark.slow


def chance_of(forecast, event):
    return forecast.expected_loss(deccal.Loss(["wait"], lambda y: event(y)[:, None]))[:, 0]


def log_loss(said, outcomes):
    return -np.log(np.where(outcomes > 0, said, 1 - said)).sum(axis=1).mean()


def state_of(model):
    return contents_of(model).fit.find(Started).state


def test_a_true_forecast_of_independent_labels_comes_back_as_it_was(rng):
    said, outcomes = independent(rng, 400, 5)
    model = deccal.calibrate(Labels(said), outcomes)
    assert not model.summary.changed
    np.testing.assert_array_equal(model.predict(Labels(said)).probabilities(), said)


def test_labels_that_exclude_each_other_are_learnt(rng):
    said, outcomes = exclusive(rng, 500, 5)
    forecast = deccal.calibrate(Labels(said), outcomes, config=QUICK).predict(Labels(said))
    assert chance_of(Labels(said), lambda y: y.sum(axis=1) == 1).mean() < 0.5
    assert chance_of(forecast, lambda y: y.sum(axis=1) == 1).mean() > 0.97
    assert np.abs(forecast.probabilities() - said).mean() < 0.03


def test_the_number_of_labels_is_learnt_though_sets_are_unique(rng):
    said, outcomes = crowded(rng, 1000, 40)
    forecast = deccal.calibrate(Labels(said[:600]), outcomes[:600], config=QUICK).predict(Labels(said[600:]))
    many = (outcomes.sum(axis=1) > 9).mean()
    assert chance_of(Labels(said[600:]), lambda y: y.sum(axis=1) > 9).mean() < many / 2
    assert chance_of(forecast, lambda y: y.sum(axis=1) > 9).mean() == pytest.approx(many, abs=0.04)


def test_certain_forecasts_that_err_are_repaired_and_an_unseen_label_stays_possible(rng):
    truth, outcomes = independent(rng, 900, 6)
    said = truth.round()
    said[:, 5] = 0.02
    outcomes[:, 5] = 0
    model = deccal.calibrate(Labels(said[:500]), outcomes[:500], config=QUICK)
    found = model.predict(Labels(said[500:])).probabilities()
    assert ((found > 0) & (found < 1)).all()
    assert found[:, 5].mean() < 0.02
    assert log_loss(found[:, :5], outcomes[500:, :5]) < 1.2 * log_loss(truth[500:, :5], outcomes[500:, :5])


def test_context_and_series_are_used(rng):
    said, _ = independent(rng, 900, 3)
    price = rng.uniform(-1, 1, 900)
    shop = rng.integers(2, size=900)
    truth = expit(logit(said) + np.c_[2.5 * price, 3 * shop - 1.5, 0 * price])
    roles = {"context": {"price": price}, "series": shop}
    config = {**QUICK, "start": {"name": "common-sets", "ridge": 30}}
    model = deccal.calibrate(Labels(said), rng.random(truth.shape) < truth, config=config, **roles)
    assert np.abs(model.predict(Labels(said), **roles).probabilities() - truth).mean() < np.abs(said - truth).mean() / 3


def test_the_last_fit_takes_more_rows_than_the_sample(rng, monkeypatch):
    monkeypatch.setattr("deccal.data.batch._SAMPLE_ROWS", 150)
    said, outcomes = exclusive(rng, 900, 4)
    outcomes[:4] = 1  # too rare to be among the sample's sets
    model = deccal.calibrate(Labels(said), outcomes, config=QUICK)
    assert state_of(model)["cores"].all(axis=1).any()


def test_no_row_of_its_own_is_kept(rng):
    said, outcomes = exclusive(rng, 300, 14)
    outcomes[:, 13] = 0
    outcomes[0] = np.arange(14) % 2  # the only row with label 13
    outcomes[1:3] = np.arange(14) < 4
    model = deccal.calibrate(Labels(said), outcomes, config={**QUICK, "start": {"name": "common-sets", "ridge": 30}})
    state = state_of(model)
    holders = (outcomes[:, None] >= state["cores"]).all(axis=2).sum(axis=0)
    assert holders.min() >= 3
    assert not state["effects"][2:, 13].any()  # they would be that row's logits
    assert all(len(said) not in np.shape(each) for each in state.values())


@pytest.mark.parametrize("rows", [1, 20])
def test_an_update_shows_no_rows_set_by_itself_or_by_its_series(rng, tmp_path, rows):
    """Two rows differ only in which of two like labels was true. Beside others, they swap it with another series."""
    said, outcomes = exclusive(rng, 200, 4)
    roles = {"time": np.arange(200) // 20, "series": np.arange(200) % 20}
    config = {**QUICK, "start": "as-given"}
    model = deccal.calibrate(Labels(said), outcomes, config=config, **roles)

    def arrays(shift):
        seen = np.eye(4)[2 + (np.arange(rows) + shift) % 2]
        forecast = Labels(np.tile([0.9, 0.1, 0.01, 0.01], (rows, 1)))
        contents = contents_of(model.update(forecast, seen, time=np.full(rows, 10), series=np.arange(rows)))
        latest = contents.live.track.versions[-1]
        return latest.state["of labels"], latest.own, contents.monitor.sums, contents.monitor.suspicion

    for one, other in zip(arrays(0), arrays(1), strict=True):
        assert one == pytest.approx(other, abs=0.25)  # a label that showed would differ by about 1


def test_a_model_survives_saving_and_knows_its_labels(rng, tmp_path):
    said, outcomes = exclusive(rng, 200, 3)
    forecast = Labels(said, ["cat", "dog", 7])
    model = deccal.calibrate(forecast, outcomes, config=QUICK)
    model.save(tmp_path / "m.deccal")
    for again in (deccal.load(tmp_path / "m.deccal"), pickle.loads(pickle.dumps(model))):
        assert again.labels == ("cat", "dog", 7)
        np.testing.assert_array_equal(again.predict(forecast).probabilities(), model.predict(forecast).probabilities())
    with pytest.raises(deccal.InputError, match="in the model's order"):
        model.predict(Labels(said, ["dog", "cat", 7]))
    with pytest.raises(deccal.InputError, match="for sets of 3 labels, and this forecast is of vectors"):
        model.predict(deccal.Point(said))


def test_rounds_mend_a_promise_and_rule_no_label_out(rng):
    said, outcomes = crowded(rng, 700, 12, centre=-2)
    said[:, 0] = 1e-4
    outcomes[:, 0] = 0
    alarm = deccal.Loss(["wait", "act"], lambda y: np.where(y.sum(axis=1, keepdims=True) > 5, [30.0, 0], [0, 1.0]))
    model = deccal.calibrate(Labels(said), outcomes, losses=alarm, config={"start": "as-given"})
    forecast = model.predict(Labels(said))
    many = (outcomes.sum(axis=1) > 5).mean()
    assert model.summary.mended
    assert abs(chance_of(forecast, lambda y: y.sum(axis=1) > 5).mean() - many) < 0.3 * many
    assert forecast.probabilities().min() > 0
    assert model.predict(Labels(said[5:6])).probabilities() == pytest.approx(forecast.probabilities()[5:6])


def test_an_audit_names_the_labels_that_mislead(rng):
    said, outcomes = independent(rng, 800, 6)
    said[:, 1] = expit(logit(said[:, 1]) - 1)
    said[:, 4] = expit(3 * logit(said[:, 4]))
    report = deccal.audit(Labels(said, list("abcdef")), outcomes)
    assert report.miscalibrated
    assert sorted(each.name for each in report.labels if each.misleads) == ["b", "e"]
    assert report.table("labels")["misleads"].to_list() == [True, True, False, False, False, False]
    assert "2 found among 6" in str(report)
    assert "Which labels mislead?" in report.to_html()


def test_an_audit_finds_dependence_and_blames_no_label(rng):
    said, outcomes = exclusive(rng, 500, 4)
    report = deccal.audit(Labels(said), outcomes)
    assert report.miscalibrated
    assert not any(each.misleads for each in report.labels)


def test_copies_of_a_row_are_not_taken_for_evidence(rng):
    said, outcomes = (each.repeat(20, axis=0) for each in independent(rng, 40, 4))
    assert any(each.misleads for each in deccal.audit(Labels(said), outcomes).labels)
    report = deccal.audit(Labels(said), outcomes, groups=np.arange(800) // 20)
    assert not any(each.misleads for each in report.labels)


def drifting(rng, periods, rows, change):
    """From that period on, three labels that always come together are far likelier than they were said to be."""
    said, _ = independent(rng, periods * rows, 2)
    time = np.arange(len(said)) // rows
    truth = expit(logit(said) + (time >= change)[:, None] * [2.0, 0])
    outcomes = (rng.random(said.shape) < truth).astype(float)
    return (*(each[:, [0, 0, 0, 1]] for each in (said, truth, outcomes)), time)


def test_updates_follow_a_drift_and_raise_an_alarm(rng, tmp_path):
    said, truth, outcomes, time = drifting(rng, 41, 40, change=20)
    past = time < 20
    model = deccal.calibrate(Labels(said[past]), outcomes[past], time=time[past], config=QUICK)
    model.save(tmp_path / "m.deccal")
    later = deccal.load(tmp_path / "m.deccal")
    for rows in ((time >= 20) & (time < 28), (time >= 28) & (time < 40)):
        later = later.update(Labels(said[rows]), outcomes[rows], time=time[rows])
    last = time == 40
    before, after = (each.predict(Labels(said[last]), time=time[last]).probabilities() for each in (model, later))
    assert np.abs(after - truth[last]).mean() < np.abs(before - truth[last]).mean() / 3
    assert later.monitor.alarm
    assert later.undo().last_update.undone == 12 * 40


def test_a_monitor_names_a_label_that_has_changed(rng):
    said, outcomes = independent(rng, 2400, 4, centre=-2.5)
    time = np.arange(2400) // 40
    forecast = Labels(said, list("abcd"))
    assert not deccal.monitor(forecast, outcomes, time=time).alarm
    outcomes[1200:, 2] = rng.random(1200) < 0.5
    assert "the label c was true" in str(deccal.monitor(forecast, outcomes, time=time))


def test_a_backtest_gains_on_the_raw_forecast(rng):
    said, outcomes = exclusive(rng, 900, 4)
    loss = deccal.loss("label-set", measure="exact-match")
    found = deccal.backtest(Labels(said), outcomes, loss, time=np.arange(900) // 100, start=5, config=QUICK)
    assert found.realised < 0.9 * found.against.realised
    assert found.promised == pytest.approx(found.realised, rel=0.12)


def test_labels_that_are_too_rare_to_have_come_raise_no_alarm():
    assert not deccal.audit(Labels(np.full((200, 12), 1e-4)), np.zeros((200, 12))).miscalibrated


def test_the_papers_own_rounds_take_label_sets(rng):
    said, outcomes = exclusive(rng, 150, 12)
    with pytest.warns(deccal.DeccalWarning):
        model = deccal.calibrate(Labels(said), outcomes, config={"preset": "zhao", "rounds": {"max": 3}})
        forecast = model.predict(Labels(said))
        assert len(forecast.decide(deccal.loss("label-set", beta=1))) == 150
        before, after = (chance_of(each, lambda y: y.sum(axis=1) == 0).mean() for each in (Labels(said), forecast))
        assert after < 0.75 * before


def test_rows_of_many_labels_come_in_smaller_blocks():
    few, many = (read_batch(Labels(np.zeros((5000, labels))), np.zeros((5000, labels))) for labels in (20, 200))
    assert max(map(len, few.blocks())) * 32 >= max(map(len, many.blocks())) * 200
    assert sum(map(len, many.blocks())) == 5000


@pytest.mark.parametrize("labels", [4, 14])
def test_scenarios_are_the_sets_that_losses_see(rng, labels):
    said, outcomes = crowded(rng, 300, labels, centre=-2)
    model = deccal.calibrate(Labels(said), outcomes, config={**QUICK, "stages": ["start", "coding"]})
    said[3, 0] = np.nan
    for forecast in (Labels(said[:20]), model.predict(Labels(said[:20]))):
        sets, weights = forecast.scenarios()
        assert np.isnan(weights[3]).all()
        known = ~forecast.missing
        assert np.isin(sets[known], (0, 1)).all()
        assert np.vecdot(weights, sets.sum(axis=2) > 1)[known] == pytest.approx(
            chance_of(forecast, lambda y: y.sum(axis=1) > 1)[known]
        )
        assert (weights[:, None] @ sets)[known, 0] == pytest.approx(forecast.probabilities()[known], abs=0.04)
