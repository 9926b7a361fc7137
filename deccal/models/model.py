"""A calibrated model."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeVar, cast

from attrs import evolve, field, frozen
from numpy.typing import ArrayLike

from deccal.assembly.config import ConfigLike
from deccal.assembly.options import options_of
from deccal.assembly.registry import Registry
from deccal.core import inputs
from deccal.core.arrays import Array
from deccal.core.domain import Label
from deccal.core.errors import InputError, listed
from deccal.core.files import PathLike, replacing
from deccal.core.progress import Progress
from deccal.data.batch import in_memory, layout_of, read_batch, read_key, require_forecast
from deccal.data.context import as_categories
from deccal.data.rows import InMemory
from deccal.deciding.losses import Loss
from deccal.evaluation.monitoring.monitor import Monitor
from deccal.evaluation.monitoring.state import cleared
from deccal.evaluation.monitoring.times import style_of
from deccal.forecasts.calibrated import Calibrated
from deccal.forecasts.forecast import Forecast
from deccal.models import archive, migrations, storage
from deccal.models.checking import audit_model, audit_totals
from deccal.models.contents import Contents
from deccal.models.prevalence import estimated_mix, stated_mix
from deccal.models.repair import RowFits, read_known, repair_of
from deccal.models.strangers import warn_of_strangers
from deccal.models.updating import updated
from deccal.models.watching import monitor_of
from deccal.report import sentences
from deccal.report.report import Report
from deccal.report.summary import Summary
from deccal.report.update import Update

_Class = TypeVar("_Class", bound=Label)
migrations.provide_old_names()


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
        parts = {
            **assembly.parts,
            "start": assembly.starts[0],
            **({"tracker": assembly.tracker} if assembly.tracker else {}),
        }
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
        series: object = None,
        time: object = None,
        origin: object = None,
        prevalence: Mapping[_Class, float] | Literal["estimate"] | None = None,
    ) -> Forecast:
        """The calibrated forecast.

        Pass `context`, `by` and `series` if the model was calibrated with them. `time` and `origin` give each
        row's horizon: without `origin` it is the last time learnt, and without `time` the horizons are pooled.
        `prevalence` is the new rows' class mix, as `{class: share}` or `"estimate"`, if it has changed.
        """
        require_forecast(forecast, {"context": context, "by": by, "series": series, "time": time, "origin": origin})
        self._require_like_calibration(forecast, by, series)
        context = self._as_fitted(context)
        keys = None if by is None else read_key(by, len(forecast), "by")
        repair = RowFits.of(
            self._contents, forecast, read_known(self._contents, len(forecast), context, series, time, origin), keys
        )
        warn_of_strangers(forecast, repair, keys)
        if prevalence is not None:
            repair = evolve(repair, odds=self._odds(Calibrated(forecast, repair), prevalence))
        return Calibrated(forecast, repair)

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
        series: object = None,
        origin: object = None,
        censored: object = None,
        prevalence: Mapping[_Class, float] | Literal["estimate"] | None = None,
        total: ArrayLike | None = None,
        config: ConfigLike = None,
        registry: Registry | None = None,
        progress: Progress | None = None,
    ) -> Report:
        """Audit the calibrated forecast on new rows. The report's `before` is the raw forecast's.

        The audit uses the model's own components, unless `config` names others. With `total`, it is of the sums of
        each path's first periods, and a loss's columns are read in the first.
        """
        require_forecast(forecast, {"context": context, "outcomes": outcomes})  # while it has its pandas index
        context = self._as_fitted(context)
        cases = read_batch(
            forecast,
            outcomes,
            context=context,
            weights=weights,
            time=time,
            groups=groups,
            by=by,
            series=series,
            origin=origin,
            censored=censored,
        )
        calibrated = self.predict(
            forecast,
            context=context if self._contents.context else None,
            by=None if self._contents.by is None else by,
            series=None if self._contents.pooled.coding.series is None else series,
            time=time,
            origin=origin,
            prevalence=prevalence,
        )
        whole, known = evolve(cases, forecast=calibrated, before=forecast), registry or Registry()
        if total is not None:
            return audit_totals(self._contents, whole, total, losses, config, known, progress)
        odds = repair_of(calibrated).odds
        return audit_model(self._contents, in_memory(cases), losses, odds, config, known, progress, whole)

    def update(
        self,
        forecast: Forecast,
        outcomes: object,
        *,
        time: object,
        origin: object = None,
        series: object = None,
        context: object = None,
        by: object = None,
        weights: object = None,
        censored: object = None,
    ) -> "Model":
        """A new model that has also learnt from these raw forecasts and their outcomes. This one stays as it is.

        Each row is judged as it was issued, at its `origin`; without one, that is the last time learnt. Rows that
        the model has had are skipped. The new model's `last_update` says what was learnt.
        """
        if time is None:
            raise InputError("An update needs each row's time. Give it, as numbers or dates.", role="time")
        require_forecast(forecast, {"context": context, "outcomes": outcomes})  # while it has its pandas index
        self._require_like_calibration(forecast, by, series)
        roles = {"weights": weights, "time": time, "by": by, "series": series, "origin": origin, "censored": censored}
        cases = read_batch(forecast, outcomes, context=self._as_fitted(context), **roles)
        return Model(updated(self._contents, InMemory.of([cases]), cases, style_of(time)))

    @property
    def last_update(self) -> Update | None:
        """What the latest update learnt; None if there has been none."""
        return None if self._contents.live is None else self._contents.live.last

    @property
    def monitor(self) -> Monitor:
        """As `deccal.monitor`, of the calibrated forecasts as they were issued, over all updates.

        An alarm stays until it is cleared.
        """
        return Monitor.of(monitor_of(self._contents))

    def clear_alarm(self) -> "Model":
        """A new model whose monitor starts afresh. It predicts as this one does."""
        state = self._contents.monitor
        return Model(evolve(self._contents, monitor=state and cleared(state)))

    def save(self, path: PathLike) -> None:
        """Write the model to one file, which `deccal.load` opens."""
        content = storage.packed(self._contents, str(path))
        with replacing(path) as file:
            file.write(content)

    def __getstate__(self) -> tuple[bytes, storage.Carried]:
        carried = storage.Carried()
        content = storage.packed(self._contents, "in the pickle", carried)
        return content, carried

    def __setstate__(self, state: tuple[bytes, storage.Carried] | dict[str, object]) -> None:
        if isinstance(state, dict):
            contents = storage.from_first_release(cast(Contents, state["_contents"]))
        else:
            contents = storage.unpacked(state[0], "in the pickle", Registry(), state[1])
        object.__setattr__(self, "_contents", contents)

    def __repr__(self) -> str:
        refitted = any(each.changed for each in self.summaries.values())
        lines = [f"deccal.Model for {self._contents.pooled.domain}", *sentences.fit(self.summary, refitted)]
        if self._contents.context:
            lines.append(f"Context: {listed(self._contents.context)}.")
        if (series := self._contents.pooled.coding.series) is not None:
            lines.append(f"Series: {len(series.keys):,}.")
        if self._contents.by is not None:
            lines.append(f"Fits of their own, beside the pooled fit above: {listed(self._contents.by)}.")
        if self._contents.monitor and self._contents.monitor.alarm:
            lines.append(repr(self.monitor))
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        from deccal.report.page import model_html

        return model_html(str(self._contents.pooled.domain), self.summary, self.summaries)

    def _as_fitted(self, context: object) -> object:
        pooled = self._contents.pooled
        return as_categories(context, [*pooled.coding.categorical, *(each.name for each in pooled.extra.categorical)])

    def _require_like_calibration(self, forecast: Forecast, by: object, series: object) -> None:
        for what, names in layout_of(forecast, by, series).items():
            inputs.require_order(names, self._contents.layout.get(what, ()), f"of {what} here and at calibration")
        if isinstance(forecast, Calibrated) and repair_of(forecast).fits[0] is self._contents.pooled:
            raise InputError("This forecast has been calibrated by this model already. Pass the raw forecast.")

    def _odds(self, calibrated: Calibrated, prevalence: Mapping[_Class, float] | Literal["estimate"]) -> Array:
        mix = self._contents.mix
        if mix is None:
            raise InputError("prevalence is a mix of classes, and this model is not for classes. Leave it out.")
        if isinstance(prevalence, str) and prevalence == "estimate":
            present = calibrated.probabilities()[~calibrated.missing]
            return estimated_mix(present[:, repair_of(calibrated).order], mix) / mix
        return stated_mix(cast(Mapping[object, float], prevalence), self._contents.pooled.domain) / mix


def contents_of(model: Model) -> Contents:
    return model._contents


def load(path: PathLike, *, registry: Registry | None = None) -> Model:
    """Open a saved model. `registry` must hold any component that was added by hand."""
    return Model(storage.unpacked(archive.read(path), str(path), registry or Registry()))
