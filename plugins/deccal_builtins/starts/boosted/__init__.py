"""The start `boosted`: additive effects and then trees, on the forecast and all that is known of its row."""

from deccal_builtins.starts.boosted.start import Boosted

__all__ = ["Boosted"]
