"""What differs between numbers, vectors and classes? One object for each kind of outcome holds it."""

from collections.abc import Mapping

from deccal.core.domain import Kind
from deccal.core.kinds.classes import Classes
from deccal.core.kinds.numeric import Numbers, Vectors

OutcomeKind = Numbers | Classes
KINDS: Mapping[Kind, OutcomeKind] = {"number": Numbers(), "vector": Vectors(), "class": Classes()}
