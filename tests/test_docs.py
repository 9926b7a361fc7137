"""Every example in the README and the docs runs, and prints what the page shows."""

import importlib
import os
import re
import shlex
import shutil
import subprocess
import sysconfig
import tarfile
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


def examples(page):
    """Each block that can be run: its language, its text, and the output that a text block right after it shows."""
    body = r"((?:(?!```).*\n)*)```$"
    found = re.findall(rf"^```(\w+)\n{body}(?:\n\n```text\n{body})?", page.read_text("utf-8"), re.MULTILINE)
    has_commands = page.name != "plugin-tutorial.md"  # its own need its plugin: tests/assembly/test_installed.py
    return [
        (kind, text, shown)
        for kind, text, shown in found
        if kind == "python" or (has_commands and kind == "sh" and text.startswith("deccal"))
    ]


def command_lines(text):
    """The arguments of each command in a shell block, and its exit status, which a comment gives unless it is 0."""
    for line in text.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if words:
            assert words[0] == "deccal", line
            status = re.search(r"# exits with (\d+)$", line)
            yield words[1:], int(status[1]) if status else 0


def run_example(kind, text, namespace):
    """Commands run in this process, which saves starting one for each."""
    if kind == "python":
        exec(compile(text, "<example>", "exec"), namespace)
    else:
        for arguments, status in command_lines(text):
            assert run(arguments) == status, shlex.join(arguments)


def is_excerpt(shown, printed):
    """Whether those words were printed. A line of dots skips some. Figures may differ, as they do between machines."""

    def words(text):
        return re.sub(r"[-+]?\d+(?:[.,]\d+)*\.?", "#", text).replace(" ", "").replace("\n", "")

    parts = [re.escape(words(each)) for each in re.split(r"^\.\.\.$", shown, flags=re.MULTILINE)]
    return re.search(".*".join(parts), words(printed)) is not None


def test_an_excerpt_may_differ_only_in_figures_and_line_breaks():
    printed = "Learnt from 1,200 rows.\nThe change was -0.5%.\nNo alarm.\n"
    assert is_excerpt("Learnt from 20\nrows.\n...\nNo alarm.\n", printed)
    assert not is_excerpt("Learnt from 20 rows.\nNo alarm.\n", printed)
    assert not is_excerpt("No alarm.\n...\nLearnt from 20 rows.\n", printed)
    assert not is_excerpt("Learnt from 20 periods.\n", printed)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for kind, text, shown in examples(page):
        run_example(kind, text, namespace)
        printed = "".join(capsys.readouterr())
        assert is_excerpt(shown, printed), f"{text}\nprinted\n\n{printed}"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("flock"), reason="the script is for Linux")
def test_the_weekly_script_backs_up_and_orders_and_stops_at_an_alarm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    page = ROOT / "docs" / "guide-unattended.md"
    for kind, text, _ in examples(page)[:2]:  # the tables and the fit
        run_example(kind, text, {})
    (script,) = (text for _, text in blocks(page) if text.startswith("#!/bin/sh"))
    Path("weekly.sh").write_text(script)
    fitted = Path("shops.deccal").read_bytes()

    assert subprocess.run(["sh", "weekly.sh", "week-51.csv", "next.csv"], check=False).returncode == 0
    assert len(Path("orders.csv").read_text().splitlines()) == 21
    (backup,) = Path("backups").iterdir()
    with tarfile.open(backup) as archive:
        assert archive.extractfile("shops.deccal").read() == fitted
        assert any(name.endswith(".parquet") for name in archive.getnames())

    assert subprocess.run(["sh", "weekly.sh", "week-53-wrong.csv", "next.csv"], check=False).returncode == 1
    assert not Path("orders.csv").exists()


@pytest.mark.slow
def test_the_readme_shows_what_its_audit_prints(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("history.csv").write_bytes(live.tables()["history.csv"])
    commands = [each for _, text, _ in examples(ROOT / "README.md") for each, _ in command_lines(text)]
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
