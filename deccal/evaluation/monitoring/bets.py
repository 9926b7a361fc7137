"""What a monitor bets on."""

from typing import Literal

from attrs import frozen


@frozen
class Bet:
    on: Literal["more", "less", "event", "far", "fewer"]
    """A loss above its promise, a loss below it, an event too often, a far tail in most of a period's rows, or a rare
    event too seldom."""
    subject: str
    """The loss's name, or the event in words."""
    direction: str
    tails: tuple[int, str] | None = None
    """For one tail: how many places on the other tail's bet lies, and both as one event."""
    is_of_label: bool = False
    """Whether it is one of the bets on each label, which together tell a row's whole set."""
