"""Diagnostics for a forecast of label sets, and the test of each label's own probabilities."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Indices, State
from deccal.data.batch import Batch
from deccal.deciding.losses import Loss
from deccal.evaluation.auditing.by_class import curve_sums, curves_of, edges_for, event_losses, own_variances
from deccal.evaluation.auditing.events import Excess
from deccal.evaluation.auditing.ratios import RatioLosses
from deccal.evaluation.evidence.uncertainty import Buckets, noises
from deccal.report.findings import LabelFinding, Reliability, Story
from deccal.report.report import Report

_CURVES = 5
_DIGITS = 12  # forecasts that differ by rounding alone share a cell
_RANGES = np.array([[0, 1], [0, 0.1], [0.1, 0.5], [0.5, 1]])  # of a label's probability, in which it is tested


@frozen(eq=False)
class ByLabel:
    """`Diagnostics` of the commonest labels, and of each row's likeliest. It is also their `Events`."""

    names: Sequence[str]
    curves: Indices
    """The labels that get a reliability curve."""
    edges: Array
    """The inner edges of each curve's bins, with the likeliest label's last."""

    is_discrete: ClassVar[bool] = True
    feature_names: ClassVar[tuple[str, str]] = ("likeliest label", "expected number of labels")
    decision: ClassVar[str] = "acting on the likeliest label"

    @classmethod
    def over(cls, sample: Batch) -> Self:
        curves = np.sort(np.argsort(-(sample.weights @ sample.outcomes), kind="stable")[:_CURVES])
        rates = np.average(_said_and_hit(sample, curves)[0], axis=0, weights=sample.weights)
        return cls(sample.names, curves, np.array([edges_for(rate) for rate in rates]))

    def features(self, batch: Batch, unit: Array) -> tuple[Array, Array]:
        given = batch.forecast.probabilities().round(_DIGITS)
        return given.argmax(axis=1).astype(np.float64), given.sum(axis=1).round(_DIGITS // 2)

    def events(self, levels: Array | None, unit: Array) -> Self:
        return self

    def of(self, batch: Batch) -> tuple[Array, Excess]:
        said, hit = _said_and_hit(batch, self.curves)
        return said, Excess(hit - said, hit - said)

    def words(self, event: int, too_often: bool) -> str:
        return f"the {'likeliest label' if event == len(self.curves) else f'label {self._titles[event]}'} was true"

    @property
    def _titles(self) -> list[str]:
        return [*(self.names[place] for place in self.curves), "likeliest label"]

    def reliability_sums(self, batch: Batch) -> State:
        return curve_sums(*_said_and_hit(batch, self.curves), self.edges, batch.weights)

    def reliability(self, sums: State) -> tuple[Reliability, ...]:
        return curves_of(self._titles, sums)

    def ratio_losses(self, batch: Batch) -> RatioLosses:
        return event_losses(*(each[:, -1:] for each in _said_and_hit(batch, self.curves)))

    def loss_variances(self, loss: Loss, batch: Batch, chosen: Array, promised: Array) -> Array:
        return own_variances(loss, batch, chosen, promised)


def _said_and_hit(batch: Batch, curves: Indices) -> tuple[Array, Array]:
    """The probability of each of these labels and of the likeliest, and 1 where it was true."""
    given = batch.forecast.probabilities()
    places = np.c_[np.tile(curves, (len(given), 1)), given.round(_DIGITS).argmax(axis=1)]
    return np.take_along_axis(given, places, axis=1), np.take_along_axis(batch.outcomes, places, axis=1)


def label_sums(batch: Batch, buckets: Buckets) -> State:
    """For each range and label: the weight, the squared weight, and the weighted probabilities and outcomes."""
    if not batch.forecast.domain.labels:
        return {}
    given = batch.forecast.probabilities()
    weights = batch.weights
    tables = []
    excesses = []
    for low, high in _RANGES:
        inside = ((given > low) | (low == 0)) & (given <= high)
        tables.append(
            [weights @ inside, weights**2 @ inside, weights @ (given * inside), weights @ (batch.outcomes * inside)]
        )
        excesses.append((batch.outcomes - given) * inside)
    sums = {"labels": np.array(tables).swapaxes(0, 1)}
    if batch.time is None and batch.groups is None:
        return sums
    return sums | dict(buckets.cell_sums(batch, np.hstack(excesses), np.zeros(len(batch), np.intp), 1, "by label"))


def label_findings(sums: State, names: Sequence[str], buckets: Buckets) -> list[LabelFinding]:
    """Each label's worst range, worst first, with p-values that are corrected for the number of all the tests.

    A count of independent events varies no more than a binomial of the same mean (Hoeffding, 1956). Where rows are
    related, a t-test that allows for that must agree.
    """
    from scipy.special import betainc, stdtr

    if "labels" not in sums:
        return []
    weight, squared, said, seen = sums["labels"]
    is_filled = weight > 0
    promised, happened = (np.divide(each, weight, out=np.zeros_like(each), where=is_filled) for each in (said, seen))
    rows = np.divide(weight**2, squared, out=np.ones_like(weight), where=is_filled)
    chance, share = (np.where(happened > promised, each, 1 - each).clip(0, 1) for each in (promised, happened))
    tails = np.where(share > chance, betainc((rows * share).clip(1e-9), rows * (1 - share) + 1, chance), 1)
    if any(key.startswith("by label") for key in sums):
        for way in noises(sums, "by label", buckets.waves):
            sureness = np.abs(way.means) / way.errors.clip(1e-300)
            tails = np.maximum(tails, stdtr(way.freedom, -sureness).reshape(tails.shape) if way.freedom else 1)
    p_values = (2 * is_filled.sum() * tails).clip(max=1)
    # Among tails too small to tell apart, the one whose count is furthest off.
    off = np.abs(seen - said)
    ranges = np.lexsort((-off, tails), axis=0)[0]
    worst = ranges, np.arange(len(names))
    return [
        LabelFinding(
            name=names[label],
            rows=_rows(names[label], *_RANGES[at]),
            share=float(weight[at, label] / weight[0, label]),
            promised=float(promised[at, label]),
            happened=float(happened[at, label]),
            p_value=float(p_values[at, label]),
        )
        for label in np.lexsort((-off[worst], tails[worst]))
        for at in [ranges[label]]
    ]


def with_labels(report: Report, findings: Sequence[LabelFinding]) -> Report:
    """The witness and the labels share the risk of a false alarm. The story is of whichever is clearer."""
    if not findings:
        return report
    labels = tuple(evolve(each, p_value=min(1.0, 2 * each.p_value)) for each in findings)
    worst = labels[0]
    p_value = min(1.0, 2 * report.p_value)
    if worst.misleads and worst.p_value <= p_value:
        story = Story(worst.rows, worst.share, f"the label {worst.name} was true", worst.promised, worst.happened)
        report = evolve(report, witness=story)
    return evolve(report, p_value=min(p_value, worst.p_value), labels=labels)


def _rows(name: str, low: float, high: float) -> str:
    ends = [f"{words} {end:g}" for words, end in (("above", low), ("at most", high)) if 0 < end < 1]
    return f"the probability of {name} is {' and '.join(ends)}" if ends else ""
