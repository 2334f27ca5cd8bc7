"""Congestion control, through whichever of its driver's interfaces the host has."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from ..._change.setting import Key
from ..._errors import Unsupported, describe
from ..._io import System
from .classes import read_ets
from .drivers.base import QUEUE_MARKS, Congestion
from .dscp import listed_map
from .fitting import why_mark_is_refused
from .names import DCQCN, ECN, PER_PRIORITY
from .netdev import ACCESS_MODULE, Netdev, NicSetting

# In writing order: Broadcom's driver drops the CNP marks while congestion control is off.
PARAMETERS = (
    "enabled",
    *PER_PRIORITY,
    "roce_priority",
    "roce_dscp",
    "cnp_priority",
    "cnp_priority_mode",
    "cnp_dscp",
    *DCQCN,
)


class SetThroughBond(Unsupported):
    """The RDMA device's one interface is on another member of the bond."""


def _root(nic: Netdev, interface: Congestion) -> str:
    return interface.root.format(netdev=nic.name, pci=nic.pci)


def find_interface(nic: Netdev) -> Congestion:
    if nic.is_vf:
        raise Unsupported(f"{nic} is a virtual function; set congestion control on its physical function")
    for interface in nic.driver.congestion:
        if nic.system.exists(_root(nic, interface)):
            return interface
    for member in (other for port in (nic.rdma_ports() if nic.bond else ()) for other in port.nics):
        peer = Netdev(nic.system, member.netdev)
        if any(nic.system.exists(_root(peer, interface)) for interface in nic.driver.congestion):
            raise SetThroughBond(
                f"{nic} shares its RDMA device in {nic.bond}, and the driver offers congestion control only through "
                f"{peer.name}; to be sure of this port's own CNP marks, set them with nic_firmware"
            )
    raise Unsupported(f"{nic} {nic.driver.why_no_congestion}")


def follows_ets(nic: Netdev) -> bool:
    """Whether the firmware takes the priorities of RoCE and CNPs from ETS."""
    with contextlib.suppress(Unsupported):
        return bool(nic.driver.queue_classes) and find_interface(nic).follows_ets(nic.system, nic.rdma_device())
    return False


def _make_directory(nic: Netdev, path: str) -> None:
    try:
        nic.system.mkdir(path)
    except PermissionError:
        raise
    except OSError as error:
        raise Unsupported(f"the driver offers no congestion control for {nic} ({describe(error)})") from error


@contextlib.contextmanager
def _directory(nic: Netdev, interface: Congestion) -> Iterator[str]:
    system, path = nic.system, _root(nic, interface)
    made = False
    if interface.within_device is not None:
        path = f"{path}/{nic.rdma_device()}"
        made = not system.exists(path)
        if made:
            _make_directory(nic, path)
    try:
        yield path + (interface.within_device or "")
    except PermissionError as error:
        if system.is_root() and path.startswith("/sys/kernel/debug/"):
            raise Unsupported(
                f"Secure Boot's lockdown blocks debugfs for {nic}; install the vendor's driver, or on a ConnectX "
                f"use nic_firmware, which then needs {ACCESS_MODULE}"
            ) from error
        raise
    except FileNotFoundError as error:
        raise Unsupported(f"{nic} lacks {describe(error).partition(':')[0]}") from error
    finally:
        # A directory left behind would block unloading the driver.
        if made:
            with contextlib.suppress(OSError):
                system.rmdir(path)


def _read(system: System, interface: Congestion, directory: str, parameter: str) -> Any:
    file = interface.files[parameter]
    if parameter in PER_PRIORITY:
        return [priority for priority in range(8) if interface.read(system, directory, f"{file}/{priority}")]
    number = interface.read(system, directory, file)
    return bool(number) if parameter == "enabled" else number


def read_all(nic: Netdev) -> dict[str, Any]:
    interface = find_interface(nic)
    values: dict[str, Any] = {"interface": interface.name}
    with _directory(nic, interface) as directory:
        for parameter in interface.files:
            with contextlib.suppress(FileNotFoundError):
                values[parameter] = _read(nic.system, interface, directory, parameter)
    if follows_ets(nic):
        # A file echoes its default while no priority reaches the queue.
        for name in nic.driver.queue_classes.keys() - nic.driver.queue_priorities(read_ets(nic)).keys():
            values.pop(name, None)
        values["follows_ets"] = True
    return values


class EcnParameter(NicSetting):
    """One parameter: a number, a truth value or a list of priorities."""

    may_not_return = True

    def __init__(self, system: System, parameter: str) -> None:
        super().__init__(system)
        self.name = f"{ECN}.{parameter}"
        self._parameter = parameter

    def _interface(self, nic: Netdev) -> Congestion:
        interface = find_interface(nic)
        if self._parameter not in interface.files:
            advice = nic.driver.congestion_advice.get(self._parameter)
            instead = f"; {advice}" if advice else ""
            what = "ECN switch per priority" if self._parameter in PER_PRIORITY else self._parameter
            raise Unsupported(f"{nic} has no {what} in {interface.name}{instead}")
        return interface

    def read(self, target: str) -> Any:
        nic = self.nic(target)
        interface = self._interface(nic)
        with _directory(nic, interface) as directory:
            return _read(self.system, interface, directory, self._parameter)

    def resolve(self, target: str, wanted: Any, current: Any) -> Any:
        """{"include": [3]} adds to a list of priorities."""
        return sorted({*current, *wanted["include"]}) if isinstance(wanted, dict) else wanted

    def irreversible(self, target: str, before: Any, after: Any) -> str | None:
        nic = self.nic(target)
        if self._parameter not in QUEUE_MARKS or not follows_ets(nic):
            return None
        if why_mark_is_refused(nic, self._parameter, before, read_ets(nic), listed_map(nic)):
            return f"the firmware will not take {before} back, as DCB does not map it to its queue"
        return None

    def side_effects(self, target: str, before: Any, after: Any) -> list[Key]:
        return [Key(f"{ECN}.cnp_priority_mode", target)] if self._parameter == "cnp_priority" else []

    def write(self, target: str, value: Any) -> None:
        nic, system = self.nic(target), self.system
        interface = self._interface(nic)
        with _directory(nic, interface) as directory:
            file = interface.files[self._parameter]
            if self._parameter in PER_PRIORITY:
                for priority in set(value) ^ set(_read(system, interface, directory, self._parameter)):
                    interface.write(system, directory, f"{file}/{priority}", int(priority in value))
            else:
                interface.write(system, directory, file, int(value))
