"""The connections that a run leaves at another ToS than new ones get."""

from __future__ import annotations

from ...module_utils._host.connections import Connections, reconnect_warnings
from .orders import Step
from .run import Member, Rollback, Run


def planned(run: Run) -> dict[str, list[Connections]]:
    return {node: found for node, member in run.members.items() if (found := member.found.get("live_connections"))}


def plan_lines(run: Run) -> list[str]:
    return [f"  warning: {text}" for text in reconnect_warnings(planned(run), undoing=isinstance(run, Rollback))]


def _is_undone(member: Member) -> bool:
    return "live_connections" in member.outcome(Step.ROLLBACK)


def left_on(member: Member) -> list[Connections]:
    """As its last write found them. Undoing a change puts the connections from before it right again."""
    return member.outcome(Step.ROLLBACK if _is_undone(member) else Step.APPLY).get("live_connections", [])


def closing_warnings(run: Run) -> list[str]:
    if run.check_mode:
        return reconnect_warnings(planned(run), undoing=isinstance(run, Rollback))
    return [
        warning
        for undoing in (False, True)
        for warning in reconnect_warnings(
            {node: left_on(member) for node, member in run.members.items() if _is_undone(member) == undoing}, undoing
        )
    ]
