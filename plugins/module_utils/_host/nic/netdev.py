"""One network interface as the settings see it, and what they share."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Callable, TypeVar

from ..._change.setting import Key, Setting
from ..._errors import FabricError, InvalidInput, Unsupported
from ..._io import System
from ..gids import read_gids
from ..ports import Port, bond_of, list_ports, physical_netdevs, read_nic, upper_netdevs
from ..sysfs import NET, attribute
from .drivers.registry import driver_for

# How long a link and its GIDs may take to come back. 400G optics can train for most of a minute.
RETURN_SECONDS = 90
# The carrier drops a moment after the write that bounces it has returned.
_DROP_SECONDS = 1
ACCESS_MODULE = "a signed mstflint_access module (or MFT's own)"
_COLLECTING_AND_DISTRIBUTING = 0x30
_Result = TypeVar("_Result")


class Netdev:
    def __init__(self, system: System, name: str) -> None:
        # The name may come from a record that a user handed in, and goes into paths and command lines.
        if not re.fullmatch(r"[^-./\s\0][^/\s\0]{0,14}", name):
            raise InvalidInput(f"{name!r} is not the name of a network interface; give one such as eth1")
        self.system = system
        self.name = name
        self.path = f"{NET}/{name}"
        if not system.exists(self.path):
            raise Unsupported(f"there is no interface {name}; check that its driver is loaded")
        self.hardware = read_nic(system, name)
        self.driver = driver_for(self.hardware.driver)
        self.pci = self.hardware.pci
        self.is_vf = self.hardware.vf

    def __str__(self) -> str:
        return f"{self.name} ({self.hardware.driver})" if self.hardware.driver else self.name

    @cached_property
    def bond(self) -> str | None:
        return bond_of(self.system, self.name)

    def members(self) -> list[str]:
        return (attribute(self.system, f"{self.path}/bonding/slaves") or "").split()

    def uppers(self) -> list[str]:
        return upper_netdevs(self.system, self.name)

    def has_carrier(self) -> bool:
        return attribute(self.system, f"{self.path}/carrier") == "1"

    def bond_standing(self) -> set[tuple[str, str]]:
        """What holds for this bond member, or for this bond's members: the link is up, and each LACP end uses it."""
        standing = set()
        for name in [self.name] if self.bond else self.members():
            directory = f"{NET}/{name}/bonding_slave"
            if attribute(self.system, f"{directory}/mii_status") == "up":
                standing.add((name, "up"))
            for end in ("actor", "partner"):
                state = attribute(self.system, f"{directory}/ad_{end}_oper_port_state") or ""
                if state.isdigit() and int(state) & _COLLECTING_AND_DISTRIBUTING == _COLLECTING_AND_DISTRIBUTING:
                    standing.add((name, end))
        return standing

    def rdma_ports(self) -> list[Port]:
        physical = physical_netdevs(self.system, self.name)
        return [port for port in list_ports(self.system) if any(nic.netdev in physical for nic in port.nics)]

    def rdma_device(self) -> str:
        for port in self.rdma_ports():
            return port.device
        raise Unsupported(f"{self} has no RDMA device; load its RDMA driver")

    def gids(self, ports: list[Port] | None = None) -> set[tuple[str, int | None]]:
        """Addresses and RoCE versions. An IPv6 address counts by its prefix, as a temporary one does not come back."""
        return {
            (gid["gid"][:19] + "::/64" if ":" in gid["address"] else gid["address"], gid["version"])
            for port in ports or self.rdma_ports()
            for gid in read_gids(self.system, port)
        }


def nvidia_function(nic: Netdev) -> str:
    """The PCI address that NVIDIA's firmware tools take."""
    if not (nic.driver.takes_mstflint and nic.pci):
        raise Unsupported(f"{nic} is not an NVIDIA NIC")
    if nic.is_vf:
        raise Unsupported(f"{nic} is a virtual function; use its physical function")
    return nic.pci


def with_vendor_tool(system: System, names: tuple[str, ...], use: Callable[[str], _Result]) -> _Result:
    """Tries each tool that is installed, as a distribution's mstflint may be older than the card."""
    complaints = []
    for name in filter(system.which, names):
        try:
            return use(name)
        except FabricError as error:
            complaints.append(str(error))
    if not complaints:
        raise Unsupported(f"neither {' nor '.join(names)} is installed; install mstflint")
    if "[none]" not in (attribute(system, "/sys/kernel/security/lockdown") or "[none]"):
        complaints.append(f"under Secure Boot's lockdown, load {ACCESS_MODULE}")
    raise FabricError("; ".join(complaints))


class NicSetting(Setting):
    """A setting whose target is a netdev, and whose consequences are in its driver's table."""

    def __init__(self, system: System) -> None:
        self.system = system
        self._netdevs: dict[str, Netdev] = {}

    def nic(self, target: str) -> Netdev:
        if target not in self._netdevs:
            self._netdevs[target] = Netdev(self.system, target)
        nic = self._netdevs[target]
        if self.name in nic.driver.lacks:
            raise Unsupported(f"{nic} has no {self.name.partition('.')[2].replace('_', ' ')} setting")
        return nic

    def disruptive(self, target: str, before: Any, after: Any) -> str | None:
        return self.nic(target).driver.interruption(self.name, before, after)

    def side_effects(self, target: str, before: Any, after: Any) -> list[Key]:
        # A rollback goes through the journal backwards, and so restores these in their writing order.
        return [Key(name, target) for name in reversed(self.nic(target).driver.overwrites.get(self.name, ()))]

    @contextlib.contextmanager
    def interruption(self, nic: Netdev, before: Any, after: Any) -> Iterator[None]:
        """Around a write: if it interrupts a live link, wait for the carrier, the GIDs and its place in a bond."""
        if not (self.disruptive(nic.name, before, after) and nic.has_carrier()):
            yield
            return
        ports = nic.rdma_ports()
        gids, standing = nic.gids(ports), nic.bond_standing()
        try:
            yield
        finally:
            # Also after a refusal, which may follow the bounce: the next write must not meet a link that is down.
            if self.name not in nic.driver.keeps_carrier:
                self.system.wait_until(lambda: not nic.has_carrier(), _DROP_SECONDS)
            back = self.system.wait_until(
                lambda: nic.has_carrier() and gids <= nic.gids(ports) and standing <= nic.bond_standing(),
                RETURN_SECONDS,
                1,
            )
        if not back:
            lost = ", ".join(sorted({address for address, version in gids - nic.gids()}))
            lacking = f"no GID for {lost}" if lost else "not rejoined its bond"
            missing = lacking if nic.has_carrier() else "no carrier"
            raise FabricError(f"{nic.name} has {missing} after {RETURN_SECONDS} s; check its link and its addresses")
