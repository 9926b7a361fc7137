"""An ending that is neither success nor error."""


class CheckFailed(Exception):
    """The command did its work, and a check that a flag asked for failed."""
