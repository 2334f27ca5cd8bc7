"""Who is changed together."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Callable

from ..variables import Variables

Clash = Callable[[str, str], bool]


def count_of(share: str, total: int) -> int:
    """A number of nodes, from a count or a percentage of `total`, rounded down."""
    return total * int(share[:-1]) // 100 if share.endswith("%") else int(share)


def batch_sizes(shares: Sequence[str], total: int) -> list[int]:
    return [max(1, count_of(share, total)) for share in shares]


def draining_of(variables: Variables) -> tuple[object, ...] | None:
    """Equal for hosts that can be drained together; None for a host that nothing drains or resumes."""
    commands = tuple(variables["roce_drain_command"]), tuple(variables["roce_resume_command"])
    if not (any(commands) or {"before_batch", "after_batch"} & variables["roce_hooks"].keys()):
        return None
    return (*commands, variables["roce_hook_host"])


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
    groups = {node: variables_of(node)["roce_redundancy_group"] for node in nodes}
    return lambda one, other: groups[one] is not None and groups[one] == groups[other]


def host_batches(
    hosts: Sequence[str], shares: Sequence[str], variables_of: Callable[[str], Variables]
) -> list[list[str]]:
    """A hook runs once for its batch, so hosts with different hooks are kept apart too."""
    peers, hooks = declared_peers(hosts, variables_of), {host: draining_of(variables_of(host)) for host in hosts}
    return make_batches(
        hosts, batch_sizes(shares, len(hosts)), lambda one, other: peers(one, other) or hooks[one] != hooks[other]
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
