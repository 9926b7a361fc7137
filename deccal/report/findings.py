"""What an audit found, as plain values. Every interval is a two-sided 95% interval."""

import math
from collections.abc import Mapping

from attrs import field, frozen

from deccal.core.summary import Summary
from deccal.report.bottom_line import BottomLine
from deccal.report.formats import frequency, percent

Interval = tuple[float, float]
LEVEL = 0.05
_ROUNDING = 1e-9


@frozen
class Story:
    """The witness in the user's own terms: shortlisted on the searched rows, with figures from the others."""

    rows: str
    """Which rows, such as "the median forecast is above 40"; empty for all."""
    share: float
    event: str
    """Which outcomes, such as "the outcome passed 95"."""
    promised: float
    happened: float

    def __str__(self) -> str:
        where = f"Where {self.rows} ({percent(self.share)} of rows)" if self.rows else "Over all rows"
        happened = frequency(self.happened)
        promised = frequency(self.promised)
        return f"{where}, {self.event} in {happened} of cases; the forecast said {promised}."


@frozen
class ActionFinding:
    """The rows on which a decision maker takes one action, or one range of actions."""

    action: str
    share: float
    promised: float
    realised: float
    interval: Interval
    """Of realised − promised."""


@frozen
class Change:
    """After calibration minus before, paired row by row. Below zero is better."""

    value: float
    interval: Interval


@frozen
class ServiceFinding:
    """The share of rows with no shortage, and the share of demand that was met."""

    promised: float
    realised: float
    promised_fill_rate: float
    realised_fill_rate: float


@frozen(kw_only=True)
class LossFinding:
    """One decision maker who best-responds to the forecast. Losses are means per row, over all rows."""

    name: str
    promised: float
    realised: float
    interval: Interval
    """Of realised − promised."""
    best_constant: float
    """The realised loss of the best action to take on every row, in hindsight."""
    best_constant_action: str
    regret: float
    """Type regret: what acting on a constant, or on another loss of the report or panel, would save. 0 under limits."""
    by_action: tuple[ActionFinding, ...]
    depends_on_tails: bool
    """Whether over a tenth of the promise rests on what is assumed beyond a forecast's outer quantiles."""
    change: Change | None = None
    """In realised loss, if a model was audited."""
    band: Interval = (-math.inf, math.inf)
    """Of realised − promised, for all listed decision makers at once."""
    service: ServiceFinding | None = None
    """If the orders had a target."""

    @property
    def within(self) -> float:
        """The band's far end, as a share of the promise."""
        return self._share(max(map(abs, self.band)))

    @property
    def beyond(self) -> float:
        """Its near end; 0 if the band holds the promise."""
        return self._share(max(self.band[0], -self.band[1], 0.0))

    def _share(self, difference: float) -> float:
        if difference <= _ROUNDING * max(abs(self.promised), abs(self.best_constant)):
            return 0.0
        return difference / abs(self.promised) if self.promised else math.inf


@frozen
class RatioFinding:
    """Someone who pays `level` for each unit short or each miss, and 1 − `level` for a unit over or a false alarm."""

    level: float
    promised: float
    realised: float
    band: Interval
    """Of realised − promised, for all levels at once."""


@frozen
class Reliability:
    """Promised against observed frequencies: of a class, or of outcomes at or below each quantile (PIT)."""

    name: str
    promised: tuple[float, ...]
    observed: tuple[float, ...]
    shares: tuple[float, ...]
    """Of rows: in each bin of a class's probability, or with a PIT between one level and the one before."""


@frozen
class Coverage:
    """How often outcomes fell below a stated quantile. A true one has `below` ≤ `level` ≤ `at_most`."""

    level: float
    below: float
    at_most: float
    """Which also counts the outcomes that equal the quantile."""


@frozen
class SeriesFinding:
    """The event that is furthest off in one series, over all its rows."""

    name: str
    rows: int
    event: str
    promised: float
    happened: float
    stands_out: bool
    """Whether it is further off than the worst of so many sound series would be, if rows were independent."""


@frozen
class SeriesCheck:
    """The test for faults that differ from one series to the next."""

    count: int
    p_value: float | None
    """Corrected for the number of tests. None if no series has rows both to learn from and to test on."""
    worst: tuple[SeriesFinding, ...]
    """The worst first. Some series are always the worst, so they are findings only if `found`."""

    @property
    def found(self) -> bool:
        return self.p_value is not None and self.p_value < LEVEL


@frozen
class LabelFinding:
    """One label of label sets, in the range of its probabilities where it is most clearly off."""

    name: str
    rows: str
    """That range, such as "the probability of spam is above 0.5"; empty for all rows."""
    share: float
    promised: float
    happened: float
    p_value: float
    """Two-sided, and corrected for the number of labels and ranges."""

    @property
    def misleads(self) -> bool:
        return self.p_value < LEVEL


@frozen(kw_only=True, repr=False)
class Findings:
    """The figures of a `Report`, without the means to show them."""

    gap: float
    """Loss per row by which the witness is misled, on rows that the search never saw, for losses of norm R₁.

    It estimates a lower bound on the decision calibration error, and by chance may be below zero.
    """
    interval: Interval
    p_value: float
    """One-sided, against a gap of zero. With `by` or `series`, the lowest, corrected for the number of tests."""
    detectable: float
    """The gap that this witness would show with 80% power."""
    kind: str
    """`number`, `vector`, `class`, `label-set`, or the name of a plugin's kind of outcome."""
    unit: tuple[float, ...]
    """For each dimension, the outcomes' range from the 1st to the 99th percentile. Empty if they have no size."""
    rows: int
    searched_rows: int
    measured_rows: int
    left_out: int = 0
    """Rows with a missing outcome or forecast."""
    score: float
    score_name: str
    witness: Story
    losses: tuple[LossFinding, ...]
    reliability: tuple[Reliability, ...]
    bottom_line: BottomLine | None = None
    """The figure of the first screen. None only for a kind of outcome with no size, no classes and no loss."""
    ratios: tuple[RatioFinding, ...] = ()
    ratios_of: str = ""
    """What is decided in `ratios`."""
    ceiling: float = math.inf
    """A 95% upper bound on the gap of every loss of the family, under the rules that `ceiling_over` describes."""
    ceiling_over: str = ""
    outside: float = 0.0
    """An estimate of the gap of the kernel's losses that its coordinates do not hold. `ceiling` allows for it."""
    coverage: tuple[Coverage, ...] = ()
    """For a forecast that says no more than its quantiles. The gap is then in coverage: a misjudged chance per row."""
    series: SeriesCheck | None = None
    labels: tuple[LabelFinding, ...] = ()
    """Of label sets: each label's own test, the worst first."""
    too_few: tuple[str, ...] = ()
    """`times` or `groups`, if there were too few to tell how they differ. The verdict is then about these alone."""
    bound: float | None = None
    """An exact auditor's upper bound on the gap of the searched rows, over the rules in `bound_over`."""
    bound_over: str = ""
    before: "Findings | None" = None
    """The raw forecast's report, in the same embedding, if a model was audited."""
    score_change: Change | None = None
    fit: Summary | None = None
    by: Mapping[str, "Findings"] = field(factory=dict)
    """A report for each value of `by`, in the same embedding."""

    @property
    def within(self) -> float:
        """With 95% confidence, every listed decision maker's realised loss is within this share of their promise."""
        return max((each.within for each in self.losses), default=math.inf)

    @property
    def beyond(self) -> float:
        """With the same confidence, some listed decision maker is off by at least this share.

        Promises from quantiles rest on deccal's own filling, so this is 0 unless the stated quantiles are at fault.
        """
        if self.coverage and not self.miscalibrated:
            return 0.0
        return max((each.beyond for each in self.losses), default=0.0)

    @property
    def is_by_class(self) -> bool:
        """Whether `reliability` and `ratios` are of classes' probabilities. Otherwise they are of quantiles."""
        return self.kind == "class" or bool(self.labels)

    @property
    def miscalibrated(self) -> bool:
        """Whether the gap is above zero at the 5% level. False is no proof of calibration."""
        return self.p_value < LEVEL

    @property
    def verdict(self) -> str:
        """`miscalibrated` or `none found`."""
        return "miscalibrated" if self.miscalibrated else "none found"
