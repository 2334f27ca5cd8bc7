"""The audit, as the window uses it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..audit.run import audit
from ..evidence import load_nodes
from ..inventory import Variables
from .ledger import Run


def audit_with_waivers(nodes: Mapping[str, dict[str, Any]], variables: Variables) -> dict[str, Any]:
    return audit(nodes, waivers=variables("roce_audit_waivers", ()))


def describe_finding(finding: Mapping[str, Any]) -> str:
    return f"{finding['node']}: {finding['summary'].rstrip('.')} ({finding['rule']})"


def latest_nodes(run: Run, *stages: str) -> dict[str, dict[str, Any]]:
    """Each node's snapshot from the last of these evidence directories that has one."""
    nodes: dict[str, dict[str, Any]] = {}
    for stage in stages:
        if run.path(stage).is_dir():
            nodes.update(load_nodes(run.path(stage)))
    return nodes
