"""Opening the first release's pickles, which name its classes. Later pickles hold the model file's bytes.

Each class that has since moved gets a blank stand-in under its old name, so that plain `pickle.load` finds it.
"""

import sys
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import cast

from deccal.assembly.registry import Registry
from deccal.models import storage
from deccal.models.contents import Contents

_MOVED = {
    "deccal.assembly.assemble": ["Part"],
    "deccal.engine.context": ["Categorical", "Extra", "Numeric"],
    "deccal.engine.fitted": ["Fitted", "Started"],
    "deccal.engine.summary": ["RoundRecord", "Summary", "Trial"],
}


class _StandIn(SimpleNamespace):
    """Takes whatever fields the pickle holds."""

    peers = ()  # no start had any


def provide_old_names() -> None:
    for name, classes in _MOVED.items():
        try:
            module = import_module(name)
        except ModuleNotFoundError:
            module = sys.modules[name] = ModuleType(name)
        vars(module).update(dict.fromkeys(classes, _StandIn))


def upgraded(state: dict[str, object]) -> Contents:
    """From the state of an old `Model`. Its fields have the names that the record copies."""
    carried = storage.Carried()
    return storage.contents_from(storage.record_of(cast(Contents, state["_contents"]), carried), Registry(), carried)
