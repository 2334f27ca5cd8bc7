"""This host's InfiniBand ports."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from .._io import System
from .model import guid_text

_DEVICES = "/sys/class/infiniband"
_IS_SM = 0x2


class LocalPort(NamedTuple):
    device: str
    port: int
    guid: str
    lid: int
    # ACTIVE, INIT, ARMED or DOWN. INIT with a link is a healthy port that waits for an SM.
    state: str
    link_up: bool
    has_sm: bool
    virtual_function: bool = False

    @property
    def label(self) -> str:
        return f"{self.device}/{self.port}"

    @property
    def can_host_sm(self) -> bool:
        return self.link_up and not self.virtual_function


def local_ports(system: System) -> list[LocalPort]:
    """Ethernet ports are left out, although opensm would bind to one."""
    if system.is_dir(_DEVICES):
        return list(_from_sysfs(system))
    # Under ibsim the devices exist only for programs that use libibumad.
    return list(_from_ibstat(system.run(["ibstat"], timeout=10).stdout)) if system.which("ibstat") else []


def _from_sysfs(system: System) -> Iterator[LocalPort]:
    for device in system.listdir(_DEVICES):
        # A device may vanish while it is read.
        with contextlib.suppress(FileNotFoundError):
            for number in system.listdir(f"{_DEVICES}/{device}/ports"):
                path = f"{_DEVICES}/{device}/ports/{number}"
                if system.read_attribute(f"{path}/link_layer") != "InfiniBand":
                    continue
                gid, lid, state, physical, capabilities = (
                    system.read_attribute(f"{path}/{name}")
                    for name in ("gids/0", "lid", "state", "phys_state", "cap_mask")
                )
                yield LocalPort(
                    device,
                    int(number),
                    guid_text(int(gid.replace(":", "")[-16:], 16)),
                    int(lid, 16),
                    state.split()[-1],
                    physical.endswith("LinkUp"),
                    bool(int(capabilities, 16) & _IS_SM),
                    system.exists(f"{_DEVICES}/{device}/device/physfn"),
                )


def _from_ibstat(output: str) -> Iterator[LocalPort]:
    for device, text in re.findall(r"^CA '(.*)'\n((?:\t.*\n)*)", output, re.MULTILINE):
        for number, block in re.findall(r"^\tPort (\d+):\n((?:\t\t.*\n)*)", text, re.MULTILINE):
            fields = dict(re.findall(r"\t\t(.*?): (.*)", block))
            if fields.get("Link layer") in ("IB", "InfiniBand"):
                yield LocalPort(
                    device,
                    int(number),
                    fields["Port GUID"],
                    int(fields["Base lid"]),
                    fields["State"].upper().replace("INITIALIZING", "INIT"),
                    fields["Physical state"] == "LinkUp",
                    bool(int(fields["Capability mask"], 16) & _IS_SM),
                )
