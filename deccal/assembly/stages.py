"""The config's list of stages."""

from collections.abc import Mapping, Sequence

from deccal.assembly.config import default_stages
from deccal.core.errors import ConfigError, listed

DEFAULT = "default"
"""Stands for all the standard stages."""
_FIRST = "start"
_NEEDED = (_FIRST, "coding")


def listed_stages(given: object) -> list[str | Mapping[str, object]]:
    """The name of each standard stage, and a table of `name` and options for each other one."""
    if isinstance(given, str) or not isinstance(given, Sequence):
        raise ConfigError(f'stages must be a list, such as ["{DEFAULT}", "my-stage"], not {given!r:.60}.')
    standard = default_stages()
    found = list[str | Mapping[str, object]]()
    for each in given:
        if isinstance(each, str) and each in (DEFAULT, *standard):
            found += standard if each == DEFAULT else [each]
        else:
            found.append(each if isinstance(each, Mapping) else {"name": each})
    names = [each for each in found if isinstance(each, str)]
    if names != standard:
        _require_order(names, standard)
    if found[0] != _FIRST:
        raise ConfigError(f"stages must begin with {_FIRST!r} or {DEFAULT!r}. Each stage wraps those before it.")
    return found


def _require_order(names: Sequence[str], standard: Sequence[str]) -> None:
    for name in _NEEDED:
        if name not in names:
            raise ConfigError(f"stages lacks {name!r}, which every model needs. Add it, or begin with {DEFAULT!r}.")
    if names != [name for name in standard if name in names]:
        raise ConfigError(f"The standard stages come at most once each, in this order: {listed(standard, 20)}.")
