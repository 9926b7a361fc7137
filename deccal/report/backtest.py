"""The result of a backtest. The renderers are imported on use, to keep `import deccal` quick."""

import json

from attrs import fields, frozen

from deccal.core.files import PathLike
from deccal.report.backtest_document import answer, backtest_document
from deccal.report.backtest_findings import BacktestFindings
from deccal.report.formats import visible
from deccal.report.records import as_json


@frozen(kw_only=True, eq=False, repr=False)
class Backtest(BacktestFindings):
    """The result of `deccal.backtest`. Print it, or get it as JSON or a page. Losses are means per row.

    Example:
        >>> result = deccal.backtest(forecast, outcomes, loss, time=days, start=100)
        >>> print(result.realised, result.against.realised)
        >>> result.to_html("backtest.html")
    """

    def to_dict(self) -> dict[str, object]:
        """Every figure but `decisions`, as JSON's types. An infinite or undefined number is None."""
        names = [each.name for each in fields(BacktestFindings) if each.name != "decisions"]
        return {"sentence": answer(self), **{name: as_json(getattr(self, name)) for name in names}}

    def to_json(self) -> str:
        """`to_dict`, as JSON text."""
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def to_html(self, path: PathLike | None = None) -> str:
        """One page that works offline.

        Args:
            path: Where to write the page as well, if anywhere.
        """
        from deccal.report.page import html_page

        return html_page(backtest_document(self), path)

    def __repr__(self) -> str:
        return f"<deccal.Backtest: {visible(answer(self))}>"

    def __str__(self) -> str:
        from deccal.report.terminal import as_text, render_backtest

        return as_text(render_backtest(self))

    def _repr_html_(self) -> str:
        from deccal.report.page import html_fragment

        return html_fragment(backtest_document(self))
