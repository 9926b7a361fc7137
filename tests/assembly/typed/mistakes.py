"""mypy must reject each marked line with the code that it gives, and no other line."""

from deccal_example import Heading, Jitter, Periodic

import deccal
from deccal.protocols import Array
from deccal.testing import check_auditor


class OneSided(deccal.Kernel):
    def gram(self, a: Array, /) -> Array:  # rejected: override
        return a


class Wordy:
    def choose(self, expected: Array, /) -> str:
        return str(expected)


class Needy:
    def choose(self, expected: Array, heat: float, /) -> Array:
        return expected / heat


registry = deccal.Registry()
registry.auditors.add("jitter", Jitter)
registry.decision_rules.add("wordy", Wordy)  # rejected: arg-type
registry.decision_rules.add("needy", Needy)  # rejected: arg-type
registry.auditors.add("periodic", Periodic)  # rejected: arg-type
registry.feature_maps.add("periodic", Periodic())  # rejected: arg-type
deccal.Config(patcher=Heading())  # rejected: arg-type
check_auditor(Heading())  # rejected: arg-type
Periodic(period="day")  # rejected: arg-type
deccal.load("model").predict(deccal.Point([1.0]), prevalence="guess")  # rejected: arg-type
