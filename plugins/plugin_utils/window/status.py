"""Each node's state for a change, as its own journal has it, and whether those states fit together."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypedDict

from ...module_utils._change.journal import CONFIRMED, OPEN, ROLLBACK_INCOMPLETE, ROLLED_BACK
from ...module_utils._values import some
from .orders import Order, Step, StepOutcome
from .run import Inquiry
from .site import Site
from .undo_command import undo_command

_UNKNOWN, _OVERDUE, _NO_JOURNAL = "unknown", "overdue", "no_journal"


class NodeStatus(TypedDict):
    state: str
    change_id: str | None
    closed_by: str | None
    restores_at: str | None
    values: int
    detail: str


def ask(run: Inquiry, site: Site) -> Order:
    return Order(Step.STATUS, run.batch, "Look up the change")


def _answers(run: Inquiry) -> dict[str, StepOutcome]:
    return {node: member.outcomes[Step.STATUS] for node, member in run.members.items() if member.outcomes}


def node_states(run: Inquiry) -> dict[str, NodeStatus]:
    def status(answer: StepOutcome) -> NodeStatus:
        # Past its deadline and still open: the timer has not done its work.
        state = _OVERDUE if answer.get("overdue") else answer.get("state") or _NO_JOURNAL
        return NodeStatus(
            state=state if answer["ok"] else _UNKNOWN,
            change_id=answer.get("change_id"),
            closed_by=answer.get("closed_by"),
            restores_at=None if answer.get("overdue") else answer.get("restores_at"),
            values=answer.get("recorded_values", 0),
            detail="" if answer["ok"] else answer["msg"],
        )

    return {node: status(answer) for node, answer in _answers(run).items()}


def faults(states: dict[str, NodeStatus]) -> dict[str, str]:
    why = {
        _OVERDUE: "is past its deadline and has not restored itself; roll it back",
        ROLLBACK_INCOMPLETE: "is not fully rolled back; repeat the rollback",
    }
    return {
        node: its["detail"] or f"{node} {why[its['state']]}"
        for node, its in states.items()
        if its["state"] in (_UNKNOWN, *why)
    }


def splits(run: Inquiry) -> Iterator[tuple[list[str], str]]:
    """For each change that some of its nodes keep and others do not: those others, and what to do."""
    answers = {node: answer for node, answer in _answers(run).items() if answer["ok"]}
    for change_id in dict.fromkeys(answer["change_id"] for answer in answers.values() if answer.get("state")):
        own = {node: answer for node, answer in answers.items() if answer.get("change_id") == change_id}
        confirmed = {node: answer for node, answer in own.items() if answer["state"] == CONFIRMED}
        # The claims on confirmed nodes leave out the hosts that failed within the budget.
        claims = [claim for answer in (confirmed or own).values() if (claim := answer.get("claim"))]
        members = {node for names in {tuple(claim["members"]) for claim in claims} for node in names}
        written = {node: answer for node, answer in own.items() if answer["recorded_values"]}
        keeping = [node for node in written if node in confirmed]
        behind = [
            node
            for node, answer in written.items()
            if answer["state"] in (OPEN, ROLLED_BACK)
            and (node in members if claims else answer.get("closed_by") != "operator")
        ]
        lost = [node for node, answer in answers.items() if written and node in members and not answer.get("state")]
        if keeping and behind:
            can_resume = all(own[node]["state"] == OPEN for node in behind)
            split = f"change {change_id} is confirmed on {some(keeping)} and not on {some(behind)}"
            way_out = "Resume the window before its deadline, or end" if can_resume else "End"
            command, omitted = undo_command(run, change_id)
            adding = f" (adding {some(omitted, 20)})" if omitted else ""
            yield behind, f"The fabric is split: {split}. {way_out} it with{adding}: {command}"
        if lost:
            unknown = "has no journal of it, so what it holds is unknown; compare it with its pre-flight snapshot"
            yield lost, f"{some(lost)} took part in change {change_id} and {unknown}"


def status_lines(states: dict[str, NodeStatus]) -> list[str]:
    width = max(map(len, states), default=0)
    lines = []
    for node, state in states.items():
        notes = [
            state["detail"],
            f"change {state['change_id']}, {state['values']} values" if state["change_id"] else "",
            f"closed by {state['closed_by']}" if state["closed_by"] else "",
            f"restores itself at {state['restores_at']} unless confirmed" if state["restores_at"] else "",
        ]
        lines.append(f"{node:<{width}}  {state['state']:<19}  {'; '.join(filter(None, notes))}".rstrip())
    return lines
