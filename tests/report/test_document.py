"""The two renderers, on a document that no report builds."""

import re

import pytest

from deccal.report.document import Detail, Document, Figure, Paragraph, Plot, Section, Span, Table, folded_table
from deccal.report.page import html_fragment, html_page
from deccal.report.terminal import Rendered, as_text

TABLE = Table(["Shop", "Loss"], [["north", "1.5"]], ["In euros."])


@pytest.fixture(scope="module")
def document(found):
    plot = Plot("deccal.report.plots:witness", found, 1.0, caption="The caption", text="Under it.")
    return Document(
        title="The title",
        opening=[
            Paragraph("All is well", style="headline"),
            Paragraph("Mostly.", "", Span("Aside.", detail=True), style="lead"),
            Paragraph("Small print.", style="footnote"),
        ],
        sections=[
            Section("First", [Figure("A picture", [plot], [Paragraph("Beside it.")]), Paragraph("")]),
            Section("Empty", []),
            Section("Second", [Detail(Paragraph("At length.")), Paragraph(Span("Briefly.", "strong"))]),
            Section("Third", [folded_table("Shops", TABLE)]),
        ],
    )


def test_a_terminal_leaves_out_headings_plots_and_details(document):
    assert as_text(Rendered(document)).splitlines() == [
        "All is well. Mostly.",
        "",
        "Beside it.",
        "Briefly.",
        "",
        "Shop   Loss",
        "north   1.5",
        "In euros.",
        "",
        "Small print.",
    ]


def test_a_page_shows_everything_in_order(document):
    page = html_page(document)
    assert " ".join(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.S).split()) == (
        "The title All is well Mostly. Aside. Small print. First Beside it. The caption Under it. "
        "Second At length. Briefly. Third Shops (1) Shop Loss north 1.5 In euros."
    )
    assert page.count("<img") == page.count('alt="A picture"') == 1


@pytest.mark.parametrize(("rows", "tag"), [(12, "<details open>"), (13, "<details>")])
def test_a_long_table_starts_folded(rows, tag):
    table = Table(TABLE.headings, TABLE.rows * rows)
    assert tag in html_fragment(Document("", [], [Section("", [folded_table("Shops", table)])]))


def test_text_stays_text_in_every_place():
    name = "<x>[red]\x1b"
    spans = [Span(name, style) for style in ("plain", "strong", "alarm", "emphasis")]
    table = Table(["Shop", "Loss"], [[name, name]], [name])
    section = Section(name, [Paragraph(*spans), folded_table(name, table)])
    document = Document(name, [Paragraph(name, style="headline"), Paragraph(name)], [section])
    assert html_page(document).count("&lt;x&gt;[red]\\x1b") == 12
    assert as_text(Rendered(document)).count("<x>[red]\\x1b") == 9
