"""Draw docs/figures/report.png: the report's main plots, for the demo's flights."""

from pathlib import Path

from matplotlib.figure import Figure

from deccal import demo
from deccal.report import plots

PICTURE = Path(__file__).parents[1] / "docs" / "figures" / "report.png"


def main() -> None:
    report = demo.run(print).report
    assert report.before is not None
    figure = Figure((8.6, 4.8), layout="constrained")
    figure.suptitle("Flight delays: loss as promised and as realised, before and after calibration")
    halves = figure.subfigures(1, 2, wspace=0.06)
    for half, (when, shown) in zip(halves, {"Before": report.before, "After": report}.items(), strict=True):
        half.suptitle(f"{when}: gap {shown.gap:.3f} ({shown.verdict})", x=0.02, ha="left", weight="bold")
        top, bottom = half.subplots(2, height_ratios=[3, 2])
        plots.losses(report, top, before=shown is report.before)
        plots.reliability(report, bottom, before=shown is report.before)
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE, dpi=130, metadata={"Software": None})
    print(report)


if __name__ == "__main__":
    main()
