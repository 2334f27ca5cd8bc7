"""Who gains and who loses access to whom when one set of partitions replaces another."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Optional

from .._values import some
from .model import ADAPTER, FLAG_DEFAULTS, LIMITED, ROUTER, SWITCH, Member, Partition, Policy, Port, pkey_text

# Ports that neither file names, whether or not they are plugged in today.
_UNNAMED = {ADAPTER: "unlisted adapters", SWITCH: "switches", ROUTER: "routers"}
_MASTER = "the subnet manager"
# A port's standing in one partition: None outside it, otherwise whether it is a full member.
_Standing = Optional[bool]


@dataclass
class AccessChange:
    gains: list[dict[str, Any]] = field(default_factory=list)
    losses: list[dict[str, Any]] = field(default_factory=list)
    # What interrupts traffic without taking access away.
    disturbances: list[str] = field(default_factory=list)
    needs_restart: bool = False

    @property
    def harms(self) -> list[str]:
        return [loss["summary"] for loss in self.losses] + self.disturbances

    @property
    def lines(self) -> list[str]:
        return [f"- {harm}" for harm in self.harms] + [f"+ {gain['summary']}" for gain in self.gains]


def compare_access(
    before: Sequence[Partition],
    after: Sequence[Partition],
    known: Sequence[Port] = (),
    labels: Mapping[str, str] | None = None,
) -> AccessChange:
    """Each partition is judged alone, since a connection is bound to its pkey and cannot move to another.

    `known` ports give the type of a named GUID and say which is the master; others are taken for adapters.
    """
    old, new = Policy(before), Policy(after)
    by_guid = {port.guid: port for port in known}
    ports = [by_guid.get(guid, Port(guid)) for guid in sorted(old.guids | new.guids)]
    if not any(port.is_master for port in ports):
        ports.append(Port(_MASTER, is_master=True))
    ports += [Port(name, kind) for kind, name in _UNNAMED.items()]
    change = AccessChange()
    for pkey, partition in {**old.partitions, **new.partitions}.items():
        if old.partitions.get(pkey) == new.partitions.get(pkey):
            continue
        mentions = {port.guid: (old.mention(pkey, port), new.mention(pkey, port)) for port in ports}
        _compare_members(change, partition, mentions, labels or {})
        if pkey in old.partitions and pkey in new.partitions:
            _compare_flags(change, old.partitions[pkey], partition)
    return change


def _compare_members(
    change: AccessChange,
    partition: Partition,
    mentions: Mapping[str, tuple[Member | None, Member | None]],
    labels: Mapping[str, str],
) -> None:
    # Ports with the same standing before and after fare alike, so there are nine classes at most to pair.
    classes: dict[tuple[_Standing, _Standing], list[str]] = {}
    for name, (was, will_be) in mentions.items():
        classes.setdefault((_standing(was), _standing(will_be)), []).append(name)
    for one, other in _pairs(classes):
        had, has = _talk(one[0], other[0]), _talk(one[1], other[1])
        if had == has:
            continue
        ports, peers = classes[one], classes[other]
        whom = "each other" if one == other else some(labels.get(name, name) for name in peers)
        several = len(ports) > 1 or ports[0] in _UNNAMED.values()
        verb = ("gain" if has else "lose") + ("" if several else "s")
        summary = f"{some(labels.get(name, name) for name in ports)} {verb} access to {whom} in {partition.label}"
        entry = {"partition": partition.name, "pkey": pkey_text(partition.pkey), "ports": ports, "peers": peers}
        (change.gains if has else change.losses).append({**entry, "summary": summary})
    moved = [name for name, pair in mentions.items() if len({bool(item and item.indx0) for item in pair}) > 1]
    if moved:
        names = some(labels.get(name, name) for name in moved)
        change.disturbances.append(f"the pkey at index 0, which most programs use, changes for {names}")


def _pairs(
    classes: Mapping[tuple[_Standing, _Standing], list[str]],
) -> Iterator[tuple[tuple[_Standing, _Standing], tuple[_Standing, _Standing]]]:
    """The class whose standing changes comes first, as the subject of the sentence."""
    ordered = sorted(classes, key=lambda standing: standing[0] == standing[1])
    for one, other in itertools.combinations_with_replacement(ordered, 2):
        if one != other or len(classes[one]) > 1 or classes[one][0] in _UNNAMED.values():
            yield one, other


def _standing(member: Member | None) -> _Standing:
    return None if member is None else member.membership != LIMITED


def _talk(one: _Standing, other: _Standing) -> bool:
    return one is not None and other is not None and (one or other)


def _compare_flags(change: AccessChange, old: Partition, new: Partition) -> None:
    was, will_be = {**FLAG_DEFAULTS, **old.flags}, {**FLAG_DEFAULTS, **new.flags}
    differing = [name for name in was if was[name] != will_be[name]]
    new_groups = {group["mgid"]: {**will_be, **group} for group in new.mgids}
    stale = [group["mgid"] for group in old.mgids if new_groups.get(group["mgid"]) != {**was, **group}]
    if old.ipoib and not new.ipoib:
        what = "loses its IPoIB group"
    elif old.ipoib and differing:
        what = f"changes the {', '.join(differing)} of its IPoIB group"
    elif stale:
        what = f"drops or changes the multicast group {some(stale)}"
    else:
        return
    change.disturbances.append(f"{new.label} {what}, which opensm only notices when it is restarted")
    change.needs_restart = True
