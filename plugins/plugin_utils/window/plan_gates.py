"""The gates that judge any plan: consent and approval."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Callable

from ...module_utils._change.plan import Step, missing_consent
from ...module_utils._values import some
from ..documents import Gate, Writes
from ..evidence import read_json
from ..variables import Variables
from .directory import EARLIER
from .gates import gate
from .run import Window

_DIGESTED = ("setting", "target", "before", "after")


def _essence(steps: Sequence[Mapping[str, Any]], fields: tuple[str, ...] = _DIGESTED) -> list[list[Any]]:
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
            disruption = variables_of(name)["roce_allow_disruption"]
            loss = undoing or variables_of(name)["roce_allow_irreversible"]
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


def approval_gate(run: Window, writes: Writes, begun: bool) -> Gate:
    """`begun` says that an earlier run of this change wrote to nodes, so that only the rest of its plan is left."""
    digest = run.variables["roce_plan_digest"]
    if digest == run.digest:
        return gate("approval", None, "the plan is the approved one")
    plans = (read_json(path) for path in (run.path(EARLIER).glob("*/plan.json") if run.directory else ()))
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
        f"the plan differs{where} from the one approved as roce_plan_digest {digest!r}; "
        f"review {run.path('plan.json') if run.directory else 'it'} and approve {run.digest}"
    )
    return gate("approval", problem, "")
