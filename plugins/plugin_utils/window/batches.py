"""Who is changed together."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Callable

from ...module_utils._errors import InvalidInput
from ...module_utils._values import clean, to_int, to_list
from ..inventory import Variables
from .hooks import of_host

DEFAULT_BATCHES = (1, "25%")
_MAX_NODES = 1_000_000

Clash = Callable[[str, str], bool]


def parse_share(value: object, name: str, total: int, least: int) -> int:
    """A number of nodes, from a count or a percentage of `total`, rounded down."""
    text = clean(value)
    if text.endswith("%"):
        return max(least, math.floor(total * to_int(text[:-1], f"{name} (percent)", least, 100) / 100))
    return to_int(value, name, least, _MAX_NODES)


def batch_sizes(value: object, total: int) -> list[int]:
    if isinstance(value, str):
        # What -e roce_batches=[1,10%] delivers.
        value = [item.strip("'\"") for item in to_list(clean(value).strip("[]"))]
    sizes = [parse_share(item, "roce_batches", total, 1) for item in to_list(value)]
    if not sizes:
        raise InvalidInput("roce_batches is empty; give sizes such as 1,10%,50%, of which the last repeats")
    return sizes


def make_batches(nodes: Sequence[str], sizes: Sequence[int], clash: Clash | None = None) -> list[list[str]]:
    """Batches of at most those sizes, in order, with no two nodes that clash in one."""
    batches: list[list[str]] = []
    waiting = list(nodes)
    for size in itertools.chain(sizes, itertools.repeat(sizes[-1])):
        if not waiting:
            break
        batch: list[str] = []
        later: list[str] = []
        for node in waiting:
            fits = len(batch) < size and not (clash and any(clash(node, other) for other in batch))
            (batch if fits else later).append(node)
        batches.append(batch)
        waiting = later
    return batches


def declared_peers(nodes: Sequence[str], variables_of: Callable[[str], Variables]) -> Clash:
    """Nodes with the same `roce_redundancy_group`."""
    groups = {node: variables_of(node)("roce_redundancy_group", None) for node in nodes}
    return lambda one, other: groups[one] is not None and groups[one] == groups[other]


def host_batches(hosts: Sequence[str], sizes: object, variables_of: Callable[[str], Variables]) -> list[list[str]]:
    """A hook runs once for its batch, so hosts with different hooks are kept apart too."""
    peers, hooks = declared_peers(hosts, variables_of), {host: of_host(variables_of(host)) for host in hosts}
    return make_batches(
        hosts, batch_sizes(sizes, len(hosts)), lambda one, other: peers(one, other) or hooks[one] != hooks[other]
    )


def redundant_switches(neighbours: Mapping[str, Collection[str]], switches: Collection[str], declared: Clash) -> Clash:
    """Switches that may stand in for each other. One whose links are unknown may stand in for any."""
    links = {switch: set(neighbours.get(switch, ())) for switch in switches}
    hosts = {switch: peers - set(switches) for switch, peers in links.items()}

    def clash(one: str, other: str) -> bool:
        if declared(one, other) or not links[one] or not links[other] or other in links[one]:
            return True
        if hosts[one] or hosts[other]:
            return bool(hosts[one] & hosts[other])
        return bool(links[one] & links[other])

    return clash
