"""The dcb and ethtool commands."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from ..._errors import FabricError, Unsupported
from .netdev import Netdev

_ABSENT = ("not supported", "no such device", "cannot find device")


def ask(nic: Netdev, argv: list[str], what: str, also_absent: tuple[str, ...] = ()) -> str:
    """A query's output. Raises Unsupported where the driver has no such thing."""
    done = nic.system.run(argv)
    if done.rc == 0:
        return done.stdout
    if any(words in done.complaint.lower() for words in _ABSENT + also_absent):
        raise Unsupported(f"{nic} has no {what}")
    raise FabricError(f"`{' '.join(argv)}` failed: {done.complaint}")


def show(nic: Netdev, part: str, *keys: str) -> dict[str, Any]:
    """One object of `dcb -j`, which must have `keys`."""
    if nic.is_vf:
        raise Unsupported(f"{nic} is a virtual function; set QoS on its physical function")
    if nic.system.which("dcb") is None:
        raise Unsupported("the command dcb is not installed; install iproute2 5.12 or later")
    text = ask(nic, ["dcb", "-j", part, "show", "dev", nic.name], f"DCB {part} settings")
    try:
        found = json.loads(text or "{}")
    except ValueError:
        found = None
    if not isinstance(found, dict) or any(key not in found for key in keys):
        raise FabricError(f"`dcb -j {part} show dev {nic.name}` printed {text[:100]!r}, which is not its known form")
    return found


def put(nic: Netdev, part: str, verb: str, *words: str) -> None:
    """Some releases exit 0 when the driver refuses, so only the read-back tells."""
    nic.system.check(["dcb", part, verb, "dev", nic.name, *words])


def pairs(values: Iterable[object]) -> list[str]:
    return [f"{index}:{value}" for index, value in enumerate(values)]


def ethtool_fields(nic: Netdev, option: str, what: str) -> dict[str, str]:
    rows = (line.partition(":") for line in ask(nic, ["ethtool", option, nic.name], what).splitlines()[1:])
    return {name.strip(): value.strip() for name, colon, value in rows if colon}


def on_off(value: object) -> str:
    return "on" if value else "off"
