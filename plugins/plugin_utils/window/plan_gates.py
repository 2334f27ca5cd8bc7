"""The gates that judge a plan: consent, approval, and the audit of the planned state and of those on the way to it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Callable

from ...module_utils._change.plan import Step, missing_consent
from ...module_utils._values import some
from ..audit.run import planned_nodes
from ..audit.window import lossless_hosts, new_errors
from ..evidence import read_json
from ..inventory import HOST, SWITCH, Variables, flag
from .audits import audit_with_waivers, describe_finding
from .gates import Gate, gate
from .ledger import Run
from .start import EARLIER

Nodes = Mapping[str, dict[str, Any]]
Writes = dict[str, list[dict[str, Any]]]
_DIGESTED = ("setting", "target", "before", "after")


def _essence(steps: list[dict[str, Any]], fields: tuple[str, ...] = _DIGESTED) -> list[list[Any]]:
    return [[step[field] for field in fields] for step in steps]


def digest_of(writes: Writes) -> str:
    essence = {name: _essence(steps) for name, steps in writes.items()}
    return hashlib.sha256(json.dumps(essence, sort_keys=True).encode()).hexdigest()


def lacking_consent(writes: Writes, variables_of: Callable[[str], Variables], undoing: bool = False) -> list[str]:
    """Each node's own variables count, as they will when it is written."""
    steps = []
    for name, its in writes.items():
        marked = [Step(**step) for step in its if step["disruptive"] or step["irreversible"]]
        if marked:
            disruption = flag(variables_of(name), "roce_allow_disruption")
            loss = undoing or flag(variables_of(name), "roce_allow_irreversible")
            steps += [
                replace(
                    step,
                    target=f"{name} {step.target}",
                    disruptive=step.disruptive and not disruption,
                    irreversible=step.irreversible and not loss,
                )
                for step in marked
            ]
    return missing_consent(steps, False, False, prefix="roce_")


def approval_gate(run: Run, writes: Writes, given: str, begun: bool) -> Gate:
    """`begun` says that an earlier run of this change wrote to nodes, so that only the rest of its plan is left."""
    digest = given.lower().removeprefix("sha256:")
    if digest == run.digest:
        return gate("approval", None, "the plan is the approved one")
    plans = (read_json(path) for path in run.path(EARLIER).glob("*/plan.json"))
    approved = next((plan["nodes"] for plan in plans if plan.get("digest") == digest), None)
    where = ""
    if approved is not None:
        goals = ("setting", "target", "after")
        pairs = {name: (writes.get(name, []), approved.get(name, [])) for name in {**approved, **writes}}
        if begun:
            differing = [
                name
                for name, (now, then) in pairs.items()
                if any(goal not in _essence(then, goals) for goal in _essence(now, goals))
            ]
        else:
            differing = [name for name, (now, then) in pairs.items() if _essence(now) != _essence(then)]
        if not differing:
            return gate("approval", None, "what is left to write is part of the approved plan")
        where = f" on {some(differing)}"
    problem = (
        f"the plan differs{where} from the one approved as roce_plan_digest {given!r}; "
        f"review {run.path('plan.json')} and approve {run.digest}"
    )
    return gate("approval", problem, "")


def planned_state_gate(nodes: Nodes, before: dict[str, Any], variables: Variables) -> Gate:
    introduced = new_errors(before, audit_with_waivers(planned_nodes(nodes), variables))
    problem = f"the plan would introduce: {'; '.join(map(describe_finding, introduced[:5]))}. Correct it, or waive them"
    return gate("planned_state", problem if introduced else None, "the audit finds no new error in it")


def in_between_gate(run: Run, nodes: Nodes, outside: list[str], variables: Variables) -> Gate:
    """Switches go first, so the worst moment is when they are done and a host is not."""
    switches = run.of_kind(SWITCH)
    keeping = lossless_hosts(nodes) & lossless_hosts(planned_nodes(nodes))
    exposed = sorted(keeping - lossless_hosts(planned_nodes(nodes, switches)))
    if exposed:
        problem = f"{some(exposed)} would be lossy from the switches' change until their own"
    elif outside and any(_moves_a_class(nodes[switch]["plan"]) for switch in switches):
        problem = f"the switches' priorities move, which may leave the hosts outside this run lossy ({some(outside)})"
    else:
        return gate("in_between", None, "no lossless host of this run turns lossy in mid-rollout")
    problem += "; drain all of them for the whole window, then set roce_hosts_drained"
    return gate("in_between", None if flag(variables, "roce_hosts_drained") else problem, "the hosts are drained")


def _moves_a_class(steps: list[dict[str, Any]]) -> bool:
    """Where RoCE is only now being turned on, there was no lossless class to move."""
    targets = [step["target"] for step in steps]
    return not {"qos/roce/state", "qos/roce/enable"} & {*targets} and any("switch-priority" in its for its in targets)


def proof_gate(run: Run) -> Gate:
    problem = (
        f"roce_proof: {run.proof} needs hosts to send traffic, and this run has none; "
        "include some, or accept roce_proof: readback"
    )
    return gate("proof", None if run.of_kind(HOST) or run.proof == "readback" else problem, f"{run.proof} is required")
