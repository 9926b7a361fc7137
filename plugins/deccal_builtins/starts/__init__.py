"""Starts: better forecasts for the rounds to begin from."""

from deccal_builtins.label_sets.start import CommonSets
from deccal_builtins.starts.as_given import AsGiven
from deccal_builtins.starts.boosted import Boosted
from deccal_builtins.starts.cautious import Cautious
from deccal_builtins.starts.copula import Copula
from deccal_builtins.starts.local import Local
from deccal_builtins.starts.ordinal import Ordinal
from deccal_builtins.starts.scaling import Scaling

NAMED = {
    "as-given": AsGiven,
    "boosted": Boosted,
    "cautious": Cautious,
    "common-sets": CommonSets,
    "copula": Copula,
    "local": Local,
    "ordinal": Ordinal,
    "scaling": Scaling,
}
