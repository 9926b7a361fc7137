"""Reports for the renderers: one written out, so that its figures are known, and a few real ones."""

import numpy as np
import polars as pl
import pytest
from attrs import evolve

import deccal
from deccal.core.summary import RoundRecord, Summary
from deccal.report.findings import ActionFinding, Change, LossFinding, Reliability, Story
from deccal.report.report import Report


@pytest.fixture(scope="session")
def summary():
    return Summary(
        rows=900,
        stop="held-out",
        reason="Further rounds did not help.",
        score_name="CRPS",
        start="local",
        rounds=1,
        raw_score=10.0,
        start_score=8.0,
        score=7.5,
        history=(RoundRecord(0, 0.03, 7.5, True), RoundRecord(0, 0.01, 7.6, False)),
    )


@pytest.fixture(scope="session")
def found():
    stock = LossFinding(
        name="stock",
        promised=20.0,
        realised=30.0,
        interval=(8.0, 12.0),
        band=(7.5, 12.5),
        best_constant=55.0,
        best_constant_action="48",
        regret=1.5,
        by_action=(
            ActionFinding("small", 0.75, 16.0, 20.0, (3.0, 5.0)),
            ActionFinding("large", 0.25, 32.0, 60.0, (21.0, 35.0)),
        ),
        depends_on_tails=False,
    )
    return Report(
        gap=0.042,
        interval=(0.031, 0.053),
        p_value=0.002,
        detectable=0.014,
        ceiling=0.061,
        ceiling_over="rules on 4 cells",
        kind="number",
        unit=(250.0,),
        rows=1000,
        searched_rows=500,
        measured_rows=500,
        score=9.0,
        score_name="CRPS",
        witness=Story("the median forecast is above 40", 0.12, "demand passed 95", 0.18, 0.31),
        losses=(stock, evolve(stock, name="staff", promised=29.0, interval=(-1.0, 3.0), band=(-1.5, 3.5))),
        reliability=(Reliability("demand", (0.5, 1.0), (0.3, 1.0), (0.3, 0.7)),),
    )


@pytest.fixture(scope="session")
def quiet(found):
    return evolve(found, gap=0.001, interval=(-0.01, 0.012), p_value=0.4)


@pytest.fixture(scope="session")
def mended(found, quiet, summary):
    losses = tuple(
        evolve(
            each,
            promised=24.0,
            realised=25.0,
            interval=(-1.0, 3.0),
            band=(-1.5, 3.5),
            change=Change(-5.0, (-6.1, -3.9)),
        )
        for each in found.losses
    )
    change = Change(-2.0, (-2.6, -1.4))
    return evolve(quiet, losses=losses, score=7.0, before=found, score_change=change, fit=summary)


@pytest.fixture(scope="session")
def series(found, quiet):
    """The verdict rests on `south` alone."""
    south = evolve(found, witness=evolve(found.witness, event="demand passed 7"))
    parts = {"north": quiet, "south": south, "west": evolve(quiet, gap=0.06, interval=(-0.1, 0.22))}
    return evolve(quiet, p_value=south.p_value, by=parts)


@pytest.fixture(scope="session")
def names():
    """Names that HTML, rich, matplotlib or a terminal would act on."""
    return ["<script>document.title=1</script>", "[red]", "$x^$", "_first", "a\x1b[2J\nb"]


@pytest.fixture(scope="session")
def classes(names):
    """A real audit of a model, with those names as classes, series and a loss."""
    rng = np.random.default_rng(0)
    truth = rng.dirichlet(np.ones(len(names)), 800)
    outcomes = np.array(names)[(rng.random((800, 1)) > truth.cumsum(axis=1)[:, :-1]).sum(axis=1)]
    forecast = deccal.Probabilities(truth**3 / (truth**3).sum(axis=1, keepdims=True), classes=names)
    model = deccal.calibrate(forecast[:400], outcomes[:400], config={"rounds": {"max": 2}})
    loss = deccal.Loss(names, lambda seen: np.asarray(seen)[:, None] != np.array(names), name="[/b] $y_$ <i>")
    return model, model.audit(forecast[400:], outcomes[400:], loss, by=np.resize(names[:3], 400))


@pytest.fixture(scope="session")
def vectors():
    rng = np.random.default_rng(0)
    means = rng.normal(size=(120, 2))
    outcomes = pl.DataFrame(means + rng.normal(size=means.shape), schema=["_east", "$w^$"], orient="row")
    return deccal.audit(deccal.Point(means), outcomes)


@pytest.fixture(scope="session")
def unbounded(mended):
    """As from one independent group: no interval is finite."""

    def opened(report):
        whole = (-np.inf, np.inf)
        losses = tuple(
            evolve(
                each,
                interval=whole,
                band=whole,
                change=each.change and Change(0.0, whole),
                by_action=tuple(evolve(action, interval=whole) for action in each.by_action),
            )
            for each in report.losses
        )
        return evolve(
            report, interval=whole, detectable=np.inf, ceiling=np.inf, p_value=1.0, losses=losses, bound=np.inf
        )

    part = evolve(opened(mended), before=opened(mended.before), score_change=Change(np.nan, (-np.inf, np.inf)))
    return evolve(part, by={"only": part})
