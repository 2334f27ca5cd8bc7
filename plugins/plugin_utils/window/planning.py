"""The fleet's plan: what will be written, whether it may be, and in which order."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Callable

from ...module_utils._change.journal import OPEN
from ...module_utils._change.plan import Step, missing_consent
from ...module_utils._values import clean, some
from ..audit.run import planned_nodes
from ..audit.window import lossless_hosts, neighbours, new_errors
from ..evidence import load_nodes, read_json, write_json
from ..inventory import HOST, SWITCH, Variables, flag
from . import gates
from .audits import audit_with_waivers, describe_finding
from .batches import DEFAULT_BATCHES, batch_sizes, declared_peers, make_batches, redundant_switches
from .gates import Gate, gate
from .ledger import Ledger, Run
from .listing import plan_lines
from .start import EARLIER

PLAN_FORMAT = 1
Nodes = Mapping[str, dict[str, Any]]
Writes = dict[str, list[dict[str, Any]]]


def writes_of(nodes: Nodes) -> Writes:
    writes = {name: [*node.get("plan", []), *node.get("persist_plan", [])] for name, node in nodes.items()}
    return {name: steps for name, steps in writes.items() if steps}


def _essence(steps: list[dict[str, Any]]) -> list[list[Any]]:
    return [[step["setting"], step["target"], step["before"], step["after"]] for step in steps]


def digest_of(writes: Writes) -> str:
    essence = {name: _essence(steps) for name, steps in writes.items()}
    return hashlib.sha256(json.dumps(essence, sort_keys=True).encode()).hexdigest()


def plan_window(ledger: Ledger, run: Run, variables: Variables, variables_of: Callable[[str], Variables]) -> list[str]:
    """Fills in the run's plan, or its reasons to stop. Gives the lines to print."""
    found = load_nodes(run.path("current")) if run.path("current").exists() else {}
    nodes = {name: found[name] for name in run.kinds if name in found}
    writes = writes_of(nodes)
    run.digest = digest_of(writes)
    resumed = run.resumed = [name for name, node in nodes.items() if node.get("change_state") == OPEN]
    run.halts += _obstacles(run, nodes, writes)

    before = audit_with_waivers(nodes, variables)
    write_json(ledger.directory / "audit-before.json", before, compact=True)
    checked = [
        gates.preflight_gate(run.path("before"), run.kinds),
        gate("consent", ". ".join(lacking_consent(writes, variables_of)) or None, "none is lacking"),
    ]
    if variables("roce_plan_digest", None) is not None:
        checked.append(_approval_gate(run, writes, clean(variables("roce_plan_digest", None))))
    if writes and not run.halts:
        checked += [_planned_state_gate(nodes, before, variables), _in_between_gate(run, nodes, variables)]
    run.gates += checked
    if not run.check_mode and not run.halts:
        run.halts += gates.failures(checked)

    if writes or resumed:
        # Nodes with nothing to change get a journal too, so that a missing one can count as a failure later.
        run.claimed = [name for name, node in nodes.items() if node.get("change_state") in (None, OPEN)]
        run.to_persist = [name for name, node in nodes.items() if node.get("persist_plan")]
        _make_batches(run, nodes, variables, variables_of)
    run.planned = True
    plan = {
        "format": PLAN_FORMAT,
        "change_id": run.change_id,
        "digest": run.digest,
        "batches": run.switch_batches + run.host_batches,
        "nodes": writes,
        "not_applied": {name: node["not_applied"] for name, node in nodes.items() if node.get("not_applied")},
    }
    write_json(run.path("plan.json"), plan, compact=len(writes) > 50)
    return [*plan_lines(plan, len(nodes)), *gates.gate_lines(checked)]


def _obstacles(run: Run, nodes: Nodes, writes: Writes) -> list[str]:
    """What stops even a rehearsal."""
    reasons = [f"{name}: its pre-flight snapshot was not saved" for name in run.kinds if name not in nodes]
    for name, node in nodes.items():
        problem = node.get("plan_error") or node["errors"].get(run.kinds[name])
        if problem:
            reasons.append(problem if problem.startswith(name) else f"{name}: {problem}")
        elif writes and node.get("open_change") not in (None, run.change_id):
            reasons.append(f"{name}: change {node['open_change']} is still open; confirm it or roll it back first")
        elif name in writes and node.get("change_state") not in (None, OPEN):
            reasons.append(f"{name}: change {run.change_id} is {node['change_state']}; use a new roce_change_id")
    return reasons


def lacking_consent(writes: Writes, variables_of: Callable[[str], Variables], undoing: bool = False) -> list[str]:
    """Each node's own variables count, as they will when it is written."""
    steps = []
    for name, its in writes.items():
        marked = [Step(**step) for step in its if step["disruptive"] or step["irreversible"]]
        if marked:
            disruption = flag(variables_of(name), "roce_allow_disruption")
            loss = undoing or flag(variables_of(name), "roce_allow_irreversible")
            steps += [
                replace(
                    step,
                    target=f"{name} {step.target}",
                    disruptive=step.disruptive and not disruption,
                    irreversible=step.irreversible and not loss,
                )
                for step in marked
            ]
    return missing_consent(steps, False, False, prefix="roce_")


def _approval_gate(run: Run, writes: Writes, approved: str) -> Gate:
    if approved.lower().removeprefix("sha256:") == run.digest:
        return gate("approval", None, "the plan is the approved one")
    where = ""
    for path in run.path(EARLIER).glob("*/plan.json"):
        earlier = read_json(path)
        if earlier.get("digest") == approved:
            old = earlier["nodes"]
            names = [
                name for name in {**old, **writes} if _essence(old.get(name, [])) != _essence(writes.get(name, []))
            ]
            where = f" on {some(names)}"
    problem = (
        f"the plan differs{where} from the one approved as roce_plan_digest {approved!r}; "
        f"review {run.path('plan.json')} and approve {run.digest}"
    )
    return gate("approval", problem, "")


def _planned_state_gate(nodes: Nodes, before: dict[str, Any], variables: Variables) -> Gate:
    introduced = new_errors(before, audit_with_waivers(planned_nodes(nodes), variables))
    problem = f"the plan would introduce: {'; '.join(map(describe_finding, introduced[:5]))}. Correct it, or waive them"
    return gate("planned_state", problem if introduced else None, "the audit finds no new error in it")


def _in_between_gate(run: Run, nodes: Nodes, variables: Variables) -> Gate:
    """Switches go first, so the worst moment is when they are done and a host is not."""
    keeping = lossless_hosts(nodes) & lossless_hosts(planned_nodes(nodes))
    exposed = sorted(keeping - lossless_hosts(planned_nodes(nodes, run.of_kind(SWITCH))))
    if not exposed:
        return gate("in_between", None, "no lossless host turns lossy in mid-rollout")
    problem = (
        f"{some(exposed)} would be lossy from the switches' change until their own; "
        "drain all of them for the whole window, then set roce_hosts_drained"
    )
    return gate("in_between", None if flag(variables, "roce_hosts_drained") else problem, "the hosts are drained")


def _make_batches(run: Run, nodes: Nodes, variables: Variables, variables_of: Callable[[str], Variables]) -> None:
    due = [name for name, node in nodes.items() if node.get("plan") or name in run.resumed]
    declared = declared_peers(due, variables_of)
    switches, hosts = ([name for name in due if run.kinds[name] == kind] for kind in (SWITCH, HOST))
    sizes = variables("roce_batches", DEFAULT_BATCHES)
    clash = redundant_switches(neighbours(nodes), run.of_kind(SWITCH), declared) if len(switches) > 1 else None
    run.switch_batches = make_batches(switches, batch_sizes(sizes, len(switches)), clash)
    run.host_batches = make_batches(hosts, batch_sizes(sizes, len(hosts)), declared)
