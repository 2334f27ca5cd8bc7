"""Traffic classes (ETS) and receive buffers."""

from __future__ import annotations

from typing import Any

from ..._errors import InvalidInput, Unsupported
from . import dcb
from .names import BUFFERS, ETS
from .netdev import Netdev, NicSetting

Value = dict[str, Any]


def overlay(current: Value, wanted: Value) -> Value:
    """Arrays of eight, with the items that `wanted` gives. None leaves an item alone."""
    return {
        name: [old if new is None else new for old, new in zip(items, wanted.get(name) or items)]
        for name, items in current.items()
    }


def read_ets(nic: Netdev) -> Value:
    found = dcb.show(nic, "ets", "prio_tc", "tc_tsa", "tc_bw")
    return {"prio_tc": found["prio_tc"], "tsa": found["tc_tsa"], "bandwidth": _shares(found["tc_tsa"], found["tc_bw"])}


def write_ets(nic: Netdev, value: Value) -> None:
    # Always all three arrays: dcb checks the sum of what it read, which on OFED is 800.
    arrays = {"prio-tc": value["prio_tc"], "tc-tsa": value["tsa"], "tc-bw": value["bandwidth"]}
    dcb.put(nic, "ets", "set", *(word for name, items in arrays.items() for word in (name, *dcb.pairs(items))))


def _shares(algorithms: list[str], bandwidth: list[int]) -> list[int]:
    """Only ETS classes have a share. For the others, the inbox driver reports 0 and OFED 100."""
    return [share if algorithm == "ets" else 0 for algorithm, share in zip(algorithms, bandwidth)]


def why_unwritable(nic: Netdev, value: Value) -> str | None:
    for algorithm in value["tsa"]:
        if algorithm not in nic.driver.algorithms:
            return f"the driver rejects tsa {algorithm}; give each class one of {', '.join(nic.driver.algorithms)}"
    if "ets" in value["tsa"] and sum(value["bandwidth"]) != 100:
        return (
            f"the shares {value['bandwidth']} total {sum(value['bandwidth'])}; make those of the ets classes total 100"
        )
    return None


class Ets(NicSetting):
    """{"prio_tc": [...], "tsa": [...], "bandwidth": [...]}"""

    name = ETS
    may_not_return = True

    def read(self, target: str) -> Value:
        return read_ets(self.nic(target))

    def resolve(self, target: str, wanted: Value, current: Value) -> Value:
        nic = self.nic(target)
        value = overlay(current, wanted)
        for number, share in enumerate(wanted.get("bandwidth", [])):
            if share and value["tsa"][number] != "ets":
                raise InvalidInput(
                    f"ets: class {number} of {target} is {value['tsa'][number]}, so its share of {share} would be "
                    "ignored; set its tsa to ets"
                )
        value["bandwidth"] = _shares(value["tsa"], value["bandwidth"])
        if value == current:
            return value
        fault = why_unwritable(nic, value)
        if fault:
            raise InvalidInput(f"ets on {target}: {fault}")
        classes = dcb.show(nic, "ets").get("ets_cap") or 8
        if max(value["prio_tc"]) >= classes:
            raise Unsupported(f"ets: {target} has no class {max(value['prio_tc'])}; use 0 to {classes - 1}")
        return value

    def irreversible(self, target: str, before: Value, after: Value) -> str | None:
        fault = why_unwritable(self.nic(target), before)
        return f"the present ETS values cannot be written back, as {fault.partition(';')[0]}" if fault else None

    def write(self, target: str, value: Value) -> None:
        nic = self.nic(target)
        with self.interruption(nic, read_ets(nic) if ETS in nic.driver.interrupts else None, value):
            write_ets(nic, value)
            if nic.driver.pfc_needs_ets:
                _repeat_pfc(nic)


def _repeat_pfc(nic: Netdev) -> None:
    """The driver works out which classes are lossless only when it is given PFC, so PFC must follow each ETS."""
    flags = dcb.show(nic, "pfc", "prio_pfc")["prio_pfc"]
    if any(flags):
        dcb.put(nic, "pfc", "set", "prio-pfc", *dcb.pairs(map(dcb.on_off, flags)))


class Buffers(NicSetting):
    """{"prio_buffer": [...], "sizes": [...]}, in bytes."""

    name = BUFFERS

    def read(self, target: str) -> Value:
        found = dcb.show(self.nic(target), "buffer", "prio_buffer", "buffer_size")
        return {"prio_buffer": found["prio_buffer"], "sizes": found["buffer_size"]}

    def resolve(self, target: str, wanted: Value, current: Value) -> Value:
        nic = self.nic(target)
        value, cell = overlay(current, wanted), nic.driver.buffer_cell or 1
        value["sizes"] = [size - size % cell for size in value["sizes"]]
        total = dcb.show(nic, "buffer").get("total_size") if value != current else None
        if total and sum(value["sizes"]) > total:
            raise InvalidInput(
                f"buffers: the sizes total {sum(value['sizes'])} bytes, and {target} has {total}; shrink one"
            )
        return value

    def irreversible(self, target: str, before: Value, after: Value) -> str | None:
        if self.nic(target).driver.buffer_cell:
            return "the sizes can be restored, but the firmware stops partitioning the buffers until the next reboot"
        return None

    def write(self, target: str, value: Value) -> None:
        words = ["prio-buffer", *dcb.pairs(value["prio_buffer"]), "buffer-size", *dcb.pairs(value["sizes"])]
        dcb.put(self.nic(target), "buffer", "set", *words)
