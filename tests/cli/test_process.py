"""What only a real process shows: signals, pipes, terminals, locales and imports."""

import ast
import os
import signal
import subprocess
import sys
from contextlib import suppress
from importlib import import_module, metadata
from pathlib import Path

import pytest

import deccal

DECCAL = [sys.executable, "-m", "deccal"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and pseudo-terminals")

# Stops in the second batch, when the first has been written.
STALLING = """
import sys, time
import numpy as np
from deccal.tables import source

source._BATCH_ROWS = 100

def cost(y, stall):
    if stall.any():
        print("stalled", file=sys.stderr, flush=True)
        time.sleep(600)
    return y[:, None]
"""


@pytest.mark.slow
def test_help_loads_no_heavy_library():
    ended = subprocess.run([sys.executable, "-X", "importtime", *DECCAL[1:], "--help"], capture_output=True, text=True)
    loaded = {line.split("|")[-1].strip().partition(".")[0] for line in ended.stderr.splitlines()}
    assert ended.returncode == 0
    assert "deccal" in loaded
    assert not loaded & {"cvxpy", "matplotlib", "sklearn", "dask", "distributed"}


def test_the_public_names_are_those_that_type_checkers_see():
    tree = ast.parse(Path(deccal.__file__).read_text())
    imports = [each for each in ast.walk(tree) if isinstance(each, ast.ImportFrom) and each.module != "typing"]
    named = {name.name: getattr(import_module(each.module), name.name) for each in imports for name in each.names}
    assert named == {name: getattr(deccal, name) for name in deccal.__all__}


@posix
@pytest.mark.slow
def test_ctrl_c_while_the_libraries_load_is_quiet():
    start = """
import os, signal, sys
signal.signal(2, signal.default_int_handler)
sys.addaudithook(lambda event, about: event == "import" and about[0] == "numpy" and os.kill(os.getpid(), 2))
from deccal.cli import main
main()
"""
    ended = subprocess.run([sys.executable, "-c", start, "plugins"], capture_output=True)
    assert (ended.returncode, ended.stderr) == (130, b"")


@posix
@pytest.mark.slow
def test_escape_codes_in_cells_do_not_reach_a_terminal(folder):
    Path("odd.csv").write_text("note\x1b[1m,forecast\n\x1b[2J\x9b,40\n", encoding="utf-8")
    screen, terminal = os.openpty()
    subprocess.run([*DECCAL, "predict", "sales.model", "odd.csv", "--mean"], stdout=terminal, check=True)
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert b"\\x1b[2J\\x9b,40" in shown
    assert b"\x1b" not in shown


def test_globs_of_columns_are_not_expanded_to_files(cli, monkeypatch):
    seen = {}
    monkeypatch.setattr("typer.core.TyperGroup.main", lambda *_, **options: seen.update(options))
    cli("plugins")
    assert seen["windows_expand_args"] is False


def test_version(cli):
    assert "--version" in (line := next(each for each in cli("--help").out.splitlines() if "the version" in each))
    assert "bool" not in line.lower()
    assert cli("--version") == (0, f"deccal {metadata.version('deccal')}\n", "")


@posix
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGKILL", -9)])
@pytest.mark.slow
def test_a_stopped_run_is_quiet_and_leaves_the_old_output(folder, name, status):
    Path("stalling.py").write_text(STALLING)
    Path("rows.csv").write_text("forecast,stall\n" + "40,0\n" * 1500 + "40,1\n")
    Path("out.csv").write_text("old")
    command = "decide sales.model rows.csv --loss stalling:cost:actions=1,stall=@stall -o out.csv"
    # A test run in the background would pass on an ignored SIGINT.
    start = "import signal; signal.signal(2, signal.default_int_handler); from deccal.cli import main; main()"
    with subprocess.Popen(
        [sys.executable, "-c", start, *command.split()], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stderr.readline() == "stalled\n"
            assert list(folder.glob(".out.csv.*"))
            process.send_signal(getattr(signal, name))
            assert (process.stderr.read(), process.wait()) == ("", status)
        finally:
            process.kill()
    assert Path("out.csv").read_text() == "old"
    assert name == "SIGKILL" or not list(folder.glob(".out.csv.*"))


@posix
@pytest.mark.parametrize("command", ["predict sales.model past.csv", "plugins"])
@pytest.mark.slow
def test_a_closed_pipe_is_quiet(folder, command):
    reading, writing = os.pipe()
    os.close(reading)
    ended = subprocess.run([*DECCAL, *command.split()], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (ended.returncode, ended.stderr) == (141, b"")


@pytest.mark.slow
def test_standard_input_in_an_ascii_locale_with_no_bar_in_a_pipe(folder):
    table = Path("new.csv").read_text().replace("north", "Zürich").encode()
    ascii_only = {**os.environ, "LC_ALL": "C", "PYTHONIOENCODING": "ascii", "PYTHONUTF8": "0"}
    command = [*DECCAL, "audit", "-", "--point", "forecast", "--outcome", "demand", "--by", "shop"]
    ended = subprocess.run(command, input=table, capture_output=True, env=ascii_only)
    assert (ended.returncode, ended.stderr) == (0, b"")
    assert b"Z\\xfcrich" in ended.stdout


@posix
@pytest.mark.slow
def test_a_terminal_gets_a_bar_and_the_result_stays_clean(folder):
    screen, terminal = os.openpty()
    command, drawn = [*DECCAL, "predict", "sales.model", "past.csv", "--mean"], b""
    with (
        Path("out.csv").open("wb") as out,
        subprocess.Popen(command, stdout=out, stderr=terminal, env={**os.environ, "TERM": "xterm"}) as process,
    ):
        os.close(terminal)
        with suppress(OSError):  # how Linux ends a terminal's output
            while chunk := os.read(screen, 4096):
                drawn += chunk
    os.close(screen)
    assert process.returncode == 0
    assert b"reading the table" in drawn
    assert drawn.rfind(b"\x1b[?25h") > drawn.rfind(b"\x1b[?25l") >= 0  # the cursor is shown again
    lines = Path("out.csv").read_text().splitlines()
    assert (len(lines), lines[0]) == (401, "sku,shop,margin,forecast,demand,calibrated_mean")
