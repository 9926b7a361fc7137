"""The second demo's figures, against sums made here from the tables that it hands over."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest


@pytest.mark.slow
def test_the_live_demo_computes_its_figures_and_hands_over_its_tables(cli):
    ended = cli("demo live --data routes --report live.html")
    assert ended.status == 0 and "Warning" not in ended.err
    history, coming, closed = (pl.read_csv(f"routes/{name}.csv") for name in ("history", "next", "closed"))
    assert coming.equals(closed.drop("late")) and history["week"].max() < closed["week"].min()

    routes = pl.concat([history, closed])
    late, forecast = (routes[name].to_numpy().reshape(-1, len(closed)) for name in ("late", "forecast"))
    assert forecast[4] == pytest.approx(late[:4].mean(axis=0))  # it looks only back

    weeks = np.arange(int(re.search(r"first (\d+) weeks", ended.out)[1]), len(late))
    margins = [np.quantile((late - forecast)[:week], 0.9, axis=0, method="inverted_cdf") for week in weeks]
    unmet = late[weeks] - (forecast[weeks] + margins).clip(0)
    rival, fixed, updated = map(float, re.findall(r"(?:errors|updated|weekly) +(\d+\.\d\d) *$", ended.out, re.M))
    assert rival == pytest.approx(np.maximum(9 * unmet, -unmet).mean(), abs=0.03)
    assert updated < fixed

    saving = re.search(r"saved [\d,]+ in all \(([\d.]+)%\)", " ".join(ended.out.split()))
    assert float(saving[1]) == pytest.approx(100 * (1 - updated / rival), abs=0.2)
    assert saving[0] in Path("live.html").read_text("utf-8")


def test_an_unknown_story_is_refused_with_those_that_there_are(cli):
    ended = cli("demo alive")
    assert ended.status == 2 and "'live'" in ended.err
