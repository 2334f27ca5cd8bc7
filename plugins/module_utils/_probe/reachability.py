"""What IP says about the way to a peer. It explains a failed test where no capture can."""

from __future__ import annotations

import json
from typing import Any

from .._errors import FabricError
from .._io import System
from .request import End

# IP and ICMP headers, against IP, UDP, BTH, RETH and ICRC around one RDMA MTU.
_PING_HEADERS = {4: 28, 6: 48}
_ROCE_HEADERS = {4: 60, 6: 80}


def route(system: System, end: End) -> dict[str, Any] | None:
    """None if `ip` could not say."""
    try:
        done = system.run(["ip", "-j", "route", "get", end.peer, "from", end.address])
        if "unreachable" in done.stderr.lower() or "no route" in done.stderr.lower():
            return {"netdev": None, "gateway": None, "mtu": None}
        (entry,) = json.loads(done.stdout)
        metrics = {key: value for part in entry.get("metrics", []) for key, value in part.items()}
        gateway = entry.get("gateway") or entry.get("via", {}).get("host")
        return {"netdev": entry["dev"], "gateway": gateway, "mtu": metrics.get("mtu")}
    except (FabricError, ValueError, KeyError, TypeError, AttributeError):
        return None


def default_source(system: System, peer: str) -> str | None:
    """The address that a program sends from if it does not choose one."""
    try:
        return str(json.loads(system.check(["ip", "-j", "route", "get", peer]))[0]["prefsrc"])
    except (FabricError, ValueError, LookupError, TypeError):
        return None


def ping(system: System, end: End, rdma_mtu: int | None) -> dict[str, Any] | None:
    """Whether a small packet is answered, and one as large as the test's. None without iputils' ping."""
    if system.which("ping") is None:
        return None
    family = 6 if ":" in end.address else 4

    def answered(size: int) -> bool | None:
        options = ["-n", "-q", "-M", "do", "-c", "3", "-i", "0.2", "-W", "2", "-s", str(size)]
        done = system.run(["ping", *options, "-I", end.address, end.peer], timeout=20)
        return done.rc == 0 if "transmitted" in done.stdout else None

    small = answered(56)
    size = rdma_mtu + _ROCE_HEADERS[family] if rdma_mtu else None
    return {"small": small, "large": answered(size - _PING_HEADERS[family]) if small and size else None, "size": size}
