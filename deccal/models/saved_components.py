"""A component in a saved model: its name, its options, and the distribution that it came from."""

import inspect
from collections.abc import Sequence
from contextlib import suppress

from attrs import frozen

from deccal.assembly import options
from deccal.assembly.assemble import Configured, configured
from deccal.assembly.registry import Origin, Registry
from deccal.core.errors import ModelFileError, PluginError, warn

Carried = list[tuple[object, bool]]
"""Components that no installed plugin can make again. A pickle carries them as objects, each with whether it
was registered; a file cannot."""
_CARRIED = "carried as"  # no option is named so


@frozen
class SavedComponent:
    kind: str
    name: str
    options: dict[str, object]
    origin: Origin

    @classmethod
    def of(cls, part: Configured, carried: Carried | None) -> "SavedComponent":
        """A component that cannot be named is added to `carried`, or refused if that is None."""
        if carried is None:
            return _named(part)
        with suppress(ModelFileError):
            if part.origin and part.origin.distribution:
                return _named(part)
        carried.append((part.component, part.origin is not None))
        return cls(part.kind, part.name, {_CARRIED: len(carried) - 1}, Origin())

    def made(self, registry: Registry, carried: Sequence[tuple[object, bool]]) -> Configured:
        """The name is looked up, and never imported."""
        place = self.options.get(_CARRIED)
        if isinstance(place, int):
            component, is_registered = carried[place]
            return Configured(self.kind, self.name, component, Origin() if is_registered else None)
        if self.name not in registry.tables[self.kind]:
            raise PluginError(
                f"The model needs the {self.kind.replace('_', ' ')} {self.name!r}. {self._remedy(registry)}"
            )
        return configured(self.kind, {**self.options, "name": self.name}, registry)

    def warn_of_other_version(self, part: Configured) -> None:
        """deccal answers for its own old models; nobody promises that for another distribution's."""
        now = part.origin or Origin()
        if self.origin.distribution not in ("", "deccal") and self.origin != now:
            warn(
                f"The model's {part} came from {self.origin.distribution} {self.origin.version}, and now comes from "
                f"{now} {now.version}. Predictions may differ.",
                code="plugin-version",
            )

    def _remedy(self, registry: Registry) -> str:
        if not self.origin.distribution:
            return "It was added to a registry by hand: add it again, and pass that registry to deccal.load."
        for failure in registry.failures:
            if failure.origin.distribution == self.origin.distribution:
                return f"Its plugin {failure.origin} is installed, but failed to load: {failure.error}"
        return f"Install the distribution {self.origin.distribution} (it was version {self.origin.version})."


def _named(part: Configured) -> SavedComponent:
    if part.origin is None:
        raise ModelFileError(
            f"The {part} was passed as an object, and a model file holds names, not code. Add its class to a "
            "deccal.Registry(), and pass that as `registry` to both calibrate and load."
        )
    try:
        given = {key: options.plain(value) for key, value in options.options_of(part.component).items()}
        unsaved = sorted(set(inspect.signature(type(part.component)).parameters) - set(given))
        if unsaved:
            raise TypeError(f"its constructor takes {unsaved[0]!r}, which is not a field")
    except (TypeError, ValueError) as error:
        raise ModelFileError(
            f"The options of the {part} cannot be saved: {error}. Make them attrs fields of numbers, text or lists."
        ) from error
    return SavedComponent(part.kind, part.name, given, part.origin)
