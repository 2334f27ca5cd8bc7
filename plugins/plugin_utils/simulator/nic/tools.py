"""Stand-ins for ethtool, devlink and NVIDIA's mlnx_qos, mstconfig and mstreg.

`model["mstflint"]` is that package's release, as [major, minor]; MFT's twins are always recent. A netdev's
`needs_mstflint` is the first release that knows its card.
"""

from __future__ import annotations

import json

from ..kernel import bond_of
from ..machine import Machine, Model
from ..plugin import Outcome
from .drivers import Ice, driver_of
from .hardware import NV_READ_ONLY, NV_TABLE, card_of, family, nv_value, show_roce

_DONE = (0, "", "")
_UNSUPPORTED = (76, "", "netlink error: Operation not supported\n")


def _on_off(value: object) -> str:
    return "on" if value else "off"


def ethtool(machine: Machine, arguments: list[str], stdin: str) -> Outcome | None:
    option, name, *words = arguments
    if option not in ("-a", "-A", "--show-priv-flags", "--set-priv-flags"):
        return None
    if "hw" not in machine.netdevs.get(name, {}):
        return _UNSUPPORTED
    driver = driver_of(machine, name)
    rx, tx = driver.hw["pause"]
    if option == "-a":
        return (
            0,
            f"Pause parameters for {name}:\nAutonegotiate:\toff\nRX:\t\t{_on_off(rx)}\nTX:\t\t{_on_off(tx)}\n\n",
            "",
        )
    if option == "--show-priv-flags" and isinstance(driver, Ice):
        return 0, f"Private flags for {name}:\nfw-lldp-agent : {_on_off('host' not in driver.hw['dcbx'])}\n", ""
    if not machine.is_root:
        return 1, "", "netlink error: Operation not permitted\n"
    given = {key: value == "on" for key, value in zip(words[::2], words[1::2])}
    if option == "-A" and not driver.link["vf"]:
        if given.get("autoneg"):
            return 76, "", "netlink error: Invalid argument\n"
        driver.set_pause(given.get("rx", rx), given.get("tx", tx))
        return _DONE
    if option == "--set-priv-flags" and isinstance(driver, Ice):
        driver.set_agent(given["fw-lldp-agent"])
        return _DONE
    return _UNSUPPORTED


def _function(machine: Machine, pci: str) -> tuple[str, Model] | None:
    return next(((name, link) for name, link in machine.netdevs.items() if link["pci"] == pci), None)


def devlink(machine: Machine, arguments: list[str], stdin: str) -> Outcome:
    words = [word for word in arguments if not word.startswith("-")]
    handle = next(word for word in words if word.startswith("pci/"))
    found = _function(machine, handle.removeprefix("pci/"))
    if not found:
        return 1, "", "kernel answers: No such device\n"
    name, link = found
    given = dict(zip(words[4::2], words[5::2]))
    keys = {"mlx5": {"enable_roce": "roce_staged"}, "ice": {"enable_roce": "roce", "enable_iwarp": "iwarp"}}
    key = keys.get(family(link), {}).get(given.get("name", "enable_roce"))
    hw, cmode = link["hw"], "runtime" if family(link) == "ice" else "driverinit"
    if key is None or given.get("cmode", cmode) != cmode:
        return 1, "", "kernel answers: Invalid argument\n"
    if "show" in words:
        entry = {"name": given["name"], "type": "generic", "values": [{"cmode": cmode, "value": hw[key]}]}
        return 0, json.dumps({"param": {handle: [entry]}}), ""
    if not machine.is_root:
        return 1, "", "kernel answers: Operation not permitted\n"
    if "reload" in words:
        machine.reload_driver(link["pci"])
        return 0, "reload_actions_performed:\n    driver_reinit\n", ""
    on = given["value"] == "true"
    if bond_of(machine, name) or (cmode == "runtime" and on and hw["iwarp" if key == "roce" else "roce"]):
        return 1, "", "kernel answers: Operation not supported\n"
    hw[key] = on
    if cmode == "runtime":
        hw["dcqcn"] = 0
        show_roce(machine, link)
    return _DONE


def mlnx_qos(machine: Machine, arguments: list[str], stdin: str) -> Outcome | None:
    given = dict(zip(arguments[::2], arguments[1::2]))
    if "--dcbx" not in given:
        return None
    if not machine.is_root:
        return 1, "Netlink error: Bad value. see dmesg.\n", ""
    driver_of(machine, given["-i"]).set_dcbx([] if given["--dcbx"] == "fw" else ["cee", "host", "ieee"])
    return _DONE


def _release(machine: Machine, mft: bool) -> list[int]:
    return [4, 35] if mft else list(machine.model.get("mstflint", [4, 21]))


def _open_card(machine: Machine, arguments: list[str], mft: bool) -> Model | None:
    found = _function(machine, arguments[arguments.index("-d") + 1])
    if machine.model.get("lockdown") and "mstflint_access" not in machine.model["modules"]["loaded"]:
        return None
    if not found or _release(machine, mft) < found[1].get("needs_mstflint", []):
        return None
    return found[1] if "nv" in found[1]["hw"] and machine.is_root else None


def _index_fault(release: list[int], register: str, arguments: list[str]) -> str | None:
    """Before 4.35, every index field of a register must be given."""
    since = {"QPTS": {"lp_msb": [4, 18], "local_port": []}, "ROCE_ACCL": {"adp_retx_profile_id": [4, 33]}}[register]
    known = [name for name, first in since.items() if release >= first]
    pairs = arguments[arguments.index("-i") + 1].split(",") if "-i" in arguments else []
    given = [pair.partition("=")[0] for pair in pairs]
    faults = [f'Can\'t find field name: "{name}"' for name in given if name not in known]
    faults += [f"Index: {name} was not provided" for name in known if name not in given and release < [4, 35]]
    return faults[0] if faults else None


def _nv_text(name: str, value: int) -> str:
    labels = NV_TABLE[name][1]
    return f"{labels[value]}({value})" if labels else str(value)


def _query(card: Model, extended: bool) -> str:
    lines = ["", "Device #1:", "----------", "", "Device type:    ConnectX5", ""]
    lines.append(f"{'Configurations:':<45}{'Default         Current         ' if extended else ''}Next Boot")
    for name, (default, _labels) in NV_TABLE.items():
        values = [default, nv_value(card, "current", name), nv_value(card, "next", name)]
        mark = "RO" if name in NV_READ_ONLY else "*" if extended and len(set(values)) > 1 else ""
        cells = "".join(f"{_nv_text(name, value):<15} " for value in (values if extended else values[2:]))
        lines.append(f"{mark:<9}{name:<36}{cells}")
    return "\n".join([*lines, "The 'RO' shows parameters which are for read only and cannot be changed", ""])


def mstconfig(machine: Machine, arguments: list[str], stdin: str, mft: bool = False) -> Outcome:
    """`model["old_firmware"]` makes `-e` fail. Errors go to standard output."""
    link = _open_card(machine, arguments, mft)
    card = card_of(machine, link["pci"]) if link else None
    if card is None:
        return 3, "-E- Failed to open the device\n", ""
    if "query" in arguments:
        if "-e" in arguments and machine.model.get("old_firmware"):
            return 3, "-E- Querying the default and current configuration is not supported\n", ""
        return 0, _query(card, "-e" in arguments), ""
    if "-y" not in arguments:
        return 2, " Apply new Configuration? (y/n) [n] : Aborted by user.\n", ""
    values = {name: int(text) for name, text in (word.split("=") for word in arguments if "=" in word)}
    for name, value in values.items():
        if name not in NV_TABLE or name in NV_READ_ONLY or value >= (len(NV_TABLE[name][1]) or 256):
            return 3, f"-E- Cannot set {name} to {value}\n", ""
    merged = {**card["next"], **values}
    card["next"] = {name: value for name, value in merged.items() if value != NV_TABLE[name][0]}
    return 0, "Applying... Done!\n-I- Please reboot machine to load new configurations.\n", ""


def mstreg(machine: Machine, arguments: list[str], stdin: str, mft: bool = False) -> Outcome:
    """It goes straight to the firmware: the driver's DSCP table does not follow."""
    link = _open_card(machine, arguments, mft)
    if link is None:
        return 1, "", "-E- Failed to open device\n"
    hw, register = link["hw"], arguments[arguments.index("--reg_name") + 1]
    if fault := _index_fault(_release(machine, mft), register, arguments):
        return 1, "", f"-E- {fault}\n"
    fields = {"local_port": 1, "trust_state": hw["trust"]} if register == "QPTS" else hw["accl"]
    if "--get" in arguments:
        rows = "".join(f"{name:<28}| 0x{value:08x}\n" for name, value in fields.items())
        return 0, f"Sending access register...\n\n{'Field Name':<28}| Data\n{'=' * 40}\n{rows}{'=' * 40}\n", ""
    given = dict(pair.split("=") for pair in arguments[arguments.index("--set") + 1].split(","))
    if "--yes" not in arguments or not set(given) <= set(fields):
        return 1, "", "-E- Bad parameters, or aborted by user\n"
    fields.update({name: int(value, 0) for name, value in given.items()})
    hw["trust"] = fields.get("trust_state", hw["trust"])
    return 0, " Sending access register...\n", ""
