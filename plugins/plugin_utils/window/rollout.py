"""Whether the window goes on, and with which nodes. Everything here follows from the ledger."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._change.journal import timestamp
from ...module_utils._values import some
from ..inventory import HOST, SWITCH
from .ledger import Ledger, Run


def failed_nodes(ledger: Ledger, run: Run) -> dict[str, str]:
    """Nodes that will not keep the change, with why."""
    failed = {}
    for step, nodes in (("open", run.claimed if run.deadline else []), ("apply", run.admitted)):
        failed.update({node: why for node in nodes if node not in failed and (why := ledger.failure(step, node))})
    return {**run.faulty, **failed}


def reasons_to_stop(ledger: Ledger, run: Run) -> list[str]:
    if run.halts or not run.planned:
        return run.halts or ["the plan could not be made"]
    failed = failed_nodes(ledger, run)
    # Without a budget any failure stops the window. With one, only regressions use it up.
    counted = [node for node in failed if not (run.budget and node in run.excused)]
    hopeless = any(run.kinds[node] == SWITCH for node in failed) or (failed and set(run.of_kind(HOST)) <= set(failed))
    if not hopeless and len(counted) <= run.budget:
        return []
    spent = [f"{len(counted)} hosts failed, and roce_failure_budget is {run.budget}"]
    return [*failed.values(), *(spent if run.budget and not hopeless else [])]


def going(ledger: Ledger, run: Run) -> bool:
    return not run.check_mode and not reasons_to_stop(ledger, run)


def healthy(ledger: Ledger, run: Run, nodes: Sequence[str]) -> list[str]:
    failed = failed_nodes(ledger, run)
    return [node for node in nodes if node not in failed]


def check_time(run: Run, batch: Sequence[str], now: float) -> None:
    """Stop unless a batch as slow as the slowest so far would end before the deadline."""
    if run.deadline is not None and now + run.longest_batch >= run.deadline:
        run.halts.append(
            f"there is not enough time for {some(batch)} before the deadline, {timestamp(run.deadline)}; "
            "book a longer window, or raise roce_confirm_timeout"
        )


def admit(ledger: Ledger, run: Run, batch: Sequence[str], now: float) -> bool:
    """Let a batch be written. Its nodes refuse unless this has happened."""
    if going(ledger, run):
        check_time(run, batch, now)
    if not going(ledger, run):
        return False
    run.admitted += healthy(ledger, run, batch)
    return True


def to_confirm(ledger: Ledger, run: Run, kind: str) -> list[str]:
    if not run.proved or not going(ledger, run):
        return []
    if kind == HOST and any(ledger.failure("confirm", node) for node in to_confirm(ledger, run, SWITCH)):
        return []
    return healthy(ledger, run, [node for node in run.claimed if run.kinds[node] == kind])


def confirmation_failures(ledger: Ledger, run: Run) -> list[str]:
    asked = to_confirm(ledger, run, SWITCH) + to_confirm(ledger, run, HOST)
    return [why for node in asked if (why := ledger.failure("confirm", node))]


def succeeded(ledger: Ledger, run: Run) -> bool:
    """A partial confirm is no success: everything is then rolled back."""
    return run.proved and going(ledger, run) and not confirmation_failures(ledger, run)


def to_undo(ledger: Ledger, run: Run) -> list[str]:
    if run.deadline is None:
        return []
    kept = set(healthy(ledger, run, run.claimed)) if succeeded(ledger, run) else set()
    return [node for node in run.claimed if node not in kept]
