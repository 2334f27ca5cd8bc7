"""Installing the persisted intent, and applying it at boot and whenever a device reappears."""

from __future__ import annotations

import posixpath
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any

from .._change.files import Directory, File, Symlink, file_value
from .._change.journal import OPEN, Journal
from .._change.lifecycle import state_of
from .._change.node import Node
from .._change.setting import Key, Want
from .._change.writing import converge, show
from .._command import COMMAND, Command
from .._errors import FabricError, Unsupported
from .._io import System
from . import cm
from .app_env import directory_wants
from .intent import BOOT_LINK, BOOT_UNIT, DEVICE_UNIT, INTENT, UDEV_RULE, UdevRule, Value, format_intent, load_intent
from .ports import Port, list_ports
from .sysfs import NET, RDMA, link_name

# udev may still be renaming a netdev, or its driver be loading, when the unit starts.
DEVICE_WAIT_SECONDS = 30
# No RemainAfterExit, which would keep the unit from running for a device's second return.
_UNIT = """\
[Unit]
Description=Apply the persisted RoCE settings{of}
Wants=sys-kernel-config.mount{wants}
After=sys-kernel-config.mount sys-kernel-debug.mount systemd-modules-load.service{after}
StartLimitIntervalSec=0

[Service]
Type=oneshot
ExecStart={command}
"""
_DEVICE_UNIT_TEXT = _UNIT.format(of=" of %i", wants="", after="", command=f"{COMMAND} apply %i")
# This one runs after the network manager has had its say on the MTU, and fails if a device never came.
# After= alone would not wait for network-online.target, which starts only if something wants it.
_BOOT_UNIT_TEXT = (_UNIT + "\n[Install]\nWantedBy=multi-user.target\n").format(
    of="",
    wants=" network-online.target",
    after=" network.target network-online.target openibd.service",
    command=f"{COMMAND} apply",
)
_RULE_TEXT = """\
# Written by rdmaops.fabric. Applies /etc/rdmaops/intent.json whenever an RDMA device appears.
ACTION!="remove", SUBSYSTEM=="infiniband", TAG+="systemd", ENV{SYSTEMD_WANTS}+="rdmaops-apply@%k.service"
"""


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
    written = intent_values(node, _written(journals), list_ports(node.system))
    # The intent may be newer than an old change, whose value the host then no longer runs.
    news = {value.key: value for value in written if value.key not in persisted or node.has(value.key, value.value)}
    return list({**persisted, **news}.values())


def _written(journals: Iterable[Journal]) -> dict[Key, Any]:
    return {entry.key: entry.after for journal in journals for entry in journal.held if not entry.side_effect}


def require_systemd(system: System) -> None:
    if not system.which("systemctl"):
        raise Unsupported("persistence needs systemd, which this host lacks; set persist: false in roce_host_settings")


def install_wants(system: System, values: Sequence[Value]) -> list[Want]:
    """What triggers comes last, so that it never runs without the rest. No daemon-reload is needed or made."""
    require_systemd(system)
    directories = dict.fromkeys(posixpath.dirname(path) for path in (INTENT, BOOT_LINK, UDEV_RULE))
    return [
        *(want for directory in directories for want in directory_wants(system, directory)),
        Want(Command.name, COMMAND, True),
        Want(File.name, INTENT, file_value(format_intent(values))),
        Want(File.name, DEVICE_UNIT, file_value(_DEVICE_UNIT_TEXT)),
        Want(File.name, BOOT_UNIT, file_value(_BOOT_UNIT_TEXT)),
        Want(Symlink.name, BOOT_LINK, BOOT_UNIT),
        Want(UdevRule.name, UDEV_RULE, file_value(_RULE_TEXT)),
    ]


def removal_wants(system: System, keep_command: bool) -> list[Want]:
    wants = [Want(UdevRule.name, UDEV_RULE, None), Want(Symlink.name, BOOT_LINK, None)]
    wants += [Want(File.name, path, None) for path in (BOOT_UNIT, DEVICE_UNIT, INTENT)]
    directory, name = posixpath.split(INTENT)
    if system.is_dir(directory) and set(system.listdir(directory)) <= {name}:
        wants.append(Want(Directory.name, directory, False))
    return wants if keep_command else [*wants, Want(Command.name, COMMAND, False)]


def apply_persisted(node: Node, device: str | None) -> Iterator[str]:
    """Lines to print. Raises once it has tried every value, if one is not in place. The caller holds the lock."""
    system = node.system
    values = _current_intent(node)
    if any(value.setting in (cm.MODE, cm.TOS) for value in values):
        cm.load_rdma_cm(system)

    def due() -> list[Value]:
        ports = list_ports(system)
        return _of_device(system, [_relocated(value, ports) for value in values], device)

    def all_present() -> bool:
        return all(_is_present(system, value) for value in due())

    if not due():
        yield f"Nothing is persisted{f' for {device}' if device else ''}."
        return
    # What is there goes first: enabling RoCE may be what brings the rest.
    first = [value for value in due() if _is_present(system, value)]
    failures = yield from _converge(node, first)
    if len(first) < len(due()):
        system.wait_until(all_present, DEVICE_WAIT_SECONDS, interval=1)
        failures = yield from _converge(node, [value for value in due() if _is_present(system, value)])
    missing = {value.target: value for value in due() if not _is_present(system, value)}
    problems = [
        f"{target} is now another NIC than {value.netdev_pci}, and was left alone"
        if _name_was_taken(system, value)
        else f"{target} did not appear within {DEVICE_WAIT_SECONDS} s"
        for target, value in missing.items()
    ]
    problems += [f"{key}: {reason}" for key, reason in failures.items()]
    if problems:
        raise FabricError(f"{'; '.join(problems)}. Remove the cause, then run `rdmaops apply`")
    yield f"{len(due())} persisted values are in place."


def _current_intent(node: Node) -> list[Value]:
    values = {value.key: value for value in load_intent(node.system)}
    # A device that returns in the middle of a change must not fall back to the values from before it.
    open_changes = [journal for journal in node.store.journals() if state_of(node, journal) == OPEN]
    for value in intent_values(node, _written(open_changes), list_ports(node.system)):
        values[value.key] = values.get(value.key, value)._replace(value=value.value)
    return list(values.values())


def _relocated(value: Value, ports: Sequence[Port]) -> Value:
    """Follows a NIC whose RDMA device has another name now, as when mlx5_1 becomes mlx5_0."""
    names = {port.device for port in ports if value.pci and port.pci == value.pci}
    if len(names) != 1 or value.device in names:
        return value
    device = names.pop()
    old, slash, number = value.target.partition("/")
    return value._replace(device=device, target=f"{device}/{number}" if slash and old == value.device else value.target)


def _of_device(system: System, values: list[Value], device: str | None) -> list[Value]:
    if device is None:
        return values
    own = [value for value in values if value.device == device]
    if own or system.exists(f"{RDMA}/{device}"):
        return [value for value in own if _is_same_nic(system, value)]
    # udev renamed the device after it asked for this unit.
    return [value for value in values if _is_present(system, value)]


def _is_same_nic(system: System, value: Value) -> bool:
    """False where the device's name has passed to a NIC that may be outside the fabric."""
    found = link_name(system, f"{RDMA}/{value.device}/device")
    return value.pci is None or found in (None, value.pci)


def _is_present(system: System, value: Value) -> bool:
    device, slash, _port = value.target.partition("/")
    if slash:
        return system.exists(f"{RDMA}/{device}") and _is_same_nic(system, value)
    return system.exists(f"{NET}/{value.target}") and not _name_was_taken(system, value)


def _name_was_taken(system: System, value: Value) -> bool:
    """True where the netdev's name has passed to another NIC, which may be the management port."""
    found = link_name(system, f"{NET}/{value.target}/device")
    return bool(value.netdev_pci and found and found != value.netdev_pci)


def _converge(node: Node, values: Sequence[Value]) -> Generator[str, None, dict[Key, str]]:
    goals = {value.key: value.value for value in values}
    wrong = [key for key, goal in goals.items() if not _holds(node, key, goal)]
    failures = converge(node, goals) if wrong else {}
    yield from (f"{key}: set to {show(goals[key], 80)}" for key in wrong if key not in failures)
    return failures


def _holds(node: Node, key: Key, goal: Any) -> bool:
    try:
        return node.has(key, goal)
    except Exception:
        # `converge` meets the same error, and reports it.
        return False
