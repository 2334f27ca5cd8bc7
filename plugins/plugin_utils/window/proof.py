"""Judging the window's evidence: traffic before, at the canary and at the end, then read-back and the audit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._values import some
from ..audit.window import new_errors
from ..evidence import read_json, read_json_if_present
from ..inventory import HOST, Variables
from . import rollout
from .audits import audit_with_waivers, describe_finding, latest_nodes
from .ledger import Ledger, Run

BASELINE = "baseline"
CANARY = "canary"
FINAL = "proof"
READBACK_ONLY = "Proof: read-back only. No traffic was sent, so nothing here shows what is on the wire."
Verification = Mapping[str, Any]


def load(run: Run, stage: str) -> Verification:
    return read_json_if_present(run.path(stage) / "verify.json") or {"nodes": {}, "rows": []}


def _failing(verification: Verification) -> list[dict[str, Any]]:
    return [row for row in verification["rows"] if row["verdict"] != "pass"]


def _unproved(verification: Verification, hosts: Sequence[str]) -> dict[str, str]:
    """A host is judged as the client, since only the client's settings count."""
    reasons = {row["client"]: row["detail"] for row in reversed(_failing(verification))}
    silence = verification.get("error") or "no traffic result was recorded"
    return {
        host: reasons.get(host, f"{host}: {silence}") for host in hosts if verification["nodes"].get(host) != "pass"
    }


def _regressions(run: Run, verification: Verification) -> dict[str, str]:
    passed = {row["id"] for row in load(run, BASELINE)["rows"] if row["verdict"] == "pass"}
    worse = (row for row in reversed(_failing(verification)) if row["id"] in passed)
    return {row["client"]: f"{row['client']} got worse: {row['detail']}" for row in worse}


def judge_baseline(run: Run) -> None:
    """List the faults that were already there, and stop now for those that this change cannot cure."""
    baseline = load(run, BASELINE)
    unproved = _unproved(baseline, run.of_kind(HOST))
    run.known_faults = sorted(set(unproved.values()))
    unprovable = [host for host in unproved if baseline["nodes"].get(host) != "fail"]
    if unprovable:
        run.halts.append(
            f"roce_proof: {run.proof} cannot be had for {some(unprovable)} ({unproved[unprovable[0]]}); "
            "fix that, leave them out with roce_exclude, or accept less with roce_proof"
        )
    changing = {node for batch in run.host_batches for node in batch}
    failing = [row for row in baseline["rows"] if row["verdict"] == "fail"]
    incurable = {row["client"] for row in failing if not changing & {row["client"], row["server"]}}
    if incurable and not run.switch_batches and not run.budget:
        run.halts.append(
            f"{some(sorted(incurable))} already fail the proof, and the plan changes nothing on their path; "
            "fix them, or leave them out with roce_exclude"
        )


def judge_canary(run: Run, canaries: Sequence[str]) -> None:
    """Its peers are not changed yet, so only what worked before is held against it. It stops the window outright."""
    verification = load(run, CANARY)
    worse = _regressions(run, verification)
    run.halts += [f"the canary {worse[host]}" for host in canaries if host in worse]
    run.halts += [f"the canary {host} has no traffic result" for host in canaries if host not in verification["nodes"]]


def judge_traffic(ledger: Ledger, run: Run) -> None:
    verification = load(run, FINAL)
    worse, baseline = _regressions(run, verification), load(run, BASELINE)["nodes"]
    for host, text in _unproved(verification, rollout.healthy(ledger, run, run.of_kind(HOST))).items():
        if host not in worse and baseline.get(host) == "fail":
            run.excused.append(host)
            text = f"{host} failed before the change too, so fix it or leave it out with roce_exclude: {text}"
        run.faulty[host] = worse.get(host, text)
    run.traffic_judged = True


def judge_readback(ledger: Ledger, run: Run, variables: Variables) -> None:
    """The last judgement, and the only one that lets anything be confirmed."""
    if run.needs_traffic and not run.traffic_judged:
        run.halts.append("the traffic proof did not finish")
        return
    after = latest_nodes(run, "after")
    for name in rollout.healthy(ledger, run, list(run.kinds)):
        problem = (name in run.to_persist and ledger.failure("persist", name)) or _drift(name, after.get(name))
        if problem:
            run.faulty[name] = problem
    if rollout.going(ledger, run):
        kept = {name: after[name] for name in rollout.healthy(ledger, run, list(run.kinds))}
        introduced = new_errors(read_json(ledger.directory / "audit-before.json"), audit_with_waivers(kept, variables))
        run.halts += [f"the audit finds a new error: {describe_finding(finding)}" for finding in introduced]
        run.proved = True


def _drift(name: str, node: Mapping[str, Any] | None) -> str | None:
    if node is None:
        return f"{name} could not be read back"
    left = [f"{step['setting']} on {step['target']}" for step in node["plan"] + node["persist_plan"]]
    return node["plan_error"] or (f"{name} does not hold {some(left, 3)} when read back" if left else None)


def statement(run: Run) -> str:
    if not run.needs_traffic:
        return READBACK_ONLY
    return str(load(run, FINAL).get("statement", "Proof: none. The final traffic test did not run."))
