"""From node files to the variables that describe each fabric. Pure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._errors import FabricError
from ...module_utils._profile import Profile
from ...module_utils._switch.dialect import Tuning
from ...module_utils._values import some
from ..audit.model import MALFORMED, malformed
from ..audit.names import fold, ordered
from . import host_settings
from .election import departures, elect, runs_class
from .islands import fabrics
from .reading import Reading, read
from .tuning import KEEP, Agreed, agree
from .votes import majority

DEVICES, HOST_SETTINGS, SWITCH_SETTINGS = "roce_devices", "roce_host_settings", "roce_switch_settings"


@dataclass
class Described:
    """One fabric."""

    hosts: list[str]
    switches: list[str]
    # Those that were not read, but are cabled to it.
    others: list[str]
    profile: Profile | None
    fresh: bool
    # Why there is no profile.
    reason: str
    notes: list[str]
    # The nodes that carry RoCE in the profile's class and mode.
    carrying: set[str] = field(default_factory=set)
    # The priorities with PFC on most hosts, which are known even where the profile is not.
    paused: tuple[int, ...] = ()
    # By variable and node.
    values: dict[str, dict[str, Any]] = field(default_factory=dict)
    # By node, how it departs from the majority.
    outliers: dict[str, list[str]] = field(default_factory=dict)

    @property
    def nodes(self) -> list[str]:
        return [*self.hosts, *self.switches, *self.others]


@dataclass
class Discovery:
    fabrics: list[Described]
    unread: dict[str, str]
    # Nodes that were read, but that neither a cable nor their settings place in one of several fabrics.
    unplaced: list[str]
    # By host and RDMA device, why a port is not taken for a fabric port.
    left_out: dict[str, dict[str, str]]


class _Damaged(Exception):
    def __init__(self, node: str, error: Exception) -> None:
        super().__init__(node)
        self.node, self.reason = node, malformed(error)


def discover(files: Mapping[str, Any]) -> Discovery:
    """A node whose snapshot turns out to be damaged counts for nothing, so the others vote again without it."""
    while True:
        try:
            return _discover(read(files))
        except _Damaged as damage:
            file = files[damage.node]
            errors = dict.fromkeys(("host", "switch"), damage.reason)
            files = {**files, damage.node: {**file, "host": None, "switch": None, "errors": errors}}


def _discover(reading: Reading) -> Discovery:
    if not (reading.ports or reading.switches):
        return Discovery([], reading.unread, [], {})
    groups, unplaced = fabrics(reading)
    described = [_describe(reading, nodes) for nodes in groups]
    unplaced = [name for name in unplaced if name not in reading.unread]
    return Discovery(described, reading.unread, unplaced, dict(reading.left_out))


def _describe(reading: Reading, nodes: list[str]) -> Described:
    election = elect(reading, nodes)
    hosts, switches = ([name for name in nodes if name in read] for read in (reading.ports, reading.switches))
    others = [name for name in nodes if name in reading.unread]
    found = Described(hosts, switches, others, election.profile, election.fresh, election.reason, election.notes)
    found.values[DEVICES] = host_settings.device_lists({host: reading.ports[host] for host in hosts})
    paused = majority({host: reading.nics(host)[0].qos.pfc or () for host in hosts})
    found.paused = paused.value if paused else ()
    if found.profile:
        found.outliers = {name: departures(reading, name, found.profile) for name in (*hosts, *switches)}
        found.carrying = {name for name in found.outliers if runs_class(reading, name, found.profile)}
        # A node that departs from the profile has no say in the tuning.
        voters = {name for name, texts in found.outliers.items() if not texts}
        _describe_hosts(reading, found, found.profile, voters)
        _describe_switches(reading, found, found.profile, voters)
        found.outliers = {name: found.outliers[name] for name in ordered(found.outliers) if found.outliers[name]}
    return found


def _record(found: Described, agreed: Agreed) -> None:
    found.notes += agreed.notes
    for name, texts in agreed.departures.items():
        found.outliers[name] += texts


def _describe_hosts(reading: Reading, found: Described, profile: Profile, voters: set[str]) -> None:
    tuning, kept = {}, {}
    for host in found.hosts:
        try:
            tuning[host] = host_settings.tuning_of(reading.nics(host), profile)
            kept[host] = host_settings.unwritable(reading.nics(host), profile)
        except MALFORMED as error:
            raise _Damaged(host, error) from error
    kinds = {host: frozenset(nic.qos.family for nic in reading.nics(host)) for host in found.hosts}
    agreed = agree(tuning, kinds, voters, host_settings.PORTABLE)
    _record(found, agreed)
    # This does nothing on a host that cannot force a class, and lets it share the others' variables.
    unforced = {"traffic_class": "absent"}
    shared = unforced if any(unforced.items() <= values.items() for values in agreed.by_node.values()) else {}
    found.values[HOST_SETTINGS] = {
        host: host_settings.as_settings(dict(sorted({**shared, **agreed.by_node[host], **kept[host]}.items())))
        for host in found.hosts
    }
    if stuck := [host for host in found.hosts if kept[host]]:
        settings = ", ".join(sorted({setting for host in stuck for setting in kept[host]}))
        found.notes.append(f"On {fold(stuck)}, some NIC cannot be given {settings}, so `{KEEP}` stands there.")


def _describe_switches(reading: Reading, found: Described, profile: Profile, voters: set[str]) -> None:
    tuning = {name: Tuning({}, {}) for name in found.switches}
    for name in (name for name in found.switches if name in voters):
        switch = reading.switches[name]
        try:
            tuning[name] = switch.dialect.tuning(switch.facts, profile)
        except FabricError as error:
            found.notes.append(f"The tuning of {name} cannot be stated: {error}")
        except MALFORMED as error:
            raise _Damaged(name, error) from error
    settings: dict[str, Any] = {}
    for title in dict.fromkeys(reading.switches[name].dialect.title for name in found.switches):
        names = [name for name in found.switches if reading.switches[name].dialect.title == title]
        options = dict.fromkeys(option for name in names for option in tuning[name].shared)
        shared = {name: {option: tuning[name].shared.get(option) for option in options} for name in names}
        agreed = agree(shared, reading.topology.tiers, voters)
        _record(found, agreed)
        for name in names:
            own = settings[name] = {option: value for option, value in agreed.by_node[name].items() if value}
            own.update({option: [*own.get(option, ()), *entries] for option, entries in tuning[name].own.items()})
    found.values[SWITCH_SETTINGS] = settings
    for name in found.switches:
        _check_plan(reading, found, profile, name)
    if found.switches and found.carrying.isdisjoint(found.switches):
        found.notes.append("No switch carries what the hosts run. Decide which side is right before a change window.")


def _check_plan(reading: Reading, found: Described, profile: Profile, name: str) -> None:
    """Settings can add to a switch, but cannot say that it lacks something which the profile needs."""
    switch = reading.switches[name]
    try:
        plan = switch.dialect.plan(switch.facts, profile, found.values[SWITCH_SETTINGS][name])
    except FabricError as error:
        found.notes.append(f"A change window would refuse {name}: {str(error).removesuffix('. Nothing was changed')}.")
    except MALFORMED as error:
        raise _Damaged(name, error) from error
    else:
        if plan and not found.outliers[name]:
            found.notes.append(
                f"A change window would still write {some([step['target'] for step in plan])} on {name}."
            )
