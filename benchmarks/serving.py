"""How quickly `decide` serves, against another version of deccal, in one run.

    python benchmarks/serving.py OTHER [--rows 1000000] [--repeats 2] [--only TEXT]

OTHER is a checkout or a git revision. It fits each model, and both versions serve that same file, each in a fresh
process with one BLAS thread. The rows marked "own fit" are of the model that this version fits to the same data.
Times are the least processor time of the repeats.
"""

import argparse
import io
import os
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import ndtri

ROOT = Path(__file__).parents[1]
MEMBERS = [f"member_{number}" for number in range(8)]
FIT_ROWS = 10_000
CASES = {  # the forecast's columns, the outcome, and the most rounds
    "ensemble, 3 rounds": (MEMBERS, "demand", 3),
    "ensemble, no rounds": (MEMBERS, "demand", 0),
    "point, no rounds": (["point"], "demand", 0),
    "point, two frames": (["point"], "plain", 0),  # they tie, and so are averaged
}


def table(rows, seed):
    """The bias depends on the spread, which no start repairs, so rounds are kept."""
    rng = np.random.default_rng(seed)
    mean = rng.normal(50, 5, rows)
    spread = rng.uniform(1, 4, rows)
    members = mean[:, None] + spread[:, None] * ndtri((np.arange(len(MEMBERS)) + 0.5) / len(MEMBERS))
    demand = mean + 3 * np.cos(2 * spread) + spread * rng.normal(size=rows)
    plain = mean + 1 + 1.5 * spread * rng.normal(size=rows)
    return pl.DataFrame(members, schema=MEMBERS).with_columns(point=mean, demand=demand, plain=plain)


def serve(model, path, output, *columns):
    """The life of one process: print the seconds and the model's rounds, and save the decisions."""
    import deccal

    warnings.simplefilter("ignore", deccal.DeccalWarning)
    values = pl.read_parquet(path, columns=columns).to_numpy()
    fitted = deccal.load(model)
    forecast = deccal.Samples(values) if len(columns) > 1 else deccal.Point(values[:, 0])
    loss = deccal.loss("newsvendor", under=4, over=1)
    fitted.predict(forecast[:10]).decide(loss)  # imports are not serving
    begun = time.process_time()
    orders = fitted.predict(forecast).decide(loss)
    print(time.process_time() - begun, fitted.summary.rounds)
    np.save(output, orders)


def run(checkout, folder, *arguments):
    """Python, with that checkout's deccal: what it printed, and its processor time."""
    paths = os.pathsep.join(str(each) for each in (checkout, checkout / "plugins"))
    environment = {**os.environ, "PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def measured(checkout, folder, model, columns):
    """Seconds in Python, seconds for the command, the rounds and the orders."""
    printed, _ = run(checkout, folder, str(Path(__file__).resolve()), "serve", model, "new.parquet", "o.npy", *columns)
    command = ["decide", model, "new.parquet", "--loss", "newsvendor:under=4,over=1", "-o", "orders.parquet"]
    _, whole = run(checkout, folder, "-m", "deccal", *command)
    (folder / "orders.parquet").unlink()
    return float(printed.split()[0]), whole, int(printed.split()[1]), np.load(folder / "o.npy")


def checkout_of(other, folder):
    if Path(other).is_dir():
        return Path(other).resolve()
    found = subprocess.run(["git", "archive", other], cwd=ROOT, capture_output=True)
    if found.returncode:
        sys.exit(f"{other} is neither a folder nor a git revision.")
    with tarfile.open(fileobj=io.BytesIO(found.stdout)) as archive:
        archive.extractall(folder / "other", filter="data")
    return folder / "other"


def compare(name, other, folder, repeats):
    columns, outcome, rounds = CASES[name]
    form = ["--samples", "member_*"] if len(columns) > 1 else ["--point", "point"]
    theirs, ours = (f"{list(CASES).index(name)}-{who}.deccal" for who in ("theirs", "ours"))
    for checkout, model in ((other, theirs), (ROOT, ours)):
        options = ["--outcome", outcome, *form, "--set", f"rounds.max={rounds}", "-o", model]
        run(checkout, folder, "-m", "deccal", "fit", "past.parquet", *options)
    jobs = (other, theirs), (ROOT, theirs), (ROOT, ours)
    found = [[measured(checkout, folder, model, columns) for checkout, model in jobs] for _ in range(repeats)]
    old, *new = np.min([[each[:2] for each in repeat] for repeat in found], axis=0)
    apart = f"{np.abs(found[0][1][3] - found[0][0][3]).max():.1g}"
    for label, times, kept, differ in zip((name, f"{name}, own fit"), new, found[0][1:], (apart, ""), strict=True):
        cells = [f"{a:.1f} | {b:.1f} | {a / b:.1f}" for a, b in zip(old, times, strict=True)]
        print(f"| {label} | {kept[2]} | {' | '.join(cells)} | {differ} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", help="a checkout or a git revision")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--only", default="", help="the cases whose name holds this text")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        other = checkout_of(arguments.other, folder)
        table(FIT_ROWS, 0).write_parquet(folder / "past.parquet")
        table(arguments.rows, 1).write_parquet(folder / "new.parquet")
        times = " | ".join(f"{door}: other, s | this, s | Times quicker" for door in ("Python", "Command"))
        print(f"| Model | Rounds | {times} | Orders differ by |\n|---{'|--:' * 8}|")
        for case in CASES:
            if arguments.only in case:
                compare(case, other, folder, arguments.repeats)


if __name__ == "__main__":
    if sys.argv[1:2] == ["serve"]:
        serve(*sys.argv[2:])
    else:
        main()
