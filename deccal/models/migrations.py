"""Opening what earlier releases stored. Each model becomes the JSON of today's format, which is all that others know.

Formats 1 and 2 had one fixed layout for a fit, whose parts are now the states of stages. The first release's pickles
name its classes, and later ones hold the model file's bytes.
"""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

import attrs
import numpy as np

from deccal.assembly.assemble import Configured
from deccal.assembly.config import Outcome, default_stages
from deccal.core.atoms import Atoms
from deccal.data.batch import Batch, in_memory
from deccal.data.censoring import as_seen
from deccal.forecasts.piece import Mixture
from deccal.models.archive import Arrays
from deccal.models.contents import Contents
from deccal.models.history.index import Index
from deccal.models.stages.extrapolation import Extrapolation
from deccal.models.stages.support import allowed_breaches
from deccal.models.stages.tracking.breaches import COUNTS
from deccal.protocols import SeesRows

Json = dict[str, Any]
ComponentOf = Callable[[Json], Configured]

INHERITED = "old"
"""How the lineage of a history begins, if its model is from before there were histories."""
_FIT_STAGES = ("start", "series", "rounds", "paths", "horizons", "extrapolation", "gate", "support", "coding", "screen")
_MOVED = {
    "deccal.assembly.assemble": ["Part"],
    "deccal.engine.context": ["Categorical", "Extra", "Numeric"],
    "deccal.engine.fitted": ["Fitted", "Started"],
    "deccal.engine.summary": ["RoundRecord", "Summary", "Trial"],
    "deccal.protocols.kernel": ["_Span"],
    "deccal.values": [],
    "deccal.values.domain": ["Domain"],
    "deccal.values.support": ["Support"],
}


def upgraded(manifest: Json, arrays: Arrays, component_of: ComponentOf) -> Json:
    """Today's JSON for a model of any format. New arrays are added to `arrays`."""
    if manifest["format"] >= 3:
        return manifest
    config = manifest["config"]
    config["stages"] = list(default_stages())  # a refit gets today's, and the stored fit has its own
    config["tracker"] = config.get("tracker") and {**config["tracker"], "kind": "tracker"}
    for kind, component in config["components"].items():
        component["kind"] = kind
    for component in config["starts"]:
        component["kind"] = "start"

    old = _OldModel(manifest, arrays, component_of)
    by = manifest["by"]
    fit = old.fit(manifest["pooled"], [manifest["pooled"], *(by or {}).values()])
    own = None if by is None else {"by_key": {key: old.fit(each, [each]) for key, each in by.items()}}
    later = {"by": own, "censoring": manifest.get("sightings"), "tracking": old.live()}
    fit["stages"] += [{"name": name, "state": state} for name, state in later.items()]
    return {**manifest, "fit": fit, "history": old.history()}


def with_kept_rows(contents: Contents, manifest: Json, arrays: Arrays) -> Contents:
    """Format 2 kept a small model's rows inside its file. They become the first part of its history."""
    kept = (manifest.get("live") or {}).get("kept")
    if not kept or contents.history is None or contents.calendar is None:
        return contents
    columns: dict[str, Any] = {name: arrays.get(each) for name, each in kept["arrays"].items()}
    columns |= {name: np.array(labels, object)[columns[name]] for name, labels in kept["labels"].items()}
    forecast = Mixture(contents.domain, Atoms.plain(contents.domain.kind, columns.pop("values"), columns.pop("masses")))
    names = [name for name in columns if name.startswith("context ")]
    context = {name.removeprefix("context "): columns.pop(name) for name in names}
    batch = Batch(forecast, row=np.arange(len(forecast)), context=context, dated=contents.calendar.dated, **columns)
    batch = as_seen(batch)
    index = Index.of(batch)
    history = attrs.evolve(contents.history, is_identified=index.are_distinct)
    history = history.with_rows(in_memory(batch), index.time, index.row, contents.assembly.history)
    return attrs.evolve(contents, history=history)


@attrs.frozen
class _OldModel:
    manifest: Json
    arrays: Arrays
    component_of: ComponentOf

    def fit(self, old: Json, served: list[Json]) -> Json:
        """`served` are the fits whose context columns this one must know."""
        coding = _coding(old, served)
        starts = [each for each in (old["start"], *old.get("peers", ())) if each]
        for start in starts:
            start["part"] = {**start["component"], "kind": "start"}
        corrections = starts[0].get("corrections") if starts else None
        share = old["summary"].get("share", 1)
        states = {
            "start": {**starts[0], "peers": starts[1:]} if starts else None,
            "series": {"each": corrections} if corrections else None,
            "rounds": _chains(old, coding),
            "paths": old.get("paths"),
            "horizons": self._horizons(coding, starts),
            "extrapolation": self._extrapolation(old) if starts else None,
            "gate": {"share": self.arrays.put(np.array(float(share)))} if starts and share != 1 else None,
            "support": {"support": old["support"], "reach": old["reach"], "allowed": self._allowed_breaches()},
            "coding": coding,
        }
        return {
            "summary": old["summary"],
            "stages": [{"name": name, "state": states.get(name)} for name in _FIT_STAGES],
        }

    def live(self) -> Json | None:
        live = self.manifest.get("live")
        if live is None:
            return None
        series = live["track"]["series"]["shape"][0]
        breaches = self.arrays.put(np.zeros((series, self.manifest["domain"]["dimensions"] * COUNTS)))
        track = {**live["track"], "versions": [{**each, "breaches": breaches} for each in live["track"]["versions"]]}
        return {**live, "tracker": self.manifest["config"]["tracker"], "track": track, "schedule": self._schedule(live)}

    def history(self) -> Json | None:
        """As yet without any rows that the model kept."""
        live = self.manifest.get("live")
        if live is None:
            return None
        lineage = f"{INHERITED}{int(self.manifest['fingerprint']['checksum']) % 16**6:06x}"
        is_identified = (self.manifest["pooled"].get("coding") or {}).get("series") is not None
        since = -np.inf if live["kept"] else self.manifest["calendar"]["last"]
        return {"lineage": lineage, "is_identified": is_identified, "ledger": live["ledger"], "since": since}

    def _schedule(self, live: Json) -> Json:
        calendar = self.manifest["calendar"]
        rows = self.manifest["pooled"]["summary"]["rows"]
        times = self.arrays.get(live["ledger"]["times"])
        rows_a_period = max(1, len(times) / max(1, len(np.unique(times))))
        if not live["kept"]:
            start = calendar["last"] + calendar["period"]
            return {"start": start, "end": calendar["last"], "rows": rows, "rows_a_period": rows_a_period}
        fitted = self.arrays.get(live["kept"]["arrays"]["time"])[: live["kept"]["fitted_rows"]]
        end = float(fitted.max())
        first_fit = {"refits": [{"after": -np.inf, "until": end}], "last_fitted": end}
        return {"start": float(fitted.min()), "end": end, "rows": rows, "rows_a_period": rows_a_period, **first_fit}

    def _horizons(self, coding: Json, starts: list[Json]) -> Json | None:
        sees_rows = (isinstance(self.component_of(each["part"]).component, SeesRows) for each in starts)
        if coding.get("horizons") is None or not any(sees_rows):
            return None
        horizons, shares = self.arrays.get(coding["horizons"])
        return {"horizons": self.arrays.put(horizons), "shares": self.arrays.put(shares)}

    def _extrapolation(self, old: Json) -> Json | None:
        """Such a fit knew the range of all its forecasts, but not of each series'."""
        if old["reach"] is None or self.manifest["config"]["rounds"].get("stop") == "gap":
            return None
        reach = self.arrays.get(old["reach"]).astype(np.float64)
        error = old["summary"]["raw_score"] if reach.shape[1] == 1 else None
        found = attrs.asdict(Extrapolation.from_reach(reach, error or 0.0), recurse=False)
        return {name: self.arrays.put(each) for name, each in found.items() if name != "support"} | {
            "support": old["support"]
        }

    def _allowed_breaches(self) -> int:
        stated = self.manifest["config"]["outcome"]
        return int(allowed_breaches(Outcome(**{key: stated.get(key) for key in ("lower", "upper", "step")})))


def _coding(old: Json, served: list[Json]) -> Json:
    """In format 1 only a fit's rounds knew the context columns, and only their commonest categories."""
    coding: Json = old.get("coding") or {}
    if coding.get("numeric") or coding.get("categorical"):
        return coding
    numeric = dict.fromkeys(column["name"] for each in served for column in each["extra"]["numeric"])
    categorical = {
        column["name"]: {"keys": [key for key in column["categories"] if key]} for column in old["extra"]["categorical"]
    }
    return {**coding, "numeric": list(numeric), "categorical": categorical}


def _chains(old: Json, coding: Json) -> Json | None:
    if old["embedding"] is None or not old["start"]:
        return None
    kept = {name: old[name] for name in ("embedding", "extra", "probes")}
    categories = {name: each["keys"] for name, each in coding.get("categorical", {}).items()}
    passes = {"signed": old.get("signed", True), "categories": categories, "passes": old["stages"]}
    return {"assembly": None, "domain": None, **kept, **passes}


class _StandIn(SimpleNamespace):
    """Takes whatever fields a pickle of the first release holds."""


def provide_old_names() -> None:
    """Give each class that has moved a stand-in under its old name, so that plain `pickle.load` finds it."""
    for name, classes in _MOVED.items():
        try:
            module = import_module(name)
        except ModuleNotFoundError:
            module = sys.modules[name] = ModuleType(name)
        vars(module).update(dict.fromkeys(classes, _StandIn))


def first_release_manifest(state: Mapping[str, Any], plain: Callable[[object], Any]) -> Json:
    """The JSON of format 1 for a pickled model's `state`. `plain` gives that of an array or a component."""

    def fields(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return plain(value)
        if isinstance(value, list | tuple):
            return [fields(each) for each in value]
        if isinstance(value, Mapping):
            return {key: fields(each) for key, each in value.items()}
        if isinstance(value, _StandIn):
            return fields({key: each for key, each in vars(value).items() if key not in ("assembly", "engine", "part")})
        if attrs.has(type(value)):
            return fields(
                {name: getattr(value, name) for name in attrs.fields_dict(type(value)) if hasattr(value, name)}
            )
        return value

    def component(part: _StandIn) -> Json:
        return dict(plain(Configured(part.kind, part.name, part.component, part.origin)))

    def fit(old: _StandIn) -> Json:
        start = old.started and {**fields(old.started), "component": component(old.started.part)}
        return {**fields(old), "start": start}

    contents = state["_contents"]
    assembly = contents.pooled.assembly
    config = {name: fields(getattr(assembly, name)) for name in ("rounds", "outcome", "seed", "preset")}
    config["components"] = {kind: component(part) for kind, part in assembly.parts.items()}
    config["starts"] = [component(part) for part in assembly.starts]
    manifest = {
        name: fields(getattr(contents, name)) for name in ("columns", "context", "layout", "mix", "fingerprint")
    }
    by = None if contents.by is None else {key: fit(each) for key, each in contents.by.items()}
    domain = fields(contents.pooled.domain)
    return {**manifest, "format": 1, "domain": domain, "config": config, "pooled": fit(contents.pooled), "by": by}
