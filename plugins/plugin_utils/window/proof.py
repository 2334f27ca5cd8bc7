"""Judging test traffic: before the change, after a batch, and at the end."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._values import some
from ..evidence import read_json_if_present
from ..inventory import GROUPS, HOST
from ..verify.table import proof_lines
from .directory import EARLIER
from .orders import Order, Step
from .run import Window
from .site import Site

BASELINE, CANARY, FINAL = "baseline", "canary", "proof"
READBACK_ONLY = "Proof: read-back only. No traffic was sent, so nothing here shows what is on the wire."
Verification = Mapping[str, Any]


def load(run: Window, folder: str) -> Verification:
    return read_json_if_present(run.path(folder) / "verify.json") or {"nodes": {}, "rows": []}


def traffic_order(run: Window, site: Site, hosts: Sequence[str], folder: str, title: str) -> Order:
    """The peers are this window's hosts if it has two, and otherwise those outside --limit."""
    variables, peers = run.variables, run.healthy(run.of_kind(HOST))
    if len(peers) < 2:
        peers += [node for node in site.groups[GROUPS[HOST]] if node not in run.members and node not in run.excluded]
    proof = {
        **variables.record(["roce_verify_hosts"]),
        "roce_verify_dir": str(run.path(folder)),
        "roce_verify_peers": variables["roce_verify_peers"] or peers,
        "roce_verify_switch_counters": folder == FINAL and variables["roce_verify_switch_counters"],
    }
    return Order(Step.TRAFFIC, list(hosts), title, folder, proof=proof)


def _failing(verification: Verification) -> list[dict[str, Any]]:
    return [row for row in verification["rows"] if row["verdict"] != "pass"]


def unproved(verification: Verification, hosts: Sequence[str]) -> dict[str, str]:
    """A host is judged as the client, since only the client's settings count."""
    reasons = {row["client"]: row["detail"] for row in reversed(_failing(verification))}
    silence = verification.get("error") or "no traffic result was recorded"
    return {
        host: reasons.get(host, f"{host}: {silence}") for host in hosts if verification["nodes"].get(host) != "pass"
    }


def regressions(run: Window, verification: Verification) -> dict[str, str]:
    passed = {row["id"] for row in load(run, BASELINE)["rows"] if row["verdict"] == "pass"}
    worse = (row for row in reversed(_failing(verification)) if row["id"] in passed)
    return {row["client"]: f"{row['client']} got worse: {row['detail']}" for row in worse}


def send_baseline(run: Window, site: Site) -> Order | None:
    if not (run.claimed and run.needs_traffic):
        return None
    # A resumed change is half made, so the faults that were there before are those that the first run saw.
    earlier = sorted(run.path(EARLIER).glob(f"*/{BASELINE}/verify.json")) if run.resumed else []
    if earlier:
        shutil.copytree(earlier[0].parent, run.path(BASELINE))
        return None
    return traffic_order(run, site, run.of_kind(HOST), BASELINE, "Find the faults that are already there")


def judge_baseline(run: Window, site: Site) -> None:
    """List the faults that were already there, and stop now for those that this change cannot cure."""
    if not (run.claimed and run.needs_traffic):
        return
    baseline = load(run, BASELINE)
    faults = unproved(baseline, run.of_kind(HOST))
    run.known_faults = sorted(set(faults.values()))
    site.say(f"Already failing before the change: {fault}" for fault in run.known_faults[:20])
    unprovable = [host for host in faults if baseline["nodes"].get(host) != "fail"]
    if unprovable:
        run.halts.append(
            f"roce_proof: {run.variables['roce_proof']} cannot be had for {some(unprovable)} "
            f"({faults[unprovable[0]]}); fix that, leave them out with roce_exclude, or accept less with roce_proof"
        )
    changing = {node for batch in run.host_batches for node in batch}
    failing = [row for row in baseline["rows"] if row["verdict"] == "fail"]
    incurable = {row["client"] for row in failing if not changing & {row["client"], row["server"]}}
    if incurable and not run.switch_batches and not run.budget:
        run.halts.append(
            f"{some(sorted(incurable))} already fail the proof, and the plan changes nothing on their path; "
            "fix them, or leave them out with roce_exclude"
        )


def send_final(run: Window, site: Site) -> Order | None:
    if not run.needs_traffic:
        return None
    return traffic_order(run, site, run.healthy(run.of_kind(HOST)), FINAL, "Prove the change with traffic")


def judge_final(run: Window, site: Site) -> None:
    if not run.needs_traffic:
        run.statement = READBACK_ONLY
        return
    verification = load(run, FINAL)
    run.statement = verification.get("statement", "")
    site.say(proof_lines(verification, most=40) if verification["rows"] else [])
    worse, baseline = regressions(run, verification), load(run, BASELINE)["nodes"]
    for host, text in unproved(verification, run.healthy(run.of_kind(HOST))).items():
        if host not in worse and baseline.get(host) == "fail":
            run.excused.append(host)
            text = f"{host} failed before the change too, so fix it or leave it out with roce_exclude: {text}"
        run.members[host].fault = worse.get(host, text)
