"""The few built-ins that serve what belongs to no registry: a loss, or a form of forecast."""

from functools import cache
from importlib import metadata

from deccal.core.errors import PluginError


@cache
def built_in(name: str) -> object:
    """It comes straight from deccal's own entry point, so no plugin changes it."""
    for point in metadata.entry_points(group="deccal", name="builtins"):
        if point.dist is not None and point.dist.name == "deccal":
            return getattr(point.load(), name)
    raise PluginError("deccal's built-in components are not installed. Install deccal again, with pip.")
