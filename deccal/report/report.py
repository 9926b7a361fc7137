"""The result of an audit. The renderers are imported on use, to keep `import deccal` quick."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

from attrs import field, frozen

from deccal.core.files import PathLike
from deccal.report import sentences
from deccal.report.audit_document import audit_document
from deccal.report.findings import Findings
from deccal.report.records import record

if TYPE_CHECKING:
    import polars as pl


@frozen(kw_only=True, repr=False)
class Report(Findings):
    """The result of an audit. Print it, or get it as JSON, tables or a page.

    Example:
        >>> report = deccal.audit(forecast, outcomes)
        >>> print(report.verdict, report.gap, report.interval)
        >>> report.to_html("audit.html")
    """

    before: "Report | None" = None
    """The raw forecast's report, in the same embedding, if a model was audited."""
    by: Mapping[str, "Report"] = field(factory=dict)
    """A report for each value of `by`, in the same embedding."""

    def to_dict(self) -> dict[str, object]:
        """Every figure under its own name, as JSON's types. An infinite or undefined number is None."""
        return record(self)

    def to_json(self) -> str:
        """`to_dict`, as JSON text."""
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def to_html(self, path: PathLike | None = None) -> str:
        """One page that works offline.

        Args:
            path: Where to write the page as well, if anywhere.
        """
        from deccal.report.page import html_page

        return html_page(audit_document(self), path)

    def table(
        self,
        name: Literal[
            "losses", "actions", "reliability", "by", "rounds", "coverage", "series", "ratios", "labels"
        ] = "losses",
    ) -> "pl.DataFrame":
        """One of the report's tables, as a tidy polars frame.

        Args:
            name: Which table. One that does not apply has its columns and no rows.

        Example:
            >>> report.table("losses").select("loss", "promised", "realised")
        """
        from deccal.report.frames import frame

        return frame(self, name)

    def __repr__(self) -> str:
        return f"<deccal.Report: {self.verdict}. {sentences.gap(self)} {sentences.warning(self)}>"

    def __str__(self) -> str:
        from deccal.report.terminal import as_text, render

        return as_text(render(self))

    def _repr_html_(self) -> str:
        from deccal.report.page import html_fragment

        return html_fragment(audit_document(self))
