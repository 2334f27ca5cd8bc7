"""Each node's state for a change, as its own journal has it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .ledger import Ledger


def node_states(ledger: Ledger, nodes: Iterable[str]) -> dict[str, dict[str, Any]]:
    states = {}
    for node in nodes:
        change = ledger.outcome("status", node).get("change") or {}
        failure = ledger.failure("status", node)
        # Past its deadline and still open: the timer has not done its work.
        overdue = change.get("seconds_left") == 0
        states[node] = {
            "state": "unknown" if failure else "overdue" if overdue else change.get("state", "no_journal"),
            "change_id": change.get("change_id"),
            "closed_by": change.get("closed_by"),
            "restores_at": None if overdue else change.get("expires_at"),
            "values": change.get("values", 0),
            "detail": failure or "",
        }
    return states


def status_lines(states: dict[str, dict[str, Any]]) -> list[str]:
    width = max(map(len, states))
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
