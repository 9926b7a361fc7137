"""Contract checks, one for each kind of component, to call from a plugin's own tests.

A check returns None, or raises an AssertionError that says what broke. Each takes the same keywords:

- `outcomes`: typical outcomes, as (n,) numbers or labels, or (n, d) vectors. Left out, the check makes
  some up, for each standard kind of outcome that the component takes. A plugin's kind needs them.
- `config`: the partners to check it with. Left out, the defaults, or else the first that it accepts.
- `registry`: where the config's names are looked up.
"""

from deccal.testing.auditors import check_auditor
from deccal.testing.decision_rules import check_decision_rule
from deccal.testing.feature_maps import check_feature_map
from deccal.testing.loss_families import check_loss_family
from deccal.testing.outcome_kinds import check_outcome_kind
from deccal.testing.patchers import check_patcher
from deccal.testing.stages import check_stage
from deccal.testing.starts import check_start
from deccal.testing.trackers import check_tracker

__all__ = [
    "check_auditor",
    "check_decision_rule",
    "check_feature_map",
    "check_loss_family",
    "check_outcome_kind",
    "check_patcher",
    "check_stage",
    "check_start",
    "check_tracker",
]
