"""One run of the opensm role: what it has decided, and what each host has done, shared between its forked tasks."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ...module_utils._change.journal import CONFIRMED, OPEN, ROLLBACK_INCOMPLETE, ROLLED_BACK
from ...module_utils._errors import FabricError
from ..window.ledger import Ledger
from .intent import CONFIG, PARTITIONS, SERVICE, Intent

# The modules that each writing step runs, in the order of the steps.
WRITES = {
    "reunite": (CONFIG,),
    "partition_standbys": (PARTITIONS,),
    "partition_master": (PARTITIONS,),
    "configure_master": (CONFIG, SERVICE),
    "configure_standbys": (CONFIG, SERVICE),
}
_RUN = ("run", "all")


def own_ledger() -> Ledger:
    """Beside the change window's, which the same playbook may also run."""
    return Ledger(Ledger().directory.with_name("rdmaops-opensm"))


@dataclass
class Rollout:
    change_id: str
    check_mode: bool
    started_at: float
    nodes: list[str]
    excluded: list[str]
    # Where the evidence goes, if any is kept.
    directory: str | None
    gates: list[dict[str, Any]] = field(default_factory=list)
    intents: dict[str, Intent] = field(default_factory=dict)
    turns: dict[str, list[str]] = field(default_factory=dict)
    manager_guids: list[str] = field(default_factory=list)
    plans: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    digest: str = ""
    # True once every check before the first write has passed.
    admitted: bool = False
    # The hosts on which the change is opened.
    claimed: list[str] = field(default_factory=list)
    deadline: float | None = None
    verified: bool = False
    halts: list[str] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)

    @classmethod
    def load(cls, ledger: Ledger) -> Rollout:
        fields = ledger.outcome(*_RUN)
        if not fields:
            raise FabricError("the opensm role's first step has not run; use the role from its beginning")
        return cls(**{**fields, "intents": {node: Intent(**item) for node, item in fields["intents"].items()}})

    def save(self, ledger: Ledger) -> None:
        ledger.record(*_RUN, asdict(self))

    def path(self, name: str) -> Path:
        return Path(self.directory or "", name)

    def participants(self, step: str) -> list[str]:
        return self.turns.get(step, []) if step in WRITES else self.claimed

    def failures(self, ledger: Ledger, steps: Iterable[str]) -> list[str]:
        """Those of the first step that has any. A step that left no record has failed."""
        for step in steps:
            found = [why for node in self.participants(step) if (why := ledger.failure(step, node))]
            if found:
                return found
        return []

    def may_write(self, ledger: Ledger, step: str) -> bool:
        earlier = ["open", *list(WRITES)[: list(WRITES).index(step)]]
        return self.admitted and not self.failures(ledger, earlier)

    def is_kept(self, ledger: Ledger) -> bool:
        return self.verified and not self.failures(ledger, ["confirm"])

    def reasons(self, ledger: Ledger) -> list[str]:
        if self.halts or not self.admitted:
            return self.halts or ([] if self.check_mode and self.digest else ["the change could not be planned"])
        return self.failures(ledger, ["confirm"]) if self.verified else ["the verification did not finish"]

    def state_of(self, ledger: Ledger, node: str) -> tuple[str, str]:
        """A host's state at the end, and any detail."""
        if node not in self.claimed or not self.admitted:
            if ledger.outcome("plan", node).get("change_state") == OPEN:
                return OPEN, f"{node} is as an earlier run of this change left it; run it again or roll it back"
            return "planned" if self.check_mode and self.plans.get(node) else "unchanged", ""
        if self.is_kept(ledger):
            return CONFIRMED if self.plans.get(node) else "unchanged", ""
        why = ledger.failure("undo", node)
        if why is None:
            return ROLLED_BACK, ""
        if ledger.outcome("undo", node).get("lost"):
            by_itself = self.deadline is not None and not ledger.outcome("confirm", node)
            return "unreachable", f"{why}. " + (
                "Its timer restores it" if by_itself else "Roll it back when it answers"
            )
        return ROLLBACK_INCOMPLETE, why

    def outcome(self, ledger: Ledger) -> str:
        if not self.admitted:
            return "refused" if self.reasons(ledger) else "planned"
        if not self.claimed:
            return "unchanged"
        if self.is_kept(ledger):
            return CONFIRMED
        all_back = all(self.state_of(ledger, node)[0] == ROLLED_BACK for node in self.claimed)
        return ROLLED_BACK if all_back else ROLLBACK_INCOMPLETE
