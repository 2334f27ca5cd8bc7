"""Faults that the operator knows of and accepts."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ...module_utils._errors import InvalidInput
from ...module_utils._values import clean, to_mapping
from .names import matches, split

_KEYS = ("rule", "node", "reason")
_EXAMPLE = "{rule: memlock, node: host7, reason: no jobs run here}"


class Waiver(NamedTuple):
    rule: str
    nodes: tuple[str, ...]
    reason: str

    def covers(self, node: str) -> bool:
        return any(pattern == "all" or matches(node, pattern) for pattern in self.nodes)


def parse_waivers(value: object, rules: Collection[str]) -> list[Waiver]:
    items = [] if value is None else [value] if isinstance(value, Mapping) else value
    if not isinstance(items, (list, tuple)):
        raise InvalidInput(f"roce_audit_waivers: {value!r} is not a list; write it like [{_EXAMPLE}]")
    return [_parse(item, f"roce_audit_waivers[{position}]", rules) for position, item in enumerate(items)]


def _parse(item: object, name: str, rules: Collection[str]) -> Waiver:
    given = to_mapping(item, name, _KEYS)
    missing = [key for key in _KEYS if given.get(key) in (None, []) or not clean(given[key])]
    if missing:
        raise InvalidInput(f"{name}: it has no {' and no '.join(missing)}; write it like {_EXAMPLE}")
    rule = clean(given["rule"]).lower().replace("_", "-")
    if rule not in rules:
        near = difflib.get_close_matches(rule, list(rules), 1)
        hint = f"did you mean {near[0]}?" if near else "docs/reference/audit-rules.md lists them"
        raise InvalidInput(f"{name}: there is no rule {given['rule']!r}; {hint}")
    nodes = given["node"] if isinstance(given["node"], (list, tuple)) else [given["node"]]
    return Waiver(rule, tuple(pattern for node in nodes for pattern in split(clean(node))), clean(given["reason"]))
