"""What a change window asks of the audit."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from .applications import all_programs
from .catalogue import RULES
from .fabric import Fabric
from .names import fold
from .paths import Paths
from .rule import ERROR, LINK


def neighbours(nodes: Mapping[str, Any]) -> dict[str, set[str]]:
    """Each node's neighbours, those that were not audited included."""
    links = Fabric(nodes).topology.of_node
    return {name: {link.ends_from(name)[1].node for link in links.get(name, ())} for name in nodes}


def lossless_hosts(nodes: Mapping[str, Any]) -> set[str]:
    """The hosts whose RoCE data, marked as it is now, has PFC on every hop from each of their ports."""
    fabric = Fabric(nodes)
    return Paths(fabric, all_programs(fabric)).lossless_hosts()


def new_errors(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The unwaived errors of `after`, narrowed to the nodes on which `before` shows that they were not there."""
    old = _old_errors(before)
    readable = {name for name, node in before["topology"]["nodes"].items() if node["readable"]}
    introduced = []
    for finding in after["findings"]:
        if finding["severity"] != ERROR or finding["waived"]:
            continue
        seen = readable.issuperset(finding["peers"]) or RULES[finding["rule"]].scope != LINK
        names = [name for name in finding["nodes"] if seen and name in readable and name not in old[finding["rule"]]]
        if names:
            places = {name: finding["places"][name] for name in names}
            introduced.append({**finding, "node": fold(names), "nodes": names, "places": places})
    return introduced


def _old_errors(before: Mapping[str, Any]) -> dict[str, set[str]]:
    """By rule, the nodes that had the error, if only as an effect of another, or that may have had it unseen."""
    old = defaultdict(set, {rule: set(names) for rule, names in before["unchecked"].items()})
    for finding in before["findings"]:
        for item in (finding, *finding["effects"]):
            if item["severity"] == ERROR:
                old[item["rule"]].update(item["nodes"])
                # The blame for a link may move to its other end.
                if RULES[item["rule"]].scope == LINK:
                    old[item["rule"]].update(finding["peers"])
    for rule in RULES.values():
        old[rule.name].update(*(old[hider] for hider in rule.hidden_by))
    return old
