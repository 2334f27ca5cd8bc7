"""The nodes of each play, given what has happened so far."""

from __future__ import annotations

from ..inventory import HOST, SWITCH
from .ledger import Ledger, Run
from .rollout import going, healthy, to_confirm, to_undo


def _rollback_batches(run: Run, stage: str) -> list[list[str]]:
    if run.halts or run.check_mode or not run.planned:
        return []
    if stage == "undo":
        return run.host_batches + run.switch_batches
    return [list(run.kinds)] if run.claimed else []


def _undo_batches(ledger: Ledger, run: Run) -> list[list[str]]:
    """Hosts before switches, each in the reverse of their rollout. With no hooks to wait for, hosts go at once."""
    due, written = set(to_undo(ledger, run)), run.written
    switch_batches = [[node for node in batch if node in written] for batch in run.switch_batches]
    host_batches = [[node for node in batch if node in written] for batch in run.host_batches if run.has_hooks]
    batches = []
    for kind, rolled_out in ((HOST, host_batches), (SWITCH, switch_batches)):
        placed = {node for batch in rolled_out for node in batch}
        batches += [*reversed(rolled_out), [node for node in run.of_kind(kind) if node not in placed]]
    return [kept for batch in batches if (kept := [node for node in batch if node in due])]


def batches_for(ledger: Ledger, run: Run, stage: str) -> list[list[str]]:
    if run.purpose == "rollback":
        return _rollback_batches(run, stage)
    if stage == "undo":
        return _undo_batches(ledger, run)
    if stage == "settled":
        written = run.written if run.deadline else set()
        undone = {*written, *run.to_persist}.intersection(to_undo(ledger, run)) if written or run.proved else set()
        # A switch is saved only once it is confirmed, which was after its read-back.
        return [sorted(undone | written.intersection(run.of_kind(SWITCH)))]
    if not going(ledger, run):
        return []
    if stage in ("confirm_switches", "confirm_hosts"):
        return [to_confirm(ledger, run, SWITCH if stage == "confirm_switches" else HOST)]
    everyone = healthy(ledger, run, list(run.kinds))
    opened = run.deadline is not None
    stages = {
        "baseline": [everyone] if run.claimed and run.needs_traffic and not run.path("baseline").exists() else [],
        "open": [run.claimed],
        "switches": run.switch_batches if opened else [],
        "hosts": run.host_batches if opened else [],
        "traffic": [everyone] if run.needs_traffic else [],
        "persist": [healthy(ledger, run, run.to_persist)]
        if opened and (run.traffic_judged or not run.needs_traffic)
        else [],
        "readback": [everyone] if opened else [],
    }
    return stages[stage]
