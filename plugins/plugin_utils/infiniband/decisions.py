"""The role's steps that look at all hosts at once, on the controller. What they return is printed."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any, Callable

from ...module_utils._change.journal import OPEN
from ...module_utils._change.plan import Step, missing_consent
from ...module_utils._errors import InvalidInput
from ...module_utils._values import clean, to_int, to_seconds
from ..evidence import write_json
from ..inventory import Variables, flag
from ..window.clock import read_clock
from ..window.ledger import Ledger
from ..window.plan_gates import digest_of
from .intent import objections, read_intent, writing_turns
from .members import Members
from .rollout import WRITES, Rollout
from .subnets import Snapshot, join_subnets
from .verification import verify

VariablesOf = Callable[[str], Variables]


def settle_seconds(variables: Variables) -> int:
    return to_seconds(variables("opensm_settle_timeout", 120), "opensm_settle_timeout", 0, 3600)


def unread_allowed(variables: Variables) -> int:
    return to_int(variables("opensm_unread_ports_allowed", 0), "opensm_unread_ports_allowed", 0, 65535)


def _snapshots(ledger: Ledger, run: Rollout, step: str) -> dict[str, Snapshot]:
    """Empty, with the reasons in `halts`, unless every host gave one."""
    failures = [why for node in run.nodes if (why := ledger.failure(step, node))]
    run.halts += failures
    return {} if failures else {node: ledger.outcome(step, node)["snapshot"] for node in run.nodes}


def resolve(ledger: Ledger, run: Rollout, groups: Mapping[str, Sequence[str]], variables_of: VariablesOf) -> None:
    snapshots = _snapshots(ledger, run, "survey")
    views = join_subnets(snapshots)
    for node, snapshot in snapshots.items():
        run.halts += [f"{node}: {part} could not be read: {why}" for part, why in snapshot["errors"].items()]
        ports = [port for view in views if node in view.nodes for port in view.ports.values()]
        try:
            if not snapshot["errors"]:
                run.intents[node] = read_intent(variables_of(node), snapshot, Members(groups, variables_of, ports))
        except InvalidInput as error:
            run.halts.append(f"{node}: {error}")
    if not run.halts:
        run.halts += [text for view in views for text in objections(view, run.intents, variables_of)]
        run.turns = writing_turns(views, run.intents)
        run.manager_guids = [guid for view in views for guid in {**view.managers, **view.installations}]


def admit(ledger: Ledger, run: Rollout, variables: Variables, variables_of: VariablesOf) -> list[str]:
    """Judge all hosts' plans together, so that none is written unless all can be."""
    outcomes = {node: ledger.outcome("plan", node) for node in run.nodes}
    run.halts += [why for node in run.nodes if (why := ledger.failure("plan", node))]
    if run.halts:
        return []
    run.plans = {node: outcome["plan"] for node, outcome in outcomes.items() if outcome["plan"]}
    run.digest = digest_of(run.plans)
    if run.directory:
        write_json(run.path("plan.json"), {"format": 1, "digest": run.digest, "nodes": run.plans})
    lacking = [
        f"{node}: {text}"
        for node, steps in run.plans.items()
        for text in missing_consent(
            (Step(**step) for step in steps), flag(variables_of(node), "roce_allow_disruption"), True, prefix="roce_"
        )
    ]
    approved = clean(variables("roce_plan_digest", run.digest))
    if approved.lower().removeprefix("sha256:") != run.digest:
        lacking.append(f"the plan is not the one approved as roce_plan_digest; review it and approve {run.digest}")
    lines = _summary(run, outcomes)
    if run.check_mode:
        return lines + [f"A real run would be refused: {text}" for text in lacking]

    run.halts += lacking
    run.admitted = not run.halts
    if run.admitted and (run.plans or any(outcome["change_state"] == OPEN for outcome in outcomes.values())):
        # Hosts with nothing to change get a journal too, so that a rollback can count a missing one as a failure.
        run.claimed = [node for node in run.nodes if outcomes[node]["change_state"] in (None, OPEN)]
        clock = read_clock(variables)
        if clock.end is not None or variables("roce_confirm_timeout", None) is not None:
            run.deadline = clock.deadline(time.time())
    return lines


def plan_lines(result: Mapping[str, Any]) -> list[str]:
    """One module's plan, for the operator."""
    lines = []
    for step in result["plan"]:
        what = f"{step['setting']} on {step['target']}"
        if isinstance(step["after"], bool):
            what += f": {str(step['before']).lower()} -> {str(step['after']).lower()}"
        elif result.get("action", "none") != "none":
            what += f": {result['action']}"
        lines.append(what + (" [disruptive]" if step["disruptive"] else ""))
    details = [*result.get("access", {}).get("summary", []), *result.get("changed_options", [])]
    return lines + [f"  {text}" for text in details] + [f"sweep again: {text}" for text in result.get("drift", [])[:10]]


def _summary(run: Rollout, outcomes: Mapping[str, Mapping[str, Any]]) -> list[str]:
    lines = [f"Plan {run.digest[:12]}: {sum(map(len, run.plans.values()))} writes on {len(run.plans)} subnet managers"]
    by_text: dict[tuple[str, ...], list[str]] = {}
    for node, outcome in outcomes.items():
        if outcome["lines"]:
            by_text.setdefault(tuple(outcome["lines"]), []).append(node)
    for text, nodes in by_text.items():
        lines += [f"  {', '.join(nodes)}", *(f"    {line}" for line in text)]
    return lines


def judge(ledger: Ledger, run: Rollout, variables: Variables) -> list[str]:
    run.halts += run.failures(ledger, ["open", *WRITES])
    snapshots = {} if run.halts else _snapshots(ledger, run, "read_back")
    if run.halts:
        return []
    verdict = verify(snapshots, run.intents, unread_allowed(variables))
    run.halts += verdict.problems
    run.statements, run.verified = verdict.statements, not verdict.problems
    return [f"  note: {note}" for note in verdict.notes]
