"""A calibrated model."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeVar, Unpack, cast

from attrs import evolve, field, frozen
from numpy.typing import ArrayLike

from deccal.assembly.assemble import Configured
from deccal.assembly.config import ConfigLike
from deccal.assembly.options import options_of
from deccal.assembly.registry import Registry
from deccal.core import inputs
from deccal.core.arrays import Array
from deccal.core.domain import Label
from deccal.core.errors import InputError, listed
from deccal.core.files import PathLike
from deccal.core.progress import Progress
from deccal.core.summary import Summary
from deccal.data.batch import Batch, in_memory
from deccal.data.context import as_categories
from deccal.data.reading import layout_of, read_batch, require_forecast, require_roles
from deccal.data.roles import KnownRoles, Roles
from deccal.data.rows import InMemory
from deccal.deciding.losses import Loss
from deccal.evaluation.monitoring.monitor import Monitor
from deccal.evaluation.monitoring.state import cleared
from deccal.evaluation.monitoring.times import style_of
from deccal.forecasts.calibrated import Calibrated
from deccal.forecasts.forecast import Forecast
from deccal.models import storage
from deccal.models.checking import audit_model, audit_totals
from deccal.models.contents import Contents
from deccal.models.prevalence import estimated_mix, stated_mix
from deccal.models.serving import Served, read_for, repair_of, with_order
from deccal.models.undoing import undone
from deccal.models.unseen import warn_of_unseen_values
from deccal.models.updating import updated
from deccal.models.watching import monitor_of
from deccal.report import sentences
from deccal.report.report import Report
from deccal.report.update import Update

_Class = TypeVar("_Class", bound=Label)


@frozen(eq=False, repr=False)
class Model:
    """What `deccal.calibrate` learnt. It repairs new forecasts from the same source."""

    _contents: Contents = field(alias="contents")

    @property
    def summary(self) -> Summary:
        """What was chosen, what it gained on held-out rows, and why the rounds stopped."""
        return self._contents.fit.summary

    @property
    def summaries(self) -> Mapping[str, Summary]:
        """The summary for each value of `by` that has a fit of its own."""
        return {key: fit.summary for key, fit in (self._contents.by or {}).items()}

    @property
    def classes(self) -> tuple[Label, ...] | None:
        """The classes; None for numbers and vectors."""
        return self._contents.domain.classes or None

    @property
    def ordered(self) -> bool:
        """Whether the classes rise in the order of `classes`."""
        return self._contents.domain.is_ordered

    @property
    def labels(self) -> tuple[Label, ...] | None:
        """The labels of label sets; None for other outcomes."""
        return self._contents.domain.labels or None

    @property
    def prevalence(self) -> Mapping[Label, float] | None:
        """Each class's share of the calibration rows."""
        mix = self._contents.mix
        return None if mix is None else dict(zip(self.classes or (), mix.tolist(), strict=True))

    @property
    def config(self) -> Mapping[str, object]:
        """The config, with every default filled in."""
        assembly = self._contents.assembly
        parts = {**assembly.parts, "start": assembly.starts[0]}
        if assembly.tracker is not None:
            parts["tracker"] = assembly.tracker
        tables = {kind: _table_of(part) for kind, part in parts.items()}
        if len(assembly.starts) > 1:
            tables["start"] = {"name": [part.name for part in assembly.starts]}
        tables["stages"] = [each if isinstance(each, str) else _table_of(each) for each in assembly.stages]
        engine = {"rounds": options_of(assembly.rounds), "outcome": options_of(assembly.outcome)}
        engine["history"] = options_of(assembly.history)
        return {"preset": assembly.preset, "seed": assembly.seed, **tables, **engine}

    def predict(
        self,
        forecast: Forecast,
        *,
        prevalence: Mapping[_Class, float] | Literal["estimate"] | None = None,
        **roles: Unpack[KnownRoles],
    ) -> Forecast:
        """The calibrated forecast.

        Args:
            forecast: A raw forecast of n new rows, from the source that the model was calibrated on.
            prevalence: The new rows' class mix, as `{class: share}` or `"estimate"`, if it has changed.
            **roles: `context`, `by` and `series`, if the model was calibrated with them. `time` and `origin` give each
                row's horizon: without `origin` it is the last time learnt, and without `time` the horizons are pooled.

        Examples:
            >>> import deccal
            >>> model = deccal.calibrate(deccal.Point(range(100)), range(5, 105))
            >>> model.predict(deccal.Point([12, 18])).decide(deccal.loss("newsvendor", under=4, over=1)).tolist()
            [17.0, 23.0]
        """
        require_roles(roles, KnownRoles)
        require_forecast(forecast, dict(roles))
        self._require_like_calibration(forecast, roles)
        roles["context"] = self._as_fitted(roles.get("context"))
        forecast = with_order(self._contents.domain, forecast)
        served = Served.of(self._contents, read_for(self._contents, forecast, roles))
        warn_of_unseen_values(served)
        if prevalence is not None:
            served = evolve(served, odds=self._odds(Calibrated(forecast, served), prevalence))
        return Calibrated(forecast, served)

    def audit(
        self,
        forecast: Forecast,
        outcomes: object,
        losses: Loss | Sequence[Loss] = (),
        *,
        prevalence: Mapping[_Class, float] | Literal["estimate"] | None = None,
        total: ArrayLike | None = None,
        config: ConfigLike = None,
        registry: Registry | None = None,
        progress: Progress | None = None,
        **roles: Unpack[Roles],
    ) -> Report:
        """Audit the calibrated forecast on new rows. The report's `before` is the raw forecast's.

        Args:
            forecast: The raw forecast of n rows that the model has not learnt from.
            outcomes: What happened: (n,) numbers or labels, or (n, d) vectors.
            losses: The decision makers to report on; by default, some usual ones.
            prevalence: As for `predict`.
            total: Audit the sums of so many first periods of each path. A loss's columns are read in the first.
            config: Components to use in place of the model's own.
            registry: Where the config's names are looked up.
            progress: Called with a few words at each step.
            **roles: As for `deccal.calibrate`.

        Examples:
            >>> import deccal
            >>> model = deccal.calibrate(deccal.Point(range(100)), range(5, 105))
            >>> model.audit(deccal.Point(range(100)), range(25, 125)).verdict
            'miscalibrated'
        """
        contents = self._contents
        batch = self._past_rows(forecast, outcomes, roles)
        is_used = {"context": bool(contents.context), "by": contents.by is not None}
        is_used["series"] = contents.coding.series is not None
        known = {name: each for name, each in roles.items() if name in KnownRoles.__annotations__}
        known = {name: each for name, each in known.items() if is_used.get(name, True)}
        calibrated = self.predict(forecast, prevalence=prevalence, **cast(KnownRoles, known))
        whole = evolve(batch, forecast=calibrated, before=with_order(contents.domain, forecast))
        registry = registry or Registry()
        if total is not None:
            return audit_totals(contents, whole, total, losses, config, registry, progress)
        odds = repair_of(calibrated).odds
        return audit_model(contents, in_memory(batch), losses, odds, config, registry, progress, whole)

    def update(self, forecast: Forecast, outcomes: object, **roles: Unpack[Roles]) -> "Model":
        """A new model that has also learnt from these raw forecasts and their outcomes. This one stays as it is.

        Each row is judged as it was issued, at its `origin`; without one, that is the last time learnt. Rows that
        the model has had are skipped, and corrected or late ones count as if they had come on time. The new model's
        `last_update` says what was learnt, and which series' orders that moved most.

        Args:
            forecast: The raw forecast of n rows.
            outcomes: What happened: (n,) numbers or labels, or (n, d) vectors.
            **roles: As for `deccal.calibrate`, but for `groups`. `time` is needed.

        Examples:
            >>> import deccal
            >>> model = deccal.calibrate(deccal.Point(range(100)), range(5, 105))
            >>> model.update(deccal.Point([12, 18]), [25, 31], time=[1, 2]).last_update.rows
            2
        """
        require_roles(roles, Roles, without=["groups"])
        if roles.get("time") is None:
            raise InputError("An update needs each row's time. Give it, as numbers or dates.", role="time")
        batch = self._past_rows(forecast, outcomes, roles)
        self._require_like_calibration(forecast, roles)
        return Model(updated(self._contents, InMemory.of([batch]), batch, style_of(roles["time"]), with_moves=True))

    def undo(self) -> "Model":
        """A new model, as if the last update that learnt anything had never come. It needs the history."""
        return Model(undone(self._contents))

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
        """Write the model to a file, which `deccal.load` opens, and its history to a folder beside it.

        The folder has the file's name and `.history`. It holds the rows, and the file holds none.
        """
        storage.save(self._contents, path)

    def __deepcopy__(self, _: object) -> "Model":
        """A model never changes, and a copy through a pickle would lack the history."""
        return self

    def __copy__(self) -> "Model":
        return self

    def __getstate__(self) -> storage.Pickled:
        return storage.pickled(self._contents)

    def __setstate__(self, state: storage.Pickled) -> None:
        object.__setattr__(self, "_contents", storage.unpickled(state))

    def __repr__(self) -> str:
        refitted = any(each.changed for each in self.summaries.values())
        lines = [f"deccal.Model for {self._contents.domain}", *sentences.fit(self.summary, refitted)]
        if self.ordered:
            lines.append(f"From lowest to highest: {listed(self._contents.domain.classes)}.")
        if self._contents.context:
            lines.append(f"Context: {listed(self._contents.context)}.")
        if self._contents.coding.series is not None:
            lines.append(f"Series: {self._contents.coding.series_count:,}.")
        if self._contents.by is not None:
            lines.append(f"Fits of their own, beside the pooled fit above: {listed(self._contents.by)}.")
        if self._contents.monitor and self._contents.monitor.alarm:
            lines.append(repr(self.monitor))
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        from deccal.report.page import model_html

        return model_html(str(self._contents.domain), self.summary, self.summaries)

    def _past_rows(self, forecast: Forecast, outcomes: object, roles: Roles) -> Batch:
        context = roles.get("context")
        require_forecast(forecast, {"context": context, "outcomes": outcomes})  # while it has its pandas index
        as_fitted: Roles = {**roles, "context": self._as_fitted(context)}
        return read_batch(forecast, outcomes, **as_fitted)

    def _as_fitted(self, context: object) -> object:
        return as_categories(context, self._contents.coding.categorical)

    def _require_like_calibration(self, forecast: Forecast, roles: KnownRoles) -> None:
        for what, names in layout_of(forecast, roles.get("by"), roles.get("series")).items():
            inputs.require_order(names, self._contents.layout.get(what, ()), f"of {what} here and at calibration")
        if isinstance(forecast, Calibrated) and repair_of(forecast).contents.fit.summary is self.summary:
            raise InputError("This forecast has been calibrated by this model already. Pass the raw forecast.")

    def _odds(self, calibrated: Calibrated, prevalence: Mapping[_Class, float] | Literal["estimate"]) -> Array:
        mix = self._contents.mix
        if mix is None:
            raise InputError("prevalence is a mix of classes, and this model is not for classes. Leave it out.")
        if isinstance(prevalence, str) and prevalence == "estimate":
            present = calibrated.probabilities()[~calibrated.missing]
            return estimated_mix(present[:, repair_of(calibrated).order], mix) / mix
        return stated_mix(cast(Mapping[object, float], prevalence), self._contents.domain) / mix


def _table_of(part: Configured) -> object:
    """As a config names it."""
    return {"name": part.name, **options_of(part.component)} if part.origin else part.component


def contents_of(model: Model) -> Contents:
    return model._contents


def load(path: PathLike, *, registry: Registry | None = None) -> Model:
    """Open a model that any release has saved.

    Args:
        path: The file that `Model.save` or `deccal fit` wrote.
        registry: It must hold any component that was added by hand.

    Examples:
        >>> model = deccal.load("demand.deccal")  # doctest: +SKIP
    """
    return Model(storage.load(path, registry or Registry()))
