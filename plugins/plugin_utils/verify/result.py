"""verify.json: a row for each test, and the verdicts that follow from them."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...module_utils._change.journal import timestamp
from ...module_utils._probe.counters import deltas
from ...module_utils._probe.request import CM
from ...module_utils._profile import Profile
from ...module_utils._wire.verdict import FAIL, PASS, UNKNOWN
from ..variable_table import TRAFFIC, WIRE
from .documents import ProofEnd, ProofRow, SwitchCounters, VerifyDocument
from .faults import ENCAPSULATIONS, NO_EVIDENCE, Side, Trial, assess
from .options import Options
from .pairing import Endpoint
from .workspace import Workspace

FORMAT = 1
_ROLES = ("client", "server")
_CONGESTION = {"naks": "NAKs", "retransmissions": "retransmissions", "ce_marks": "congestion marks"}


def worst(verdicts: Iterable[str]) -> str:
    found = set(verdicts)
    return FAIL if FAIL in found else PASS if found == {PASS} else UNKNOWN


def untested_row(name: str, host: str, verdict: str, fault: str, detail: str) -> ProofRow:
    return {
        "id": name,
        "client": host,
        "server": None,
        "path": None,
        "verdict": verdict,
        "fault": fault,
        "detail": detail,
        "evidence": NO_EVIDENCE,
        "ends": None,
        "routed": None,
        "crosses_leaves": None,
        "cm_mode": None,
        "cm_tos": None,
        "encapsulation": None,
        "dscp": None,
        "gbps": None,
        "connected": False,
        "notes": [],
    }


def make_trial(workspace: Workspace, test: Mapping[str, Any]) -> Trial:
    listening, collected = workspace.get("listen", test["key"]), workspace.get("collect", test["key"])
    seen = {"client": workspace.get("connect", test["key"]), "server": {**listening, **collected}}
    sides = (Side(Endpoint(**test[role]), Profile(**test["profiles"][role]), seen[role]) for role in _ROLES)
    return Trial(test["path"], test["version"], *sides)


def make_row(name: str, trial: Trial, options: Options) -> ProofRow:
    client, server = trial.client, trial.server
    route, leaves = client.seen.get("route"), (client.port.leaf, server.port.leaf)
    outcome = assess(trial, options.level, options.min_gbps)
    return {
        "id": name,
        "client": client.port.host,
        "server": server.port.host,
        "path": trial.path,
        "verdict": outcome.verdict,
        "fault": outcome.fault,
        "detail": outcome.detail,
        "evidence": trial.evidence,
        "ends": {"client": _end(client, trial), "server": _end(server, trial)},
        "routed": bool(route["gateway"]) if route else None,
        "crosses_leaves": leaves[0] != leaves[1] if all(leaves) else None,
        "cm_mode": client.seen.get("cm_mode"),
        "cm_tos": client.seen.get("cm_tos"),
        "encapsulation": ", ".join(ENCAPSULATIONS[version] for version in trial.versions) or None,
        "dscp": {
            way: {"sent": _dscps(sender, sender), "arrived": _dscps(receiver, sender)}
            for way, (sender, receiver) in zip(("forward", "reverse"), trial.ways)
        },
        "connected": trial.completed,
        "gbps": client.seen.get("gbps"),
        "notes": [
            f"{side.port.host} captured {side.capture[key]} {words}"
            for side in (client, server)
            for key, words in _CONGESTION.items()
            if side.capture.get(key)
        ],
    }


def _end(side: Side, trial: Trial) -> ProofEnd:
    return {
        "port": side.port.port_name,
        "address": side.port.address,
        "leaf": side.port.leaf,
        "gid_index": None if trial.path == CM else side.seen.get("gid_index"),
        "command": side.seen.get("command"),
        "captured_on": side.capture.get("interface"),
        "capture": side.capture.get("file"),
        "counters": side.seen.get("counters"),
    }


def _dscps(observer: Side, sender: Side) -> list[int]:
    marks = observer.marks(sender)
    return sorted(map(int, marks["dscp"])) if marks else []


def switch_deltas(before: Mapping[str, Any], after: Mapping[str, Any]) -> SwitchCounters:
    """The counters that moved during the whole proof. They count everybody's traffic, so they decide nothing."""
    if "ports" not in before or "ports" not in after:
        return {"ports": None, "problem": before.get("problem") or after.get("problem") or "it was not read"}
    moved = {
        port: deltas(_flat(counters), _flat(after["ports"].get(port, {}))) for port, counters in before["ports"].items()
    }
    problem = "a virtual switch has no queue counters" if before["virtual"] else None
    if not moved:
        return {"ports": None, "problem": problem or "it gave no counters"}
    return {"ports": {port: counters for port, counters in moved.items() if counters}, "problem": problem}


def _flat(tree: Mapping[str, Any], prefix: str = "") -> dict[str, int]:
    flat: dict[str, int] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            flat.update(_flat(value, f"{prefix}{key}/"))
        elif isinstance(value, int):
            flat[f"{prefix}{key}"] = value
    return flat


def make_result(
    level: str | None,
    subjects: Sequence[str],
    rows: Sequence[ProofRow] = (),
    switches: Mapping[str, SwitchCounters] | None = None,
    statement: str | None = None,
) -> VerifyDocument:
    """A host is judged by the tests in which it was the client, since only the client's RDMA-CM settings count."""
    verdicts = defaultdict(list)
    for row in rows:
        verdicts[row["client"]].append(row["verdict"])
    nodes = {host: worst(verdicts[host]) for host in subjects}
    # A failed test may leave nothing to capture. It is the passes that the evidence has to carry.
    carrying = [row for row in rows if row["verdict"] != FAIL and row["evidence"] != NO_EVIDENCE] or rows
    kinds = {row["evidence"] for row in carrying}
    evidence = TRAFFIC if TRAFFIC in kinds else WIRE if WIRE in kinds else NO_EVIDENCE
    return {
        "format": FORMAT,
        "finished_at": timestamp(time.time()),
        "required": level,
        "verdict": worst(nodes.values()),
        "evidence": evidence,
        "statement": statement or _statement(rows, evidence),
        "error": None,
        "nodes": nodes,
        "rows": list(rows),
        "switches": dict(switches or {}),
    }


def _statement(rows: Sequence[ProofRow], evidence: str) -> str:
    counts = Counter(row["verdict"] for row in rows)
    tally = f"Of {len(rows)} tests, {counts[PASS]} passed, {counts[FAIL]} failed and {counts[UNKNOWN]} are unknown."
    basis = {
        WIRE: "The evidence is RDMA traffic, captured at both ends.",
        TRAFFIC: "The evidence is RDMA traffic; not all of it was seen in captures.",
        NO_EVIDENCE: "No traffic was sent, so nothing is proven.",
    }
    return f"{tally} {basis[evidence]}"
