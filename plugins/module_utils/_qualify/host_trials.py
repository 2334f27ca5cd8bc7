"""For each setting of a host, a value that differs from the one it has."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Callable

from .._change.files import File, file_value
from .._change.setting import Key, Want
from .._host import cm
from .._host.nic import names
from .._host.nic.ecn import PARAMETERS, follows_ets
from .._host.nic.netdev import Netdev
from .._host.ports import Port
from .._profile import Profile

SCRATCH_FILE = "/etc/rdmaops-qualify.conf"
SCRATCH = Key(File.name, SCRATCH_FILE)
_ECN = f"{names.ECN}."
# In the order that drivers need.
_QOS = (names.DCBX, names.MTU, names.DSCP, names.ETS, names.CABLE_LENGTH, names.BUFFERS, names.FLOW_CONTROL)
Wishes = Callable[[Any], list[Any]]


@dataclass(frozen=True)
class Trial:
    key: Key
    # From the present value, the wishes of which the first that changes it is written.
    wishes: Wishes
    part: str = ""
    # Where there is no such wish.
    why_not: str = "it takes no other value"
    # Why the host has no such setting, where reading it cannot tell.
    absent: str = ""

    @property
    def name(self) -> str:
        return f"{self.key}{f' ({self.part})' if self.part else ''}"


def _next_to(value: int, largest: int) -> list[int]:
    return [value + 1 if value < largest else value - 1]


def _fixed(wishes: list[Any], now: Any) -> list[Any]:
    return wishes


def _other_shares(ets: Mapping[str, Any]) -> list[Any]:
    shares = list(ets["bandwidth"])
    sharing = [number for number, share in enumerate(shares) if share > 1]
    if len(sharing) < 2:
        return []
    shares[sharing[0]] -= 1
    shares[sharing[1]] += 1
    return [{"bandwidth": shares}]


_NEIGHBOURING: dict[str, Wishes] = {
    names.MTU: lambda mtu: [mtu - 4 if mtu > 1400 else mtu + 4],
    names.ETS: _other_shares,
    names.CABLE_LENGTH: lambda metres: _next_to(metres, 999),
    names.BUFFERS: lambda now: [{"prio_buffer": [*now["prio_buffer"][:7], int(not now["prio_buffer"][7])]}],
    names.ROCE_ACCL: lambda fields: [{min(fields): 1 - fields[min(fields)]}],
    names.TRAFFIC_CLASS: lambda tos: [106, 162],
    names.FIRMWARE: lambda dscp: [48, 46],
    cm.MODE: lambda mode: [3 - mode],
    cm.TOS: lambda tos: [106, 162],
    File.name: lambda now: [file_value("# Written by rdmaops.fabric.qualify, which removes it again.\n")],
    f"{_ECN}enabled": lambda on: [not on],
    f"{_ECN}cnp_priority_mode": lambda mode: [1 - mode],
    **{f"{_ECN}{name}": lambda now: [sorted(set(now) ^ {0})] for name in names.PER_PRIORITY},
    **{f"{_ECN}{side}_dscp": lambda dscp: _next_to(dscp, 63) for side in ("roce", "cnp")},
    **{f"{_ECN}{side}_priority": lambda priority: _next_to(priority, 5) for side in ("roce", "cnp")},
    **{f"{_ECN}{name}": partial(_next_to, largest=top) for name, top in names.DCQCN.items()},
}


def plain_trial(key: Key, wants: Sequence[Want] = ()) -> Trial:
    """What the profiles want comes first, as that is what a window would write."""
    wanted = [want.value for want in wants if want.key == key]
    return Trial(key, lambda now: [*wanted, *_NEIGHBOURING.get(key.setting, lambda now: [])(now)])


def netdev_trials(nic: Netdev, wants: Sequence[Want], other: Profile, start: Mapping[str, Any]) -> Iterator[Trial]:
    def key_of(setting: str) -> Key:
        return Key(setting, (nic.bond if setting == names.MTU else None) or nic.name)

    def began(setting: str) -> Any:
        return start.get(str(key_of(setting)))

    host_owns_dcbx = "host" in (began(names.DCBX) or ())
    # Turning these off would spoil the trials that depend on them, so they come last.
    last = [plain_trial(key_of(f"{_ECN}enabled"))] if began(f"{_ECN}enabled") else []
    if (began(names.DSCP) or {}).get("map"):
        last.append(Trial(key_of(names.DSCP), lambda now: [{"trust": "pcp"}], "trust"))
    for setting in (*_QOS, *(f"{_ECN}{name}" for name in PARAMETERS), names.ROCE_ACCL):
        key = key_of(setting)
        if setting == names.FLOW_CONTROL:
            yield Trial(key, _other_pause, "global pause", "the interface has no pause settings")
            yield Trial(key, lambda now: [{"pfc": [other.priority]}, {"pfc": []}], "PFC")
        elif setting == names.DSCP:
            marks = [began(f"{_ECN}{side}_dscp") for side in ("roce", "cnp")]
            wanted = [want for want in wants if want.key == key]
            yield Trial(key, partial(_other_maps, wanted, [mark for mark in marks if mark is not None]))
        elif setting.removeprefix(_ECN) in nic.driver.queue_classes and follows_ets(nic):
            yield Trial(key, lambda now: [], absent="the firmware takes its priorities from ETS")
        elif setting == names.DCBX and not host_owns_dcbx:
            yield Trial(key, lambda now: ["host"])
        elif setting == names.DCBX:
            why_not = "the firmware, once in charge, may overwrite QoS where no journal sees it"
            wishes = [] if nic.driver.firmware_overwrites_qos else ["firmware"]
            last.append(Trial(key, partial(_fixed, wishes), why_not=why_not))
        elif not any(trial.key == key and not trial.part for trial in last):
            yield plain_trial(key, wants)
    why_not = "turning RoCE off reloads the driver, and no journal holds the addresses that it drops"
    yield Trial(key_of(names.ROCE_ENABLE), lambda now: [], why_not=why_not)
    yield from last


def _other_maps(wanted: Sequence[Want], marks: Sequence[int], now: Mapping[str, Any]) -> list[Any]:
    """Some drivers take back only a mark that is listed. Without marks, a listed entry moves and none is added."""
    entries = {str(mark): mark // 8 for mark in marks if str(mark) not in now["map"]}
    added = [{**entries, **want.value["map"]} for want in wanted[:1]]
    moved = [{dscp: int(priority == 0)} for dscp, priority in sorted(now["map"].items())[:1]]
    return [{"trust": "dscp", "map": table} for table in ([*added, *moved] if marks else [*moved, *added])]


def _other_pause(now: Mapping[str, Any]) -> list[Any]:
    return [{"pfc": [], "pause": dict.fromkeys(("rx", "tx"), not all(now["pause"].values()))}] if now["pause"] else []


def port_keys(port: Port) -> list[Key]:
    return [Key(setting, port.target) for setting in (cm.TOS, cm.MODE, names.TRAFFIC_CLASS)]
