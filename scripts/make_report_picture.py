"""Draw docs/figures/report.png: the report's main plots, for the demo's flights."""

from pathlib import Path

from matplotlib.figure import Figure

from deccal.cli import demos as demo
from deccal.report import answer, plots

PICTURE = Path(__file__).parents[1] / "docs" / "figures" / "report.png"


def main() -> None:
    report = demo.run(print).report
    assert report.before is not None
    figure = Figure((8.6, 5.2), layout="constrained")
    figure.suptitle("Flight delays: loss as promised and as realised")
    halves = figure.subfigures(1, 2, wspace=0.06)
    titles = f"Before: {answer.headline(report.before).lower()}", answer.headline(report).replace(" calibration,", ":")
    for half, title, before in zip(halves, titles, (True, False), strict=True):
        half.suptitle(title, x=0.02, ha="left", weight="bold", size="medium")
        top, bottom = half.subplots(2)
        plots.losses(report, top, before=before)
        plots.ratios(report, bottom, before=before)
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE, dpi=130, metadata={"Software": None})
    print(report)


if __name__ == "__main__":
    main()
