"""Normals, quantiles and weighted samples of vectors, as columns."""

import numpy as np
import pytest

from deccal.tables.bridge import forecast_of
from deccal.tables.dataset import extract_forecasts

NORMAL = [[[1, 2], [10, 20]]]
QUANTILES = [[[1, 10], [2, 20]]]


@pytest.mark.parametrize(
    ("header", "forecast", "outcome"),
    [
        ("mean_b,mean_a,sd_a,sd_b,a,b", "mean_*,sd_*", "a,b"),
        ("mean_b,mean_a,sd_a,sd_b,a,b", "sd_*,mean_*", "a,b"),
        ("b_mu,a_mu,a_sigma,b_sigma,a,b", "a_*,b_*", "a,b"),
        ("b_mu,a_mu,a_sigma,b_sigma,a,b", "a_mu,a_sigma,b_mu,b_sigma", "a,b"),
        ("b_mu,a_mu,a_sigma,b_sigma,a,b", "a_mu,b_mu,a_sigma,b_sigma", "a,b"),
        ("f1,f0,s0,s1,y0,y1", "f*,s*", "y*"),
        ("f1,f0,s0,s1,y0,y1", "f0,s0,f1,s1", "y*"),
        ("mean_se,mean_no,sd_no,sd_se,no,se", "mean_*,sd_*", "no,se"),
    ],
)
def test_a_normal_for_each_outcome(dataset, header, forecast, outcome):
    data = dataset(f"{header}\n2,1,10,20,0,0\n", "normal", forecast, outcome)
    assert data.values.tolist() == NORMAL
    assert extract_forecasts(data.table, data.columns).values.tolist() == NORMAL
    assert forecast_of(data).mean().tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("header", "forecast", "levels"),
    [
        ("b_q90,a_q10,a_q90,b_q10", "a_*,b_*", ()),
        ("b_q90,a_q10,a_q90,b_q10", "*_q*", ()),
        ("b_q90,a_q10,a_q90,b_q10", "a_q10,a_q90,b_q10,b_q90", ()),
        ("q0.9_b,q0.1_a,q0.9_a,q0.1_b", "q0.1_*,q0.9_*", ()),
        ("model_b-hi-80,model_a-lo-80,model_a-hi-80,model_b-lo-80", "model*", ()),
        ("b_more,a_less,a_more,b_less", "a_less,a_more,b_less,b_more", (0.1, 0.9)),
    ],
)
def test_quantiles_for_each_outcome(dataset, header, forecast, levels):
    data = dataset(f"{header},a,b\n20,1,2,10,0,0\n", "quantiles", forecast, "a,b", quantile_levels=levels)
    assert (data.values.tolist(), data.levels) == (QUANTILES, (0.1, 0.9))
    assert extract_forecasts(data.table, data.columns).values.tolist() == QUANTILES


@pytest.mark.parametrize(
    ("header", "form", "forecast", "words"),
    [
        ("a_mean,a_sd,b_mean,b_sd", "normal", "a_mean,a_sd", "for each of"),
        ("a_mean,a_sd,b_mean,b_sd", "normal", "b_mean,b_sd,a_mean,a_sd", "not clear"),
        ("a_f,a_s,b_f,b_s", "normal", "a_*,b_*", "for each of"),
        ("a_q10,a_q90,b_q10,b_q90", "quantiles", "a_*", "for each outcome"),
        ("a_q10,a_q90,b_q10,b_q90", "quantiles", "b_*,a_*", "not clear"),
        ("a_q10,a_q90,b_q10,b_q80", "quantiles", "a_*,b_*", "all outcomes have"),
    ],
)
def test_columns_that_may_be_mispaired_are_refused(dataset, refusal, header, form, forecast, words):
    assert words in refusal(dataset, f"{header},a,b\n1,2,3,4,0,0\n", form, forecast, "a,b")


def test_stated_levels_do_not_hide_outcomes_in_another_order(dataset, refusal):
    content = "b_less,b_more,a_less,a_more,a,b\n1,2,3,4,0,0\n"
    for forecast in ("b_*,a_*", "b_less,b_more,a_less,a_more"):
        assert "same order" in refusal(dataset, content, "quantiles", forecast, "a,b", quantile_levels=(0.1, 0.9))


def test_a_bad_standard_deviation_is_named_by_its_cell(dataset, refusal):
    message = refusal(dataset, "a_mean,a_sd,b_mean,b_sd,a,b\n1,1,1,1,0,0\n1,1,1,0,0,0\n", "normal", "a_*,b_*", "a,b")
    assert "b_sd" in message and "line 3" in message


@pytest.mark.parametrize(
    ("content", "forecast", "outcome", "fields", "means"),
    [
        ("m1,m2,w_2,w_1,y\n0,8,1,3,0\n4,,,2,0\n,,1,1,0\n", "m*", "y", {"sample_weights": ("w_*",)}, [2, 4, np.nan]),
        ("a1,a2,b1,b2,w1,w2,a,b\n0,8,4,0,3,1,0,0\n", "a*,b*", "a,b", {"sample_weights": ("w*",)}, [[2, 3]]),
        ("dry,wet,p,q,y\n0,8,3,1,0\n", "dry,wet", "y", {"sample_weights": ("p", "q")}, [2]),
        ("day,id,v,p,y\n1,1,0,3,0\n2,1,5,1,0\n1,2,8,1,0\n", "v", "y", {"sample_weights": ("p",), "long": "id"}, [2, 5]),
    ],
)
def test_weighted_samples(dataset, table, content, forecast, outcome, fields, means):
    data = dataset(content, "samples", forecast, outcome, **fields)
    for each in (data, extract_forecasts(table(content), data.columns)):
        assert np.array_equal(forecast_of(each).mean(), means, equal_nan=True)


def test_bad_weights_of_samples_are_refused(dataset, refusal):
    def refused(rows, *weights, form="samples"):
        return refusal(dataset, f"m1,m2,w1,w2,y\n{rows}\n", form, "m*", sample_weights=weights)

    assert "'w2'" in refused("1,2,1,-1,0", "w*")
    assert "'w2'" in refused("1,2,1,,0", "w*")
    assert "each of 2 members" in refused("1,2,1,1,0", "w1")
    assert "of its own" in refused("1,2,1,1,0", "m*")
    assert "goes with --samples" in refused("1,2,1,1,0", "w*", form="point")
