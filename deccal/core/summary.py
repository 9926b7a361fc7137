"""What a fit chose, what that gained on held-out rows, and why it stopped."""

from typing import Literal

from attrs import evolve, frozen

from deccal.core.errors import listed

Stop = Literal["held-out", "gap", "max", "out-of-rows", "no-gain", "too-few-rows"]
FEWEST_ROWS = 30
REASONS: dict[Stop, str] = {
    "held-out": "Further rounds did not improve the held-out score.",
    "gap": "The auditor found no gap above the threshold on the rows that it was given.",
    "max": "The rounds stopped at rounds.max, before they were done. Raise it to go on.",
    "out-of-rows": "The rows ran out before the gap reached the threshold. Give more, or lower rounds.batch.",
    "no-gain": "No fit clearly beat the forecast on held-out rows, so it is returned as given.",
    "too-few-rows": (
        f"There are too few rows to learn from (it takes {FEWEST_ROWS}, in several groups or times), "
        "so the forecast is returned as given."
    ),
}
CAUTIOUS_REASONS: dict[Stop, str] = {
    "no-gain": "No fit clearly beat the forecast on held-out rows, so it gets only a slight repair.",
    "too-few-rows": "There are too few rows to test a fit, so the forecast gets only the spread of its past errors.",
}
ONLY_MENDED = "No start clearly beat the forecast on held-out rows, but a promise was broken there, so that is mended."
ONLY_TAILS = "No start clearly beat the forecast on held-out rows, so its centre is kept."
_MOST_PROMISES = 12


@frozen
class RoundRecord:
    """One round: the gap of its witness on the rows that it patched, and the score after it."""

    stage: int
    gap: float
    score: float
    """On held-out rows, in `Summary.score_name`; under `stop = "gap"`, the squared error on the round's rows."""
    kept: bool


@frozen
class Trial:
    """A start that stayed in the running through every fold, and its score on held-out rows."""

    start: str
    score: float


@frozen
class Promise:
    """One decision maker's mean loss on held-out rows."""

    promised: float
    realised: float
    interval: tuple[float, float]
    """Of the realised loss, at 95%, from each row's difference to its promise."""

    @property
    def is_broken(self) -> bool:
        """Whether the promise lies outside the interval."""
        return not self.interval[0] <= self.promised <= self.interval[1]

    def __str__(self) -> str:
        low, high = self.interval
        return f"promised {self.promised:.4g}, realised {self.realised:.4g} ({low:.4g} to {high:.4g})"


@frozen
class PromiseRecord:
    """What a decision maker was promised and got, by the raw forecast and by the calibrated one."""

    name: str
    before: Promise | None
    """None if the raw forecast allows outcomes at which the loss is not defined."""
    after: Promise


@frozen(kw_only=True)
class Summary:
    """How a fit went. Scores are on held-out rows, and None where no rows were held out."""

    rows: int
    stop: Stop
    reason: str
    """`stop`, in a sentence."""
    score_name: str
    start: str | None = None
    """The start that the model uses, with its options; None if the forecast is returned as given."""
    rounds: int = 0
    support: str = ""
    """The bounds and step that results keep to, in words."""
    raw_score: float | None = None
    start_score: float | None = None
    score: float | None = None
    gain_error: float | None = None
    """The standard error of `raw_score - score`."""
    trials: tuple[Trial, ...] = ()
    history: tuple[RoundRecord, ...] = ()
    averaged: tuple[str, ...] = ()
    """Starts that did about as well as `start`, and are averaged with it."""
    share: float = 1.0
    """How much of the result is the fit's. Where its gain was likely but not clear, the rest is the raw forecast."""
    outside: float | None = None
    """Under `stop = "gap"`: the last witness's gap for the kernel's losses that its coordinates do not hold."""
    promises: tuple[PromiseRecord, ...] = ()
    """For each of the fit's `losses`, or else for an audit's default decision makers."""
    mended: tuple[str, ...] = ()
    """For each of the `rounds` that was aimed at a promise: to whom that was made."""
    tails: tuple[str, ...] = ()
    """The tails, "lower" or "upper", that were too thin on held-out rows, and are repaired."""

    @property
    def changed(self) -> bool:
        """Whether the model changes forecasts at all."""
        return self.start is not None or bool(self.mended or self.tails)

    def __str__(self) -> str:
        return "\n".join([*self._promise_lines(), *self.sentences()])

    def _promise_lines(self) -> list[str]:
        if not self.promises:
            return []
        lines = ["Mean loss on held-out rows, with 95% intervals:"]
        for each in self.promises[:_MOST_PROMISES]:
            lines += [f"  {each.name}", f"    before: {each.before or 'not defined'}", f"    after:  {each.after}"]
        if len(self.promises) > _MOST_PROMISES:
            lines.append(f"  and {len(self.promises) - _MOST_PROMISES} more, in `promises`.")
        return lines

    def sentences(self) -> list[str]:
        """What the fit chose and gained, without the promises."""
        lines = [f"Calibrated on {self.rows:,} rows. {self.reason}"]
        if self.changed:
            lines.append(f"Start: {self.start or 'none'}. Rounds: {self.rounds}. {self.support}".rstrip())
        if self.tails:
            lines.append(f"Too thin a tail is repaired at the {' and the '.join(self.tails)} end.")
        if self.mended:
            lines.append(f"Rounds mended the promise to {listed(dict.fromkeys(self.mended))}.")
        if self.outside:
            lines.append(f"Losses outside the kernel's coordinates have a gap of {self.outside:.2g}.")
        if self.averaged:
            lines.append(f"The start is averaged with {' and '.join(self.averaged)}.")
        if self.share < 1:
            lines.append(f"The gain is likely but not clear, so only {self.share:.0%} of the repair is applied.")
        if self.start and self.raw_score and self.start_score is not None and self.score is not None:
            lines.append(
                f"Held-out {self.score_name}: {self.raw_score:.4g} as given, {self.start_score:.4g} after the start, "
                f"{self.score:.4g} after the rounds ({1 - self.score / self.raw_score:.1%} better)."
            )
        return lines


def stopped(summary: Summary, stop: Stop) -> Summary:
    return evolve(summary, stop=stop, reason=REASONS[stop])
