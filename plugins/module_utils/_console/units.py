"""The systemd units and the udev rule that run `rdmaops apply`."""

from __future__ import annotations

import posixpath
import sys
from collections.abc import Sequence

from .._change.files import (
    Directory,
    File,
    Symlink,
    directory_wants,
    file_exists,
    file_value,
    link_destination,
    parent_wants,
    real_path,
)
from .._change.setting import Want
from .._change.store import STATE_DIR
from .._host.intent import (
    BOOT_LINK,
    BOOT_ORDER,
    BOOT_UNIT,
    DEVICE_UNIT,
    INTENT,
    UDEV_RULE,
    UdevRule,
    Value,
    format_intent,
)
from .._host.persist import require_systemd
from .._host.sysfs import attribute
from .._io import System
from .command import Command
from .paths import COMMAND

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
# A file of its own, so that adding it does not stand in the way of undoing the change that installed the unit.
# The NVMe and iSCSI units connect before remote-fs-pre.target, so they are named too. With the default dependencies,
# a local mount that sits on a network one would close an ordering cycle. Logins wait too, hence the time limit.
_BOOT_ORDER_TEXT = f"""\
# Written by rdmaops.fabric. A connection keeps the ToS that it starts with, so storage waits for the RoCE settings.
[Unit]
DefaultDependencies=no
RequiresMountsFor={STATE_DIR} {posixpath.dirname(COMMAND)}
Wants=remote-fs-pre.target
After=systemd-remount-fs.service
Before=remote-fs-pre.target nvmf-autoconnect.service stacd.service open-iscsi.service iscsi.service lnet.service
Before=shutdown.target
Conflicts=shutdown.target

[Service]
TimeoutStartSec=10min
"""
_NETWORK_FILE_SYSTEMS = ("nfs", "nfs4", "lustre", "ceph", "cifs", "smb3", "fuse.glusterfs", "gpfs", "beegfs")
_RULE_TEXT = """\
# Written by rdmaops.fabric. Applies /etc/rdmaops/intent.json whenever an RDMA device appears.
ACTION!="remove", SUBSYSTEM=="infiniband", TAG+="systemd", ENV{SYSTEMD_WANTS}+="rdmaops-apply@%k.service"
"""


def _network_mount_needed(system: System) -> str | None:
    """A network mount that `rdmaops apply` cannot run without. The root file system is there before any unit."""
    needed = [real_path(system, path) for path in (COMMAND, STATE_DIR, sys.executable)]
    for row in map(str.split, (attribute(system, "/proc/self/mounts") or "").splitlines()):
        if row[2] in _NETWORK_FILE_SYSTEMS and any(f"{path}/".startswith(f"{row[1]}/") for path in needed):
            return row[1]
    return None


def order_warnings(system: System) -> list[str]:
    mount = _network_mount_needed(system)
    if mount is None:
        return []
    return [
        f"storage cannot wait for the RoCE settings at boot, since the rdmaops command needs the network mount "
        f"{mount}; reconnect RDMA storage after each boot, or keep the command and its Python on a disk"
    ]


def _order_wants(system: System) -> list[Want]:
    if _network_mount_needed(system):
        return [Want(File.name, BOOT_ORDER, None)] if file_exists(system, BOOT_ORDER) else []
    return [*parent_wants(system, BOOT_ORDER), Want(File.name, BOOT_ORDER, file_value(_BOOT_ORDER_TEXT))]


def install_wants(system: System, values: Sequence[Value]) -> list[Want]:
    """What triggers comes last, so that it never runs without the rest. No daemon-reload is needed or made."""
    require_systemd(system)
    return [
        *(want for path in (COMMAND, INTENT, DEVICE_UNIT, BOOT_UNIT, UDEV_RULE) for want in parent_wants(system, path)),
        *directory_wants(system, posixpath.dirname(BOOT_LINK)),
        Want(Command.name, COMMAND, True),
        Want(File.name, INTENT, file_value(format_intent(values))),
        Want(File.name, DEVICE_UNIT, file_value(_DEVICE_UNIT_TEXT)),
        Want(File.name, BOOT_UNIT, file_value(_BOOT_UNIT_TEXT)),
        *_order_wants(system),
        Want(Symlink.name, BOOT_LINK, BOOT_UNIT),
        Want(UdevRule.name, UDEV_RULE, file_value(_RULE_TEXT)),
    ]


def removal_wants(system: System, keep_command: bool) -> list[Want]:
    wants = [Want(UdevRule.name, UDEV_RULE, None), Want(Symlink.name, BOOT_LINK, None)]
    wants += [Want(File.name, path, None) for path in (BOOT_ORDER, BOOT_UNIT, DEVICE_UNIT, INTENT)]
    # Links that the site made stay, those that mask a unit included, and so does a directory that holds one.
    wants = [want for want in wants if want.setting == Symlink.name or file_exists(system, want.target)]
    for path in (BOOT_ORDER, INTENT):
        directory, name = posixpath.split(path)
        linked = link_destination(system, directory) or link_destination(system, path)
        if not linked and system.is_dir(directory) and set(system.listdir(directory)) <= {name}:
            wants.append(Want(Directory.name, directory, False))
    return wants if keep_command else [*wants, Want(Command.name, COMMAND, False)]
