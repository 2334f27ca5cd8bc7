"""The end of a qualification: what held, whether each node is back, and the bundle."""

from __future__ import annotations

import getpass
import socket
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...module_utils._checks import FAILED, HELD, NOT_APPLICABLE, UNKNOWN, Check
from ...module_utils._values import some
from ..evidence import write_json, write_text
from ..qualify.bundle import FORMAT, bundle_text
from ..qualify.traffic import traffic_checks, without_traffic
from . import proof
from .directory import release_directory
from .gates import failures
from .machine import explain
from .orders import Step
from .qualifying import STEPS, found, lasting, written
from .run import Qualification
from .site import Site

PASSED, NOT_BACK, REFUSED, PLANNED = "passed", "not_put_back", "refused", "planned"
BUNDLE = "bundle.json"
_PAIR = "the pair"


def conclude(run: Qualification, site: Site) -> tuple[str, dict[str, str], dict[str, Any]]:
    """Gives why the playbook fails, each node's own fault, and the result."""
    checks = _checks(run)
    astray = {node: why for node in written(run) if (why := _why_not_back(run, node))}
    faults = {**_failed_checks(checks), **run.faults(), **astray}
    reasons = list(dict.fromkeys([*run.halts, *run.problems, *run.faults().values(), *astray.values()]))
    result = {
        "format": FORMAT,
        "change_id": run.change_id,
        "outcome": _outcome(run, bool(astray), bool(faults or reasons)),
        "reasons": reasons,
        "hardware": {node: found(run, node).get("hardware", []) for node in run.members},
        "checks": checks,
    }
    lines = _lines(run, result)
    try:
        lines += _save(run, site, result, [*lines, _headline(run, result, astray)])
    except Exception as error:
        reasons.append(f"the evidence is incomplete: {explain(error)}")
        lines.append(f"  reason: {reasons[-1]}")
        result["outcome"] = FAILED if result["outcome"] == PASSED else result["outcome"]
    headline = _headline(run, result, astray)
    site.say([*lines, headline])
    problem = ". ".join([*reasons, headline]) if reasons or faults else ""
    blamed = {node: f"{why.rstrip('.')}. {headline}" for node, why in faults.items() if node in run.members}
    brief = {name: result[name] for name in ("change_id", "outcome", "reasons")}
    return problem, blamed, {**brief, "evidence": run.directory}


def _checks(run: Qualification) -> dict[str, list[Check]]:
    checks = {node: [its for step in STEPS for its in found(run, node, step).get("checks", [])] for node in run.members}
    if not written(run):
        return {}
    why = run.why_no_traffic
    return {**checks, _PAIR: without_traffic(why) if why else traffic_checks(proof.load(run, proof.FINAL))}


def _failed_checks(checks: dict[str, list[Check]]) -> dict[str, str]:
    failed = {node: [its["name"] for its in own if its["verdict"] == FAILED] for node, own in checks.items()}
    return {node: f"on {node}: {some(names, 3)}" for node, names in failed.items() if names}


def _why_not_back(run: Qualification, node: str) -> str | None:
    """By the node's own word."""
    result = found(run, node, Step.PUT_BACK)
    if result.get("is_back"):
        return None
    if result.get("checks"):
        detail = result["checks"][-1]["detail"]
        return (
            f"{node} is not as it was: {detail}. The status playbook shows its change, and rollback repeats the undoing"
        )
    why = run.members[node].failure(Step.PUT_BACK) or f"{node} was not asked"
    return f"{why.rstrip('.')}. Its timer is to undo every write by {run.restores_at(run.members[node].kind)}"


def _outcome(run: Qualification, astray: bool, troubled: bool) -> str:
    if not written(run):
        return PLANNED if run.check_mode and run.admitted else REFUSED
    return NOT_BACK if astray else FAILED if troubled else PASSED


def _left_behind(run: Qualification) -> dict[str, dict[str, str]]:
    """A node that gave no answer may have written anything."""
    asked = (node for node, member in run.members.items() if Step.TRY in member.outcomes)
    tried = (node for node in asked if found(run, node, Step.TRY).get("timer_held", True))
    return {node: lasting(run, node) for node in tried if lasting(run, node)}


def _lines(run: Qualification, result: dict[str, Any]) -> list[str]:
    lines = []
    for node, checks in result["checks"].items():
        hardware = "; ".join(result["hardware"].get(node, []))
        lines.append(f"{node} ({hardware})" if hardware else node)
        for verdict in (HELD, NOT_APPLICABLE, UNKNOWN, FAILED):
            shown = verdict.upper() if verdict == FAILED else verdict
            lines += [f"  {shown:15}{its['name']}: {its['detail']}" for its in checks if its["verdict"] == verdict]
    for node, values in _left_behind(run).items():
        lines += [f"  irreversible: {node}: {name}: {why}" for name, why in values.items()]
    if result["outcome"] == PLANNED and failures(run.gates):
        barring = some(item["gate"] for item in run.gates if item["passed"] is False)
        lines.append(f"A real run would be refused by these gates: {barring}")
    return [*lines, *(f"  reason: {text}" for text in result["reasons"])]


def _headline(run: Qualification, result: dict[str, Any], astray: dict[str, str]) -> str:
    outcome, checks = result["outcome"], result["checks"]
    if outcome in (PLANNED, REFUSED):
        how = "only planned (--check)" if outcome == PLANNED else "refused"
        return f"Qualification was {how}; no node was changed"
    if astray:
        return f"Qualification FAILED, and these nodes are NOT known to be as they were: {some(astray)}"
    excepted = f", except for the irreversible writes on {some(_left_behind(run))}" if _left_behind(run) else ""
    back = f"Every node is back as it was{excepted}"
    if outcome != PASSED:
        failed = "; ".join(_failed_checks(checks).values())
        return f"Qualification FAILED {failed or 'before its end, for the reasons above'}. {back}"
    count = Counter(its["verdict"] for own in checks.values() for its in own)
    return (
        f"Qualification passed: {count[HELD]} checks held, {count[UNKNOWN]} are unknown and "
        f"{count[NOT_APPLICABLE]} do not apply. {back}"
    )


def _save(run: Qualification, site: Site, result: dict[str, Any], lines: list[str]) -> list[str]:
    if run.directory is None:
        return []
    with suppress(OSError):
        release_directory(Path(run.directory))
    write_json(run.path("qualify.json"), result)
    write_text(run.path("qualify.txt"), "\n".join(lines) + "\n")
    outcomes = ((node, member.outcome(step)) for node, member in run.members.items() for step in STEPS)
    recordings = [(node, outcome["recording"]) for node, outcome in outcomes if "recording" in outcome]
    if not recordings:
        return [f"Evidence: {run.directory}"]
    rows = proof.load(run, proof.FINAL)["rows"]
    for end in (end for row in rows for end in (row["ends"] or {}).values()):
        # Its name joins those of the hosts.
        end["capture"] = None
    # The run's own reasons may quote the controller's paths and SSH's words.
    summary = {**{name: result[name] for name in ("outcome", "hardware", "checks")}, "traffic": rows}
    write_text(run.path(BUNDLE), bundle_text(recordings, summary, _known_names(run, site)))
    return [f"Evidence: {run.directory}", f"Bundle, without secrets, addresses or names: {run.path(BUNDLE)}"]


def _known_names(run: Qualification, site: Site) -> list[str]:
    names = [*run.members, *site.groups["all"], socket.gethostname()]
    with suppress(KeyError, OSError):
        names.append(getpass.getuser())
    for member in run.members.values():
        values = member.values or {}
        names += [values.get(name, "") for name in ("ansible_host", "roce_switch_host", "roce_switch_username")]
        names += [peer.rpartition(":")[0] for peer in values.get("roce_links", {}).values()]
    return [str(name) for name in names if name and name != "root"]
