"""Which values a host persists."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .._change.journal import Journal
from .._change.node import Node
from .._change.setting import Key
from .._errors import FabricError, Unsupported
from .._io import System
from .intent import INTENT, Value, format_intent, load_intent
from .ports import Port, list_ports


def intent_values(node: Node, goals: Mapping[Key, Any], ports: Sequence[Port]) -> list[Value]:
    """The goals that a reboot would lose, each with the device that it belongs to."""
    owners = {name: port for port in reversed(ports) for name in (port.target, *port.netdevs)}
    functions = {nic.netdev: nic.pci for port in ports for nic in port.nics}
    values = []
    for key, value in goals.items():
        owner = owners.get(key.target)
        if node.settings(key.setting).volatile:
            device, pci = (owner.device, owner.pci) if owner else (None, None)
            values.append(Value(key.setting, key.target, value, device, pci, functions.get(key.target)))
    return values


def held_values(node: Node, change_id: str | None) -> list[Value]:
    """The persisted intent, with what the confirmed changes, and this open one, have written."""
    persisted = {value.key: value for value in load_intent(node.system)}
    journals = [item for item in node.store.journals() if item.was_confirmed or item.change_id == change_id]
    written = intent_values(node, written_values(journals), list_ports(node.system))
    # The intent may be newer than an old change, whose value the host then no longer runs.
    news = {value.key: value for value in written if value.key not in persisted or node.has(value.key, value.value)}
    return list({**persisted, **news}.values())


def written_values(journals: Iterable[Journal]) -> dict[Key, Any]:
    return {entry.key: entry.after for journal in journals for entry in journal.held if not entry.side_effect}


def with_other_ports(
    system: System, values: list[Value], chosen: Sequence[Port], whole_host: bool
) -> tuple[list[Value], list[str]]:
    """`values`, which are those of the chosen ports, with what is persisted for the others. Also gives warnings.

    A missing device may only be waiting for its driver, so its values stay unless the whole host was chosen.
    """
    try:
        earlier = load_intent(system)
    except FabricError:
        return values, [f"{INTENT} could not be read, so only the chosen ports are persisted; apply the others again"]
    ports = list_ports(system)
    new = {value.key for value in values}
    kept, missing = [], set()
    for value in (relocated(value, ports) for value in earlier):
        own = [port for port in ports if (port.pci == value.pci if value.pci else port.device == value.device)]
        # A target that none of its device's ports has now, such as a removed VLAN, goes with the device.
        owners = [port for port in own if value.target in (port.target, *port.netdevs)] or own
        if value.key in new or any(port in chosen for port in owners) or (whole_host and not own):
            continue
        kept.append(value)
        if not own:
            missing.add(value.device or value.target)
    warnings = [
        f"{name} is missing and its values stay persisted; if it is gone for good, persist devices: all"
        for name in sorted(missing)
    ]
    merged = [*kept, *values]
    # The order of the rails alone is no reason to write the file again.
    return (earlier if kept and _rows(merged) == _rows(earlier) else merged), warnings


def _rows(values: Sequence[Value]) -> list[str]:
    return sorted(format_intent([value]) for value in values)


def require_systemd(system: System) -> None:
    if not system.which("systemctl"):
        raise Unsupported("persistence needs systemd, which this host lacks; set persist: false in roce_host_settings")


def relocated(value: Value, ports: Sequence[Port]) -> Value:
    """Follows a NIC whose RDMA device has another name now, as when mlx5_1 becomes mlx5_0."""
    names = {port.device for port in ports if value.pci and port.pci == value.pci}
    if len(names) != 1 or value.device in names:
        return value
    device = names.pop()
    old, slash, number = value.target.partition("/")
    return value._replace(device=device, target=f"{device}/{number}" if slash and old == value.device else value.target)
