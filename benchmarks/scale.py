"""Time and peak memory as rows, classes and workers grow, as Markdown tables.

    python benchmarks/scale.py [PART ...] [--quick]

Each measurement runs in a fresh process with one BLAS thread. Growth is a ratio within one run.
The rounds are capped, so that every size does the same work for each row and the run is short.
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
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import ndtri, softmax

import deccal

ROUNDS = 3
CONFIG = {"rounds": {"max": ROUNDS}}
# Ten million rows of the default embedding take more memory than a laptop has to spare.
CLUSTER_CONFIG = {"rounds": {"max": 2}, "feature_map": {"knots": 64}}
MEMBERS = [f"member_{number}" for number in range(8)]
LOSS = "newsvendor:under=4,over=1"
FILE_ROWS = 250_000
FILE_KNOTS = 16  # a small model, so that ten million rows pass quickly
MIB = 2**20


def ensemble(rows, seed):
    """Members and outcomes. The bias depends on the spread, which no start repairs, so rounds are kept."""
    rng = np.random.default_rng(seed)
    mean, spread = rng.normal(50, 5, rows), rng.uniform(1, 4, rows)
    members = mean[:, None] + spread[:, None] * ndtri((np.arange(len(MEMBERS)) + 0.5) / len(MEMBERS))
    return members, mean + 3 * np.cos(2 * spread) + spread * rng.normal(size=rows)


def overconfident(rows, classes, seed):
    rng = np.random.default_rng(seed)
    logits = 2 * rng.normal(size=(rows, classes))
    outcomes = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return deccal.Probabilities(softmax(1.6 * logits, axis=1)), outcomes


def table(rows, seed):
    members, outcomes = ensemble(rows, seed)
    return pl.DataFrame(members, schema=MEMBERS).with_columns(demand=outcomes)


def peak(usage=None):
    usage = usage or resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_maxrss / (MIB if sys.platform == "darwin" else 1024)


# Measurements. Each is the whole life of a process.


def in_memory(job, rows, model, classes=0):
    seed = int(job != "fit")
    if classes:
        forecast, outcomes = overconfident(rows, classes, seed)
    else:
        members, outcomes = ensemble(rows, seed)
        forecast = deccal.Samples(members)
    fitted = deccal.load(model) if job in ("predict", "decide") else None
    begun = time.perf_counter()
    if job == "fit":
        fitted = deccal.calibrate(forecast, outcomes, config=CONFIG)
    elif job == "audit":
        deccal.audit(forecast, outcomes)
    elif job == "decide":
        fitted.predict(forecast).decide(deccal.loss("newsvendor", under=4, over=1))
    elif classes:
        fitted.predict(forecast).probabilities()
    else:
        fitted.predict(forecast).quantiles([0.1, 0.5, 0.9])
    found = {"seconds": time.perf_counter() - begun, "peak": peak()}
    if job == "fit":
        fitted.save(model)
        found["rounds"] = fitted.summary.rounds
    return found


def write_parts(folder, rows):
    Path(folder).mkdir()
    for number, first in enumerate(range(0, rows, FILE_ROWS)):
        table(min(FILE_ROWS, rows - first), number).write_parquet(f"{folder}/{number:04}.parquet")


def write_file(folder, path):
    parts = pl.scan_parquet(f"{folder}/*.parquet")
    parts.sink_csv(path, float_precision=4) if path.endswith(".csv") else parts.sink_parquet(path)


def fit_for_files(folder, model):
    table(10_000, 0).write_parquet(f"{folder}/past.parquet")
    options = ["--outcome", "demand", "--samples", "member_*", "--set", "rounds.max=1", "-o", model]
    options += ["--set", f"feature_map.knots={FILE_KNOTS}"]
    command("fit", f"{folder}/past.parquet", *options)
    return {"rounds": deccal.load(model).summary.rounds}


def on_cluster(folder, workers, config):
    from distributed import Client, LocalCluster

    import deccal.dask

    traffic = Traffic()
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": quiet}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        columns = deccal.dask.columns(samples="member_*", outcome="demand")
        begun = time.perf_counter()
        model = deccal.dask.calibrate(folder, columns, client=client, config=config, progress=traffic.mark)
        seconds = time.perf_counter() - begun
        peaks = client.run(lambda: resource.getrusage(resource.RUSAGE_SELF))
    return {
        "seconds": seconds,
        "peak": peak(),
        "worker": max(map(peak, peaks.values())),
        "rounds": model.summary.rounds,
        "round": traffic.last_round(),
    }


class Traffic:
    """The pickled size of all that passes between the driver and the rows, round by round."""

    def __init__(self):
        import cloudpickle

        from deccal.dask.rows import OnCluster

        self.marks, self.bytes = [], dict.fromkeys(("sent", "sums", "drawn"), 0)

        def count(name, sends, receives):
            method = getattr(OnCluster, name)

            def counted(rows, first, *rest):
                result = method(rows, first, *rest)
                if sends:
                    self.bytes["sent"] += len(cloudpickle.dumps(first))
                if receives:
                    self.bytes[receives] += len(cloudpickle.dumps(result))
                return result

            setattr(OnCluster, name, counted)

        count("total", True, "sums")
        count("update", True, None)
        count("draw", False, "drawn")

    def mark(self, step):
        if step.startswith("final round"):
            self.marks.append({**self.bytes, "seconds": time.perf_counter()})

    def last_round(self):
        if len(self.marks) < 2:
            raise SystemExit("Fewer than two rounds were kept, so there is no whole round to measure.")
        return {key: self.marks[-1][key] - self.marks[-2][key] for key in self.marks[-1]}


MEASUREMENTS = {each.__name__: each for each in (in_memory, write_parts, write_file, fit_for_files, on_cluster)}


def fresh(measurement, *arguments):
    call = json.dumps([measurement.__name__, *arguments], default=str)
    run = subprocess.run([sys.executable, __file__, "--measure", call], stdout=subprocess.PIPE, check=True)
    return json.loads(run.stdout.splitlines()[-1])


def command(*arguments):
    """`deccal ARGUMENTS`, start-up included."""
    line = [sys.executable, "-W", "ignore", "-c", "from deccal.cli import main; main()", *map(str, arguments)]
    begun = time.perf_counter()
    with tempfile.TemporaryFile() as log, subprocess.Popen(line, stdout=log, stderr=log) as process:
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise SystemExit(log.read().decode())
    return {"seconds": time.perf_counter() - begun, "peak": peak(usage)}


# Parts. Each prints its tables.


def show(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n{title}\n", *(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n", flush=True)


def show_growth(title, unit, results):
    """`results` maps each job to its measurements by size. Ratios are to the line above."""
    rows = []
    for job, by_size in results.items():
        for before, (size, found) in pairwise([None, *by_size.items()]):
            ratios = ["", "", ""]
            if before:
                grown = [size / before[0], *(found[key] / before[1][key] for key in ("seconds", "peak"))]
                ratios = [f"{ratio:.1f}" for ratio in grown]
            name = f"{job} ({found['rounds']} rounds kept)" if "rounds" in found else job
            rows.append([name, f"{size:,}", f"{found['seconds']:.2f}", f"{found['peak']:,.0f}", *ratios])
    show(title, ["Job", unit, "Seconds", "Peak MiB", f"× {unit.lower()}", "× time", "× memory"], rows)


def by_rows(folder, sizes, jobs):
    results = {job: {} for job in jobs}
    for job in jobs:  # the largest fit comes last, and its model then predicts every size
        for rows in sizes:
            results[job][rows] = fresh(in_memory, job, rows, folder / "model")
    show_growth(f"An ensemble of {len(MEMBERS)} in memory, with `rounds.max = {ROUNDS}`:", "Rows", results)


def rows_part(folder, quick):
    sizes = (2_000, 8_000) if quick else (10**4, 10**5, 10**6)
    by_rows(folder, sizes, ("fit", "audit", "predict", "decide"))


def tenfold_part(folder, quick):
    by_rows(folder, (500, 5_000) if quick else (20_000, 200_000), ("fit", "audit"))


def classes_part(folder, quick):
    rows, results = 1_000 if quick else 10_000, {"fit": {}, "audit": {}, "predict": {}}
    for classes in (10, 30) if quick else (10, 100, 1000):
        for job, found in results.items():
            found[classes] = fresh(in_memory, job, rows, folder / "model", classes)
    show_growth(f"{rows:,} rows of probabilities in memory, with `rounds.max = {ROUNDS}`:", "Classes", results)


def dask_part(folder, quick):
    rows = 40_000 if quick else 10**7
    fresh(write_parts, folder / "parts", rows)
    runs = {workers: fresh(on_cluster, folder / "parts", workers, CLUSTER_CONFIG) for workers in (1, 2)}
    show(
        f"A fit of {rows:,} rows of Parquet on a local cluster, with the config `{json.dumps(CLUSTER_CONFIG)}`:",
        ["Workers", "Rounds kept", "Seconds", "Seconds a round", "Speed-up", "Driver MiB", "Largest worker MiB"],
        [
            [
                workers,
                run["rounds"],
                f"{run['seconds']:.1f}",
                f"{run['round']['seconds']:.1f}",
                f"{runs[1]['seconds'] / run['seconds']:.2f}",
                f"{run['peak']:,.0f}",
                f"{run['worker']:,.0f}",
            ]
            for workers, run in runs.items()
        ],
    )
    fresh(write_parts, folder / "few", 40_000)
    sent = {f"{rows:,} rows, that config": runs[2]}
    if not quick:
        sent["40,000 rows, that config"] = fresh(on_cluster, folder / "few", 2, CLUSTER_CONFIG)
    sent["40,000 rows, the default embedding"] = fresh(on_cluster, folder / "few", 2, {"rounds": {"max": 2}})
    show(
        "Bytes in one round, pickled, without Dask's own messages:",
        ["Fit", "To each worker", "Sums from each task", "Searched rows, to the driver"],
        [[name, *(f"{run['round'][key]:,}" for key in ("sent", "sums", "drawn"))] for name, run in sent.items()],
    )


def files_part(folder, quick):
    model, results = folder / "model", {}
    rounds = fresh(fit_for_files, folder, model)["rounds"]
    for rows in (5_000, 50_000) if quick else (10**6, 10**7):
        fresh(write_parts, folder / str(rows), rows)
        for suffix in ("parquet", "csv"):
            source, output = folder / f"in.{suffix}", folder / f"out.{suffix}"
            fresh(write_file, folder / str(rows), source)
            for job, options in (("predict", ["--levels", "0.1,0.5,0.9"]), ("decide", ["--loss", LOSS])):
                found = command(job, model, source, *options, "-o", output)
                results.setdefault(f"`deccal {job}`, {suffix}", {})[rows] = found
                output.unlink()
    show_growth(f"From file to file, with a model of {FILE_KNOTS} knots and {rounds} round:", "Rows", results)


PARTS = {
    "rows": rows_part,
    "tenfold": tenfold_part,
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
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"no part is called {unknown.pop()}; there are {', '.join(PARTS)}")
    os.environ.update(dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}.")
    for name in given.parts or PARTS:
        with tempfile.TemporaryDirectory(prefix="deccal-scale-") as folder:
            PARTS[name](Path(folder), given.quick)


if __name__ == "__main__":
    main()
