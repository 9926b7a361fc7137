"""The plots draw the report's figures, and names as they are."""

from functools import partial

import matplotlib as mpl
import pytest
from attrs import evolve
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import deccal
from deccal.report import plots
from deccal.report.drawing import RED

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def drawn(plot, report, **options):
    """Drawing is what parses mathematics and looks for glyphs."""
    ax = Figure((4, 4)).add_subplot()
    assert plot(report, ax, **options) is ax
    ax.figure.draw_without_rendering()
    return ax


def texts(ax):
    return [each.get_text() for each in (*ax.texts, *ax.get_legend().get_texts())]


def widths(ax):
    return [bar.get_width() for bar in ax.patches]


def test_losses_share_a_scale_before_and_after(mended):
    before = drawn(plots.losses, mended, before=True)
    after = drawn(plots.losses, mended)
    assert widths(before)[:2] == pytest.approx([20 / 30, 1])
    assert widths(after)[:2] == pytest.approx([24 / 30, 25 / 30])
    assert list(before.lines[0].get_xdata()) == pytest.approx([27.5 / 30, 32.5 / 30])
    assert [to_hex(bar.get_facecolor()) == RED for bar in before.patches] == [False, True, False, False]
    assert texts(before)[:4] == ["stock", "20.0", "30.0", "+50%"]


def test_gains_and_zero_losses_are_in_view(found):
    gain = evolve(found.losses[0], promised=-3e9, realised=-1e9, interval=(1e9, 3e9))
    nothing = evolve(found.losses[0], promised=0.0, realised=0.0, interval=(0.0, 0.0))
    ax = drawn(plots.losses, evolve(found, losses=(gain, nothing)))
    assert widths(ax) == pytest.approx([-1, -1 / 3, 0, 0]) and ax.get_xlim()[0] < -1
    assert "-3.00B" in texts(ax)


def test_only_the_worst_losses_are_drawn(found):
    ax = drawn(plots.losses, evolve(found, losses=found.losses[::-1]), most=1)
    assert "stock" in texts(ax) and "staff" not in texts(ax)


def test_a_witness_is_marked_only_if_it_is_a_finding(found, quiet):
    loud = drawn(plots.witness, found)
    calm = drawn(plots.witness, quiet)
    assert widths(loud) == [0.18, 0.31]
    assert to_hex(loud.patches[1].get_facecolor()) == RED != to_hex(calm.patches[1].get_facecolor())
    assert calm.get_xlabel().startswith("Not a finding") and loud.get_xlabel() == "demand passed 95"


def test_reliability(found, classes):
    assert list(drawn(plots.reliability, found).patches[0].get_data().values) == [0.3, 0.7]
    curve = classes[1].before.reliability[0]
    dots = drawn(plots.reliability, classes[1], before=True).collections[0].get_offsets()
    assert dots.T.tolist() == [list(curve.promised), list(curve.observed)]


def test_series_are_ranked(series):
    ax = drawn(plots.by, series)
    assert texts(ax)[:3] == ["south", "west", "north"]
    assert list(ax.lines[0].get_xdata()) == [0.031, 0.053]


def test_rounds(summary):
    assert drawn(plots.rounds, summary).lines[1].get_xydata().tolist() == [[0, 8], [1, 7.5]]
    assert drawn(plots.rounds, summary, figure="gap").lines[2].get_xydata().tolist() == [[2, 0.01]]
    bare = evolve(summary, history=(), start_score=None, raw_score=None)
    assert not len(drawn(plots.rounds, bare).lines[0].get_xydata())


def test_names_are_drawn_as_typed(classes, vectors, found):
    assert {"[red]", "$x^$", "_first", "a\\x1b[2J\\nb"} < set(texts(drawn(plots.reliability, classes[1])))
    assert "[/b] $y_$ <i>" in texts(drawn(plots.losses, classes[1]))
    assert "$x^$" in texts(drawn(plots.by, classes[1]))
    assert texts(drawn(plots.reliability, vectors)) == ["_east", "$w^$"]
    with mpl.rc_context({"font.family": "DejaVu Sans"}):
        story = evolve(found.witness, event="$x^$ é 猫")
        assert drawn(plots.witness, evolve(found, witness=story)).get_xlabel() == "$x^$ é \\u732b"


def test_what_a_report_lacks_is_refused(found, summary):
    for plot, given, message in (
        (partial(plots.losses, before=True), found, "no `before`"),
        (plots.by, found, "Audit with `by`"),
        (partial(plots.rounds, figure="kept"), summary, "Choose 'score' or 'gap'"),
    ):
        with pytest.raises(deccal.InputError, match=message):
            drawn(plot, given)


def test_cost_ratios_draw_the_promise_the_loss_and_its_band(vectors, found):
    ax = drawn(plots.ratios, vectors)
    table = vectors.table("ratios")
    assert [list(line.get_ydata()) for line in ax.lines] == [table["promised"].to_list(), table["realised"].to_list()]
    heights = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert heights.max() == pytest.approx((table["promised"] + table["high"]).max())
    with pytest.raises(deccal.InputError, match="no cost ratios"):
        drawn(plots.ratios, found)
