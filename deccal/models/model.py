"""A calibrated model."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeVar, cast

import numpy as np
from attrs import evolve, field, frozen

from deccal.assembly.assemble import Assembly, assemble
from deccal.assembly.config import ConfigLike, layer_of, merged
from deccal.assembly.options import options_of
from deccal.assembly.registry import Registry
from deccal.auditing.audit import audit_rows
from deccal.base.arrays import Array, Indices, first
from deccal.base.errors import InputError, counted, listed, warn
from deccal.base.files import PathLike
from deccal.engine.cases import Cases, Keys, in_memory, layout_of, read_by, read_cases, require_forecast, usable
from deccal.engine.context import Context, read_context
from deccal.engine.fit import sample_of
from deccal.engine.rows import Rows
from deccal.engine.stopping import Progress
from deccal.engine.summary import Summary
from deccal.forecasts.forecast import Forecast
from deccal.models import storage
from deccal.models.calibrated import Calibrated
from deccal.models.contents import Contents
from deccal.models.fingerprint import Fingerprint
from deccal.models.prevalence import estimated_mix, stated_mix
from deccal.report.findings import Report
from deccal.values import inputs
from deccal.values.domain import Label, label_key
from deccal.values.losses import Loss

_Class = TypeVar("_Class", bound=Label)
_REACH_SLACK = 0.05  # of the calibration range: a new extreme is bound to come up now and then


@frozen(eq=False, repr=False)
class Model:
    """What `deccal.calibrate` learnt. It repairs new forecasts from the same source."""

    _contents: Contents = field(alias="contents")

    @property
    def summary(self) -> Summary:
        """What was chosen, what it gained on held-out rows, and why the rounds stopped."""
        return self._contents.pooled.summary

    @property
    def summaries(self) -> Mapping[str, Summary]:
        """The summary for each value of `by` that has a fit of its own."""
        return {key: fit.summary for key, fit in (self._contents.by or {}).items()}

    @property
    def classes(self) -> tuple[Label, ...] | None:
        """The classes; None for numbers and vectors."""
        return self._contents.pooled.domain.classes or None

    @property
    def prevalence(self) -> Mapping[Label, float] | None:
        """Each class's share of the calibration rows."""
        mix = self._contents.mix
        return None if mix is None else dict(zip(self.classes or (), mix.tolist(), strict=True))

    @property
    def config(self) -> Mapping[str, object]:
        """The config, with every default filled in."""
        assembly = self._contents.pooled.assembly
        parts = {**assembly.parts, "start": assembly.starts[0]}
        tables: dict[str, object] = {
            kind: {"name": part.name, **options_of(part.component)} if part.origin else part.component
            for kind, part in parts.items()
        }
        if len(assembly.starts) > 1:
            tables["start"] = {"name": [part.name for part in assembly.starts]}
        engine = {"rounds": options_of(assembly.rounds), "outcome": options_of(assembly.outcome)}
        return {"preset": assembly.preset, "seed": assembly.seed, **tables, **engine}

    def predict(
        self,
        forecast: Forecast,
        *,
        context: object = None,
        by: object = None,
        prevalence: Mapping[_Class, float] | Literal["estimate"] | None = None,
    ) -> Forecast:
        """The calibrated forecast.

        Pass `context` and `by` if the model was calibrated with them. `prevalence` is the new rows'
        class mix, as `{class: share}` or `"estimate"`, if it differs from the calibration rows'.
        """
        require_forecast(forecast, {"context": context, "by": by})
        for what, names in layout_of(forecast, by).items():
            inputs.require_order(names, self._contents.layout.get(what, ()), f"of {what} here and at calibration")
        if isinstance(forecast, Calibrated) and forecast.fits[0] is self._contents.pooled:
            raise InputError("This forecast has been calibrated by this model already. Pass the raw forecast.")
        if context is not None and not self._contents.context:
            warn("The model was calibrated without context, so the context is not used.")
        columns = read_context(context, len(forecast), self._contents.context)
        keys = None if by is None else read_by(by, len(forecast))
        calibrated = self._calibrated(forecast, columns, keys)
        self._warn_of_strangers(calibrated, keys)
        return calibrated if prevalence is None else evolve(calibrated, odds=self._odds(calibrated, prevalence))

    def audit(
        self,
        forecast: Forecast,
        outcomes: object,
        losses: Loss | Sequence[Loss] = (),
        *,
        context: object = None,
        weights: object = None,
        time: object = None,
        groups: object = None,
        by: object = None,
        prevalence: Mapping[_Class, float] | Literal["estimate"] | None = None,
        config: ConfigLike = None,
        registry: Registry | None = None,
        progress: Progress | None = None,
    ) -> Report:
        """Audit the calibrated forecast on new rows. The report's `before` is the raw forecast's.

        The audit uses the model's own components, unless `config` names others.
        """
        cases = read_cases(forecast, outcomes, context=context, weights=weights, time=time, groups=groups, by=by)
        calibrated = self.predict(
            forecast,
            context=context if self._contents.context else None,
            by=None if self._contents.by is None else by,
            prevalence=prevalence,
        )
        assert isinstance(calibrated, Calibrated)
        whole = evolve(cases, forecast=calibrated)
        return self._audit(in_memory(cases), losses, calibrated.odds, config, registry, progress, whole)

    def save(self, path: PathLike) -> None:
        """Write the model to one file, which `deccal.load` opens."""
        storage.save(self._contents, path)

    def __repr__(self) -> str:
        lines = [f"deccal.Model for {self._contents.pooled.domain}", str(self.summary)]
        if self._contents.context:
            lines.append(f"Context: {listed(self._contents.context)}.")
        if self._contents.by is not None:
            lines.append(f"Fits of their own, beside the pooled fit above: {listed(self._contents.by)}.")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        from deccal.report.page import model_html

        return model_html(str(self._contents.pooled.domain), self.summary, self.summaries)

    def _audit(
        self,
        rows: Rows[Cases],
        losses: Loss | Sequence[Loss],
        odds: Array | None,
        config: ConfigLike,
        registry: Registry | None,
        progress: Progress | None,
        whole: Cases | None = None,
    ) -> Report:
        known = registry or Registry()
        assembly = self._audit_assembly(config, known)
        rows, _, left_out = usable(rows)
        if self._contents.fingerprint.resembles(Fingerprint.of(rows, sample_of(rows, np.random.default_rng(0)))):
            warn("These look like the model's own calibration rows, which flatter it. Audit it on new rows.")

        def calibrate(block: Cases) -> Cases:
            context = read_context(block.context, len(block), self._contents.context)
            forecast = self._calibrated(block.forecast, context, None if self._contents.by is None else block.by)
            return evolve(block, forecast=evolve(forecast, odds=odds), before=block.forecast)

        report = audit_rows(rows.update(calibrate), losses, assembly, known, progress, left_out, whole)
        return evolve(report, fit=self.summary)

    def _audit_assembly(self, config: ConfigLike, registry: Registry) -> Assembly:
        own, layer = self._contents.pooled.assembly, layer_of(config)
        if "preset" not in layer:
            parts = {part.kind: part.component for part in (*own.parts.values(), own.starts[0])}
            layer = merged(layer_of({**parts, "seed": own.seed, "rounds": {"extra": own.rounds.extra}}), layer)
        return assemble(layer, own.kind, registry, patching=False)

    def _calibrated(self, forecast: Forecast, context: Context, by: Keys | None) -> Calibrated:
        contents, order = self._contents, self._column_order(forecast)
        if (by is None) != (contents.by is None):
            how, remedy = ("with", "Pass each row's value as `by`") if by is None else ("without", "Leave it out")
            raise InputError(f"The model was calibrated {how} `by`. {remedy}.")
        fits, which = {None: contents.pooled} | dict(contents.by or {}), np.zeros(len(forecast), np.intp)
        if by is not None:
            codes, keys, _ = inputs.categories(by, "by")
            places = {key: place for place, key in enumerate(fits)}
            which = np.array([*(places.get(key, 0) for key in keys), 0], np.intp)[codes]
        for column in {each.name: each for fit in fits.values() for each in fit.extra.numeric}.values():
            column.numbers(context[column.name])
        return Calibrated(forecast, list(fits.values()), which, context, order)

    def _column_order(self, forecast: Forecast) -> Indices | None:
        own, given = self._contents.pooled.domain, forecast.domain
        if (own.kind, own.dimensions) != (given.kind, given.dimensions):
            raise InputError(f"The model is for {own}, and this forecast is of {given}. Use the matching model.")
        places = {label_key(label): place for place, label in enumerate(given.classes)}
        if set(places) != set(map(label_key, own.classes)):
            raise InputError(
                f"The model's classes are {listed(own.classes)}, and the forecast's are {listed(given.classes)}. "
                "Name the forecast's columns with `classes`."
            )
        return np.array([places[label_key(label)] for label in own.classes]) if places else None

    def _warn_of_strangers(self, calibrated: Calibrated, by: Keys | None) -> None:
        """Of rows that are unlike any that their fit saw."""
        present = ~calibrated.missing
        if by is not None and (pooled := (calibrated.which == 0) & present).any():
            warn(
                f"The pooled fit serves {counted(int(pooled.sum()), 'row')} whose value of `by` has no fit "
                f"of its own: {listed(dict.fromkeys(by[pooled]))}."
            )
        for column in calibrated.fits[0].extra.categorical:
            if new := column.unseen(calibrated.context[column.name][present]):
                warn(
                    f"The context column {column.name!r} has a category that calibration never saw in "
                    f"{counted(len(new), 'row')}, where it has no effect: {listed(dict.fromkeys(new))}."
                )
        if calibrated.order is None and len(calibrated):
            low, high = np.array([cast(Array, fit.reach) for fit in calibrated.fits])[calibrated.which].swapaxes(0, 1)
            means = calibrated.raw._gather(low.shape[1:], lambda piece, _: piece._atoms().mean())
            slack = _REACH_SLACK * (high - low) + 1e-9 * np.abs(high)
            lowest = np.where(low >= 0, np.maximum(low - slack, 0), low - slack)  # a first negative one is news
            if (outside := ((means < lowest) | (means > high + slack)).any(axis=1)).any():
                row = first(outside)
                fit = calibrated.fits[calibrated.which[row]]
                clipped = fit.started and fit.support and (means[row] < fit.support.lower).any()
                kept = (
                    " Results are still cut off at the outcomes' lower bound; outcome.lower sets it." if clipped else ""
                )
                ranges = ", ".join(f"{a:.6g} to {b:.6g}" for a, b in zip(low[row][:4], high[row][:4], strict=True))
                warn(
                    f"{counted(int(outside.sum()), 'forecast')} of {len(means):,} fell outside the calibration range "
                    f"({ranges}), the first in row {row}. The model extrapolates there; "
                    f"calibrate on such rows when you can.{kept}",
                    row,
                )

    def _odds(self, calibrated: Calibrated, prevalence: Mapping[_Class, float] | Literal["estimate"]) -> Array:
        mix = self._contents.mix
        if mix is None:
            raise InputError("prevalence is a mix of classes, and this model is not for classes. Leave it out.")
        if isinstance(prevalence, str) and prevalence == "estimate":
            return estimated_mix(calibrated.probabilities()[~calibrated.missing][:, calibrated.order], mix) / mix
        return stated_mix(cast(Mapping[object, float], prevalence), self._contents.pooled.domain) / mix


def load(path: PathLike, *, registry: Registry | None = None) -> Model:
    """Open a saved model. `registry` must hold any component that was added by hand."""
    return Model(storage.load(path, registry or Registry()))
