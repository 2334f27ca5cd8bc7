"""The audit in a few lines, for the end of a run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def summary(result: Mapping[str, Any]) -> list[str]:
    findings = result["findings"]
    return [f"Audit: {len(findings)} findings"] + [
        f"  {finding['severity']} {finding['node']}: {finding['summary']}" for finding in findings[:10]
    ]
