"""Reports and models as HTML: a whole page, or a fragment for a notebook."""

import base64
import io
import re
from collections.abc import Callable, Mapping
from functools import cache, partial

import jinja2
from attrs import frozen
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from deccal.core.files import PathLike, replacing
from deccal.report import answer, formats, grids, plots, ranking, sentences
from deccal.report.findings import Findings
from deccal.report.summary import Summary

# At this width, 10-point text is about 12 pixels high on a phone, so one picture serves every screen.
_INCHES, _DPI = 4.0, 220
_PLOTTED_LOSSES, _PLOTTED_PARTS, _TABLE_ROWS = 6, 12, 200


@frozen
class Picture:
    source: str
    width: int
    height: int
    caption: str


def report_html(report: Findings, *, whole: bool = False) -> str:
    """The body, with styles that reach nothing outside it; or the `whole` document, which needs no other file."""
    return filled_in("page.html" if whole else "report.html", report=report, pictures=_pictures(report))


def model_html(domain_text: str, summary: Summary, summaries: Mapping[str, Summary]) -> str:
    """A model's fit, with styles that reach nothing outside it."""
    pictures = {"rounds": _rounds(summary)}
    return filled_in("model.html", domain=domain_text, summary=summary, summaries=summaries, pictures=pictures)


def saved(page: str, path: PathLike | None) -> str:
    """The page, which is also written to `path` if there is one."""
    if path is not None:
        with replacing(path) as file:
            file.write(page.encode())
    return page


def _pictures(report: Findings) -> dict[str, list[Picture]]:
    sides = {"": False} if report.before is None else {"Before calibration": True, "After calibration": False}

    def pair(plot: Callable[..., Axes], height: float) -> list[Picture]:
        return [picture_of(partial(plot, report, before=sides[name]), height, name) for name in sides]

    losses, parts = min(len(report.losses), _PLOTTED_LOSSES), min(len(report.by), _PLOTTED_PARTS)
    return {
        "losses": pair(partial(plots.losses, most=losses), 0.35 + 0.62 * losses) if losses else [],
        "ratios": pair(plots.ratios, 2.7) if report.ratios else [],
        "witness": pair(plots.witness, 0.95),
        "reliability": pair(plots.reliability, 3.3 if report.kind == "class" else 2.5),
        "by": [picture_of(partial(plots.by, report, most=parts), 0.8 + 0.45 * parts)] if parts else [],
        "rounds": [] if report.fit is None else _rounds(report.fit),
    }


def _rounds(summary: Summary) -> list[Picture]:
    if not summary.history:
        return []
    return [
        picture_of(partial(plots.rounds, summary, figure="score"), 2.3, "Score (lower is better)"),
        picture_of(partial(plots.rounds, summary, figure="gap"), 2.3, "Gap that each round set out to mend"),
    ]


def picture_of(draw: Callable[[Axes], Axes], height: float, caption: str = "") -> Picture:
    # PNG, because matplotlib's SVG differs from run to run unless a global setting is changed.
    figure, file = Figure((_INCHES, height), layout="constrained"), io.BytesIO()
    draw(figure.add_subplot())
    figure.savefig(file, format="png", dpi=_DPI, metadata={"Software": None})
    source = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    return Picture(source, round(_INCHES * _DPI), round(height * _DPI), caption)


def filled_in(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


def _shown(value: object) -> object:
    return formats.visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _words(name: str) -> list[str]:
    """Where a name without spaces may be folded."""
    return re.split(r"(?<=[,:])(?=[^\d\s])", name)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("deccal.report"),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        answer=answer,
        say=sentences,
        grids=grids,
        ranking=ranking,
        number=formats.number,
        words=_words,
        most=_TABLE_ROWS,
    )
    return environment
