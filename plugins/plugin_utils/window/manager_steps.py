"""A subnet manager's own steps. It opens, confirms and undoes a change like any other node."""

from __future__ import annotations

from typing import Callable

from .. import snapshots
from ..infiniband.intent import CONFIG
from ..inventory import SUBNET_MANAGER
from ..node_modules import Call, Result
from .listing import manager_lines
from .orders import Step
from .work import Work, note_journals, unmet_settings


def _manager_calls(work: Work, check_mode: bool) -> list[Call]:
    variables, calls = work.target.variables, []
    for module, options in work.briefing.order.modules[work.target.name].items():
        keys = {"keys": variables["opensm_keys"] or None} if module == CONFIG else {}
        given = {name: value for name, value in {**options, **keys}.items() if value is not None}
        # A plan's consent is judged for all managers at once.
        consents = {
            f"allow_{name}": check_mode or variables[f"roce_allow_{name}"]
            for name in ("disruption", "incomplete_rollback")
        }
        calls.append(Call(module, {**given, **consents, "change_id": variables["roce_change_id"]}, check_mode))
    return calls


def _note_diffs(work: Work, results: list[Result]) -> None:
    for diff in (result["diff"] for result in results if result["changed"] and "diff" in result):
        work.diffs += diff if isinstance(diff, list) else [diff]


def _read_subnet(work: Work) -> None:
    first = {"opensm_facts": {"tables": work.briefing.directory is not None}}
    options = work.briefing.order.modules.get(work.target.name, first)["opensm_facts"]
    snapshot = work.run(Call("opensm_facts", options))["ansible_facts"]["opensm_snapshot"]
    saved = snapshots.empty_node_file(work.target, [SUBNET_MANAGER])
    saved["subnet_manager"] = snapshot
    work.save(saved)
    if work.briefing.order.step is not Step.SNAPSHOT:
        work.outcome["snapshot"] = snapshot


def _plan_manager(work: Work) -> None:
    results, outcome = {call.module: work.run(call) for call in _manager_calls(work, True)}, work.outcome
    work.changed &= work.briefing.check_mode
    _note_diffs(work, list(results.values()) if work.briefing.check_mode else [])
    note_journals(outcome, next(iter(results.values()), {}))
    outcome["due"] = [module for module, result in results.items() if result["changed"]]
    outcome["plan"] = [step for result in results.values() for step in result["plan"]]
    outcome["unmet"] = unmet_settings(outcome["plan"])
    outcome["lines"] = [line for result in results.values() for line in manager_lines(result)]


def _write_manager(work: Work) -> None:
    _note_diffs(work, [work.run(call, **work.claim(), **work.timer()) for call in _manager_calls(work, False)])


MANAGER_STEPS: dict[Step, Callable[[Work], None]] = {
    Step.READ: _read_subnet,
    Step.PLAN: _plan_manager,
    Step.APPLY: _write_manager,
    Step.READ_BACK: _read_subnet,
    Step.SNAPSHOT: _read_subnet,
}
