"""The tutorial's code is the example plugin's own, and the reference leaves no protocol out."""

from pathlib import Path

import pytest

import deccal
from deccal import protocols, testing

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "plugins" / "deccal-example"
FILES = [EXAMPLE / "pyproject.toml", *sorted(EXAMPLE.glob("src/*/*.py")), *sorted(EXAMPLE.glob("tests/*.py"))]


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_the_tutorial_shows_each_file_whole(file):
    assert f"`{file.relative_to(EXAMPLE).as_posix()}`" in page("plugin-tutorial.md")
    assert f"\n{file.read_text('utf-8')}```\n" in page("plugin-tutorial.md")


def test_the_example_imports_only_the_public_surface():
    lines = [line.split() for file in EXAMPLE.glob("src/*/*.py") for line in file.read_text("utf-8").splitlines()]
    modules = {words[1] for words in lines if words[:1] in (["import"], ["from"])}
    ours = {name for name in modules if name.startswith("deccal") and not name.startswith("deccal_example")}
    assert ours == {"deccal", "deccal.protocols"}


def test_the_reference_names_everything_that_a_plugin_can_import():
    assert [name for name in (*protocols.__all__, *testing.__all__) if name not in page("protocols.md")] == []


def test_the_guide_names_every_built_in():
    entries = [entry for table in deccal.Registry().tables.values() for entry in table.entries()]
    names = [entry.name for entry in entries if entry.origin.distribution == "deccal"]
    assert names
    assert [name for name in names if f"`{name}`" not in page("choosing.md")] == []
