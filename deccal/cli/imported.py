"""A loss from the user's own module."""

import importlib
import inspect
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from functools import partial, reduce
from pathlib import Path
from typing import cast

import numpy as np
from attrs import evolve
from numpy.typing import ArrayLike

from deccal.core.domain import Label, as_labels
from deccal.core.errors import DeccalError, InputError, nearest
from deccal.deciding.grid import grid_of
from deccal.deciding.losses import Loss


def find(module: str, attribute: str, hint: str) -> tuple[object, str | None]:
    """The object and its file. `module` is a dotted name, sought in the working folder first, or a .py file."""
    is_file = module.endswith(".py")
    name = Path(module).stem if is_file else module
    folder = Path(module).parent if is_file else Path()
    # It stays on the path, since a loss may import its neighbours when it is called.
    entry = os.fspath(folder.absolute())
    if entry not in sys.path:
        sys.path.insert(0, entry)
    try:
        importlib.invalidate_caches()
        with redirect_stdout(sys.stderr):  # standard output may be carrying the result
            loaded = importlib.import_module(name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise InputError(
                f"--loss: {module!r} is no loss family, and no module in {folder.absolute()} or installed.{hint} "
                "`deccal plugins` lists the families."
            ) from error
        raise InputError(f"--loss: importing {module} raised {error!r}. Correct it.") from error
    file = getattr(loaded, "__file__", None)
    try:
        return reduce(getattr, attribute.split("."), loaded), file
    except AttributeError:
        raise InputError(
            f"--loss: the module {name} ({file or 'built in'}) has no {attribute!r}."
            f"{nearest(attribute, dir(loaded)) or ' Check the name; if the file is not yours, rename your module.'}"
        ) from None


def as_loss(
    found: object, where: str, name: str | None, fixed: Mapping[str, object], by_row: Mapping[str, object]
) -> Loss:
    """From a Loss, a function that returns one, or a loss function: one that the options leave an argument short."""
    given = {**fixed, **by_row}
    if isinstance(found, Loss):
        if given:
            raise InputError(f"--loss {where} is a finished Loss, so it takes no option but name. Leave them out.")
        loss = found
    elif not callable(found):
        raise InputError(f"--loss {where} is a {type(found).__name__}. Name a deccal.Loss or a function.")
    elif _lacks_first_argument(found, given):
        loss = _from_function(found, where, fixed, by_row)
    else:
        loss = _made_by(found, where, given)
    return evolve(loss, name=name or (where if loss.name == "loss" else loss.name))


def _parameters(function: Callable[..., object]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}


def _lacks_first_argument(function: Callable[..., object], given: Mapping[str, object]) -> bool:
    first = next(iter(_parameters(function).values()), None)
    if first is None or first.kind not in (first.POSITIONAL_ONLY, first.POSITIONAL_OR_KEYWORD):
        return False
    return first.default is first.empty and first.name not in given


def _made_by(function: Callable[..., object], where: str, given: Mapping[str, object]) -> Loss:
    try:
        with redirect_stdout(sys.stderr):
            made = function(**given)
    except DeccalError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"--loss {where} raised {error!r}. Correct it, or its options.") from error
    if not isinstance(made, Loss):
        raise InputError(f"--loss {where} returned a {type(made).__name__}. Make it return a deccal.Loss.")
    return made


def _from_function(
    function: Callable[..., ArrayLike], where: str, fixed: Mapping[str, object], by_row: Mapping[str, object]
) -> Loss:
    parameters = _parameters(function)
    keywords = dict(fixed)
    if "actions" not in keywords:
        raise InputError(
            f"--loss {where} lacks its argument {next(iter(parameters))!r}. If that is the outcomes, give the actions, "
            f"as in {where}:actions=0:300:12 or {where}:actions=wait/act. If not, give it as an option."
        )
    actions = _actions(keywords.pop("actions"))
    if "actions" in parameters:
        keywords["actions"] = as_labels(actions)
    try:
        inspect.signature(function).bind(np.zeros(0), **keywords, **by_row)
    except TypeError as error:
        raise InputError(f"--loss {where} does not fit its options: {error}. Correct them.") from error
    return Loss(actions, partial(function, **keywords), cast(Mapping[str, ArrayLike], by_row))


def _actions(given: object) -> tuple[Label, ...]:
    if not (isinstance(given, str) and ":" in given):
        return tuple(given) if isinstance(given, list | tuple) else (cast(Label, given),)
    return tuple(grid_of(given).tolist())
