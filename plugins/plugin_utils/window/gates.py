"""What must be true before anything is written."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Callable, Literal

from ...module_utils._change.journal import timestamp
from ...module_utils._values import some
from ..documents import Gate
from ..evidence import local_path, node_file
from ..inventory import GROUPS, SWITCH, in_production, uses_rest
from ..variables import Variables
from .awx import leave_marks, missing_marks, outlives_job, under_awx
from .clock import Clock, read_clock

_SHOWN = {"passed": "passed", "failed": "FAILED", "unknown": "UNKNOWN"}


def gate(name: str, problem: str | None, otherwise: str) -> Gate:
    status: Literal["passed", "failed"] = "failed" if problem else "passed"
    return Gate(gate=name, passed=not problem, status=status, detail=problem or otherwise)


def unknown_gate(name: str, detail: str, stops: bool) -> Gate:
    return Gate(gate=name, passed=False if stops else None, status="unknown", detail=detail)


def entry_gates(
    nodes: Sequence[str],
    variables: Variables,
    variables_of: Callable[[str], Variables],
    groups: Mapping[str, Sequence[str]],
    now: float,
    never_production: bool = False,
) -> list[Gate]:
    """The gates that need no node to be contacted."""
    production = in_production(groups)
    checked = [
        window_gate(read_clock(variables), now),
        console_gate(variables),
        production_gate({node: variables_of(node) for node in nodes if node in production}, not never_production),
    ]
    if under_awx(variables):
        on_controller = controller_journals(nodes, variables_of, groups)
        checked += [journal_gate(on_controller)] if on_controller else []
    return checked


def controller_journals(
    nodes: Iterable[str], variables_of: Callable[[str], Variables], groups: Mapping[str, Sequence[str]]
) -> dict[str, object]:
    """By switch whose journal is kept on the controller, its directory."""
    switches = {node: variables_of(node) for node in sorted(set(groups.get(GROUPS[SWITCH], ())).intersection(nodes))}
    return {node: its["roce_journal_dir"] for node, its in switches.items() if uses_rest(its)}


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
    return gate("out_of_band", None if variables["roce_oob_confirmed"] else problem, "confirmed by the operator")


def production_gate(nodes: Mapping[str, Variables], overridable: bool) -> Gate:
    if not nodes:
        return gate("production", None, "no node is in the group production")
    barred = [node for node, its in nodes.items() if not (overridable and its["roce_allow_production"])]
    way_out = "set roce_allow_production, or leave them out" if overridable else "this never runs on production"
    problem = f"in the group production: {some(barred)}; {way_out}"
    return gate("production", problem if barred else None, f"roce_allow_production admits {some(nodes)}")


def preflight_gate(directory: Path, nodes: Iterable[str]) -> Gate:
    missing = [node for node in nodes if not node_file(directory, node).exists()]
    problem = f"{directory} has no snapshot of {some(missing)}; make them readable, or leave them out with roce_exclude"
    return gate("preflight", problem if missing else None, f"saved in {directory}")


def journal_gate(journal_dirs: Mapping[str, object]) -> Gate:
    """For the switches whose journal is kept on the controller."""
    lost = [node for node, directory in journal_dirs.items() if not outlives_job(directory)]
    problem = (
        f"AWX would discard the journal of {some(lost)} with the job; "
        "set roce_journal_dir to an absolute path on durable storage"
    )
    return gate("durable_journal", problem if lost else None, "roce_journal_dir is outside the job's directory")


def storage_gates(places: Iterable[object], mark: str | None, check_mode: bool) -> list[Gate]:
    """A rehearsal leaves the mark in each place that is meant to last, and the real run looks for it."""
    name, directories = "durable_storage", sorted({local_path(place) for place in places if outlives_job(place)})
    if not directories:
        return []
    listed = some(map(str, directories))
    if not mark:
        return [unknown_gate(name, f"only a pre-flight in the same workflow can show that {listed} lasts", False)]
    problems = (leave_marks if check_mode else missing_marks)(directories, mark)
    if problems:
        way_out = "mount shared storage there in every job, as PATH:PATH:rw or as a volume of the pod"
        return [gate(name, f"{some(problems, 3)}; {way_out}", "")]
    if check_mode:
        return [unknown_gate(name, f"the change job will look for the file that is now in {listed}", False)]
    return [gate(name, None, f"the pre-flight's file is in {listed}")]


def opens_later(clock: Clock, now: float) -> bool:
    return clock.start is not None and clock.end is not None and now < clock.start


def failures(gates: Iterable[Gate]) -> list[str]:
    return [item["detail"] for item in gates if item["passed"] is False]


def gate_lines(gates: Iterable[Gate]) -> list[str]:
    return [f"  gate {item['gate']}: {_SHOWN[item['status']]}: {item['detail']}" for item in gates]
