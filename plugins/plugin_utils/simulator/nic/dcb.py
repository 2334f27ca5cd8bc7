"""The stand-in for iproute2's dcb.

`model["iproute2"]` is its release, as [major, minor]. With `model["slow_dcb_reads"]`, each read spans a second.
"""

from __future__ import annotations

import copy
import errno
import json
from typing import Any

from ..machine import Machine, Model
from ..plugin import Outcome
from ..tree import refusal
from .drivers import Plain, driver_of
from .hardware import TOTAL_BUFFER, has_dcb

_TIMED_OUT = (124, "", "")


def _release(machine: Machine) -> list[int]:
    return list(machine.model.get("iproute2", [7, 1] if machine.model["ofed"] else [6, 1]))


def _is_recent(machine: Machine) -> bool:
    return _release(machine) >= [6, 5]


def _is_omitted(driver: Plain, part: str) -> bool:
    """The kernel answers without an object that the driver lacks. A netdev's `dcb_omits` names more of them."""
    lacking = {"buffer": "buffers" not in driver.hw, "maxrate": not driver.limits_rates}
    return lacking.get(part, False) or part in driver.link.get("dcb_omits", ())


def _show(driver: Plain, part: str) -> Model:
    hw = driver.hw
    if part == "app":
        blank = [" "] if _is_recent(driver.machine) else []
        return {"dscp_prio": [entry + blank for entry in hw["app"]]} if hw["app"] else {}
    if part == "pfc":
        flags = [priority in driver.shown_pfc() for priority in range(8)]
        return {"pfc_cap": driver.pfc_cap, "macsec_bypass": False, "delay": hw["delay"], "prio_pfc": flags}
    if part == "ets":
        ets = driver.shown_ets()
        arrays = {"tc_bw": ets["bw"], "tc_tsa": ets["tsa"], "prio_tc": ets["prio_tc"]}
        return {"willing": False, "ets_cap": driver.classes, "cbs": False, "pg_bw": [0] * 8, **arrays}
    if part == "dcbx":
        return dict.fromkeys(hw["dcbx"], True)
    if part == "maxrate":
        return {"tc_maxrate": hw.get("maxrate", [0] * 8)}
    total = 0 if hw.get("foreign_buffers") else TOTAL_BUFFER
    return {"prio_buffer": hw["buffers"]["prio"], "buffer_size": hw["buffers"]["size"], "total_size": total}


def _clauses(words: list[str]) -> dict[str, list[list[str]]]:
    """Each keyword, with the KEY:VALUE pairs or the number that follow it."""
    clauses: dict[str, list[list[str]]] = {}
    for word in words:
        if ":" in word or word.isdigit():
            clauses[next(reversed(clauses))].append(word.split(":"))
        else:
            clauses[word] = []
    return clauses


def _patched(items: list[Any], pairs: list[list[str]]) -> list[Any]:
    patched = list(items)
    for key, text in pairs:
        for index in range(8) if key == "all" else [int(key)]:
            patched[index] = int(text) if text.isdigit() else text
    return patched


def _set(driver: Plain, part: str, clauses: dict[str, list[list[str]]]) -> str | None:
    """Gives dcb's own complaint, if it has one."""
    hw = copy.deepcopy(driver.hw)
    if part == "pfc":
        shown = ["on" if index in driver.shown_pfc() else "off" for index in range(8)]
        flags = _patched(shown, clauses.get("prio-pfc", []))
        delay = int(clauses["delay"][0][0]) if "delay" in clauses else hw["delay"]
        driver.set_pfc([index for index, flag in enumerate(flags) if flag == "on"], delay)
    elif part == "ets":
        keywords = {"prio_tc": "prio-tc", "tsa": "tc-tsa", "bw": "tc-bw"}
        ets = {name: _patched(items, clauses.get(keywords[name], [])) for name, items in driver.shown_ets().items()}
        if sum(ets["bw"]) not in ((100,) if "ets" in ets["tsa"] else (0, 100)):
            return f"Bandwidth percentages in tc-bw sum to {sum(ets['bw'])}%, expected 100%.\n"
        driver.set_ets(ets)
    else:
        old = hw.get("buffers", {"prio": [0] * 8, "size": [0] * 8})
        prio = _patched(old["prio"], clauses.get("prio-buffer", []))
        driver.set_buffers({"prio": prio, "size": _patched(old["size"], clauses.get("buffer-size", []))})
    return None


def _write(driver: Plain, part: str, verb: str, words: list[str]) -> Outcome:
    if part == "dcbx":
        # With no flags, dcb prints its help; it cannot send the 0 that means firmware mode.
        accepted = not words or driver.set_dcbx(sorted(word.replace("-", "_") for word in words))
        return (0, "", "") if accepted else (1, "", "Attribute write: Unknown error -1\n")
    try:
        if part == "app":
            for dscp, priority in _clauses(words)["dscp-prio"]:
                {"add": driver.add_app, "del": driver.delete_app}[verb](int(dscp), int(priority))
        elif complaint := _set(driver, part, _clauses(words)):
            return 1, "", complaint
    except OSError as error:
        if part == "app" or _is_recent(driver.machine):
            return 1, "", f"Attribute write: {error.strerror}\n"
    if verb == "set" and _release(driver.machine) == [6, 1] and driver.machine.model.get("slow_dcb_reads"):
        # It takes its read's acknowledgement for the write's, and their sequence numbers are the time in seconds.
        return 1, "", "Attribute write: Protocol error\n"
    return 0, "", ""


def dcb(machine: Machine, arguments: list[str], stdin: str) -> Outcome:
    if arguments == ["-V"]:
        return 0, "dcb utility, iproute2-{}.{}.0\n".format(*_release(machine)), ""
    part, verb, _dev, name, *words = (word for word in arguments if not word.startswith("-"))
    if name not in machine.netdevs:
        return 1, "", "Attribute read: No such device\n"
    try:
        if not has_dcb(machine.netdevs[name]):
            raise refusal(errno.EOPNOTSUPP)
        if _is_omitted(driver_of(machine, name), part):
            return _TIMED_OUT if _release(machine) < [6, 1] else (1, "", "Attribute not found: Success\n")
        if verb == "show":
            return 0, json.dumps(_show(driver_of(machine, name), part)) + "\n", ""
    except OSError as error:
        return 1, "", f"Attribute read: {error.strerror}\n"
    if not machine.is_root:
        return 1, "", "Attribute write: Operation not permitted\n"
    return _write(driver_of(machine, name), part, verb, words)
