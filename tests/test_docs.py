"""Every example in the README and the docs runs: Python blocks, `deccal` commands and TOML configs."""

import importlib
import re
import shlex
import tomllib
from pathlib import Path

import pytest
import typer.main

import deccal
from deccal.cli.app import app, run
from deccal.cli.demos import live

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    """Each fenced block's language and text."""
    return re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def runnable(page):
    if page.name == "plugin-tutorial.md":  # its commands need its plugin: tests/assembly/test_installed.py runs them
        return [(kind, text) for kind, text in blocks(page) if kind == "python"]
    return [
        (kind, text) for kind, text in blocks(page) if kind == "python" or (kind == "sh" and text.startswith("deccal"))
    ]


def command_lines(text):
    """The arguments of each command in a shell block. They run in this process, which saves starting one for each."""
    for line in text.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if words:
            assert words[0] == "deccal", line
            yield words[1:]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for kind, text in runnable(page):
        if kind == "python":
            exec(compile(text, str(page), "exec"), namespace)
        else:
            for arguments in command_lines(text):
                assert run(arguments) == 0, shlex.join(arguments)


@pytest.mark.slow
def test_the_readme_shows_what_its_audit_prints(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("history.csv").write_bytes(live.tables()["history.csv"])
    commands = [each for _, text in runnable(ROOT / "README.md") for each in command_lines(text)]
    assert run(next(each for each in commands if each[0] == "audit")) == 0
    (shown,) = (text.split() for kind, text in blocks(ROOT / "README.md") if kind == "text")
    assert capsys.readouterr().out.split()[: len(shown)] == shown


def test_the_config_pages_file_is_a_config(tmp_path):
    (text,) = (text for kind, text in blocks(ROOT / "docs" / "config.md") if kind == "toml")
    path = tmp_path / "config.toml"
    path.write_text(text)
    with pytest.warns(deccal.DeccalWarning, match="too few rows"):
        config = deccal.calibrate(deccal.Point([1]), [1], config=path).config
    assert config["auditor"].items() >= tomllib.loads(text)["auditor"].items()


def test_ci_runs_the_readmes_test_command():
    (command,) = (line for line in (ROOT / ".ci" / "run").read_text().splitlines() if line.endswith("tox"))
    assert command in (ROOT / "README.md").read_text("utf-8").splitlines()


def text_of(*names):
    return "\n".join((ROOT / "docs" / name).read_text("utf-8") for name in names)


def test_the_reference_lists_every_public_name():
    listed = set(re.findall(r"^::: (\S+)$", text_of("reference.md"), re.MULTILINE))
    names = ("protocols", "testing", "theory", "report.plots", "report.terminal", "sklearn", "dask")
    modules = {f"deccal.{name}" for name in names}
    assert listed == modules | {f"deccal.{name}" for name in deccal.__all__}
    for name in modules:  # a module's page shows its __all__
        module = importlib.import_module(name)
        assert module.__all__ and all(hasattr(module, each) for each in module.__all__)


def test_the_pages_name_every_command_and_flag_and_no_other():
    commands = typer.main.get_command(app).commands
    options = [each for command in commands.values() for each in command.params]
    flags = {flag for each in options for flag in (*each.opts, *each.secondary_opts) if flag.startswith("--")}
    named = set(re.findall(r"(?<![\w-])--[a-z][a-z-]*[a-z](?![\w…-])", text_of("commands.md", "inputs.md")))
    assert named ^ flags == {"--help", "--output"}  # which the pages spell -o
    assert [name for name in commands if f"\n## {name}\n" not in text_of("commands.md")] == []


def test_the_config_page_has_every_key():
    with pytest.warns(deccal.DeccalWarning, match="too few rows"):
        config = deccal.calibrate(deccal.Point([1]), [1]).config
    keys = [*config, *config["rounds"], *config["outcome"]]
    assert [key for key in keys if not re.search(rf"`{key}`|^{key} =", text_of("config.md"), re.MULTILINE)] == []


def test_the_architecture_page_has_every_folder():
    folders = [each.parent.name for each in (ROOT / "deccal").glob("*/__init__.py")]
    assert folders
    assert [name for name in folders if f"`{name}`" not in text_of("architecture.md")] == []
