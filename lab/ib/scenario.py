"""The story that `make demo-ib` and the molecule scenario tell, and the facts that they check along the way."""

from __future__ import annotations

import time
from typing import Any

from .cabling import MANAGERS
from .fabric import Fabric
from .site import LabError

CHANGE_ID = "CHG0100"
VARIABLES = {
    "opensm_partitions": [
        {"name": "storage", "pkey": "0x0010", "ipoib": True, "mtu": 4096, "full": ["storage"], "limited": ["compute"]}
    ],
    "opensm_master": "sm1",
    "opensm_log_max_size": "512M",
    # A failover then takes three seconds, not a minute.
    "opensm_polling_timeout": 1000,
    "opensm_polling_retries": 2,
    "opensm_options": {"force_log_flush": True},
}
HOST_VARIABLES = {"sm1": {"opensm_priority": 15}, "sm2": {"opensm_priority": 10}}
_FILES = ("opensm.conf", "partitions.conf")


def window(change_id: str = CHANGE_ID) -> dict[str, Any]:
    start, end = (time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + hours * 3600)) for hours in (-1, 2))
    gates = {"roce_window_start": start, "roce_window_end": end, "roce_oob_confirmed": True}
    return {"roce_change_id": change_id, **gates, "roce_allow_disruption": True}


def describe(fabric: Fabric) -> str:
    tables = fabric.tables()
    lines = [f"  {host}: {(fabric.state_of(host) or 'not running').lower()}" for host in MANAGERS]
    for host in ("storage1", "compute1", "compute2"):
        lines.append(f"  {host} holds {' '.join(f'{pkey:#06x}' for pkey in sorted(tables[host]))}")
    for peer in ("storage1", "compute2"):
        lines.append(f"  compute1 -> {peer}: {'path' if fabric.has_path('compute1', peer) else 'no path'}")
    return "\n".join(lines)


def require(holds: bool, claim: str, fabric: Fabric) -> None:
    if not holds:
        raise LabError(f"it is not true that {claim}:\n{describe(fabric)}")


def require_isolated(fabric: Fabric, master: str) -> None:
    require(fabric.state_of(master) == "MASTER", f"{master} is master", fabric)
    to_storage = all(fabric.has_path(host, "storage1") for host in ("compute1", "compute2"))
    require(to_storage, "both compute nodes have a path to storage", fabric)
    apart = not fabric.has_path("compute1", "compute2") and not fabric.has_path("compute2", "compute1")
    require(apart, "the compute nodes have no path to each other", fabric)


def require_as_installed(fabric: Fabric) -> None:
    require(all(table == {0xFFFF} for table in fabric.tables().values()), "every table is the default one", fabric)
    require(fabric.has_path("compute1", "compute2"), "the compute nodes reach each other", fabric)
    absent = not any(fabric.file(host, name).exists() for host in MANAGERS for name in _FILES)
    require(absent, "opensm has no files", fabric)


def fail_over(fabric: Fabric) -> None:
    fabric.stop_manager("sm1")
    fabric.await_state("sm2", "MASTER")
    require_isolated(fabric, "sm2")


def fail_back(fabric: Fabric) -> None:
    fabric.start_managers("sm1")
    fabric.await_state("sm1", "MASTER")
    require_isolated(fabric, "sm1")
