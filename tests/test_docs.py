"""Every example in the README and the docs runs: Python blocks, `deccal` commands and TOML configs."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    """Each fenced block's language and text."""
    return re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def runnable(page):
    if page.name == "plugin-tutorial.md":  # its commands need its plugin: tests/plugins/test_installed.py runs them
        return [(kind, text) for kind, text in blocks(page) if kind == "python"]
    return [
        (kind, text) for kind, text in blocks(page) if kind == "python" or (kind == "sh" and text.startswith("deccal"))
    ]


@pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    namespace = {"__name__": "__main__"}
    for kind, text in runnable(page):
        if kind == "python":
            exec(compile(text, str(page), "exec"), namespace)
        else:
            done = subprocess.run(["bash", "-eo", "pipefail", "-c", text], capture_output=True, text=True, check=False)
            assert done.returncode == 0, f"{text}\n{done.stderr}"


def test_the_config_pages_file_is_a_config(tmp_path):
    import deccal

    (text,) = (text for kind, text in blocks(ROOT / "docs" / "config.md") if kind == "toml")
    (path := tmp_path / "config.toml").write_text(text)
    with pytest.warns(deccal.DeccalWarning, match="too few rows"):
        config = deccal.calibrate(deccal.Point([1]), [1], config=path).config
    assert config["auditor"].items() >= tomllib.loads(text)["auditor"].items()


def test_ci_runs_the_readmes_test_command():
    (command,) = (line for line in (ROOT / ".ci" / "run").read_text().splitlines() if line.endswith("tox"))
    assert command in (ROOT / "README.md").read_text("utf-8").splitlines()
