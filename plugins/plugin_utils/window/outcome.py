"""The end of a run: each node's state, the evidence, and what the operator is told."""

from __future__ import annotations

import shlex
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils._change.journal import CONFIRMED, OPEN, ROLLBACK_INCOMPLETE, ROLLED_BACK, timestamp
from ...module_utils._errors import describe
from ...module_utils._values import some
from ..evidence import read_json_if_present, write_json
from ..inventory import SWITCH, Variables
from ..report.terminal import summary
from ..report.write import write_reports
from . import proof, rollout
from .audits import audit_with_waivers, latest_nodes
from .gates import failures, outlives_job, under_awx
from .ledger import Ledger, Run

WINDOW_FORMAT = 1
UNREACHABLE = "unreachable"
_MOST_REASONS = 10
_HEADLINES = {
    "planned": "was only rehearsed (--check); no node was changed",
    "unchanged": "changed nothing: every node already has the profile",
    CONFIRMED: "is confirmed",
    "refused": "was refused; no node was changed",
    ROLLED_BACK: "is rolled back",
    ROLLBACK_INCOMPLETE: "is NOT fully rolled back",
}


@dataclass
class Ending:
    """`record` has the form of window.json."""

    record: dict[str, Any]
    failed: bool

    def headline(self) -> str:
        return f"Change {self.record['change_id']} {_HEADLINES[self.record['outcome']]}"

    def message(self) -> str:
        reasons = self.record["reasons"]
        more = [f"and {len(reasons) - _MOST_REASONS} more"] if len(reasons) > _MOST_REASONS else []
        return ". ".join(text.rstrip(".") for text in [self.headline(), *reasons[:_MOST_REASONS], *more]) + "."


def node_state(state: str, detail: str = "", restores_at: float | None = None) -> dict[str, Any]:
    return {"state": state, "detail": detail, "restores_at": timestamp(restores_at) if restores_at else None}


def _restores_itself(moment: str) -> str:
    return (
        f"restores itself at {moment}" if moment > timestamp(time.time()) else f"was due to restore itself at {moment}"
    )


def _undone_state(ledger: Ledger, run: Run, node: str) -> dict[str, Any]:
    undone = ledger.outcome("rollback", node)
    if undone.get("ok"):
        return node_state(ROLLED_BACK, "; ".join(undone.get("notes", [])))
    why = ledger.failure("rollback", node) or ""
    if undone.get("state"):
        return node_state(ROLLBACK_INCOMPLETE, why)
    if ledger.outcome("confirm", node) or node in run.confirmed_earlier or run.deadline is None:
        return node_state(UNREACHABLE, f"{why}. It may keep the change: run the rollback again, or use its console")
    if not any(ledger.outcome(step, node) for step in ("apply", "persist")) and node not in run.resumed:
        return node_state(UNREACHABLE, f"{why}. Nothing was written to it")
    restores_at = run.deadline + (run.switch_grace if run.kinds[node] == SWITCH else 0)
    return node_state(UNREACHABLE, f"{why}. It {_restores_itself(timestamp(restores_at))}", restores_at)


def _ending(ledger: Ledger, run: Run, outcome: str, reasons: list[str], nodes: dict[str, Any], failed: bool) -> Ending:
    nodes = {name: {"kind": run.kinds.get(name), **state} for name, state in nodes.items()}
    nodes.update({name: {"kind": run.kinds.get(name), **node_state("excluded")} for name in run.excluded})
    unfinished = [state["detail"] for state in nodes.values() if state["state"] in (UNREACHABLE, ROLLBACK_INCOMPLETE)]
    # A node's last word often repeats its first, with more.
    reasons = [text for text in reasons if not any(detail.startswith(text) for detail in unfinished)]
    record = {
        "format": WINDOW_FORMAT,
        "change_id": run.change_id,
        "check_mode": run.check_mode,
        "outcome": outcome,
        "reasons": list(dict.fromkeys([*reasons, *unfinished, *run.hook_failures])),
        "warnings": [text for name in run.claimed for text in ledger.warnings(name)],
        "started_at": timestamp(run.started_at),
        "finished_at": timestamp(time.time()),
        "nodes": nodes,
    }
    return Ending(record, failed or bool(unfinished or run.hook_failures))


def end_window(ledger: Ledger, run: Run) -> Ending:
    plan = read_json_if_present(run.path("plan.json")) or {"nodes": {}, "not_applied": {}, "batches": []}
    undone, failed = set(rollout.to_undo(ledger, run)), rollout.failed_nodes(ledger, run)
    reasons = rollout.reasons_to_stop(ledger, run) + rollout.confirmation_failures(ledger, run)
    kept = rollout.succeeded(ledger, run)
    nodes = {}
    for name in run.kinds:
        steps = plan["nodes"].get(name, [])
        if name in undone:
            state = _undone_state(ledger, run, name)
            state["detail"] = state["detail"] or failed.get(name, "")
        elif name in run.confirmed_earlier or (kept and (steps or name in run.resumed)):
            state = node_state(CONFIRMED)
        elif name in run.resumed:
            state = node_state(
                OPEN, f"{name} is as an earlier run of this change left it; run it again or roll it back"
            )
        else:
            state = node_state("planned" if steps and run.check_mode else "unchanged", failed.get(name, ""))
        nodes[name] = {**state, "plan": steps, "not_applied": plan["not_applied"].get(name, [])}

    if run.deadline is not None:
        all_back = all(nodes[name]["state"] == ROLLED_BACK for name in undone)
        outcome = CONFIRMED if kept else ROLLED_BACK if all_back else ROLLBACK_INCOMPLETE
        reasons = reasons or ([] if kept else ["the proof did not finish"])
    elif run.halts or not run.planned or (run.claimed and not run.check_mode):
        outcome, reasons = "refused", reasons or ["the change could not be opened"]
    else:
        outcome = "planned" if run.check_mode else "unchanged"
        if not run.check_mode and run.needs_traffic and not run.traffic_judged:
            reasons = reasons or ["the traffic proof did not finish"]
    ending = _ending(ledger, run, outcome, reasons or list(failed.values()), nodes, failed=bool(reasons))
    disruptive = any(step["disruptive"] for steps in plan["nodes"].values() for step in steps)
    ending.record.update(
        gates=run.gates,
        digest=run.digest,
        batches=plan["batches"],
        proof={"required": run.proof, "statement": proof.statement(run) if outcome != "planned" else ""},
        known_faults=run.known_faults,
        rollback_command=shlex.join([*run.undo_command, *(["-e", "roce_allow_disruption=true"] if disruptive else [])]),
    )
    return ending


def end_rollback(ledger: Ledger, run: Run) -> Ending:
    ran = run.planned and not run.halts and not run.check_mode
    nodes = {name: node_state("unknown", why) for name, why in run.faulty.items()}
    for name in run.claimed:
        survey = ledger.outcome("survey", name)
        if name in run.held_back:
            nodes[name] = node_state(survey["state"], "left alone, since hosts could not be drained")
        elif ran and survey["state"] != ROLLED_BACK:
            nodes[name] = _undone_state(ledger, run, name)
        else:
            nodes[name] = node_state(survey["state"], ledger.failure("survey", name) or "")
    reasons = [*run.halts, *run.faulty.values()] if run.planned else ["the rollback could not be planned"]
    if not ran:
        reasons += [why for name in run.claimed if run.check_mode and (why := ledger.failure("survey", name))]
        outcome = "planned" if run.check_mode else "refused"
    elif not run.claimed:
        outcome = "refused"
    else:
        outcome = ROLLED_BACK if all(state["state"] == ROLLED_BACK for state in nodes.values()) else ROLLBACK_INCOMPLETE
    return _ending(ledger, run, outcome, reasons, nodes, failed=bool(reasons))


def save_evidence(ledger: Ledger, run: Run, ending: Ending, variables: Variables) -> list[str]:
    """Gives the audit's summary. Trouble here is reported, and must not hide how the change ended."""
    try:
        is_window = run.purpose == "change_window"
        write_json(run.path("window.json" if is_window else "rollback.json"), ending.record, len(run.kinds) > 50)
        later = latest_nodes(run, "after", "settled")
        nodes = {**latest_nodes(run, "current"), **later}
        before = read_json_if_present(ledger.directory / "audit-before.json")
        result = before if before and not later else audit_with_waivers(nodes, variables)
        verification = proof.load(run, proof.FINAL)
        write_reports(
            Path(run.directory),
            result,
            nodes,
            window=ending.record,
            proof=verification if verification["rows"] else None,
            before=before if later else None,
        )
    except Exception as error:
        ending.failed = True
        ending.record["reasons"].append(f"the evidence is incomplete: {describe(error)}")
        return []
    return summary(result) if nodes else []


def state_lines(nodes: dict[str, dict[str, Any]]) -> list[str]:
    by_state: dict[str, list[str]] = {}
    for name, node in nodes.items():
        by_state.setdefault(node["state"], []).append(name)
    lines = [f"  {state}: {some(names, 20)}" for state, names in by_state.items()]
    return lines + [
        f"  {name} {_restores_itself(node['restores_at'])}" for name, node in nodes.items() if node["restores_at"]
    ]


def closing_lines(run: Run, ending: Ending, variables: Variables) -> list[str]:
    record = ending.record
    lines = [ending.headline(), *state_lines(record["nodes"])]
    lines += [f"  because {reason}" for reason in record["reasons"][:_MOST_REASONS]]
    lines += [f"  warning: {text}" for text in record["warnings"][:_MOST_REASONS]]
    if run.check_mode and failures(run.gates):
        lines += ["A real run would be refused:", *(f"  {text}" for text in failures(run.gates))]
    if run.known_faults and record["reasons"]:
        lines += ["Faults that were there before:", *(f"  {text}" for text in run.known_faults[:_MOST_REASONS])]
    if "proof" in record and record["outcome"] in (CONFIRMED, "unchanged"):
        lines.append(record["proof"]["statement"])
    if "proof" in record and record["outcome"] in (CONFIRMED, ROLLBACK_INCOMPLETE):
        lines.append(f"To undo: {record['rollback_command']}")
    if under_awx(variables) and not outlives_job(run.directory):
        lines.append("AWX will discard this evidence with the job; set roce_evidence_dir to durable storage.")
    return [*lines, f"Evidence: {run.directory}", f"Report: {run.path('report.html')}"]


def artifacts(run: Run, ending: Ending) -> dict[str, Any]:
    """For set_stats. AWX hands them to later workflow nodes as extra variables, so the names are distinct."""
    record = ending.record
    states = {name: node["state"] for name, node in record["nodes"].items()}
    result = {"outcome": record["outcome"], "reasons": record["reasons"][:_MOST_REASONS], "nodes": states}
    data: dict[str, Any] = {f"roce_{run.purpose}_result": {**result, "evidence": run.directory}}
    if record["outcome"] == "planned" and run.digest:
        data["roce_plan_digest"] = run.digest
    return data
