"""The fleet's plan: what will be written, whether it may be, and in which order."""

from __future__ import annotations

import shutil
from typing import Callable

from ...module_utils._change.journal import CONFIRMED, OPEN
from ...module_utils._values import clean
from ..audit.window import neighbours
from ..evidence import load_nodes, write_json
from ..inventory import HOST, SWITCH, Variables
from . import gates
from .audits import audit_with_waivers
from .batches import DEFAULT_BATCHES, batch_sizes, declared_peers, host_batches, make_batches, redundant_switches
from .gates import gate
from .ledger import Ledger, Run
from .listing import plan_lines
from .plan_gates import (
    Nodes,
    Writes,
    approval_gate,
    digest_of,
    in_between_gate,
    lacking_consent,
    planned_state_gate,
    proof_gate,
)
from .proof import BASELINE
from .start import EARLIER

PLAN_FORMAT = 1


def writes_of(nodes: Nodes) -> Writes:
    writes = {name: [*node.get("plan", []), *node.get("persist_plan", [])] for name, node in nodes.items()}
    return {name: steps for name, steps in writes.items() if steps}


def plan_window(
    ledger: Ledger, run: Run, all_hosts: list[str], variables: Variables, variables_of: Callable[[str], Variables]
) -> list[str]:
    """Fills in the run's plan, or its reasons to stop. Gives the lines to print."""
    found = load_nodes(run.path("current")) if run.path("current").exists() else {}
    nodes = {name: found[name] for name in run.kinds if name in found}
    writes = writes_of(nodes)
    run.digest = digest_of(writes)
    states = {name: node.get("change_state") for name, node in nodes.items()}
    if OPEN in states.values():
        # A run that died while confirming left both kinds, and they stay or go together.
        run.resumed = [name for name, state in states.items() if state in (OPEN, CONFIRMED)]
        run.confirmed_earlier = [name for name, state in states.items() if state == CONFIRMED]
        # The fabric is half changed by now, so the faults that were there before are those that the first run saw.
        for first in sorted(run.path(EARLIER).glob(f"*/{BASELINE}/verify.json"))[:1]:
            shutil.copytree(first.parent, run.path(BASELINE))
    run.halts += _obstacles(run, nodes, writes)

    before = audit_with_waivers(nodes, variables)
    write_json(ledger.directory / "audit-before.json", before, compact=True)
    checked = [
        gates.preflight_gate(run.path("before"), run.kinds),
        gate("consent", ". ".join(lacking_consent(writes, variables_of)) or None, "none is lacking"),
    ]
    if variables("roce_plan_digest", None) is not None:
        begun = bool({OPEN, CONFIRMED} & {*states.values()})
        checked.append(approval_gate(run, writes, clean(variables("roce_plan_digest", None)), begun))
    if writes and not run.halts:
        outside = [host for host in all_hosts if host not in run.kinds]
        checked += [
            proof_gate(run),
            planned_state_gate(nodes, before, variables),
            in_between_gate(run, nodes, outside, variables),
        ]
    run.gates += checked
    if not run.check_mode and not run.halts:
        run.halts += gates.failures(checked)

    if writes or run.resumed:
        # Nodes with nothing to change get a journal too, so that a missing one can count as a failure later.
        run.claimed = [name for name, state in states.items() if state is None or name in run.resumed]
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


def _make_batches(run: Run, nodes: Nodes, variables: Variables, variables_of: Callable[[str], Variables]) -> None:
    due = [name for name, node in nodes.items() if node.get("plan") or name in run.resumed]
    switches, hosts = ([name for name in due if run.kinds[name] == kind] for kind in (SWITCH, HOST))
    sizes = variables("roce_batches", DEFAULT_BATCHES)
    declared = declared_peers(switches, variables_of)
    clash = redundant_switches(neighbours(nodes), run.of_kind(SWITCH), declared) if len(switches) > 1 else None
    run.switch_batches = make_batches(switches, batch_sizes(sizes, len(switches)), clash)
    run.host_batches = host_batches(hosts, sizes, variables_of)
