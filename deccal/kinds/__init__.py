"""What differs between numbers, vectors and classes? One object for each kind of outcome holds it."""

from collections.abc import Mapping

from deccal.kinds.classes import Classes
from deccal.kinds.numeric import Numbers, Vectors
from deccal.values.domain import Kind

OutcomeKind = Numbers | Classes
KINDS: Mapping[Kind, OutcomeKind] = {"number": Numbers(), "vector": Vectors(), "class": Classes()}
