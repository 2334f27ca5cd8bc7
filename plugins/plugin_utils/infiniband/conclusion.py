"""The end of a run of the opensm role: its record, its evidence and what the operator is told."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from ...module_utils._change.journal import CONFIRMED, ROLLBACK_INCOMPLETE, ROLLED_BACK, timestamp
from ...module_utils._errors import describe
from ..evidence import load_nodes, write_json
from ..inventory import SUBNET_MANAGER, Variables
from ..report.write import write_reports
from ..window.audits import audit_with_waivers
from ..window.ledger import Ledger
from ..window.outcome import WINDOW_FORMAT, node_state, state_lines
from ..window.start import release_directory
from .rollout import WRITES, Rollout

_HEADLINES = {
    "planned": "was only rehearsed (--check); nothing was changed",
    "unchanged": "changed no file and no service",
    CONFIRMED: "is confirmed",
    "refused": "was refused; nothing was changed",
    ROLLED_BACK: "is rolled back",
    ROLLBACK_INCOMPLETE: "is NOT fully rolled back",
}


def _record(ledger: Ledger, run: Rollout) -> dict[str, Any]:
    """In the form of a change window's, so that the same report shows it."""
    nodes = {name: node_state("excluded") for name in run.excluded}
    for name in run.nodes:
        state, detail = run.state_of(ledger, name)
        nodes[name] = node_state(state, detail, run.deadline if state == "unreachable" else None)
    details = [node["detail"] for node in nodes.values() if node["state"] in ("unreachable", ROLLBACK_INCOMPLETE)]
    # Taking a gain of access back is a loss, so undoing nearly always needs consent.
    undo = f"ansible-playbook rdmaops.fabric.rollback -e roce_change_id={run.change_id} -e roce_allow_disruption=true"
    return {
        "format": WINDOW_FORMAT,
        "change_id": run.change_id,
        "check_mode": run.check_mode,
        "outcome": run.outcome(ledger),
        "reasons": list(dict.fromkeys([*run.reasons(ledger), *details])),
        "started_at": timestamp(run.started_at),
        "finished_at": timestamp(time.time()),
        "gates": run.gates,
        "digest": run.digest,
        "batches": [run.turns[step] for step in WRITES if step.startswith("partition") and run.turns.get(step)],
        "proof": {"required": "readback", "statement": " ".join(run.statements) if run.verified else ""},
        "known_faults": [],
        "rollback_command": undo,
        "nodes": {
            name: {"kind": SUBNET_MANAGER, **node, "plan": run.plans.get(name, []), "not_applied": []}
            for name, node in nodes.items()
        },
    }


def _save_evidence(run: Rollout, record: dict[str, Any], variables: Variables) -> None:
    write_json(run.path("window.json"), record)
    stages = [load_nodes(run.path(stage)) for stage in ("current", "after", "settled") if run.path(stage).is_dir()]
    nodes = {name: node for stage in stages for name, node in stage.items()}
    before = audit_with_waivers(stages[0], variables) if len(stages) > 1 else None
    write_reports(run.path(""), audit_with_waivers(nodes, variables), nodes, window=record, before=before)


def conclude(ledger: Ledger, run: Rollout, variables: Variables) -> tuple[dict[str, Any], list[str]]:
    """The role's result, and the closing lines."""
    record = _record(ledger, run)
    outcome, reasons = record["outcome"], record["reasons"]
    headline = f"Change {run.change_id} {_HEADLINES[outcome]}"
    places = []
    if run.directory:
        try:
            _save_evidence(run, record, variables)
            places = [f"Evidence: {run.directory}", f"Report: {run.path('report.html')}"]
        except Exception as error:
            # It must not hide how the change ended.
            reasons.append(f"the evidence is incomplete: {describe(error)}")
        release_directory(Path(run.directory))
    lines = [headline, *state_lines(record["nodes"]), *(f"  because {reason}" for reason in reasons)]
    lines += run.statements if run.verified else []
    lines += [f"To undo: {record['rollback_command']}"] if outcome in (CONFIRMED, ROLLBACK_INCOMPLETE) else []
    states = {name: node["state"] for name, node in record["nodes"].items()}
    summary = {"change_id": run.change_id, "outcome": outcome, "reasons": reasons, "nodes": states}
    artifacts: dict[str, Any] = {"roce_subnet_manager_result": {**summary, "evidence": run.directory}}
    if outcome == "planned":
        artifacts["roce_plan_digest"] = run.digest
    problem = ". ".join(text.rstrip(".") for text in [headline, *reasons]) if reasons else ""
    return {**summary, "problem": problem, "artifacts": artifacts}, lines + places
