"""What a change window asks of the audit."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from .applications import all_programs
from .catalogue import RULES
from .fabric import Fabric
from .model import GLOBAL
from .names import fold, ordered
from .paths import Paths
from .rule import ERROR, LINK, POLICY, SWITCH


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
    was_linked, is_linked = _linked_ports(before), _linked_ports(after)

    def was_judged(rule: str, node: str, targets: list[str]) -> bool:
        if RULES[rule].scope not in (LINK, POLICY, SWITCH) or not targets:
            return True
        # A switch's ports are judged once their links are known, and its defaults only while none is.
        if targets == [GLOBAL]:
            return not was_linked[node]
        return not (is_linked[node] - was_linked[node]).issuperset(targets)

    introduced = []
    for finding in after["findings"]:
        rule = finding["rule"]
        if finding["severity"] == ERROR and not finding["waived"]:
            places = {
                node: targets
                for node, targets in finding["places"].items()
                if node in readable and node not in old[rule] and was_judged(rule, node, targets)
            }
            if places:
                introduced.append({**finding, "node": fold(places), "nodes": ordered(places), "places": places})
    return introduced


def _linked_ports(result: Mapping[str, Any]) -> dict[str, set[str]]:
    """By node, the ports that lead to audited nodes."""
    nodes, ports = result["topology"]["nodes"], defaultdict(set)
    for link in result["topology"]["links"]:
        for near, far in ((link["a"], link["b"]), (link["b"], link["a"])):
            if nodes[far["node"]]["kind"] != "foreign":
                ports[near["node"]].add(near["port"])
    return ports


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
    unread = {
        name for name, node in before["topology"]["nodes"].items() if node["kind"] != "foreign" and not node["readable"]
    }
    links = [(link["a"]["node"], link["b"]["node"]) for link in before["topology"]["links"]]
    beside_unread = {name for ends in links if unread.intersection(ends) for name in ends}
    for rule in RULES.values():
        old[rule.name].update(beside_unread if rule.scope == LINK else ())
        old[rule.name].update(*(old[hider] for hider in rule.hidden_by))
    return old
