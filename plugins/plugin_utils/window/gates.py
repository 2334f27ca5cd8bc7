"""What must be true before anything is written."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from ...module_utils._change.journal import timestamp
from ...module_utils._errors import InvalidInput
from ...module_utils._values import some, to_list
from ..evidence import local_path, node_file
from ..inventory import Variables, flag
from .clock import Clock

Gate = dict[str, Any]


def excluded_nodes(variables: Variables, known: Collection[str]) -> list[str]:
    names = [name for item in to_list(variables("roce_exclude", None)) for name in str(item).split()]
    unknown = [name for name in names if name not in known]
    if unknown:
        raise InvalidInput(f"roce_exclude: {some(unknown)} is not in the inventory; give inventory host names")
    return names


def gate(name: str, problem: str | None, otherwise: str) -> Gate:
    return {"gate": name, "passed": problem is None, "detail": problem or otherwise}


def window_gate(clock: Clock, now: float) -> Gate:
    if clock.start is None or clock.end is None:
        return gate("window", "no change window is given; set roce_window_start and roce_window_end", "")
    span = f"{timestamp(clock.start)} to {timestamp(clock.end)}"
    problem = None
    if now < clock.start:
        problem = f"the window ({span}) is not open yet at {timestamp(now)}; wait, or correct roce_window_start"
    elif now >= clock.end:
        problem = f"the window ({span}) is closed at {timestamp(now)}; book another, or correct roce_window_end"
    elif now >= clock.end - clock.reserve:
        problem = (
            f"the window ({span}) closes in {clock.end - now:.0f} s, and its last {clock.reserve} s are kept for "
            "rollback; extend roce_window_end or lower roce_rollback_reserve"
        )
    return gate("window", problem, f"inside {span}")


def console_gate(variables: Variables) -> Gate:
    problem = "out-of-band access is not confirmed; check that you reach every console, then set roce_oob_confirmed"
    return gate("out_of_band", None if flag(variables, "roce_oob_confirmed") else problem, "confirmed by the operator")


def production_gate(in_production: Mapping[str, Variables], overridable: bool) -> Gate:
    if not in_production:
        return gate("production", None, "no node is in the group production")
    barred = [node for node, its in in_production.items() if not (overridable and flag(its, "roce_allow_production"))]
    way_out = "set roce_allow_production, or leave them out" if overridable else "this never runs on production"
    problem = f"in the group production: {some(barred)}; {way_out}"
    return gate("production", problem if barred else None, f"roce_allow_production admits {some(in_production)}")


def preflight_gate(directory: Path, nodes: Iterable[str]) -> Gate:
    missing = [node for node in nodes if not node_file(directory, node).exists()]
    problem = f"{directory} has no snapshot of {some(missing)}; make them readable, or leave them out with roce_exclude"
    return gate("preflight", problem if missing else None, f"saved in {directory}")


def under_awx(variables: Variables) -> bool:
    return bool(variables("awx_job_id", None) or variables("tower_job_id", None) or os.getenv("AWX_PRIVATE_DATA_DIR"))


def outlives_job(directory: object) -> bool:
    """False for the places that are known to vanish with an AWX job. A mount's durability cannot be seen from here."""
    if directory is None or not os.path.isabs(str(directory)):
        return False
    discarded = ("/runner", os.getenv("AWX_PRIVATE_DATA_DIR") or "/runner", os.getcwd())
    return not any(local_path(directory).is_relative_to(place) for place in discarded if place != "/")


def journal_gate(journal_dirs: dict[str, object]) -> Gate:
    """For the switches whose journal is kept on the controller."""
    lost = [node for node, directory in journal_dirs.items() if not outlives_job(directory)]
    problem = (
        f"AWX would discard the journal of {some(lost)} with the job; "
        "set roce_journal_dir to an absolute path on durable storage"
    )
    return gate("durable_journal", problem if lost else None, "roce_journal_dir is outside the job's directory")


def failures(gates: Iterable[Gate]) -> list[str]:
    return [item["detail"] for item in gates if not item["passed"]]


def gate_lines(gates: Iterable[Gate]) -> list[str]:
    return [f"  gate {item['gate']}: {'passed' if item['passed'] else 'FAILED'}: {item['detail']}" for item in gates]
