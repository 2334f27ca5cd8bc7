"""Read-only questions to one subnet, through infiniband-diags."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .._errors import FabricError
from .._io import Completed, System
from .model import ADAPTER, ROUTER, SWITCH, Policy, Port, guid_text, pkey_text
from .ports import LocalPort

MASTER, STANDBY = "master", "standby"
_STATES = ("inactive", "discovering", STANDBY, MASTER)
_TYPES = {"CA": ADAPTER, "SW": SWITCH, "RT": ROUTER}
_PORT_LINE = re.compile(r"^(CA|SW|RT) +(\d+) +\d+ (0x[0-9a-f]{16}) [^'\n]*'(.*?)'(?: - '.*' \))?$", re.MULTILINE)
_SMINFO = re.compile(r"sm guid (0x[0-9a-f]+), activity count \d+ priority (\d+) state ([0-3])")
_DISCOVERY_SECONDS = 300
_QUERY_SECONDS = 15


@dataclass
class FabricPort:
    """An adapter's port or a whole switch. `pkeys` is None until its table has been read."""

    guid: str
    type: str
    lid: int
    description: str
    pkeys: list[str] | None = None
    capacity: int | None = None

    @property
    def label(self) -> str:
        return f"{self.description} ({self.guid})" if self.description else self.guid


class Manager(NamedTuple):
    guid: str
    state: str
    priority: int


class Subnet:
    def __init__(self, system: System, via: LocalPort) -> None:
        self._system = system
        self.via = via

    def _ask(self, tool: str, *arguments: str, timeout: float = _QUERY_SECONDS) -> Completed:
        return self._system.run([tool, "-C", self.via.device, "-P", str(self.via.port), *arguments], timeout=timeout)

    def discover(self) -> list[FabricPort]:
        """By directed route, which needs no SM."""
        done = self._ask("ibnetdiscover", "-p", timeout=_DISCOVERY_SECONDS)
        found = {
            guid: FabricPort(guid, _TYPES[kind], int(lid), description)
            for kind, lid, guid, description in _PORT_LINE.findall(done.stdout)
        }
        if done.rc or not found:
            hint = "" if self._system.is_root() else "; it needs root, so use become"
            raise FabricError(f"ibnetdiscover on {self.via.label} failed: {done.complaint}{hint}")
        return [found[guid] for guid in sorted(found)]

    def manager_at(self, lid: int | None = None) -> Manager | None:
        """The SM at a LID, or on the local port. sminfo gets no further argument: those would write."""
        match = _SMINFO.search(self._ask("sminfo", *(["-D", "0"] if lid is None else [str(lid)])).stdout)
        return Manager(guid_text(int(match[1], 16)), _STATES[int(match[3])], int(match[2])) if match else None

    def managers(self, ports: Sequence[FabricPort], expected: Iterable[str] = ()) -> tuple[list[Manager], bool]:
        """Each SM's own answer, and whether the master's list of SM ports could be had.

        Plain sminfo and the SA's SMInfo records each show one master even when there are two.
        """
        listing = self._ask("saquery", "-s")
        section = listing.stdout.partition("IsSMdisabled")[0]
        lids = {int(lid) for lid in re.findall(r"EndPortLid\.+(\d+)", section)}
        lids |= {port.lid for port in ports if port.guid in expected}
        portinfo = self._ask("smpquery", "-D", "portinfo", "0").stdout
        lids |= {int(lid) for lid in re.findall(r"^SMLid:\.+(\d+)", portinfo, re.MULTILINE)}
        answers = [self.manager_at(), *(self.manager_at(lid) for lid in sorted(lids - {0}))]
        return sorted({manager.guid: manager for manager in answers if manager}.values()), listing.rc == 0

    def read_table(self, port: FabricPort) -> None:
        """From the port itself; the SA would only repeat what opensm meant to write."""
        output = self._ask("smpquery", "pkeys", str(port.lid)).stdout if port.lid else ""
        capacity = re.search(r"^(\d+) pkeys capacity", output, re.MULTILINE)
        pkeys = {int(pkey, 16) for pkey in re.findall(r"0x[0-9a-f]{4}\b", output)}
        port.pkeys = [pkey_text(pkey) for pkey in sorted(pkeys) if pkey & 0x7FFF] if capacity else None
        port.capacity = int(capacity[1]) if capacity else None


class Mismatch(NamedTuple):
    port: FabricPort
    missing: list[str]
    extra: list[str]

    def __str__(self) -> str:
        parts = [f"{verb} {' '.join(keys)}" for verb, keys in (("holds", self.extra), ("lacks", self.missing)) if keys]
        return f"{self.port.label} {' and '.join(parts)}"


def mismatches(policy: Policy, ports: Iterable[FabricPort], master: str | None) -> list[Mismatch]:
    """Among the ports whose tables were read."""
    found = []
    for port in ports:
        if port.pkeys is None:
            continue
        wanted = {pkey_text(pkey) for pkey in policy.table(Port(port.guid, port.type, port.guid == master))}
        missing, extra = sorted(wanted - set(port.pkeys)), sorted(set(port.pkeys) - wanted)
        # A switch's own port holds as few as 8 pkeys, and needs none but the default one.
        if port.type == SWITCH and len(port.pkeys) == port.capacity:
            missing = []
        if missing or extra:
            found.append(Mismatch(port, missing, extra))
    return found


def await_tables(
    system: System, subnet: Subnet, policy: Policy, ports: Sequence[FabricPort], master: str, seconds: float
) -> list[Mismatch]:
    """Read every table, then those that are wrong again until they are right. Gives those that stay wrong.

    `master` is the local SM. If it hands over meanwhile, the tables are no longer its to answer for.
    """
    due = list(ports)

    def settled() -> bool:
        for port in due:
            subnet.read_table(port)
        due[:] = [mismatch.port for mismatch in mismatches(policy, due, master)]
        state = subnet.manager_at() if due else None
        if state and state.state == STANDBY:
            due.clear()
        return not due

    system.wait_until(settled, seconds, interval=0.5)
    return mismatches(policy, due, master)


def intended_master(priorities: Mapping[str, int]) -> str:
    """The highest priority wins, then the lowest GUID."""
    return min(priorities, key=lambda guid: (-priorities[guid], guid))
