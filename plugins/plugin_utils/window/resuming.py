"""Continuing a change that an earlier run began: only after that run's end, and only with all of its nodes."""

from __future__ import annotations

from collections.abc import Iterable

from ...module_utils._change.claim import Claim
from ...module_utils._change.journal import CONFIRMED, OPEN
from ...module_utils._values import some
from ..inventory import GROUPS, HOST
from .orders import Order, Step
from .run import Run, Window
from .site import Site

# Nodes outside the run are asked one after another.
MOST_ASKED = 64


def claims_on(run: Run, nodes: Iterable[str]) -> list[Claim]:
    """The different claims that these nodes reported."""
    claims = (run.members[node].found.get("claim") for node in nodes)
    return list({(claim["run"], len(claim["members"])): claim for claim in claims if claim}.values())


def in_state(run: Run, *states: str) -> list[str]:
    return [node for node, member in run.members.items() if member.found.get("state") in states]


def ask_left_out(run: Window, site: Site) -> Order | None:
    holders = in_state(run, OPEN, CONFIRMED)
    claims = claims_on(run, holders)
    run.claim["replaces"] = [claim["run"] for claim in claims]
    if not run.variables["roce_take_over"]:
        run.halts += _live_runs(run, site)
    members = dict.fromkeys(node for claim in claims for node in claim["members"])
    run.left_out = [node for node in members if node not in run.members]
    if run.resumed:
        _require_journals(run, members)
        if run.left_out:
            run.halts.append(
                f"change {run.change_id} is also open on {some(run.left_out)}, which this run leaves out; resume it "
                "with the --limit and roce_exclude that it began with, or roll it back"
            )
        if not claims:
            # A change that modules or an older release opened does not say who else is in it.
            others = (node for group in run.claim["groups"] for node in site.groups.get(group, ()))
            run.left_out = [node for node in others if node not in run.members and node not in run.excluded]
    if run.halts or not run.left_out:
        return None
    known = set(site.groups["all"]) - run.excluded.keys()
    if len(run.left_out) > MOST_ASKED or not known.issuperset(run.left_out):
        run.halts.append(_unseen(run, run.left_out, "cannot be asked"))
        return None
    kinds = {node: kind for kind, group in reversed(GROUPS.items()) for node in site.groups.get(group, ())}
    outsiders = {node: kinds.get(node, HOST) for node in run.left_out}
    return Order(Step.STATUS, run.left_out, "Ask the nodes outside this run about the change", outsiders=outsiders)


def judge_left_out(run: Window, site: Site) -> None:
    answers = {node: run.answers[node] for node in run.left_out}
    silent = [node for node, answer in answers.items() if not answer.get("ok")]
    if silent:
        run.halts.append(_unseen(run, silent, "did not answer"))
    elif run.resumed:
        involved = [node for node, answer in answers.items() if answer.get("state")]
        if involved:
            run.halts.append(
                f"change {run.change_id} is also on {some(involved)}, which this run leaves out; include them, "
                "or roll it back"
            )
    else:
        behind = [node for node, answer in answers.items() if answer.get("state") != CONFIRMED]
        if behind:
            run.halts.append(
                f"change {run.change_id} is confirmed here but not on {some(behind)}, which this run leaves out; "
                "include them, or roll it back"
            )


def _unseen(run: Window, nodes: list[str], why: str) -> str:
    way_out = "include them, or roll it back" if run.resumed else "include them, or use a new roce_change_id"
    return f"change {run.change_id} may be unfinished on {some(nodes)}, which this run leaves out and {why}; {way_out}"


def _live_runs(run: Window, site: Site) -> list[str]:
    reasons = []
    for claim in claims_on(run, in_state(run, OPEN)):
        alive = site.is_alive(claim)
        if alive is not False:
            reasons.append(
                f"change {run.change_id} is held by {claim['controller']}, which {'is' if alive else 'may be'} still "
                "running; let it finish, or make sure that it has ended and set roce_take_over"
            )
    return reasons


def _require_journals(run: Window, members: Iterable[str]) -> None:
    """Writing begins only once the change is open everywhere, so from then on a missing journal is a lost one."""
    if any(member.found.get("recorded_values") for member in run.members.values()):
        for node in members:
            if node in run.members and run.members[node].found.get("state") is None:
                run.refuse(
                    node,
                    f"{node} is in change {run.change_id} and has no journal of it, so its old values may be lost; "
                    "roll the change back, and compare the node with its pre-flight snapshot",
                )
