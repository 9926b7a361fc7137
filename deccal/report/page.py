"""The HTML renderer: any document as a whole page, or as a fragment for a notebook."""

import base64
import io
import pkgutil
import re
from collections.abc import Mapping
from functools import cache

import jinja2
from attrs import frozen
from markupsafe import Markup
from matplotlib.figure import Figure

from deccal.core.files import PathLike, replacing
from deccal.core.summary import Summary
from deccal.report.document import DETAILS, Document, Plot
from deccal.report.formats import visible
from deccal.report.model_document import model_document

# At this width, 10-point text is about 12 pixels high on a phone, so one picture serves every screen.
_WIDTH_INCHES = 4.0
_DPI = 220


def html_page(document: Document, path: PathLike | None = None) -> str:
    """A page that needs no other file. It is also written to `path`, if that is given."""
    page = _environment().get_template("page.html").render(document=document)
    if path is not None:
        with replacing(path) as file:
            file.write(page.encode())
    return page


def html_fragment(document: Document) -> str:
    """A page's body, with styles that reach nothing outside it."""
    return _environment().get_template("document.html").render(document=document)


def model_html(domain: str, summary: Summary, summaries: Mapping[str, Summary]) -> str:
    """A model's fit, for a notebook."""
    return html_fragment(model_document(summary, summaries, domain=domain))


@frozen
class _Picture:
    source: str
    width: int
    height: int


def _picture(plot: Plot) -> _Picture:
    figure = Figure((_WIDTH_INCHES, plot.height), layout="constrained")
    draw = pkgutil.resolve_name(plot.function)
    draw(plot.subject, figure.add_subplot(), **plot.options)
    file = io.BytesIO()
    # PNG, because matplotlib's SVG differs from run to run unless a global setting is changed.
    figure.savefig(file, format="png", dpi=_DPI, metadata={"Software": None})
    source = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    return _Picture(source, round(_WIDTH_INCHES * _DPI), round(plot.height * _DPI))


def _printable(value: object) -> object:
    """Autoescaping handles markup, and this handles control characters."""
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _name_pieces(name: str) -> list[str]:
    """Split a name without spaces where it may be folded."""
    return re.split(r"(?<=[,:])(?=[^\d\s])", name)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("deccal.report"),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(picture_of=_picture, name_pieces=_name_pieces, details_title=DETAILS)
    environment.tests["a"] = lambda block, class_name: type(block).__name__ == class_name
    return environment
