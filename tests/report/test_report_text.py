"""A report in words and in the terminal."""

import io
import math
import re

import pytest
from attrs import evolve
from rich.console import Console

from deccal.report import formats
from deccal.report.document import DETAILS
from deccal.report.page import model_html
from deccal.report.terminal import render, render_summary


def printed(renderable, width=80):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    console.print(renderable)
    return console.file.getvalue()


def words(report):
    return " ".join(str(report).split())


def details(report):
    return words(report).split(DETAILS)[1].lstrip(" -")


def fits(text, width=80):
    """A first screen and its details have a screen each."""
    screens = re.split(f"\n\n{DETAILS} -+\n", text)
    return all(len(each.splitlines()) <= 24 for each in screens) and max(map(len, text.splitlines())) <= width


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.0, "0"),
        (-0.0, "0"),
        (1.234e-6, "1.23e-6"),
        (0.00012345, "0.000123"),
        (0.99996, "1.00"),
        (-12.34, "-12.3"),
        (123456.7, "123,457"),
        (999999.9, "1.00M"),
        (4.5e7, "45.0M"),
        (1.234e9, "1.23B"),
        (2e15, "2.00e15"),
        (math.inf, "inf"),
        (math.nan, "unknown"),
    ],
)
def test_numbers_read_well_at_any_scale(value, text):
    assert formats.number(value) == text


def test_an_interval_has_the_digits_that_tell_its_ends_apart():
    assert formats.span((-1.234, 5.678), signed=True) == "-1.2 to +5.7"
    assert formats.span((10.012, 10.034)) == "10.01 to 10.03"
    assert formats.span((-math.inf, math.inf)) == "unbounded"


def test_a_p_value_stays_on_its_side_of_the_level():
    assert [formats.chance(each) for each in (0.04999, 0.05, 0.0, 1.0)] == ["0.049", "0.050", "<0.001", "1.000"]


def test_a_finding_comes_with_its_story_cost_and_unit(found):
    text = details(found)
    assert text.startswith("Promises fail, one by 37% or more. Furthest off of 2: stock was promised 20.0 per row")
    assert "Gap 0.042 (95% interval 0.031 to 0.053), p = 0.002." in text
    assert "(12% of rows), demand passed 95 in 31% of cases; the forecast said 18%." in text
    assert "stock 20.0 30.0* +8.0 to +12 55.0 1.5 staff 29.0 30.0 -1.0" in text
    assert "units of 250" in text
    order = ["None is off by more than 63%", "Verdict: miscalibrated.", "demand passed", "Gap 0", "Ceiling 0.061 (95%)"]
    assert sorted(order, key=text.index) == order


def test_the_details_say_what_holds_and_what_was_saved(mended, series, unbounded):
    assert details(mended).startswith("After calibration, promises hold to within 15%. ")
    assert "cut realised loss by 17% for 2 of 2 decision makers. Before, promises failed, one by 37%" in words(mended)
    first, second = mended.losses
    worse = evolve(second, band=(-9.0, 12.0), change=evolve(second.change, value=3.0, interval=(1.0, 5.0)))
    text = words(evolve(mended, losses=(first, worse)))
    assert "may be off by up to 50%" in text and "and raised it by 10% for 1 of 2" in text
    assert "15% overall, but some series are off" in words(evolve(series, losses=mended.losses))
    assert "off by any amount" in words(unbounded) and "no clear change to realised loss" in words(unbounded)


def test_nothing_found_is_no_pass_and_tells_no_story(quiet):
    for text in (words(quiet), repr(quiet)):
        assert "none found" in text and "can miss" in text and "detectable gap was 0.014" in text
        assert "calibrated" not in text and "demand passed" not in text
    assert quiet.to_dict()["story"].startswith("Not a finding")


def test_before_and_after(mended):
    text = words(mended)
    assert "Before calibration: miscalibrated. Gap 0.042" in text
    assert "CRPS 9.000 before, 7.000 after: better (change -2.6 to -1.4)" in text
    assert "stock 20.0 30.0* 24.0 25.0 -6.1 to -3.9" in text


@pytest.mark.parametrize(("interval", "reading"), [((-1, 2), "no clear change"), ((1, 2), "worse")])
def test_a_change_is_read_from_its_interval(mended, interval, reading):
    assert f"after: {reading}" in words(evolve(mended, score_change=evolve(mended.score_change, interval=interval)))


def test_tails_bounds_and_missing_rows_are_told_only_where_they_apply(found):
    losses = (evolve(found.losses[0], depends_on_tails=True),)
    text = words(evolve(found, losses=losses, bound=0.07, bound_over="the panel's 9 rules", left_out=12))
    for part in ("20.0~", "Depends on the tails", "exceeds 0.0700 among the panel's 9 rules", "12 more left out"):
        assert part in text and part not in words(found)


def test_series_are_ranked_and_the_story_is_the_guilty_ones(series):
    text = words(series)
    assert "in 1 of 3 series" in text
    assert "In series south" in text and "demand passed 7 " in text and "demand passed 95" not in text
    assert text.index("south miscalibrated 0.042") < text.index("west none found") < text.index("north none")


def test_long_tables_are_cut_to_the_worst(found, quiet):
    stock, staff = found.losses
    many = evolve(found, losses=(*(evolve(staff, name=f"fine {i}") for i in range(40)), stock))
    parts = evolve(found, by={**{f"site {i}": quiet for i in range(60)}, "last": found})
    for report, worst, total in ((many, "stock 20.0", "of 41."), (parts, "last miscalibrated", "of 61.")):
        text = str(report)
        assert fits(text)
        assert all(part in words(text) for part in (worst, "Showing the worst", total))


@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e9])
@pytest.mark.parametrize("width", [40, 80])
def test_no_number_is_cut_at_any_scale_or_width(found, scale, width):
    name = "threshold:at=a rather long class,miss=0.75,false_alarm=0.25"
    loss = evolve(found.losses[0], name=name, promised=2 * scale, realised=3 * scale, interval=(scale / 2, scale))
    text = printed(render(evolve(found, losses=(loss,))), width)
    assert max(map(len, text.splitlines())) <= width and "…" not in text
    assert formats.number(2 * scale) in text and formats.number(3 * scale) + "*" in text


def test_real_reports_fit_one_screen(classes, vectors):
    assert fits(str(vectors))
    assert fits(str(classes[1]))


def test_infinite_intervals_are_put_in_words(unbounded):
    text = words(unbounded)
    assert "interval unbounded" in text and "no gap of any size is detectable" in text
    assert "proved no bound" in text and "inf" not in text and "nan" not in text


def test_names_show_as_typed(found, names):
    typed = [*names[:4], "[/]", ":smile:", "back\\"]
    losses = tuple(evolve(found.losses[0], name=name) for name in [*typed, names[4], "\u202eup"])
    report = evolve(found, losses=losses, witness=evolve(found.witness, event="[bold]\x07 rang"))
    text = printed(render(report), 120)
    assert all(name in text for name in [*typed, "a\\x1b[2J\\nb", "\\u202eup", "[bold]\\x07"])
    assert not {"\x1b", "\x07", "\u202e"} & set(text)


def test_a_fit_and_its_series(summary):
    untouched = evolve(summary, start=None, rounds=0)
    text = printed(render_summary(summary, {"[red]": untouched, **{f"s{i}": summary for i in range(50)}}))
    assert fits(text)
    for part in ("10 as given", "25% better", "[red] 900 left as given", "of 51."):
        assert part in " ".join(text.split())
    assert "better" not in printed(render_summary(untouched, {}))


def test_a_model_that_changes_a_series_is_not_said_to_return_it_as_given(summary):
    summary = evolve(summary, history=())  # nothing to plot
    untouched = evolve(summary, start=None, rounds=0, reason="So it is returned as given.")
    for own, as_given in ((summary, False), (untouched, True)):
        for shown in (printed(render_summary(untouched, {"a": own})), model_html("numbers", untouched, {"a": own})):
            assert ("returned as given" in shown) == as_given
