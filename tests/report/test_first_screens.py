"""The first screen of an audit and of a monitor is for a manager, for every kind of outcome."""

import html
import importlib
import re
from pathlib import Path

import numpy as np
import pytest
from attrs import evolve
from scipy.stats import norm

import deccal
from deccal.evaluation.monitoring.monitor import document_of
from deccal.report.audit_document import audit_document
from deccal.report.bottom_line import BottomLine, Part
from deccal.report.document import DETAILS
from deccal.report.findings import Change
from deccal.report.page import html_page
from deccal.report.terminal import Rendered, as_text

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parents[2] / "plugins" / "deccal-example" / "src")
    example = importlib.import_module("deccal_example")

pytestmark = pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
OUR_TERMS = re.compile(
    r"\b(witness|gap|ceiling|frame|[ep]-value|auditor|patcher|kernel|embedding|coordinate|decision maker|newsvendor"
    r"|threshold|verdict|(mis)?calibrat\w*|regret|CRPS|log loss|score|PIT|reliability|evidence|bet|wealth|tolerance"
    r"|tracker|atom|cell|band|detectable|power|realised|inf|nan|(?-i:None))s?\b|p [=<]",
    re.IGNORECASE,
)
PROOFS = re.compile(r"\b(is|are) (right|correct|reliable|accurate|sound|proven)\b|promises hold|passe[sd] the")
QUICK = {"auditor": {"restarts": 1, "steps": 5}}
ROWS = 900
DAY = np.arange(ROWS) // 30
SHOP = np.resize(["north", "south", "web"], ROWS)
SELLER = deccal.loss("newsvendor", under=4, over=1)
REGISTRY = deccal.Registry()
example.deccal_register(REGISTRY)


def world(kind, is_off):
    """A forecast, outcomes that it is true of or not, and a loss."""
    rng = np.random.default_rng(3)
    mean = rng.uniform(50, 150, ROWS)
    demand = norm.ppf((rng.permutation(ROWS) + 0.5) / ROWS, mean + 40 * is_off, 20)
    levels = [0.1, 0.5, 0.9]
    if kind == "labels":
        chances = rng.uniform(0.05, 0.95, (ROWS, 3))
        outcomes = rng.random(chances.shape) < chances / (1 + 2 * is_off)
        return deccal.Labels(chances, ["cat", "dog", "fox"]), outcomes, deccal.loss("label-set", measure="exact-match")
    if kind in ("fraud", "classes", "ordered"):
        names = ["fraud", "ok"] if kind == "fraud" else ["low", "middle", "high"]
        chances = rng.dirichlet([1, 15] if kind == "fraud" else [1, 1, 1], ROWS)
        true = np.roll(chances, is_off, axis=1)
        outcomes = np.array(names)[(rng.random((ROWS, 1)) > true.cumsum(axis=1)[:, :-1]).sum(axis=1)]
        forecast = deccal.Probabilities(chances, classes=names, ordered=kind == "ordered")
        return forecast, outcomes, deccal.loss("threshold", at=names[-2], miss=9)
    if kind == "angle":
        members = rng.normal(mean[:, None], 20, (ROWS, 8))
        loss = deccal.loss("heading", sharpness=2, registry=REGISTRY)
        return deccal.Samples(members, kind=example.Angles()), members[:, 0] + 40 * is_off, loss
    if kind == "vector":
        members = rng.normal(mean[:, None, None], 20, (ROWS, 8, 2))
        return deccal.Samples(members), members[:, 0] + [40 * is_off, 0], SELLER
    normal = deccal.Parametric(norm(mean, 20))
    return {
        "number": (normal, demand, SELLER),
        "service": (normal, demand, deccal.loss("newsvendor").subject_to(service=0.95)),
        "fill": (normal, demand, deccal.loss("newsvendor").subject_to(fill_rate=0.98)),
        "point": (deccal.Point(mean), demand if is_off else mean, SELLER),
        "quantiles": (deccal.Quantiles(norm.ppf(levels, mean[:, None], 20), levels), demand, SELLER),
    }[kind]


def first_screen(document):
    """Its words, once it is shown to fit a terminal, to be on the page too, and to use none of our terms."""
    screen, details = as_text(Rendered(document)).split(DETAILS)
    assert len(screen.splitlines()) <= 24 and details.strip("-\n ")
    page = html_page(evolve(document, details=()))  # which has the plots
    page = " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.S)).split())
    text = " ".join(screen.split())
    for each in (text, page):
        assert not OUR_TERMS.search(each), each
        assert re.search(r"How sure: \w.+ What to do: \w", each)
    assert text[text.index("How sure") :][:150] in page
    return text


def audited(report):
    return first_screen(audit_document(report, 5))


def assert_answer(text, kind, is_stated):
    money = (is_stated and kind not in ("service", "fill")) or (kind == "angle" and "Acting" in text)
    assert re.search(r"cost [\d.,]+ a row" if money else r"\d%", text), text
    assert ("state your costs with --loss" in text) != is_stated


KINDS = ["number", "service", "fill", "point", "quantiles", "vector", "fraud", "classes", "ordered", "labels", "angle"]
CASES = [(kind, is_stated) for kind in KINDS for is_stated in (True, False) if is_stated or kind not in KINDS[1:3]]


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "is_stated"), CASES)
def test_an_audit(kind, is_stated):
    for is_off, series in ((True, SHOP), (False, None)) if is_stated else ((True, None), (False, SHOP)):
        forecast, outcomes, loss = world(kind, is_off)
        losses = loss if is_stated else ()
        report = deccal.audit(forecast, outcomes, losses, series=series, config=QUICK, registry=REGISTRY)
        text = audited(report)
        assert_answer(text, kind, is_stated)
        assert ("north" in text) == (series is not None) and "Rows" in text
        assert ("correct the forecast before" in text) == is_off
        assert ("does not prove the forecast right" in text) != is_off
        assert not PROOFS.search(text)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "is_stated"), CASES)
def test_a_monitor(kind, is_stated):
    for is_off, series in ((True, SHOP), (False, None)) if is_stated else ((True, None), (False, SHOP)):
        forecast, outcomes, loss = world(kind, is_off)
        found = deccal.monitor(forecast, outcomes, loss if is_stated else None, time=DAY, series=series)
        text = first_screen(document_of(found))
        assert_answer(text, kind, is_stated)
        assert text.startswith(f"Alarm at {found.time}: " if is_off else "No alarm in 30 periods (900 rows). ")
        assert ("does not prove the forecast right" in text) != is_off
        assert not PROOFS.search(text)
        assert ("find out what changed" in text) == (is_off and kind != "point")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["number", "fraud"])
def test_a_models_monitor(kind):
    forecast, outcomes, _ = world(kind, False)
    model = deccal.calibrate(forecast[:600], outcomes[:600], time=DAY[:600], config={"rounds": {"max": 0}})
    assert "No outcomes have come yet" in first_screen(document_of(model.monitor))
    calm = model.update(forecast[600:], outcomes[600:], time=DAY[600:])
    told = "service was" if kind == "number" else "the outcome was fraud in"
    assert f"In the last 10 periods, {told} " in first_screen(document_of(calm.monitor))
    wild = 9 * outcomes[600:] if kind == "number" else np.full(300, "fraud")
    text = first_screen(document_of(model.update(forecast[600:], wild, time=DAY[600:]).monitor))
    assert re.search(r"^Alarm at 2\d: .* in (9\d|100)\.\d% of rows.* --clear-alarm", text), text


def test_a_gross_fault_that_has_not_yet_raised_an_alarm_is_not_waved_through():
    for is_off in (True, False):
        forecast, outcomes, _ = world("number", is_off)
        text = first_screen(document_of(deccal.monitor(forecast, outcomes, time=0 * DAY)))
        assert text.startswith("No alarm in 1 period") and ("check the latest data now" in text) == is_off


def test_an_audit_of_vectors_says_that_its_service_is_of_their_total():
    forecast, outcomes, _ = world("vector", True)
    assert "service of the outcomes' total" in audited(deccal.audit(forecast, outcomes, config=QUICK))


def test_labels_that_are_off_are_the_news_where_the_likeliest_is_right(rng):
    chances = np.c_[rng.uniform(0.6, 0.9, ROWS), rng.uniform(0.1, 0.4, (ROWS, 2))]
    outcomes = rng.random(chances.shape) < chances * [1, 1, 0.3]
    text = audited(deccal.audit(deccal.Labels(chances, ["cat", "dog", "fox"]), outcomes, config=QUICK))
    assert text.startswith("The forecast is off for some labels. These stand out: 'fox'.")
    assert "How sure: chance is unlikely to explain the fault." in text


def test_a_models_page_opens_with_its_gain():
    forecast, outcomes, _ = world("point", True)
    model = deccal.calibrate(forecast, outcomes, config={"rounds": {"max": 0}})
    screen, details = model._repr_html_().split(DETAILS)
    assert f"The corrected forecast is {1 - model.summary.score / model.summary.raw_score:.0%} better" in screen
    assert "frame=" in details and "frame=" not in screen


def with_costs(report, **changes):
    loss = report.losses[0]
    figures = {"promised": loss.promised, "realised": loss.realised, "interval": loss.band, "rows": 1000, "weight": 1e3}
    excess = 1000 * (loss.realised - loss.promised)
    line = BottomLine(measure="cost", subject=loss.name, is_stated=True, excess=excess, **figures)
    return evolve(report, bottom_line=evolve(line, **changes))


def test_money_is_told_by_row_in_all_and_with_its_range(found):
    text = audited(with_costs(found))
    assert text.startswith(
        "Costs were 50% higher than the forecast promised. Acting on the forecast cost 30.0 a row, where it promised "
        "20.0. Over 1,000 rows, that is 10,000 more than planned. That is for 'stock', the furthest off of "
        "your 2 cases. "
        "How sure: with 95% confidence, the true cost is 7.50 to 12.5 a row above the promise."
    )
    assert "Over 2,500 rows by weight" in audited(with_costs(found, weight=2500.0))


def test_a_correction_leads_with_what_it_saved_or_cost(mended):
    report = evolve(with_costs(mended), before=with_costs(mended.before))
    text = audited(report)
    assert text.startswith("The correction cut costs by 17% in one case. ") and "What to do: use the correction" in text
    assert "saved 5.00 a row (17%), or 5,000 in all: with 95% confidence 3.90 to 6.10 a row" in text
    worse = tuple(evolve(each, change=Change(3.0, (1.0, 5.0))) for each in report.losses)
    assert "It raised costs for 'staff'." in audited(evolve(report, losses=(report.losses[0], worse[1])))
    text = audited(evolve(report, losses=worse))
    assert (
        text.startswith("The correction raised costs by 10% in one case. ")
        and "use the forecast as it was given" in text
    )


def test_too_few_rows_and_no_figure_at_all(unbounded, quiet):
    text = audited(with_costs(evolve(unbounded, before=None, score_change=None, by={})))
    assert (
        text.startswith("No fault was found, but these rows leave room")
        and "too few or too alike" in text
        and "more rows" in text
    )
    assert audited(evolve(quiet, losses=())).startswith("No fault was found, but")


def test_a_few_series_that_make_the_fault_are_the_news_and_stay_text(series, names):
    parts = [Part(name, 10, 20.0, 21.0, 10.0) for name in names[1:]]
    text = audited(with_costs(series, series=(Part(names[0], 10, 20.0, 920.0, 9000.0, stands_out=True), *parts)))
    assert text.startswith("The forecast is off in some series.") and f"These stand out: {names[0]!r}." in text
    assert "a\\x1b[2J\\nb" in text and "deccal fit --series" in text


def test_the_search_for_our_terms_finds_them_below(found):
    below = str(found).split(DETAILS)[1]
    assert {"gap", "ceiling", "verdict"} <= {each[1].lower() for each in OUR_TERMS.finditer(below) if each[1]}
