"""Congestion control, through whichever of five interfaces the host has."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..._change.setting import Key
from ..._errors import FabricError, Unsupported, describe
from ..._io import System
from .drivers import ECN
from .netdev import Netdev, NicSetting

_U32 = 2**32 - 1
# debugfs name: OFED's sysfs name, and the largest value. The driver masks what is larger.
DCQCN = {
    "np_min_time_between_cnps": ("roce_np/min_time_between_cnps", 4095),
    "rp_time_reset": ("roce_rp/rpg_time_reset", 131071),
    "rp_byte_reset": ("roce_rp/rpg_byte_reset", 32767),
    "rp_threshold": ("roce_rp/rpg_threshold", 31),
    "rp_ai_rate": ("roce_rp/rpg_ai_rate", _U32),
    "rp_hai_rate": ("roce_rp/rpg_hai_rate", _U32),
    "rp_max_rate": ("roce_rp/rpg_max_rate", _U32),
    "rp_min_rate": ("roce_rp/rpg_min_rate", _U32),
    "rp_min_dec_fac": ("roce_rp/rpg_min_dec_fac", 100),
    "rp_gd": ("roce_rp/rpg_gd", 15),
    "rp_dce_tcp_g": ("roce_rp/dce_tcp_g", 1023),
    "rp_dce_tcp_rtt": ("roce_rp/dce_tcp_rtt", 131071),
    "rp_initial_alpha_value": ("roce_rp/initial_alpha_value", 1023),
    "rp_rate_reduce_monitor_period": ("roce_rp/rate_reduce_monitor_period", _U32),
    "rp_rate_to_set_on_first_cnp": ("roce_rp/rate_to_set_on_first_cnp", _U32),
    "rp_clamp_tgt_rate": ("roce_rp/clamp_tgt_rate", 1),
    "rp_clamp_tgt_rate_ati": ("roce_rp/clamp_tgt_rate_after_time_inc", 1),
}
PER_PRIORITY = ("np_priorities", "rp_priorities")
# In writing order: Broadcom's driver drops the CNP marks while congestion control is off.
PARAMETERS = (
    "enabled",
    *PER_PRIORITY,
    "roce_priority",
    "roce_dscp",
    "cnp_priority",
    "cnp_priority_mode",
    "cnp_dscp",
    *DCQCN,
)


class Interface(NamedTuple):
    name: str
    family: str
    # Present when the interface is. For configfs, each RDMA device gets a directory there on request.
    root: str
    files: dict[str, str]
    # Where the files are within a device's configfs directory.
    within_device: str | None = None
    # Values are hexadecimal, and wait for a write to `apply`.
    staged: bool = False


OFED_SYSFS = Interface(
    "ofed_sysfs",
    "mlx5",
    "/sys/class/net/{netdev}/ecn",
    {
        "np_priorities": "roce_np/enable",
        "rp_priorities": "roce_rp/enable",
        "cnp_dscp": "roce_np/cnp_dscp",
        "cnp_priority": "roce_np/cnp_802p_prio",
        **{name: entry[0] for name, entry in DCQCN.items()},
    },
)
MLX5_DEBUGFS = Interface(
    "mlx5_debugfs",
    "mlx5",
    "/sys/kernel/debug/mlx5/{pci}/cc_params",
    {
        "cnp_dscp": "np_cnp_dscp",
        "cnp_priority": "np_cnp_prio",
        "cnp_priority_mode": "np_cnp_prio_mode",
        **{name: name for name in DCQCN},
    },
)
INTERFACES = (
    OFED_SYSFS,
    MLX5_DEBUGFS,
    Interface(
        "bnxt_configfs",
        "bnxt",
        "/sys/kernel/config/bnxt_re",
        {
            "enabled": "ecn_enable",
            "roce_priority": "roce_prio",
            "roce_dscp": "roce_dscp",
            "cnp_priority": "cnp_prio",
            "cnp_dscp": "cnp_dscp",
        },
        within_device="/ports/1/cc",
        staged=True,
    ),
    Interface(
        "bnxt_debugfs",
        "bnxt",
        "/sys/kernel/debug/bnxt_re/{pci}/cc_config",
        {"enabled": "enable_cc", "roce_dscp": "tos_dscp", "cnp_priority": "alt_vlan_pcp", "cnp_dscp": "alt_vlan_dscp"},
    ),
    Interface("irdma_configfs", "ice", "/sys/kernel/config/irdma", {"enabled": "roce_dcqcn_enable"}, within_device=""),
)
_WHY_NONE = {
    "mlx5": "has neither OFED's ecn directory nor cc_params in debugfs; mount debugfs, or use nic_firmware",
    "bnxt": "has no congestion control interface; it needs Broadcom's bnxt_re or a later kernel",
    "ice": "has no congestion control interface; the inbox irdma keeps DCQCN off, so install Intel's",
}
_INSTEAD = {
    ("mlx5", "enabled"): "; mlx5 switches ECN per priority, so give priorities instead",
    **{(family, side): "; give enabled instead" for family in ("bnxt", "ice") for side in PER_PRIORITY},
    ("mlx5", "np_priorities"): "; the inbox driver follows ROCE_CC_PRIO_MASK, which nic_firmware sets",
    ("mlx5", "rp_priorities"): "; the inbox driver follows ROCE_CC_PRIO_MASK, which nic_firmware sets",
}


def _root(nic: Netdev, interface: Interface) -> str:
    return interface.root.format(netdev=nic.name, pci=nic.pci)


def find_interface(nic: Netdev) -> Interface:
    if nic.is_vf:
        raise Unsupported(f"{nic} is a virtual function; set congestion control on its physical function")
    for interface in INTERFACES:
        if interface.family == nic.driver.family and nic.system.exists(_root(nic, interface)):
            return interface
    raise Unsupported(f"{nic} {_WHY_NONE.get(nic.driver.family, 'has no known congestion control interface')}")


def _make_directory(nic: Netdev, path: str) -> None:
    try:
        nic.system.mkdir(path)
    except PermissionError:
        raise
    except OSError as error:
        raise Unsupported(f"the driver offers no congestion control for {nic} ({describe(error)})") from error


@contextlib.contextmanager
def _directory(nic: Netdev, interface: Interface) -> Iterator[str]:
    system, path = nic.system, _root(nic, interface)
    made = False
    if interface.within_device is not None:
        path = f"{path}/{nic.rdma_device()}"
        made = not system.exists(path)
        if made:
            _make_directory(nic, path)
    try:
        yield path + (interface.within_device or "")
    except PermissionError as error:
        if system.is_root() and "debugfs" in interface.name:
            raise Unsupported(f"Secure Boot's lockdown blocks debugfs for {nic}; use nic_firmware") from error
        raise
    except FileNotFoundError as error:
        raise Unsupported(f"{nic} lacks {describe(error).partition(':')[0]}") from error
    finally:
        # A directory left behind would block unloading the driver.
        if made:
            with contextlib.suppress(OSError):
                system.rmdir(path)


def _number(system: System, path: str, base: int = 10) -> int:
    text = system.read_attribute(path)
    try:
        return int(text, base)
    except ValueError:
        raise FabricError(f"{path} reads {text!r}: the firmware did not answer; see the kernel log") from None


def _read(system: System, interface: Interface, directory: str, parameter: str) -> Any:
    file = interface.files[parameter]
    if parameter in PER_PRIORITY:
        return [priority for priority in range(8) if _number(system, f"{directory}/{file}/{priority}")]
    number = _applied(system, directory, file) if interface.staged else _number(system, f"{directory}/{file}")
    return bool(number) if parameter == "enabled" else number


def _applied(system: System, directory: str, file: str) -> int:
    """The firmware's value, where `apply` shows it. The file itself echoes what is merely staged."""
    report = system.read_attribute(f"{directory}/apply")
    shown = re.search(rf"^(?:{file}=|{file.replace('_', ' ')}\s*: )(0x[0-9a-f]+|[1-9][0-9]*|0)\b", report, re.MULTILINE)
    return int(shown[1], 0) if shown else _number(system, f"{directory}/{file}", 16)


def read_all(nic: Netdev) -> dict[str, Any]:
    interface = find_interface(nic)
    values: dict[str, Any] = {"interface": interface.name}
    with _directory(nic, interface) as directory:
        for parameter in interface.files:
            with contextlib.suppress(FileNotFoundError):
                values[parameter] = _read(nic.system, interface, directory, parameter)
    return values


class EcnParameter(NicSetting):
    """One parameter: a number, a truth value or a list of priorities."""

    def __init__(self, system: System, parameter: str) -> None:
        super().__init__(system)
        self.name = f"{ECN}.{parameter}"
        self._parameter = parameter

    def _interface(self, nic: Netdev) -> Interface:
        interface = find_interface(nic)
        if self._parameter not in interface.files:
            instead = _INSTEAD.get((interface.family, self._parameter), "")
            what = "ECN switch per priority" if self._parameter in PER_PRIORITY else self._parameter
            raise Unsupported(f"{nic} has no {what} in {interface.name}{instead}")
        return interface

    def read(self, target: str) -> Any:
        nic = self.nic(target)
        interface = self._interface(nic)
        with _directory(nic, interface) as directory:
            return _read(self.system, interface, directory, self._parameter)

    def resolve(self, target: str, wanted: Any, current: Any) -> Any:
        """{"include": [3]} adds to a list of priorities."""
        return sorted({*current, *wanted["include"]}) if isinstance(wanted, dict) else wanted

    def side_effects(self, target: str, before: Any, after: Any) -> list[Key]:
        return [Key(f"{ECN}.cnp_priority_mode", target)] if self._parameter == "cnp_priority" else []

    def write(self, target: str, value: Any) -> None:
        nic, system = self.nic(target), self.system
        interface = self._interface(nic)
        with _directory(nic, interface) as directory:
            path = f"{directory}/{interface.files[self._parameter]}"
            if self._parameter in PER_PRIORITY:
                for priority in set(value) ^ set(_read(system, interface, directory, self._parameter)):
                    system.write_attribute(f"{path}/{priority}", str(int(priority in value)))
            elif interface.staged:
                _discard_staged(system, directory, interface.files.values())
                _stage_and_apply(system, directory, path, int(value))
            else:
                system.write_attribute(path, str(int(value)))


def _discard_staged(system: System, directory: str, files: Iterable[str]) -> None:
    """`apply` commits every file, also one that a killed run or another tool staged and left."""
    for file in files:
        with contextlib.suppress(FileNotFoundError):
            in_force = _applied(system, directory, file)
            if _number(system, f"{directory}/{file}", 16) != in_force:
                system.write_attribute(f"{directory}/{file}", hex(in_force))


def _stage_and_apply(system: System, directory: str, path: str, value: int) -> None:
    staged = _number(system, path, 16)
    system.write_attribute(path, hex(value))
    try:
        system.write_attribute(f"{directory}/apply", "1")
    except OSError:
        # Left staged, the value would read as set, and go out with somebody's next `apply`.
        with contextlib.suppress(OSError):
            system.write_attribute(path, hex(staged))
        raise
