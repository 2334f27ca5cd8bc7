"""A port's counters, and what a test added to them."""

from __future__ import annotations

import contextlib
import re
from collections import Counter
from collections.abc import Mapping

from .._errors import FabricError
from .._host.nic.drivers.registry import driver_for
from .._host.ports import Port
from .._host.sysfs import entries, number
from .._io import System

_ROW = re.compile(r"^\s*(\S+): (\d+)$", re.M)
# In the spelling of `Driver.counter_name`.
_WANTED = re.compile(r"[rt]x_prio[0-7]_(bytes|packets|pause|discards)|rx_discards_phy")


def read_counters(system: System, port: Port) -> dict[str, int]:
    """Those that the driver has: the RDMA device's own, and per priority summed over a bond's members."""
    found: Counter[str] = Counter()
    for name in entries(system, f"{port.path}/hw_counters", ordered=False):
        value = number(system, f"{port.path}/hw_counters/{name}")
        # `lifespan` is how long the kernel caches the others.
        if name != "lifespan" and value is not None:
            found[name] = value
    for nic in port.nics:
        driver = driver_for(nic.driver)
        with contextlib.suppress(FabricError):
            for row, text in _ROW.findall(system.check(["ethtool", "-S", nic.netdev])):
                if _WANTED.fullmatch(name := driver.counter_name(row)):
                    found[name] += int(text)
    return dict(found)


def deltas(before: Mapping[str, int], after: Mapping[str, int]) -> dict[str, int]:
    """Only what rose. A counter that appeared or was reset in between has no known difference."""
    return {name: after[name] - value for name, value in before.items() if after.get(name, value) > value}
