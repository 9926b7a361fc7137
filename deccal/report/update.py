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
    restated: int = 0
    """Rows that took the place of one with the same identity and other contents."""
    late: int = 0
    """Rows that were skipped because neither the history nor the model's own memory reaches back to them."""
    undone: int = 0
    """Rows that were taken back, if this was an undo."""
    new_series: int = 0
    refitted: bool = False
    """Whether the fit itself was made anew."""
    score_name: str = ""
    score: float | None = None
    """Of the rows' forecasts as they were issued."""
    raw_score: float | None = None

    def __str__(self) -> str:
        if self.undone:
            return f"Took back the last update, of {counted(self.undone, 'row')}."
        lines = [
            f"Learnt from {counted(self.rows, 'row')} of {counted(self.periods, 'period')}."
            if self.rows
            else "Learnt nothing new."
        ]
        if self.score is not None and self.raw_score is not None:
            lines.append(f"Their {self.score_name} was {self.score:.4g} as issued, and {self.raw_score:.4g} as given.")
        if self.restated:
            lines.append(f"Replaced {counted(self.restated, 'row')} that had been given otherwise.")
        if self.repeated:
            lines.append(f"Skipped {counted(self.repeated, 'row')} that the model has had already.")
        if self.late:
            lines.append(f"Skipped {counted(self.late, 'row')} too old to be told from those that it has had.")
        if self.new_series:
            lines.append(f"Began to track {self.new_series:,} new series.")
        if self.refitted:
            lines.append("The fit was made anew from the history.")
        return "\n".join(lines)
