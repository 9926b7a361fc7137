"""The result of an update."""

import json

from attrs import asdict, field, frozen

from deccal.core.errors import counted
from deccal.report.moves import SERVICE, Move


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
    moved: tuple[Move, ...] = field(default=(), eq=False)
    """Up to five series of these rows that moved most. They tell of rows, so a saved model does not keep them."""

    def to_dict(self) -> dict[str, object]:
        """Every field under its own name, as JSON's types. Each move also has its `why`."""
        return {**asdict(self), "moved": [{**asdict(each), "why": each.why} for each in self.moved]}

    def to_json(self) -> str:
        """`to_dict`, as JSON text."""
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def __str__(self) -> str:
        return "\n".join([*self._learnt(), *self._moves()])

    def _moves(self) -> list[str]:
        if not self.moved:
            return []
        what = f"Orders for {SERVICE:.0%} service" if self.moved[0].label is None else "Probabilities"
        which = "moved" if self.moved[0].series is None else "moved most in these series"
        return [f"{what} {which}, on the same forecasts:", *(f"- {each}" for each in self.moved)]

    def _learnt(self) -> list[str]:
        if self.undone:
            return [f"Took back the last update, of {counted(self.undone, 'row')}."]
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
        return lines
