"""Which nodes a rollback of the scope `unfinished` undoes: what is open, and what its own AWX workflow job wrote."""

from __future__ import annotations

from ...module_utils._change.journal import OPEN, ROLLED_BACK
from .resuming import in_state
from .run import Rollback


def nodes_to_spare(run: Rollback) -> list[str]:
    """Of those that answered. The rest are rolled back, or reported, as in any rollback."""
    found = {node: member.found for node, member in run.members.items()}
    still_open = set(in_state(run, OPEN))
    due = {node for node, its in found.items() if its.get("state") and _is_unfinished(run, node, still_open)}
    claims = [found[node].get("claim") for node in due]
    # Writing begins only once the change is open everywhere, so until then a missing journal is no lost one.
    was_written = any(found[node].get("plan") for node in due)
    members = {node for claim in claims for node in (claim["members"] if claim else found)} if was_written else set()
    # A later change can only have been opened once this one was closed.
    others = (node for node, its in found.items() if its.get("state") or its.get("ok") or its.get("held_by"))
    return [node for node in others if node not in due and (found[node].get("state") or node not in members)]


def _is_unfinished(run: Rollback, node: str, still_open: set[str]) -> bool:
    found = run.members[node].found
    claim, workflow = found.get("claim"), run.variables["awx_workflow_job_id"]
    if claim and workflow and claim.get("workflow") == workflow:
        return True
    if found["state"] == ROLLED_BACK:
        return False
    if not found["was_confirmed"]:
        return True
    # A run that died while confirming left both kinds, and they go together. The confirmed node's list counts,
    # because it no longer has the hosts that failed within the budget.
    if claim:
        return not still_open.isdisjoint(claim["members"])
    return any(not run.members[other].found.get("claim") for other in still_open)
