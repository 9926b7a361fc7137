"""Take docs/figures/report.png: the first screen of the report's page, for the demo's flights. It needs Chromium."""

import subprocess
import tempfile
from pathlib import Path

from deccal.cli import demos as demo

PICTURE = Path(__file__).parents[1] / "docs" / "figures" / "report.png"
FLAGS = ["--headless", "--no-sandbox", "--disable-background-networking", "--hide-scrollbars", "--window-size=940,600"]


def main() -> None:
    report = demo.run(print).report
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "report.html"
        report.to_html(page)
        command = ["chromium", *FLAGS, f"--user-data-dir={folder}", f"--screenshot={PICTURE}", page.as_uri()]
        subprocess.run(command, check=True, capture_output=True)
    print(report)


if __name__ == "__main__":
    main()
