"""What the inventory leaves unsaid."""

from __future__ import annotations

from collections.abc import Iterator

from ..model import Node
from ..rule import ERROR, NODE, Hit, RuleSet

RULES = RuleSet()
RULE = "profile-unstated"
# In a node's intent: what the fabric runs and what the audit went by, in words.
RUNNING = "running"


@RULES.add(
    RULE,
    ERROR,
    NODE,
    "The fabric runs a profile that the inventory does not state",
    "Run the playbook `rdmaops.fabric.discover`, and add the variables that it writes to the inventory. "
    "Run no change window before that: it would move the fabric to the defaults.",
    setting="roce_profile",
)
def profile_unstated(node: Node) -> Iterator[Hit]:
    """No `roce_profile` was given, and most hosts and switches agree on another than the default. The audit then judges
    the nodes by the one that they run."""
    intent = node.file.get("intent")
    if isinstance(intent, dict) and intent.get(RUNNING):
        summary = f"No roce_profile was given, and the fabric runs {intent[RUNNING]}"
        yield Hit(summary, {"judged_by": node.profile.as_dict()})
