"""What one playbook run has done so far, shared between its forked tasks.

It lives in Ansible's own temporary directory, so no other run sees it. Losing it loses nothing: nodes undo from their
journals. Every decision asks for a recorded success, so a task that died without a record counts as failed.
"""

from __future__ import annotations

import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ansible import constants

from ..evidence import node_file, read_json_if_present, write_json


@dataclass
class Run:
    # change_window or rollback
    purpose: str
    change_id: str
    directory: str
    check_mode: bool
    started_at: float
    # Every node in scope, with its kind, in inventory order.
    kinds: dict[str, str]
    excluded: list[str] = field(default_factory=list)
    gates: list[dict[str, Any]] = field(default_factory=list)
    undo_command: list[str] = field(default_factory=list)
    proof: str = "wire"
    digest: str = ""
    has_hooks: bool = False
    budget: int = 0
    planned: bool = False
    # The nodes on which the change is opened, and those among them whose boot state it changes.
    claimed: list[str] = field(default_factory=list)
    to_persist: list[str] = field(default_factory=list)
    # Those on which an earlier run began it, and those of them on which it got as far as confirming.
    resumed: list[str] = field(default_factory=list)
    confirmed_earlier: list[str] = field(default_factory=list)
    switch_batches: list[list[str]] = field(default_factory=list)
    host_batches: list[list[str]] = field(default_factory=list)
    deadline: float | None = None
    switch_grace: int = 0
    # The nodes that were told to go ahead, and when the latest batch was.
    admitted: list[str] = field(default_factory=list)
    batch_began: float | None = None
    longest_batch: float = 0.0
    traffic_judged: bool = False
    proved: bool = False
    known_faults: list[str] = field(default_factory=list)
    # Nodes that failed a proof, with why; `excused` ones had that fault before the change.
    faulty: dict[str, str] = field(default_factory=dict)
    excused: list[str] = field(default_factory=list)
    halts: list[str] = field(default_factory=list)
    canaries: list[str] = field(default_factory=list)
    # The hosts that a hook is being run for, and those that are out of service.
    in_hook: list[str] = field(default_factory=list)
    drained: list[str] = field(default_factory=list)
    hook_failures: list[str] = field(default_factory=list)
    # Nodes that a rollback leaves alone, because hosts could not be drained.
    held_back: list[str] = field(default_factory=list)

    @property
    def needs_traffic(self) -> bool:
        return self.proof != "readback" and "host" in self.kinds.values()

    @property
    def written(self) -> set[str]:
        """The nodes whose running settings this change may have altered."""
        return {*self.admitted, *self.resumed}

    def of_kind(self, kind: str) -> list[str]:
        return [node for node, its_kind in self.kinds.items() if its_kind == kind]

    def path(self, name: str) -> Path:
        return Path(self.directory, name)


class Ledger:
    def __init__(self, directory: Path | None = None) -> None:
        self.directory = directory or Path(constants.DEFAULT_LOCAL_TMP, "rdmaops-run")

    def load(self) -> Run | None:
        fields = read_json_if_present(self.directory / "run.json")
        return Run(**fields) if fields else None

    def save(self, run: Run) -> None:
        write_json(self.directory / "run.json", asdict(run), compact=True)

    def clear(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)

    def record(self, step: str, node: str, outcome: dict[str, Any]) -> None:
        write_json(node_file(self.directory / step, node), outcome, compact=True)

    def outcome(self, step: str, node: str) -> dict[str, Any]:
        """Empty if the node never began the step."""
        return read_json_if_present(node_file(self.directory / step, node)) or {}

    def warnings(self, node: str) -> list[str]:
        steps = ("open", "apply", "persist", "confirm", "rollback")
        return list(dict.fromkeys(text for step in steps for text in self.outcome(step, node).get("warnings", [])))

    def failure(self, step: str, node: str) -> str | None:
        """None only if the step succeeded."""
        outcome = self.outcome(step, node)
        return None if outcome.get("ok") else str(outcome.get("msg") or f"{node}: the {step} step did not finish")
