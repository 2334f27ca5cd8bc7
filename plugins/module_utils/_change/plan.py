"""The difference between what is wanted and what is there."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Callable

from .._errors import InvalidInput
from .._values import some
from .setting import Key, Setting, Want

Lookup = Callable[[str], Setting]


@dataclass(frozen=True)
class Step:
    setting: str
    target: str
    before: Any
    after: Any
    disruptive: bool = False
    irreversible: bool = False
    reason: str = ""

    @property
    def key(self) -> Key:
        return Key(self.setting, self.target)

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Plan:
    steps: list[Step]
    # Every wanted value in writing order, those already right included: a side effect may yet disturb them.
    goals: dict[Key, Any]


def make_step(setting: Setting, target: str, before: Any, after: Any) -> Step:
    disruption = setting.disruptive(target, before, after)
    loss = setting.irreversible(target, before, after)
    reason = "; ".join(text for text in (disruption, loss) if text)
    return Step(setting.name, target, before, after, bool(disruption), bool(loss), reason)


def make_plan(settings: Lookup, wants: Iterable[Want], current: Mapping[Key, Any]) -> Plan:
    plan = Plan([], {})
    for want in wants:
        setting, before = settings(want.setting), current[want.key]
        after = setting.resolve(want.target, want.value, before)
        if want.key in plan.goals:
            if not setting.same(plan.goals[want.key], after):
                raise InvalidInput(f"{want.key} is wanted as both {plan.goals[want.key]!r} and {after!r}; choose one")
            continue
        plan.goals[want.key] = after
        if not setting.same(before, after):
            plan.steps.append(make_step(setting, want.target, before, after))
    return plan


def missing_consent(
    steps: Iterable[Step], allow_disruption: bool, allow_irreversible: bool, prefix: str = ""
) -> list[str]:
    """One sentence for each consent that the steps need and lack. `prefix` turns options into role variables."""
    lacking: dict[str, dict[tuple[str, str], list[str]]] = {"allow_disruption": {}, "allow_irreversible": {}}
    for step in steps:
        if step.disruptive and not allow_disruption:
            lacking["allow_disruption"].setdefault((step.setting, step.reason), []).append(step.target)
        if step.irreversible and not allow_irreversible:
            lacking["allow_irreversible"].setdefault((step.setting, step.reason), []).append(step.target)
    return [
        f"{some((f'{setting} on {some(targets, 3)} ({reason})' for (setting, reason), targets in writes.items()), 4)} "
        f"needs consent: set {prefix}{option}"
        for option, writes in lacking.items()
        if writes
    ]


def as_diff(steps: Iterable[Step]) -> dict[str, dict[str, Any]]:
    """Ansible's --diff form."""
    diff: dict[str, dict[str, Any]] = {"before": {}, "after": {}}
    for step in steps:
        diff["before"].setdefault(step.target, {})[step.setting] = step.before
        diff["after"].setdefault(step.target, {})[step.setting] = step.after
    return diff
