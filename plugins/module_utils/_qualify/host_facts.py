"""What a host is, and the assumptions about it that reading alone can judge."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from .._checks import HELD, NOT_APPLICABLE, UNKNOWN, Check, check, judged
from .._errors import FabricError, Unsupported, describe
from .._host.doroce import find_hooks
from .._host.gids import read_gids
from .._host.lldp import read_lldp
from .._host.nic.netdev import Netdev
from .._host.nic.registers import read_trust
from .._host.nic.request import netdevs_of
from .._host.ports import Port
from .._host.sysfs import RDMA, attribute
from .._io import System
from .._values import some


def describe_host(system: System, ports: Sequence[Port]) -> dict[str, Any]:
    nics = netdevs_of(system, ports)
    hardware = [f"kernel version {attribute(system, '/proc/sys/kernel/osrelease')}"]
    for port in ports:
        firmware = attribute(system, f"{RDMA}/{port.device}/fw_ver")
        hardware.append(f"{port.target}: {port.driver or 'no PCI driver'}, firmware version {firmware or 'unknown'}")
    neighbours, lldp = _neighbours(system, nics)
    checks = [*(_gid_table(system, port) for port in ports), lldp]
    checks += [found for nic in nics for found in _hidden_state(nic)]
    checks += _layouts(system, ports)
    return {"hostname": system.hostname(), "hardware": hardware, "neighbours": neighbours, "checks": checks}


def _gid_table(system: System, port: Port) -> Check:
    entries = [gid for gid in read_gids(system, port) if gid["version"] == 2 and gid["netdev"]]
    problem = None if entries else "it has no RoCE v2 entry; check the link, and that RoCE is on"
    return judged(f"GID table of {port.target}", problem, f"{len(entries)} RoCE v2 entries name their netdev")


def _neighbours(system: System, nics: Sequence[Netdev]) -> tuple[list[str], Check]:
    try:
        seen = read_lldp(system)
    except (FabricError, OSError) as error:
        return [], check("LLDP", UNKNOWN, describe(error))
    found = sorted({its["system"] for nic in nics for its in seen.get(nic.name, []) if its["system"]})
    silent = [nic.name for nic in nics if not seen.get(nic.name)]
    if silent:
        return found, check("LLDP", UNKNOWN, f"no neighbour is seen on {some(silent)}; declare it in roce_links")
    return found, check("LLDP", HELD, "each port shows its neighbour")


def _hidden_state(nic: Netdev) -> Iterator[Check]:
    name = f"trust register of {nic.name}"
    try:
        yield check(name, HELD, f"it reads {read_trust(nic)}, and the read-back of trust goes by it")
    except (FabricError, OSError) as error:
        absent = isinstance(error, Unsupported) and not nic.driver.takes_mstflint
        yield check(name, NOT_APPLICABLE if absent else UNKNOWN, describe(error))
    if nic.driver.hides_dscp_map:
        yield check(f"hidden DSCP map of {nic.name}", UNKNOWN, "the driver shows only the listed entries")


def _layouts(system: System, ports: Sequence[Port]) -> Iterator[Check]:
    layouts = {
        "hardware bonds": [port for port in ports if len(port.nics) > 1],
        "virtual functions": [port for port in ports if port.vf],
        "iWARP ports": [port for port in ports if port.iwarp],
    }
    for name, found in layouts.items():
        if found:
            yield check(name, HELD, f"{some(port.target for port in found)} is recognised; its writes are listed")
        else:
            yield check(name, NOT_APPLICABLE, "no chosen port is one")
    yield check("switchdev mode", UNKNOWN, "not tried: the mode is left as it is, and the writes show how it fares")
    if find_hooks(system):
        yield check("taking over from doRoCE", UNKNOWN, "not tried: the site's boot files are not edited")
    else:
        yield check("taking over from doRoCE", NOT_APPLICABLE, "doRoCE does not run at boot")
    yield check("boot units and renamed devices", UNKNOWN, "not tried: that takes a reboot")
    yield check("NCCL and UCX follow their files", UNKNOWN, "not tried: that takes a job")
