"""A model as JSON and arrays, and back: its config, and each stage's name and state.

A state is saved field by field, so the stages' state classes are part of the model format.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import cattrs
from attrs import evolve, frozen
from cattrs.gen import make_dict_unstructure_fn, override

from deccal.assembly import options
from deccal.assembly.assemble import Assembly, Configured, tracker_of
from deccal.assembly.config import Keeping, Outcome, Rounds, default_tracker
from deccal.assembly.registry import OF_ROUNDS, Registry
from deccal.core.domain import Domain, Label
from deccal.core.errors import DeccalError, ModelFileError
from deccal.core.files import PathLike, replacing
from deccal.core.kinds.ordered import ORDERED
from deccal.core.outcome_kind import KindName
from deccal.core.summary import Summary
from deccal.data.coding import Coding
from deccal.models import archive, migrations
from deccal.models.contents import Contents
from deccal.models.history.files import Files, folder_of, put_aside_others, write_missing
from deccal.models.history.history import History
from deccal.models.history.ledger import Ledger
from deccal.models.migrations import Json
from deccal.models.pipeline import blank_steps, state_class_of
from deccal.models.saved_components import Carried, SavedComponent
from deccal.protocols import Fit
from deccal.report.update import Update

Pickled = tuple[bytes, Carried] | tuple[bytes, Carried, dict[str, bytes]]
"""The model file's bytes; the components that it could not name; and any rows that it must not lose."""
_IN_PICKLE = "in the pickle"
_MALFORMED = (cattrs.BaseValidationError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError)

migrations.provide_old_names()


def packed(contents: Contents, name: str, carried: Carried | None = None) -> bytes:
    """The model file's bytes. `name` is what messages call it."""
    arrays = archive.Arrays()
    writer = _writer(arrays, carried)
    manifest = {"deccal": metadata.version("deccal"), **writer.unstructure(contents)}
    del manifest["assembly"]
    manifest["domain"] = _domain_json(contents.domain)
    manifest["config"] = _config_json(contents.assembly, writer)
    return archive.packed(manifest, arrays, name)


def save(contents: Contents, path: PathLike) -> None:
    """The history is written first, so that whenever this stops, the model on disk has all its rows."""
    content = packed(contents, str(path))
    model = Path(path)
    history = contents.history or History("", False, Ledger.empty())
    has_folder = model.is_file() or (not model.exists() and model.parent.is_dir())  # a device or a pipe has none
    if has_folder:
        write_missing(history.files, history.names, model)
    with replacing(path) as file:
        file.write(content)
    if has_folder:
        put_aside_others(history.files, history.names, history.lineage, model)


def load(path: PathLike, registry: Registry) -> Contents:
    """From a model file of any format. Its history is not read until it is needed."""
    manifest, arrays = archive.unpacked(archive.read(path), str(path))
    contents = _Reader(arrays, registry, ()).contents(manifest, str(path))
    return _with_files(contents, folder=folder_of(Path(path)))


def pickled(contents: Contents) -> Pickled:
    """Without the history, but for rows that came inside a model of an earlier release and have no other home."""
    carried = Carried()
    if isinstance(contents.domain.kind, KindName):  # a plugin's kind, which need not be installed
        carried.append((contents.domain.kind, True))
    content = packed(contents, _IN_PICKLE, carried)
    history = contents.history
    if history is None or not history.lineage.startswith(migrations.INHERITED):
        return content, carried
    names = [name for name in history.parts[0].files if name in history.files.unsaved] if history.parts else []
    return content, carried, {name: history.files.content(name) for name in names}


def unpickled(state: Pickled | Mapping[str, object]) -> Contents:
    inherited = dict[str, bytes]()
    if isinstance(state, Mapping):
        arrays = archive.Arrays()
        carried = Carried()
        manifest = migrations.first_release_manifest(state, _writer(arrays, carried).unstructure)
    else:
        content, carried, *rest = state
        inherited = dict(*rest)
        manifest, arrays = archive.unpacked(content, _IN_PICKLE)
    registry = Registry()
    for name, _ in carried:
        if isinstance(name, KindName) and name not in registry.outcome_kinds:
            registry.outcome_kinds.add(name, type(name.kind))
    contents = _Reader(arrays, registry, carried).contents(manifest, _IN_PICKLE)
    return _with_files(contents, unsaved=inherited) if inherited else contents


def _with_files(contents: Contents, **changes: Any) -> Contents:
    history = contents.history
    return (
        contents
        if history is None
        else evolve(contents, history=evolve(history, files=evolve(history.files, **changes)))
    )


def _writer(arrays: archive.Arrays, carried: Carried | None) -> cattrs.Converter:
    writer = cattrs.Converter(unstruct_collection_overrides={Mapping: dict, Sequence: list})

    def fit_json(fit: Fit) -> Json:
        stages = [
            {"name": step.name, "state": writer.unstructure(step.state, state_class_of(step.stage) | None)}
            for step in fit.steps
        ]
        return {"summary": writer.unstructure(fit.summary), "stages": stages}

    writer.register_unstructure_hook_func(options.is_array, arrays.put)
    writer.register_unstructure_hook(Configured, lambda part: writer.unstructure(SavedComponent.of(part, carried)))
    writer.register_unstructure_hook(Fit, fit_json)
    # A series' move has its outcome, which may be that of one row.
    writer.register_unstructure_hook(Update, make_dict_unstructure_fn(Update, writer, moved=override(omit=True)))
    for shared in (Assembly, Domain, Files):  # these are saved once or not at all, whatever refers to them
        writer.register_unstructure_hook(shared, lambda _: None)
    return writer


def _domain_json(domain: Domain) -> Json:
    saved = {"kind": domain.kind, "dimensions": domain.dimensions, "classes": list(domain.classes)}
    if domain.labels:
        return {**saved, "labels": list(domain.labels)}
    return {**saved, "ordered": True} if domain.is_ordered else saved


def _config_json(assembly: Assembly, writer: cattrs.Converter) -> Json:
    return {
        "components": {kind: writer.unstructure(part) for kind, part in assembly.parts.items()},
        "starts": [writer.unstructure(part) for part in assembly.starts],
        "tracker": writer.unstructure(assembly.tracker),
        "stages": [writer.unstructure(each) for each in assembly.stages],
        "rounds": options.options_of(assembly.rounds),
        "outcome": options.options_of(assembly.outcome),
        "history": options.options_of(assembly.history),
        "seed": assembly.seed,
        "preset": assembly.preset,
    }


@frozen
class _Reader:
    arrays: archive.Arrays
    registry: Registry
    carried: Sequence[tuple[object, bool]]

    def contents(self, manifest: Json, name: str) -> Contents:
        try:
            return self._contents(migrations.upgraded(manifest, self.arrays, self._component))
        except DeccalError:
            raise
        except _MALFORMED as error:
            raise ModelFileError(f"The model {name} does not follow its format: {error}. Fit it again.") from error

    def _contents(self, manifest: Json) -> Contents:
        saved = manifest["domain"]
        domain = Domain(
            ORDERED if saved.get("ordered") else self.registry.outcome_kinds.named(saved["kind"]),
            int(saved["dimensions"]),
            tuple(map(_label, saved["classes"])),
            tuple(map(_label, saved.get("labels", ()))),
        )
        assembly = self._assembly(manifest["config"], domain)
        reader = _plain_reader()
        reader.register_structure_hook_func(options.is_array, self.arrays.get)
        reader.register_structure_hook(Configured, lambda saved, _: self._component(saved))
        reader.register_structure_hook(Assembly, lambda *_: assembly)
        reader.register_structure_hook(Domain, lambda *_: domain)
        reader.register_structure_hook(Files, lambda *_: Files())
        reader.register_structure_hook(Fit, partial(_fit, assembly, reader))
        contents = reader.structure({**manifest, "assembly": None}, Contents)
        contents = migrations.with_kept_rows(contents, manifest, self.arrays)
        live = contents.live
        if live is None:
            return contents
        return contents.with_state("tracking", evolve(live, track=live.track.migrated(live.tracker)))

    def _assembly(self, config: Json, domain: Domain) -> Assembly:
        def part(saved: Json) -> Configured:
            made = self._component(saved)
            _saved(saved).warn_of_other_version(made)
            return made

        # A model that was saved with no tracker gets the default one, if the registry has that.
        tracker: Configured | None
        if config["tracker"]:
            tracker = part(config["tracker"])
        else:
            tracker = tracker_of({"name": default_tracker()}, domain.kind, self.registry, is_asked_for=False)
        return Assembly(
            domain.kind,
            {kind: part(config["components"][kind]) for kind in OF_ROUNDS},
            [part(each) for each in config["starts"]],
            options.build(Rounds, config["rounds"], "rounds"),
            options.build(Outcome, config["outcome"], "outcome"),
            int(config["seed"]),
            config["preset"],
            tracker,
            tuple(each if isinstance(each, str) else part(each) for each in config["stages"]),
            _PLAIN.structure(config.get("history", {}), Keeping),
        )

    def _component(self, saved: Json) -> Configured:
        return _saved(saved).made(self.registry, self.carried)


def _fit(assembly: Assembly, reader: cattrs.Converter, saved: Json, _: object) -> Fit:
    blank = {step.name: step for step in blank_steps(assembly)}
    steps = []
    for each in saved["stages"]:
        step = blank[each["name"]]
        steps.append(evolve(step, state=reader.structure(each["state"], state_class_of(step.stage) | None)))
    fit = Fit(reader.structure(saved["summary"], Summary), tuple(steps))
    if fit.find(Coding) is None:
        raise ValueError("a fit has no coding")
    return fit


def _plain_reader() -> cattrs.Converter:
    reader = cattrs.Converter()
    reader.register_structure_hook_func(lambda hint: hint is object, lambda value, _: value)
    return reader


_PLAIN = _plain_reader()


def _saved(saved: Json) -> SavedComponent:
    return _PLAIN.structure(saved, SavedComponent)


def _label(value: object) -> Label:
    if not isinstance(value, str | int | float):
        raise TypeError(f"{value!r} is no label")
    return value
