"""deccal demo."""

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from rich.console import Group
from typer import Argument, Option

from deccal.cli import console
from deccal.cli import demos as flights
from deccal.cli.demos import live, stories
from deccal.cli.outputs import require_writable
from deccal.core.errors import InputError
from deccal.core.files import replacing


class Story(StrEnum):
    FLIGHTS = "flights"
    LIVE = "live"


def demo(
    story: Annotated[
        Story, Argument(metavar="STORY", help="flights: audit and repair. live: many series that drift.")
    ] = Story.FLIGHTS,
    *,
    page: Annotated[str, Option("--report", metavar="FILE", help="Where to write the report.")] = "deccal-demo.html",
    folder: Annotated[str | None, Option("--data", metavar="DIR", help="Also write the story's tables there.")] = None,
) -> None:
    """See it work on real forecasts of flight delays."""
    is_live = story is Story.LIVE
    tables = live.tables if is_live else flights.tables
    written = [] if folder is None else _write_tables(Path(folder), tables())
    require_writable(page, "report", written)
    with console.progress("reading the flights") as step:
        if is_live:
            season = live.run(step)
            told = stories.of_routes(season)
            draw = season.backtest.to_html
        else:
            found = flights.run(step)
            told = stories.of_flights(found)
            draw = found.report.to_html
        step("drawing the report")
        draw(page)
    console.show(Group(*told))
    console.say(f"The full report is in {page}.")
    if folder is None:
        command = "deccal demo live" if is_live else "deccal demo"
        console.say(f"To try the other commands on these flights, get them with: {command} --data .")
    elif is_live:
        columns = "--point forecast --outcome late --series route --time week"
        console.say(f"Next, try: deccal fit {Path(folder, 'history.csv')} {columns} -o routes.deccal")
    else:
        console.say(f"Next, try: deccal audit {Path(folder, 'past.csv')} --normal mean,sd --outcome delay --group date")
    if not is_live:
        console.say("For many series that drift, see: deccal demo live")


def _write_tables(folder: Path, tables: Mapping[str, bytes]) -> list[str]:
    contents = {folder / name: content for name, content in tables.items()}
    for path, content in contents.items():
        if path.exists() and not (path.is_file() and path.read_bytes() == content):
            raise InputError(f"{path} exists and is not the demo's. Give --data another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in contents.items():
        with replacing(path) as file:
            file.write(content)
    return list(map(str, contents))
