"""A model as its record of names, options and arrays, and back."""

import inspect
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata
from typing import cast

import cattrs
from attrs import evolve

from deccal.assembly import options
from deccal.assembly.assemble import Assembly, Configured, configured, tracker_of
from deccal.assembly.config import Outcome, Rounds, default_tracker
from deccal.assembly.registry import OF_ROUNDS, Origin, Registry
from deccal.core.domain import Domain
from deccal.core.errors import DeccalError, ModelFileError, PluginError, warn
from deccal.models import archive, migrations, record
from deccal.models.contents import Contents
from deccal.models.fitting.fitted import Fitted
from deccal.models.fitting.started import Started
from deccal.models.record import copied

Carried = list[tuple[object, bool]]
"""Components that no installed plugin can make again. A pickle carries them as objects, each with whether it
was registered; a file cannot."""
_CARRIED = "carried as"  # no option is named so


def packed(contents: Contents, name: str, carried: Carried | None = None) -> bytes:
    """The model file's bytes. `name` is what messages call it."""
    arrays = archive.Arrays()
    manifest = record.converter(arrays.put, arrays.get).unstructure(record_of(contents, carried))
    return archive.packed(manifest, arrays, name)


def unpacked(content: bytes, name: str, registry: Registry, carried: Sequence[tuple[object, bool]] = ()) -> Contents:
    manifest, arrays = archive.unpacked(content, name)
    try:
        model = record.converter(arrays.put, arrays.get).structure(manifest, record.Model)
        return migrations.upgraded(contents_from(model, registry, carried), cast(int, manifest["format"]))
    except DeccalError:
        raise
    except (cattrs.BaseValidationError, LookupError, ValueError, TypeError) as error:
        raise ModelFileError(f"The model {name} does not follow its format: {error}. Fit it again.") from error


def from_first_release(contents: Contents) -> Contents:
    """From what its pickles hold, whose fields have the names that the record copies."""
    carried = Carried()
    return migrations.upgraded(contents_from(record_of(contents, carried), Registry(), carried), 1)


def record_of(contents: Contents, carried: Carried | None) -> record.Model:
    def component(part: Configured) -> record.Component:
        if carried is None:
            return _saved_part(part)
        with suppress(ModelFileError):
            if part.origin and part.origin.distribution:
                return _saved_part(part)
        carried.append((part.component, part.origin is not None))
        return record.Component(part.name, {_CARRIED: len(carried) - 1}, record.Origin())

    def fit(each: Fitted) -> record.Fit:
        members = [each.started, *each.started.peers] if each.started else []
        starts = [copied(member, record.Start, component=component(member.part)) for member in members]
        return copied(each, record.Fit, start=starts[0] if starts else None, peers=tuple(starts[1:]))

    assembly = contents.pooled.assembly
    config = record.Config(
        {kind: component(part) for kind, part in assembly.parts.items()},
        [component(part) for part in assembly.starts],
        options.options_of(assembly.rounds),
        options.options_of(assembly.outcome),
        assembly.seed,
        assembly.preset,
        component(tracker) if (tracker := getattr(assembly, "tracker", None)) else None,  # old pickles have none
    )
    by = None if contents.by is None else {key: fit(each) for key, each in contents.by.items()}
    head = {"deccal": metadata.version("deccal"), "domain": copied(contents.pooled.domain, record.Domain)}
    return copied(contents, record.Model, **head, config=config, pooled=fit(contents.pooled), by=by)


def contents_from(model: record.Model, registry: Registry, carried: Sequence[tuple[object, bool]]) -> Contents:
    def part(kind: str, saved: record.Component) -> Configured:
        if not isinstance(place := saved.options.get(_CARRIED), int):
            return _part(kind, saved, registry)
        return Configured(kind, saved.name, carried[place][0], Origin() if carried[place][1] else None)

    def fit(saved: record.Fit) -> Fitted:
        peers = tuple(copied(each, Started, part=part("start", each.component)) for each in saved.peers)
        started = saved.start and copied(saved.start, Started, part=part("start", saved.start.component), peers=peers)
        return copied(saved, Fitted, assembly=assembly, domain=copied(model.domain, Domain), started=started)

    config = model.config
    assembly = Assembly(
        model.domain.kind,
        {kind: part(kind, config.components[kind]) for kind in OF_ROUNDS},
        [part("start", each) for each in config.starts],
        options.build(Rounds, config.rounds, "rounds"),
        options.build(Outcome, config.outcome, "outcome"),
        config.seed,
        config.preset,
        part("tracker", config.tracker) if config.tracker else tracker_of({"name": default_tracker()}, registry),
    )
    _compare_versions(config, assembly)
    by = None if model.by is None else {key: fit(each) for key, each in model.by.items()}
    contents = copied(model, Contents, pooled=fit(model.pooled), by=by)
    if contents.live is None or assembly.tracker is None:
        return contents
    return evolve(contents, live=evolve(contents.live, track=contents.live.track.migrated(assembly.tracker)))


def _saved_part(part: Configured) -> record.Component:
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
    return record.Component(part.name, given, copied(part.origin, record.Origin))


def _part(kind: str, saved: record.Component, registry: Registry) -> Configured:
    if saved.name not in registry.tables[kind]:
        remedy = f"Install the distribution {saved.origin.distribution} (it was version {saved.origin.version})."
        if not saved.origin.distribution:
            remedy = "It was added to a registry by hand: add it again, and pass that registry to deccal.load."
        for failure in registry.failures:
            if failure.origin.distribution == saved.origin.distribution:
                remedy = f"Its plugin {failure.origin} is installed, but failed to load: {failure.error}"
        raise PluginError(f"The model needs the {kind.replace('_', ' ')} {saved.name!r}. {remedy}")
    return configured(kind, {**saved.options, "name": saved.name}, registry)


def _compare_versions(config: record.Config, assembly: Assembly) -> None:
    """deccal answers for its own old models; nobody promises that for another distribution's."""
    pairs = [(config.components[kind], part) for kind, part in assembly.parts.items()]
    pairs += [(config.tracker, assembly.tracker)] if config.tracker and assembly.tracker else []
    for saved, part in [*pairs, *zip(config.starts, assembly.starts, strict=True)]:
        now = part.origin or Origin()
        if saved.origin.distribution not in ("", "deccal") and copied(saved.origin, Origin) != now:
            warn(
                f"The model's {part} came from {saved.origin.distribution} {saved.origin.version}, and now comes from "
                f"{now} {now.version}. Predictions may differ.",
                code="plugin-version",
            )
