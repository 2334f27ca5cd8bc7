"""A port's identity, link state, RDMA MTU and counters."""

from __future__ import annotations

import re
from typing import Any

from .._io import System
from .._profile import rdma_mtu
from .nic.drivers.registry import driver_for
from .ports import Port
from .sysfs import RDMA, attribute, entries, number

# A NIC has thousands of per-queue rows, which say nothing about the fabric.
_FABRIC_COUNTER = re.compile(r"pri|pfc|pause|xon|xoff|cos[0-9]|discard|drop|err|_phy$|out_of_buffer|link_down")
_PER_QUEUE = re.compile(r"(rx|tx|ch)[0-9]+_|(rx|tx)[_-]queue[_-][0-9]|\[[0-9]+\]")
_DEVICE_FILES = {
    "node_guid": "node_guid",
    "sys_image_guid": "sys_image_guid",
    "firmware": "fw_ver",
    "board_id": "board_id",
}


def read_identity(system: System, port: Port) -> dict[str, Any]:
    found = {name: attribute(system, f"{port.path}/{name}") for name in ("state", "phys_state", "lid", "sm_lid")}
    rate = re.match(r"[0-9]+(\.[0-9]+)?", attribute(system, f"{port.path}/rate") or "")
    return {
        **port.as_dict(),
        # The states read like "4: ACTIVE".
        **{name: text and text.rpartition(": ")[2] for name, text in found.items()},
        "rate_gbps": float(rate[0]) if rate else None,
        **{key: attribute(system, f"{RDMA}/{port.device}/{name}") for key, name in _DEVICE_FILES.items()},
    }


def read_active_mtus(system: System) -> dict[str, int]:
    """By port, for those that ibv_devinfo can open. sysfs does not have it."""
    if not system.which("ibv_devinfo"):
        return {}
    mtus, place = {}, {"hca_id": "", "port": ""}
    output = system.run(["ibv_devinfo"], timeout=20).stdout
    for name, value in re.findall(r"^\s*(hca_id|port|active_mtu):\s+(\S+)", output, re.MULTILINE):
        if name in place:
            place[name] = value
        elif value.isdigit():
            mtus["{hca_id}/{port}".format(**place)] = int(value)
    return mtus


def expected_active_mtu(driver: str | None, netdev_mtu: int) -> int:
    return rdma_mtu(netdev_mtu + driver_for(driver).rdma_mtu_slack)


def read_port_counters(system: System, port: Port) -> dict[str, int]:
    counters = {}
    for directory in (f"{port.path}/counters", f"{port.path}/hw_counters"):
        values = {name: number(system, f"{directory}/{name}") for name in entries(system, directory, ordered=False)}
        counters.update({name: value for name, value in values.items() if value is not None and name != "lifespan"})
    return counters


def read_netdev_counters(system: System, netdev: str) -> dict[str, int]:
    rows = re.findall(r"^ +(\S.*): ([0-9]+)$", system.check(["ethtool", "-S", netdev], timeout=20), re.MULTILINE)
    return {name: int(value) for name, value in rows if _FABRIC_COUNTER.search(name) and not _PER_QUEUE.match(name)}
