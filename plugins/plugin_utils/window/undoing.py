"""Rolling a change back by its id alone, from the nodes' journals."""

from __future__ import annotations

from typing import Callable

from ...module_utils._change.journal import OPEN, ROLLED_BACK
from ..inventory import HOST, SUBNET_MANAGER, SWITCH, Variables
from .batches import DEFAULT_BATCHES, host_batches
from .ledger import Ledger, Run
from .listing import grouped_lines, step_line
from .plan_gates import lacking_consent


def plan_rollback(
    ledger: Ledger, run: Run, managers: list[str], variables: Variables, variables_of: Callable[[str], Variables]
) -> list[str]:
    """Fills in who is undone, in which batches, or the reasons to stop. Gives the lines to print."""
    surveys = {node: ledger.outcome("survey", node) for node in run.kinds}
    recorded = [node for node, survey in surveys.items() if survey.get("state")]
    # A RoCE change leaves no journal on subnet managers, nor the reverse.
    on_infiniband = any(surveys[node]["opensm"] or run.kinds[node] == SUBNET_MANAGER for node in recorded)
    expected = set(managers) if on_infiniband else {*run.of_kind(HOST), *run.of_kind(SWITCH)}
    for node, survey in surveys.items():
        if survey.get("held_by"):
            run.halts.append(survey["msg"])
        elif node in recorded:
            run.claimed.append(node)
        elif recorded and node not in expected:
            run.excluded.append(node)
        else:
            missing = (
                f"{node}: there is no journal for change {run.change_id}, so nothing is known or undone here; "
                "check the id, and use the --limit or roce_exclude of the change itself"
            )
            run.faulty[node] = ledger.failure("survey", node) or missing

    steps = {node: surveys[node]["plan"] for node in run.claimed if surveys[node].get("plan")}
    confirmed = {node: its for node, its in steps.items() if surveys[node]["was_confirmed"]}
    lacking = lacking_consent(confirmed, variables_of, undoing=True)
    if not run.check_mode:
        run.halts += lacking

    due = [node for node in run.claimed if surveys[node]["state"] != ROLLED_BACK]
    # An open change goes back at once: its timer would not wait for batches either.
    hosts = [node for node in due if run.kinds[node] == HOST]
    paced = [node for node in hosts if node in steps and (surveys[node]["state"] != OPEN or run.has_hooks)]
    at_once = [node for node in hosts if node not in paced]
    run.host_batches = [*host_batches(paced, variables("roce_batches", DEFAULT_BATCHES), variables_of), at_once]
    # One at a time, since which of them are redundant peers is not known here.
    run.switch_batches = [[node] for kind in (SWITCH, SUBNET_MANAGER) for node in due if run.kinds[node] == kind]
    run.admitted = list(steps)
    run.planned = True
    heading = f"Rollback of {run.change_id}: {sum(map(len, steps.values()))} writes on {len(steps)} nodes"
    listed = grouped_lines({node: [step_line(step) for step in its] for node, its in steps.items()})
    return [heading, *listed, *(f"  {text}" for text in lacking)]
