"""Patchers: repairs for a witness."""

from deccal_builtins.patchers.dimfree import DimFree
from deccal_builtins.patchers.tilt import Tilt
from deccal_builtins.patchers.zhao import Zhao

NAMED = {"dimfree": DimFree, "tilt": Tilt, "zhao": Zhao}
