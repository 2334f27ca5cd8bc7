"""The RDMA-CM defaults of a port, in configfs."""

from __future__ import annotations

import contextlib
import errno
from collections.abc import Sequence
from typing import Callable, TypeVar

from .._change.setting import Setting, Want
from .._errors import FabricError, InvalidInput, Unsupported
from .._io import System
from .._profile import parse_tos, parse_version
from .gids import VERSION_NAMES, VERSIONS
from .ports import NO_GID_TABLE, Port, is_raw_packet_port, split_target
from .sysfs import RDMA, attribute, entries

MODE = "cm.mode"
TOS = "cm.tos"
_CONFIGFS = "/sys/kernel/config/rdma_cm"
_MODULE = "/sys/module/rdma_cm"
# Another reader may remove the directory that it made while this one is inside.
_ATTEMPTS = 3
_T = TypeVar("_T")


def cm_wants(ports: Sequence[Port], mode: int | None = None, tos: int | None = None) -> list[Want]:
    values = [(name, value) for name, value in ((MODE, mode), (TOS, tos)) if value is not None]
    return [Want(name, port.target, value) for port in ports for name, value in values]


def read_cm(system: System, target: str) -> dict[str, int]:
    def read(directory: str) -> dict[str, int]:
        mode = system.read_attribute(f"{directory}/default_roce_mode")
        if mode not in VERSIONS:
            raise Unsupported(f"the RDMA-CM mode of {target} is {mode!r}, which this release does not know")
        return {"mode": VERSIONS[mode], "tos": int(system.read_attribute(f"{directory}/default_roce_tos"))}

    return _visit(system, target, read)


def load_rdma_cm(system: System) -> None:
    """For boot, when nothing else may have loaded it yet. Modules never do, as no rollback could unload it."""
    if not system.exists(_MODULE):
        system.run(["modprobe", "rdma_cm"])


def _visit(system: System, target: str, action: Callable[[str], _T]) -> _T:
    """Even reading needs the device's directory. The values outlive it, and one left behind pins rdma_cm."""
    device, port = split_target(target)
    if not system.exists(f"{RDMA}/{device}/ports/{port}"):
        raise Unsupported(f"the RDMA port {target} does not exist; check that its driver is loaded")
    if is_raw_packet_port(system, device, port):
        raise Unsupported(f"{target} {NO_GID_TABLE}")
    if not system.exists(_CONFIGFS):
        raise Unsupported(_why_no_configfs(system))
    directory = f"{_CONFIGFS}/{device}"
    for _attempt in range(_ATTEMPTS):
        made = False
        try:
            with contextlib.suppress(FileExistsError):
                system.mkdir(directory)
                made = True
            return action(f"{directory}/ports/{port}")
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENODEV):
                raise
        finally:
            if made:
                with contextlib.suppress(FileNotFoundError):
                    system.rmdir(directory)
    raise Unsupported(f"RDMA-CM does not know {target}; check that the device is not being reloaded, and run again")


def _why_no_configfs(system: System) -> str:
    if not system.exists(_MODULE):
        return "the kernel module rdma_cm is not loaded; run `modprobe rdma_cm`, or install the package that has it"
    return (
        f"rdma_cm is loaded, but {_CONFIGFS} is missing; "
        "mount configfs there with `mount -t configfs none /sys/kernel/config`"
    )


class _CmDefault(Setting):
    """The target is DEVICE/PORT. The value is None while RoCE is off: it comes and goes with that setting."""

    def __init__(self, system: System) -> None:
        self._system = system

    def is_absent(self, value: int | None) -> bool:
        return value is None

    def _get(self, target: str, name: str) -> int | None:
        return None if is_raw_packet_port(self._system, *split_target(target)) else read_cm(self._system, target)[name]

    def _put(self, target: str, file: str, text: str) -> None:
        try:
            _visit(self._system, target, lambda directory: self._system.write_attribute(f"{directory}/{file}", text))
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ERANGE):
                raise
            raise FabricError(f"the kernel refused {text!r} ({error.strerror}); check what the NIC supports") from error


class CmMode(_CmDefault):
    name = MODE

    def read(self, target: str) -> int | None:
        return self._get(target, "mode")

    def resolve(self, target: str, wanted: int, current: int | None) -> int:
        if (wanted, current) == (1, 2):
            device, port = split_target(target)
            types = f"{RDMA}/{device}/ports/{port}/gid_attrs/types"
            listed = {attribute(self._system, f"{types}/{slot}") for slot in entries(self._system, types, False)}
            if listed - {None} == {VERSION_NAMES[2]}:
                raise InvalidInput(f"{target} supports only RoCE v2, so the kernel would refuse mode 1; give mode 2")
        return wanted

    def write(self, target: str, value: int | None) -> None:
        if value is not None:
            self._put(target, "default_roce_mode", VERSION_NAMES[parse_version(value)])


class CmTos(_CmDefault):
    name = TOS

    def read(self, target: str) -> int | None:
        return self._get(target, "tos")

    def write(self, target: str, value: int | None) -> None:
        if value is not None:
            self._put(target, "default_roce_tos", str(parse_tos(value)))
