"""The layout of the files that a run leaves in its evidence. verify.json's is in verify/documents.py."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

from ..module_utils._host.connections import Connections

NODE_FORMAT = PLAN_FORMAT = WINDOW_FORMAT = 1


class PlanStep(TypedDict):
    """One write. The form of `before` and `after` is the setting's own."""

    setting: str
    target: str
    before: Any
    after: Any
    disruptive: bool
    irreversible: bool
    reason: str


class NotApplied(TypedDict):
    """A setting that the node lacks and the profile can do without."""

    setting: str
    target: str
    reason: str


# By node, for those that have any.
Writes = dict[str, list[PlanStep]]


class _NodeHead(TypedDict):
    format: int
    node: str
    taken_at: str
    kinds: list[str]
    # What the inventory states for the node.
    intent: dict[str, Any]
    # By kind, why there is no snapshot.
    errors: dict[str, str]


class NodeFile(_NodeHead, total=False):
    """One node at one moment: a snapshot for each of its kinds and, if it was asked for, its plan."""

    host: dict[str, Any]
    switch: dict[str, Any]
    subnet_manager: dict[str, Any]
    plan: list[PlanStep]
    persist_plan: list[PlanStep]
    not_applied: list[NotApplied]
    plan_error: str | None
    change_state: str | None
    open_change: str | None


class Plan(TypedDict):
    """plan.json."""

    format: int
    change_id: str
    digest: str
    batches: list[list[str]]
    nodes: Writes
    not_applied: dict[str, list[NotApplied]]
    live_connections: dict[str, list[Connections]]


class Gate(TypedDict):
    gate: str
    # False stops the run. None is for a gate that could not be judged, and does not.
    passed: bool | None
    status: Literal["passed", "failed", "unknown"]
    detail: str


class _NodeState(TypedDict):
    kind: str | None
    state: str
    detail: str
    restores_at: str | None


class NodeState(_NodeState, total=False):
    plan: list[PlanStep]
    not_applied: list[NotApplied]
    live_connections: list[Connections]


class ProofSummary(TypedDict):
    required: str
    statement: str


class RehearsalStage(TypedDict):
    """A row of `stages`, which a rehearsal adds to its records beside `rehearsal` and `not_modelled`."""

    stage: str
    passed: bool
    detail: str


class _RunRecord(TypedDict):
    format: int
    change_id: str
    check_mode: bool
    outcome: str
    reasons: list[str]
    warnings: list[str]
    started_at: str
    finished_at: str
    nodes: dict[str, NodeState]
    # The hosts that the run took out of service and did not put back.
    drained: list[str]


class RunRecord(_RunRecord, total=False):
    """window.json, and rollback.json without the keys below."""

    gates: list[Gate]
    digest: str
    batches: list[list[str]]
    proof: ProofSummary
    known_faults: list[str]
    rollback_command: str


class HookContext(TypedDict):
    """`roce_run`, as a user's task file sees it."""

    change_id: str
    outcome: str | None
    batch: list[str]
    nodes: list[str]
    reasons: list[str]
    report: str | None
    check_mode: bool
