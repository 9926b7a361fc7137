"""Time and peak memory as rows, series and classes grow, as Markdown tables.

    python benchmarks/scale.py [PART ...] [--quick]

Each measurement runs in a fresh process with one BLAS thread. Growth is a ratio within one run, of CPU time.
The parts `rows` and `dask` use the defaults, with no cap on the rounds.
"""

import argparse
import json
import os
import platform
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import ndtri, softmax

import deccal

PERIODS = 100
MEMBERS = [f"member_{number}" for number in range(8)]
LOSS = "newsvendor:under=4,over=1"
NEWSVENDOR = deccal.loss("newsvendor", under=4, over=1)
WORKERS = 2
CLASS_ROUNDS = 3
FILE_ROWS = 250_000
FILE_KNOTS = 16  # a small model, so that ten million rows pass quickly
MIB = 2**20


def table(series, begin, end):
    """Rows of an ensemble, period by period. The bias depends on the spread, which takes rounds to repair."""
    rng = np.random.default_rng(begin + 1)
    (period, shop) = np.divmod(np.arange(begin, end), series)
    mean = np.random.default_rng(0).lognormal(3, 0.5, series)[shop] + rng.normal(0, 2, len(shop))
    spread = rng.uniform(1, 4, len(shop))
    members = mean[:, None] + spread[:, None] * ndtri((np.arange(len(MEMBERS)) + 0.5) / len(MEMBERS))
    demand = mean + 3 * np.cos(2 * spread) + spread * rng.normal(size=len(shop))
    return pl.DataFrame(members, schema=MEMBERS).with_columns(shop=shop, period=period, demand=demand)


def stages(rows):
    """Which rows each job gets: all for the fit, then one period to learn, then one to decide."""
    series = rows // PERIODS
    return {"fit": (0, rows), "update": (rows, rows + series), "decide": (rows + series, rows + 2 * series)}


def overconfident(rows, classes, seed):
    rng = np.random.default_rng(seed)
    logits = 2 * rng.normal(size=(rows, classes))
    outcomes = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return deccal.Probabilities(softmax(1.6 * logits, axis=1)), outcomes


def peak(used):
    return used.ru_maxrss / (MIB if sys.platform == "darwin" else 1024)


def usage():
    own = resource.getrusage(resource.RUSAGE_SELF)
    return {"cpu": own.ru_utime + own.ru_stime, "peak": peak(own)}


@contextmanager
def measured(found, job, workers=list):
    """The peaks are those since the processes began. `workers` gives the usage of each."""
    begun = time.perf_counter()
    before = [usage(), *workers()]
    yield
    seconds = time.perf_counter() - begun
    after = [usage(), *workers()]
    cpu = sum(each["cpu"] for each in after) - sum(each["cpu"] for each in before)
    found[job] = {"seconds": seconds, "cpu": cpu, "peak": after[0]["peak"]}
    found[job] |= {"workers": sum(each["peak"] for each in after[1:])} if after[1:] else {}


def tell(step):
    print(f"{time.strftime('%X')} {step}", file=sys.stderr, flush=True)


# Measurements. Each is the whole life of a process.


def in_memory(rows):
    def given(job):
        own = table(rows // PERIODS, *stages(rows)[job])
        return deccal.Samples(own[MEMBERS]), own["demand"], {"series": own["shop"], "time": own["period"]}

    found = {}
    (forecast, outcomes, roles) = given("fit")
    with measured(found, "fit"):
        model = deccal.calibrate(forecast, outcomes, **roles, progress=tell)
    found["fit"]["rounds"] = model.summary.rounds
    (forecast, outcomes, roles) = given("update")
    with measured(found, "update"):
        model = model.update(forecast, outcomes, **roles)
    forecast, _, roles = given("decide")
    with measured(found, "decide"):
        model.predict(forecast, **roles).decide(NEWSVENDOR)
    return found


def of_classes(job, rows, model, classes):
    found = {}
    (forecast, outcomes) = overconfident(rows, classes, int(job != "fit"))
    fitted = deccal.load(model) if job == "predict" else None
    with measured(found, job):
        if job == "fit":
            fitted = deccal.calibrate(forecast, outcomes, config={"rounds": {"max": CLASS_ROUNDS}})
        elif job == "audit":
            deccal.audit(forecast, outcomes)
        else:
            fitted.predict(forecast).probabilities()
    if job == "fit":
        fitted.save(model)
        found[job]["rounds"] = fitted.summary.rounds
    return found[job]


def write_parts(folder, series, begin, end):
    Path(folder).mkdir(parents=True)
    for first in range(begin, end, FILE_ROWS):
        table(series, first, min(first + FILE_ROWS, end)).write_parquet(f"{folder}/{first:09}.parquet")


def write_file(folder, path):
    parts = pl.scan_parquet(f"{folder}/*.parquet")
    parts.sink_csv(path, float_precision=4) if path.endswith(".csv") else parts.sink_parquet(path)


def fit_for_files(folder, model):
    table(100, 0, 10_000).write_parquet(f"{folder}/past.parquet")
    options = ["--outcome", "demand", "--samples", "member_*", "--set", "rounds.max=1", "-o", model]
    options += ["--set", f"feature_map.knots={FILE_KNOTS}"]
    command("fit", f"{folder}/past.parquet", *options)
    return {"rounds": deccal.load(model).summary.rounds}


def on_cluster(folder):
    from distributed import Client, LocalCluster

    import deccal.dask

    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": quiet, "memory_limit": "5 GiB"}
    with LocalCluster(n_workers=WORKERS, threads_per_worker=1, **options) as cluster, Client(cluster) as client:

        def workers():
            return client.run(usage).values()

        found = {}
        columns = deccal.dask.columns(samples="member_*", outcome="demand", series="shop", time="period")
        with measured(found, "fit", workers):
            model = deccal.dask.calibrate(f"{folder}/fit", columns, client=client, progress=tell)
        found["fit"]["rounds"] = model.summary.rounds
        tell(found)
        with measured(found, "update", workers):
            model = deccal.dask.update(model, f"{folder}/update", client=client)
        with measured(found, "decide", workers):
            deccal.dask.decide(model, f"{folder}/decide", NEWSVENDOR, output=f"{folder}/orders", client=client)
        tell(found)
    return found


MEASUREMENTS = {
    each.__name__: each for each in (in_memory, of_classes, write_parts, write_file, fit_for_files, on_cluster)
}


def fresh(measurement, *arguments):
    call = json.dumps([measurement.__name__, *arguments], default=str)
    run = subprocess.run([sys.executable, __file__, "--measure", call], stdout=subprocess.PIPE, check=True)
    return json.loads(run.stdout.splitlines()[-1])


def command(*arguments):
    """`deccal ARGUMENTS`, start-up included."""
    line = [sys.executable, "-W", "ignore", "-c", "from deccal.cli import main; main()", *map(str, arguments)]
    begun = time.perf_counter()
    with tempfile.TemporaryFile() as log, subprocess.Popen(line, stdout=log, stderr=log) as process:
        _, status, used = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise SystemExit(log.read().decode())
    return {"seconds": time.perf_counter() - begun, "cpu": used.ru_utime + used.ru_stime, "peak": peak(used)}


# Parts. Each prints its tables.


def show(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n{title}\n", *(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n", flush=True)


def show_growth(title, unit, results):
    """`results` maps each job to its measurements by size. Ratios are to the line above."""
    rows = []
    for job, by_size in results.items():
        for before, (size, found) in pairwise([None, *by_size.items()]):
            peaks = [f"{found[key]:,.0f}" for key in ("peak", "workers") if key in found]
            ratios = [f"{found[key] / before[1][key]:.1f}" if before else "" for key in ("cpu", "peak")]
            name = f"{job} ({found['rounds']} rounds kept)" if "rounds" in found else job
            rows.append([name, f"{size:,}", f"{found['cpu']:.1f}", f"{found['seconds']:.1f}", *peaks, *ratios])
    peaks = ["Driver MiB", "Workers MiB"] if "workers" in found else ["Peak MiB"]
    show(title, ["Job", unit, "CPU s", "Wall s", *peaks, "× CPU", "× memory"], rows)


def show_life(where, runs):
    results = {job: {rows: found[job] for rows, found in runs.items()} for job in stages(0)}
    show_growth(f"{PERIODS} periods of each series {where}, then one to learn and one to decide:", "Rows", results)


def rows_part(folder, quick):
    show_life("in memory", {rows: fresh(in_memory, rows) for rows in ((1_000, 4_000) if quick else (10**5, 10**6))})


def classes_part(folder, quick):
    rows = 1_000 if quick else 10_000
    results = {"fit": {}, "audit": {}, "predict": {}}
    for classes in (10, 30) if quick else (10, 100, 1000):
        for job, found in results.items():
            found[classes] = fresh(of_classes, job, rows, folder / "model", classes)
    show_growth(f"{rows:,} rows of probabilities in memory, with `rounds.max = {CLASS_ROUNDS}`:", "Classes", results)


def dask_part(folder, quick):
    runs = {}
    for rows in (1_000, 4_000) if quick else (10**6, 10**7):
        for job, ends in stages(rows).items():
            fresh(write_parts, folder / str(rows) / job, rows // PERIODS, *ends)
        runs[rows] = fresh(on_cluster, folder / str(rows))
    show_life(f"on a local cluster of {WORKERS} workers", runs)


def files_part(folder, quick):
    model = folder / "model"
    results = {}
    rounds = fresh(fit_for_files, folder, model)["rounds"]
    for rows in (5_000, 50_000) if quick else (10**6, 10**7):
        fresh(write_parts, folder / str(rows), 100, 0, rows)
        for suffix in ("parquet", "csv"):
            source = folder / f"in.{suffix}"
            output = folder / f"out.{suffix}"
            fresh(write_file, folder / str(rows), source)
            for job, options in (("predict", ["--levels", "0.1,0.5,0.9"]), ("decide", ["--loss", LOSS])):
                found = command(job, model, source, *options, "-o", output)
                results.setdefault(f"`deccal {job}`, {suffix}", {})[rows] = found
                output.unlink()
    show_growth(f"From file to file, with a model of {FILE_KNOTS} knots and {rounds} round:", "Rows", results)


PARTS = {
    "rows": rows_part,
    "classes": classes_part,
    "dask": dask_part,
    "files": files_part,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default all")
    parser.add_argument("--quick", action="store_true", help="small sizes, to try the script")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.measure:
        warnings.simplefilter("ignore", deccal.DeccalWarning)
        name, *arguments = json.loads(given.measure)
        print(json.dumps(MEASUREMENTS[name](*arguments)))
        return
    unknown = set(given.parts) - set(PARTS)
    if unknown:
        parser.error(f"no part is called {unknown.pop()}; there are {', '.join(PARTS)}")
    os.environ.update(dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}.")
    for name in given.parts or PARTS:
        with tempfile.TemporaryDirectory(prefix="deccal-scale-") as folder:
            PARTS[name](Path(folder), given.quick)


if __name__ == "__main__":
    main()
