"""The result of an update."""

from attrs import frozen

from deccal.core.errors import counted


@frozen(kw_only=True)
class Update:
    """What one update learnt."""

    rows: int
    """How many were learnt from."""
    periods: int = 0
    repeated: int = 0
    """Rows that were skipped because the model had had them."""
    late: int = 0
    """Rows that were skipped because they lie before the window in which the model remembers what it has had."""
    new_series: int = 0
    refitted: bool = False
    """Whether the fit itself was made anew, as it is while the rows are few."""
    score_name: str = ""
    score: float | None = None
    """Of the rows' forecasts as they were issued."""
    raw_score: float | None = None

    def __str__(self) -> str:
        lines = [
            f"Learnt from {counted(self.rows, 'row')} of {counted(self.periods, 'period')}."
            if self.rows
            else "Learnt nothing new."
        ]
        if self.score is not None and self.raw_score is not None:
            lines.append(f"Their {self.score_name} was {self.score:.4g} as issued, and {self.raw_score:.4g} as given.")
        if self.repeated:
            lines.append(f"Skipped {counted(self.repeated, 'row')} that the model has had already.")
        if self.late:
            lines.append(f"Skipped {counted(self.late, 'row')} too old to be told from those that it has had.")
        if self.new_series:
            lines.append(f"Began to track {self.new_series:,} new series.")
        if self.refitted:
            lines.append("The rows have grown enough for a better fit, which was made anew.")
        return "\n".join(lines)
