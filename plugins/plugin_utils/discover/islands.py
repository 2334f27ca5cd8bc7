"""Which nodes form one fabric. Cables part them, so a rack that departs from the rest is no fabric of its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator

from ...module_utils._profile import Profile
from ..audit.names import ordered
from .election import elect, runs_class
from .reading import Reading


def fabrics(reading: Reading) -> tuple[list[list[str]], list[str]]:
    """The nodes of each fabric, and those that nothing places in one."""
    everyone = ordered([*reading.ports, *reading.switches, *reading.unread])
    by_profile: dict[Profile, list[str]] = defaultdict(list)
    apart: list[list[str]] = []
    loose: list[str] = []
    islands = list(_islands(reading, everyone))
    if len(islands) == 1:
        return islands, []
    for island in islands:
        if sum(name in reading.ports for name in island) < 2:
            loose += island
        elif profile := elect(reading, island).profile:
            # A spine that was not read may join them, and one profile serves both either way.
            by_profile[profile] += island
        else:
            apart.append(island)

    def join(nodes: list[str]) -> bool:
        hosts = [name for name in nodes if name in reading.ports] or nodes
        fitting = [profile for profile in by_profile if any(runs_class(reading, name, profile) for name in hosts)]
        if len(fitting) == 1:
            by_profile[fitting[0]] += nodes
        return len(fitting) == 1

    apart = [island for island in apart if not join(island)]
    # Only a switch that was read can show that an island has no other cable.
    closed = [island for island in apart if not reading.switches.keys().isdisjoint(island)]
    if not by_profile or len(by_profile) + len(closed) == 1:
        return [everyone], []
    loose += [name for island in apart if island not in closed for name in island]
    unplaced = [name for name in loose if not join([name])]
    return sorted(map(ordered, [*by_profile.values(), *closed]), key=lambda nodes: everyone.index(nodes[0])), unplaced


def _ties(reading: Reading) -> Iterator[tuple[Hashable, Hashable]]:
    for name, ports in reading.ports.items():
        for port in ports:
            neighbours = reading.neighbours(port)
            yield from ((name, neighbour) for neighbour in neighbours)
            # Without LLDP, a shared subnet is the only sign.
            yield from ((name, (prefix.first, prefix.last)) for _netdev, prefix in port.addresses if not neighbours)
    nodes = {*reading.switches, *reading.unread}
    yield from ((link.a.node, link.b.node) for link in reading.topology.links if {link.a.node, link.b.node} <= nodes)


def _islands(reading: Reading, everyone: list[str]) -> Iterator[list[str]]:
    adjacent = defaultdict(list)
    for one, other in _ties(reading):
        adjacent[one].append(other)
        adjacent[other].append(one)
    known, visited = set(everyone), set[Hashable]()
    for start in (name for name in everyone if name not in visited):
        island: list[Hashable] = [start]
        visited.add(start)
        for member in island:
            new = [other for other in dict.fromkeys(adjacent[member]) if other not in visited]
            visited.update(new)
            island += new
        yield ordered(str(member) for member in island if member in known)
