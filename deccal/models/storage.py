"""A model as names, options and arrays, and back. The fields of the classes stored here are the format."""

import inspect
import typing
from collections.abc import Mapping
from importlib import metadata

import cattrs
import numpy as np
from attrs import frozen

from deccal.assembly import options
from deccal.assembly.assemble import Assembly, Configured, configured
from deccal.assembly.config import Outcome, Rounds
from deccal.assembly.registry import PROTOCOLS, Origin, Registry
from deccal.base.arrays import Array
from deccal.base.errors import DeccalError, ModelFileError, PluginError, warn
from deccal.base.files import PathLike
from deccal.fitting.extra import Extra
from deccal.fitting.fitted import Fitted, Stage
from deccal.fitting.started import Started
from deccal.fitting.summary import Summary
from deccal.models import archive
from deccal.models.contents import Contents
from deccal.models.fingerprint import Fingerprint
from deccal.values.domain import Domain, Label
from deccal.values.support import Support


@frozen
class _Component:
    name: str
    options: dict[str, object]
    origin: Origin


@frozen
class _Start:
    component: _Component
    state: dict[str, Array]
    shifts: bool
    scales: bool


@frozen
class _Fit:
    summary: Summary
    start: _Start | None
    support: Support | None
    reach: Array | None
    extra: Extra
    embedding: dict[str, Array] | None
    stages: tuple[Stage, ...]
    probes: Array | None


@frozen
class _Config:
    components: dict[str, _Component]
    starts: list[_Component]
    rounds: dict[str, object]
    outcome: dict[str, object]
    seed: int
    preset: str | None


@frozen
class _Model:
    deccal: str
    domain: Domain
    config: _Config
    columns: dict[str, object]
    context: tuple[str, ...]
    layout: dict[str, tuple[str, ...]]
    mix: Array | None
    fingerprint: Fingerprint
    pooled: _Fit
    by: dict[str, _Fit] | None


def save(contents: Contents, path: PathLike) -> None:
    assembly = contents.pooled.assembly
    config = _Config(
        {kind: _saved_part(part) for kind, part in assembly.parts.items()},
        [_saved_part(part) for part in assembly.starts],
        options.options_of(assembly.rounds),
        options.options_of(assembly.outcome),
        assembly.seed,
        assembly.preset,
    )
    model = _Model(
        metadata.version("deccal"),
        contents.pooled.domain,
        config,
        dict(contents.columns),
        contents.context,
        dict(contents.layout),
        contents.mix,
        contents.fingerprint,
        _saved_fit(contents.pooled),
        None if contents.by is None else {key: _saved_fit(fit) for key, fit in contents.by.items()},
    )
    arrays = archive.Arrays()
    archive.write(path, _converter(arrays).unstructure(model), arrays)


def load(path: PathLike, registry: Registry) -> Contents:
    manifest, arrays = archive.read(path)
    try:
        model = _converter(arrays).structure(manifest, _Model)
        config = model.config
        assembly = Assembly(
            model.domain.kind,
            {kind: _part(kind, config.components[kind], registry) for kind in PROTOCOLS if kind != "start"},
            [_part("start", each, registry) for each in config.starts],
            options.build(Rounds, config.rounds, "rounds"),
            options.build(Outcome, config.outcome, "outcome"),
            config.seed,
            config.preset,
        )
    except DeccalError:
        raise
    except (cattrs.BaseValidationError, LookupError, ValueError, TypeError) as error:
        raise ModelFileError(f"The model {path} does not follow its format: {error}. Fit it again.") from error
    _compare_versions(config, assembly)

    def fit_of(fit: _Fit) -> Fitted:
        start = fit.start
        started = (
            None
            if start is None
            else Started(_part("start", start.component, registry), start.state, start.shifts, start.scales)
        )
        learnt = (fit.support, fit.reach, fit.extra, fit.embedding, fit.stages, fit.probes)
        return Fitted(assembly, model.domain, fit.summary, started, *learnt)

    by = None if model.by is None else {key: fit_of(fit) for key, fit in model.by.items()}
    return Contents(fit_of(model.pooled), by, model.context, model.mix, model.fingerprint, model.layout, model.columns)


def _saved_fit(fit: Fitted) -> _Fit:
    started = fit.started
    start = (
        None
        if started is None
        else _Start(_saved_part(started.part), dict(started.state), started.shifts, started.scales)
    )
    embedding = None if fit.embedding is None else dict(fit.embedding)
    return _Fit(fit.summary, start, fit.support, fit.reach, fit.extra, embedding, fit.stages, fit.probes)


def _saved_part(part: Configured) -> _Component:
    if part.origin is None:
        raise ModelFileError(
            f"The {part} was passed as an object, and a model file holds names, not code. Add its class to a "
            "deccal.Registry(), and pass that as `registry` to both calibrate and load."
        )
    try:
        given = {key: options.plain(value) for key, value in options.options_of(part.component).items()}
        if unsaved := sorted(set(inspect.signature(type(part.component)).parameters) - set(given)):
            raise TypeError(f"its constructor takes {unsaved[0]!r}, which is not a field")
    except (TypeError, ValueError) as error:
        raise ModelFileError(
            f"The options of the {part} cannot be saved: {error}. Make them attrs fields of numbers, text or lists."
        ) from error
    return _Component(part.name, given, part.origin)


def _part(kind: str, saved: _Component, registry: Registry) -> Configured:
    if saved.name not in registry.tables[kind]:
        remedy = f"Install the distribution {saved.origin.distribution} (it was version {saved.origin.version})."
        if not saved.origin.distribution:
            remedy = "It was added to a registry by hand: add it again, and pass that registry to deccal.load."
        for failure in registry.failures:
            if failure.origin.distribution == saved.origin.distribution:
                remedy = f"Its plugin {failure.origin} is installed, but failed to load: {failure.error}"
        raise PluginError(f"The model needs the {kind.replace('_', ' ')} {saved.name!r}. {remedy}")
    return configured(kind, {**saved.options, "name": saved.name}, registry)


def _compare_versions(config: _Config, assembly: Assembly) -> None:
    """deccal answers for its own old models; nobody promises that for another distribution's."""
    pairs = [(config.components[kind], part) for kind, part in assembly.parts.items()]
    for saved, part in [*pairs, *zip(config.starts, assembly.starts, strict=True)]:
        now = part.origin or Origin()
        if saved.origin.distribution not in ("", "deccal") and saved.origin != now:
            warn(
                f"The model's {part} came from {saved.origin} {saved.origin.version}, and now comes from "
                f"{now} {now.version}. Predictions may differ."
            )


def _is_array(hint: object) -> bool:
    return hint is np.ndarray or hint == Array or typing.get_origin(hint) in (np.ndarray, np.typing.NDArray)


def _label(value: object, _: object) -> Label:
    if not isinstance(value, str | int | float):
        raise TypeError(f"{value!r} is no label")
    return value


def _converter(arrays: archive.Arrays) -> cattrs.Converter:
    converter = cattrs.Converter(unstruct_collection_overrides={Mapping: dict})
    converter.register_unstructure_hook_func(_is_array, arrays.put)
    converter.register_structure_hook_func(_is_array, arrays.get)
    converter.register_structure_hook_func(lambda hint: hint is object, lambda value, _: value)
    converter.register_structure_hook_func(lambda hint: hint == Label, _label)
    return converter
