"""The lesson of cm_mode_drill: what each test should show, and whether it did. Pure."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._probe.request import CM
from ..variable_table import GID_V1
from .documents import ProofRow, VerifyDocument
from .faults import ENCAPSULATIONS
from .table import aligned

PHASES = {"before": "As found", "v1": "With RDMA-CM at RoCE v1", "restored": "Restored"}
AS_EXPECTED, UNEXPECTED, NOT_SHOWN = "as expected", "unexpected", "not shown"

_NO_CONNECTION = "no connection"


def lesson(row: ProofRow, gid_version: int) -> dict[str, str]:
    """Only the version is the drill's subject. A wrong DSCP is verify's."""
    version = {CM: row["cm_mode"], GID_V1: 1}.get(row["path"] or "", gid_version)
    ran = row["evidence"] != "none" and row["fault"] not in ("not_run", "tcp_blocked")
    if not ran or version is None or (version == 1 and row["routed"] is None):
        return {"expected": "-", "observed": row["detail"], "outcome": NOT_SHOWN}
    expected = _NO_CONNECTION if version == 1 and row["routed"] else ENCAPSULATIONS[version]
    observed = row["encapsulation"] if row["connected"] else _NO_CONNECTION
    if observed is None:
        outcome = UNEXPECTED if expected == _NO_CONNECTION else NOT_SHOWN
        return {"expected": expected, "observed": "connected, but nothing was captured", "outcome": outcome}
    return {"expected": expected, "observed": observed, "outcome": AS_EXPECTED if observed == expected else UNEXPECTED}


def lessons(proofs: Mapping[str, VerifyDocument], gid_version: int) -> list[dict[str, str]]:
    return [
        {"phase": phase, "test": row["id"], **lesson(row, gid_version)}
        for phase, proof in proofs.items()
        for row in proof["rows"]
    ]


def lesson_lines(learnt: list[dict[str, str]]) -> list[str]:
    columns = ("phase", "test", "expected", "outcome", "observed")
    return aligned([[name.upper() for name in columns], *([item[name] for name in columns] for item in learnt)])


def ports_to_switch(proof: VerifyDocument) -> dict[str, int]:
    """The client's ports on which RDMA-CM was tried, with the mode that each had."""
    return {row["ends"]["client"]["port"]: row["cm_mode"] for row in proof["rows"] if row["ends"] and row["cm_mode"]}


def warnings(client: str, recorded_modes: Mapping[str, int], learnt: list[dict[str, str]]) -> list[str]:
    left_at_v1 = [
        f"{client}: RDMA-CM on {port} was already at RoCE v1, and is left there. Its clients cannot cross a router; "
        "fix it with the change_window playbook"
        for port, mode in recorded_modes.items()
        if mode == 1
    ]
    unshown = [item for item in learnt if item["outcome"] == NOT_SHOWN]
    return left_at_v1 + [f"{item['test']} ({item['phase']}) showed nothing: {item['observed']}" for item in unshown]
