"""The wheels of deccal and of the example plugin, side by side in a clean environment."""

import json
import os
import re
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest

import deccal

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "plugins" / "deccal-example"
CONFIG = """
[feature_map]
name = "periodic"
concentration = 1.5
[loss_family]
name = "heading"
points = 6
[auditor]
name = "{auditor}"
[start]
name = "as-given"
[rounds]
max = 3
"""


def run(*command, cwd, check=True):
    clean = {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "MYPYPATH", "PYTEST_ADDOPTS")}
    done = subprocess.run(command, cwd=cwd, env=clean | {"PYTHONUTF8": "1"}, capture_output=True, encoding="utf-8")
    assert not (check and done.returncode), done.stdout + done.stderr
    return done.stdout


def lend_packages(folder):
    """Link to this environment's packages, but not to deccal or to the .pth files that may lead to it."""
    folder.mkdir()
    for source in site.getsitepackages():
        for item in Path(source).glob("*"):
            if "deccal" not in item.name and item.suffix != ".pth" and not (folder / item.name).exists():
                (folder / item.name).symlink_to(item)


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """The folder of the clean environment's programs. No index is asked for anything."""
    home = tmp_path_factory.mktemp("clean")
    venv.create(home / "venv", symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": home / "venv", "platbase": home / "venv"})
    lend_packages(home / "lent")
    Path(paths["purelib"], "lent.pth").write_text(str(home / "lent"))
    python = Path(paths["scripts"], "python")
    probe = """
from importlib import metadata, util
print(util.find_spec("deccal"), util.find_spec("deccal_builtins"), len(metadata.entry_points(group="deccal")))
"""
    assert run(python, "-c", probe, cwd=home).split() == ["None", "None", "0"]
    for project in (ROOT, EXAMPLE):
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", home, project, cwd=home)
    wheels = list(home.glob("*.whl"))
    assert len(wheels) == 2
    run(python, "-m", "pip", "install", "--no-deps", "--no-index", *wheels, cwd=home)
    assert run(python, "-c", "import deccal; print(deccal.__file__)", cwd=home).startswith(paths["purelib"])
    return python.parent


@pytest.fixture
def winds(tmp_path):
    rng = np.random.default_rng(0)
    said = rng.uniform(0, 360, 400)
    wind = (said + 40 + np.degrees(rng.vonmises(0, 4, 400))) % 360
    np.savetxt(tmp_path / "winds.csv", np.c_[said, wind], delimiter=",", header="said,wind", comments="")
    return tmp_path


def test_the_plugins_command_lists_the_example(scripts, tmp_path):
    listing = json.loads(run(scripts / "deccal", "plugins", "--json", cwd=tmp_path))
    found = {(each["kind"], each["name"]) for each in listing["components"] if each["distribution"] == "deccal-example"}
    assert found == {
        ("outcome_kind", "angle"),
        ("feature_map", "periodic"),
        ("loss_family", "heading"),
        ("auditor", "jitter"),
        ("stage", "cap"),
    }


@pytest.mark.parametrize("auditor", ["jitter", "gradient", "exact"])
def test_a_toml_file_selects_the_parts_and_a_new_process_loads_the_model(scripts, winds, auditor):
    (winds / "wind.toml").write_text(CONFIG.format(auditor=auditor))
    common = """
import json, numpy as np, deccal
said, wind = np.loadtxt("winds.csv", delimiter=",", skiprows=1).T
{}
headings, promised = model.predict(deccal.Point(said)).decisions(deccal.loss("heading", sharpness=1))
print(json.dumps([model.config, model.summary.rounds, headings.tolist(), promised.tolist()]))
"""
    fit = 'model = deccal.calibrate(deccal.Point(said), wind, config="wind.toml"); model.save("model")'
    fitted, loaded = (
        json.loads(run(scripts / "python", "-c", common.format(step), cwd=winds))
        for step in (fit, 'model = deccal.load("model")')
    )
    assert loaded == fitted
    config, rounds, *_ = loaded
    assert config["feature_map"] == {"name": "periodic", "rank": 256, "period": 360, "concentration": 1.5}
    assert config["loss_family"] == {"name": "heading", "points": 6, "sharpness": None}
    assert config["auditor"]["name"] == auditor
    assert rounds >= 1


def test_a_new_kind_fits_decides_audits_saves_and_loads(scripts, winds):
    common = """
import json, numpy as np, deccal
from deccal_example import Angles
said, wind = np.loadtxt("winds.csv", delimiter=",", skiprows=1).T
past, new = deccal.Point(said[:250], kind=Angles()), deccal.Point(said[250:], kind=Angles())
{}
headings = model.predict(new).decide(deccal.loss("heading", sharpness=2))
report = model.audit(new, wind[250:])
lost = [[each.realised for each in side.losses] for side in (report.before, report)]
print(json.dumps([report.kind, report.score_name, lost, headings.tolist()]))
"""
    fit = 'model = deccal.calibrate(past, wind[:250], config={"rounds": {"max": 5}}); model.save("model")'
    fitted, loaded = (
        json.loads(run(scripts / "python", "-c", common.format(step), cwd=winds))
        for step in (fit, 'model = deccal.load("model")')
    )
    assert loaded == fitted
    kind, score, (before, after), headings = loaded
    assert (kind, score, len(before), len(headings)) == ("angle", "harmonic score", 3, 150)
    assert (np.array(after) < 0.85 * np.array(before)).all()
    with pytest.raises(deccal.PluginError, match="needs the kind of outcome 'angle'"):
        deccal.load(winds / "model", registry=deccal.Registry(installed=False))


def test_the_tutorials_config_and_commands_work(scripts, winds):
    tutorial = (ROOT / "docs" / "plugin-tutorial.md").read_text("utf-8")
    (winds / "wind.toml").write_text(re.findall(r"```toml\n(.*?)```", tutorial, re.DOTALL)[-1])
    for command in re.findall(r"^deccal ((?:fit|decide) .*)", tutorial, re.MULTILINE):
        run(scripts / "deccal", *command.split(), cwd=winds)
    assert (winds / "headings.csv").read_text().startswith("said,wind,action,expected_loss\n")


def test_the_examples_own_tests_pass(scripts, tmp_path):
    assert "4 passed" in run(scripts / "python", "-m", "pytest", "-p", "no:cacheprovider", EXAMPLE, cwd=tmp_path)


def test_mypy_accepts_the_example_and_a_script_and_rejects_mistakes(scripts, tmp_path):
    for folder in (EXAMPLE / "src", EXAMPLE / "tests", Path(__file__).parent / "typed"):
        shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    reference = (ROOT / "docs" / "protocols.md").read_text("utf-8")
    (kind_example,) = re.findall(r"^## OutcomeKind$.*?```python\n(.*?)```", reference, re.DOTALL | re.MULTILINE)
    (tmp_path / "kind_example.py").write_text(kind_example, "utf-8")
    lines = enumerate((tmp_path / "mistakes.py").read_text().splitlines(), 1)
    marked = {("mistakes.py", str(n), line.split()[-1]) for n, line in lines if "# rejected:" in line}
    said = run(
        scripts / "python", "-m", "mypy", "--strict", f"--cache-dir={os.devnull}", ".", cwd=tmp_path, check=False
    )
    assert set(re.findall(r"^(\S+?):(\d+): error: .*\[([a-z-]+)\]$", said, re.MULTILINE)) == marked, said
    assert f"checked {len(list(tmp_path.rglob('*.py')))} source files" in said
    assert "absent.toml" in run(scripts / "python", "script.py", cwd=tmp_path)
