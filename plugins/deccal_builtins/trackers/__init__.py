"""Trackers: what follows a fit as the world drifts."""

from deccal_builtins.trackers.aci import Aci
from deccal_builtins.trackers.adaptive import Adaptive
from deccal_builtins.trackers.labels import LabelOffsets

NAMED = {"aci": Aci, "adaptive": Adaptive, "label-offsets": LabelOffsets}
