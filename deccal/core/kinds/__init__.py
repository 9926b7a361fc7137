"""The standard kinds of outcome, which every registry has: numbers, vectors and classes."""

from collections.abc import Mapping

from deccal.core.kinds.classes import Classes
from deccal.core.kinds.numeric import Numbers, Vectors
from deccal.core.outcome_kind import OutcomeKind

KINDS: Mapping[str, OutcomeKind] = {kind.name: kind for kind in (Numbers(), Vectors(), Classes())}
"""These three only. A forecast's own kind, which may be a plugin's, is `outcome_kind` on its domain or atoms."""
