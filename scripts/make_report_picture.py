"""Draw docs/figures/report.png: the report's main plots, for the demo's flights."""

import gzip
from importlib.resources import files
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure
from scipy.stats import norm

import deccal
from deccal.report import plots

PICTURE = Path(__file__).parents[1] / "docs" / "figures" / "report.png"


def flights(part: str) -> tuple[deccal.Forecast, pl.Series]:
    text = gzip.decompress((files("deccal") / "demo" / "flights.csv.gz").read_bytes())
    table = pl.read_csv(text).filter(pl.col("part") == part)
    return deccal.Parametric(norm(table["mean"].to_numpy(), table["sd"].to_numpy())), table["delay"]


def main() -> None:
    report = deccal.calibrate(*flights("calibration")).audit(*flights("test"))
    assert report.before is not None
    figure = Figure((8.6, 6.4), layout="constrained")
    figure.suptitle("Flight delays: loss as promised and as realised, before and after calibration")
    halves = figure.subfigures(1, 2, wspace=0.06)
    for half, (when, shown) in zip(halves, {"Before": report.before, "After": report}.items(), strict=True):
        half.suptitle(f"{when}: gap {shown.gap:.3f} ({shown.verdict})", x=0.02, ha="left", weight="bold")
        top, bottom = half.subplots(2, height_ratios=[3, 1])
        plots.losses(report, top, before=shown is report.before)
        plots.reliability(report, bottom, before=shown is report.before)
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE, dpi=130, metadata={"Software": None})
    print(report)


if __name__ == "__main__":
    main()
