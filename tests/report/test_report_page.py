"""The page, as text and in a browser."""

import html
import json
import os
import re
import shutil
import subprocess
import sys

import matplotlib as mpl
import pytest
from attrs import evolve

import deccal
from deccal.report.audit_screen import headline
from deccal.report.page import model_html
from deccal.report.sentences import lowered

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
)
# Frames give exact widths, which a headless window does not below 500 pixels.
HARNESS = """<!doctype html>
<iframe src="report.html" width="360"></iframe><iframe src="report.html" width="1200"></iframe>
<pre id="seen"></pre>
<script>
onload = () => seen.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
  all("details").forEach(each => each.open = true);
  return {
    title: page.title,
    text: page.body.innerText,
    scripts: all("script").length,
    pictures: all("img").map(each => each.naturalWidth && each.width),
    overflow: Math.max(...all("html, .dc-scroll").map(each => each.scrollWidth - each.clientWidth)),
  };
}));
</script>"""


def words(page):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.S)).split())


@pytest.fixture(scope="module")
def page(classes):
    return classes[1].to_html()


@pytest.mark.slow
def test_the_page_is_one_file_with_the_answer_first(page):
    links = re.findall(r'\b(?:src|href)="([^"]*)"', page)
    assert len(links) > 5 and all(link.startswith("data:") for link in links)
    assert "url(" not in page and "@import" not in page and "<script" not in page and "\x1b" not in page
    order = ["How sure:", "Details, for analysts", "After calibration, promises", "Verdict:", "every ratio", "Ceiling"]
    order += [
        "calibrating help",
        "Which series are off",
        "What was promised",
        "some rows for",
        "Reliability",
        "fitted?",
    ]
    places = [words(page).index(each) for each in order]
    assert places == sorted(places)


def test_the_page_is_written_the_same_each_time_and_leaves_matplotlib_alone(quiet, tmp_path):
    settings = mpl.rcParams.copy()
    had_pyplot = "matplotlib.pyplot" in sys.modules
    report = evolve(quiet, bound=0.07, bound_over="règles")
    page = report.to_html(tmp_path / "r.html")
    assert (tmp_path / "r.html").read_bytes().decode() == page
    assert dict.items(mpl.rcParams) == dict.items(settings)
    assert ("matplotlib.pyplot" in sys.modules) == had_pyplot
    for part in (
        "can miss",
        "apart from the verdict",  # a loss is marked, though nothing was found
        "among règles",
        "units of 250",
        "constant action is 48",
        "large 25% 32.0 60.0* +21 to +35",
    ):
        assert part in words(page)
    assert report._repr_html_() in page


def test_a_path_that_cannot_be_written_is_refused(found, tmp_path):
    with pytest.raises(deccal.InputError, match="Cannot write"):
        evolve(found, losses=(), reliability=()).to_html(tmp_path / "absent" / "r.html")


@pytest.mark.slow
def test_infinite_intervals_and_no_finding(unbounded):
    text = words(unbounded.to_html())
    assert "Verdict: none found" in text and "unbounded" in text and "go wrong" not in text
    assert text.count("demand passed 95") == text.count("Not a finding") == 2


@pytest.mark.slow
def test_notebook_html_styles_only_itself(vectors, classes):
    for fragment in (vectors._repr_html_(), classes[0]._repr_html_()):
        assert fragment.lstrip().startswith('<div class="deccal tex2jax_ignore mathjax_ignore">')
        assert not re.search(r"<(html|head|body|link|meta|script)\b", fragment)
        (style,) = re.findall(r"<style>(.*?)</style>", fragment, re.S)
        rules = re.findall(r"([^{}]+)\{", re.sub(r"/\*.*?\*/|@media[^{]*\{", "", style))
        selectors = [each.split()[0] for rule in rules for each in rule.split(",")]
        assert set(selectors) == {".deccal"}


def test_a_model_lists_its_series(summary):
    bare = evolve(summary, history=())
    fragment = model_html("<b>numbers", bare, {"<i>north": evolve(bare, start=None, rounds=0)})
    assert "Model for <b>numbers" in words(fragment) and "<i>north 900 left as given" in words(fragment)
    assert "25.0% better" in words(fragment) and "<img" not in fragment


@pytest.mark.skipif(BROWSER is None, reason="No Chromium on PATH, so the page was not opened in a browser.")
@pytest.mark.slow
def test_the_page_opens_in_a_browser_at_phone_and_desktop_width(page, classes, names, tmp_path):
    (tmp_path / "report.html").write_text(page, encoding="utf-8")
    (tmp_path / "harness.html").write_text(HARNESS, encoding="utf-8")
    root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    profile = f"--user-data-dir={tmp_path / 'profile'}"
    address = (tmp_path / "harness.html").as_uri()
    command = [BROWSER, *FLAGS.split(), *root, profile, address]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    phone, desktop = json.loads(html.unescape(re.search(r'<pre id="seen">(.*?)</pre>', dom, re.S)[1]))
    for seen in (phone, desktop):
        assert seen["title"] == f"Forecast audit: {lowered(headline(classes[1]))}"
        assert seen["scripts"] == seen["overflow"] == 0
        assert len(seen["pictures"]) == page.count("<img") and min(seen["pictures"]) >= 300
        assert all(name in seen["text"] for name in [*names[:4], "a\\x1b[2J\\nb", "[/b] $y_$ <i>"])
