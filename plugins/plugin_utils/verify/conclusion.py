"""What the verify playbook decides: the read-back and the traffic together."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils._wire.verdict import FAIL, PASS, UNKNOWN
from ..variable_table import READBACK
from .documents import ReadBack, VerifyDocument
from .result import worst


def read_back(node: Mapping[str, Any] | None) -> ReadBack:
    """A node file with a plan. Read-back holds when there is nothing left to write."""
    if not node or "plan" not in node:
        return {"verdict": UNKNOWN, "detail": "it was not read"}
    if node["plan_error"]:
        return {"verdict": UNKNOWN, "detail": str(node["plan_error"]).removeprefix(f"{node['node']}: ")}
    differences = [
        f"{step['setting']} on {step['target']} is {_brief(step['before'])}, not {_brief(step['after'])}"
        for step in node["plan"]
    ]
    if differences:
        more = f"; and {len(differences) - 4} more" if len(differences) > 4 else ""
        return {"verdict": FAIL, "detail": "; ".join(differences[:4]) + more}
    return {"verdict": PASS, "detail": "every setting reads back as intended"}


def _brief(value: object) -> str:
    text = json.dumps(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def read_back_lines(nodes: Mapping[str, ReadBack], most: int) -> list[str]:
    bad = [
        f"read-back of {name}: {node['verdict']}: {node['detail']}"
        for name, node in nodes.items()
        if node["verdict"] != PASS
    ]
    return [*bad[:most], f"Read-back: {len(nodes) - len(bad)} of {len(nodes)} nodes hold the intended settings."]


def objections(proof: VerifyDocument, nodes: Mapping[str, ReadBack], check_mode: bool) -> Iterator[str]:
    """Why the proof does not hold."""
    if proof["error"]:
        yield proof["error"]
        return
    if proof["required"] != READBACK and not check_mode and proof["verdict"] != PASS:
        rows = [row for row in proof["rows"] if row["verdict"] == proof["verdict"]]
        first = f": {rows[0]['detail']}" if rows else f": {proof['statement']}"
        yield f"traffic is {'faulty' if proof['verdict'] == FAIL else 'unproven'}{first}".rstrip(".")
    verdict = worst(node["verdict"] for node in nodes.values())
    for name in [name for name, node in nodes.items() if node["verdict"] == verdict != PASS][:1]:
        yield f"read-back of {name} {'differs' if verdict == FAIL else 'is unknown'}: {nodes[name]['detail']}"
