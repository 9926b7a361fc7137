"""One state as a part of another, by a prefix to its keys."""

from deccal.protocols import Array, State


def nested(name: str, state: State) -> dict[str, Array]:
    """`state`, ready to be merged into another as its part `name`."""
    return {f"{name}/{key}": values for key, values in state.items()}


def part(name: str, state: State) -> State:
    """What `nested` put there; empty if there is no such part."""
    return {key.removeprefix(f"{name}/"): values for key, values in state.items() if key.startswith(f"{name}/")}
