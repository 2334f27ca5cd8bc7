"""What a snapshot holds about a NIC, and what a plan would make of it. docs/reference/nic-settings.md has its keys."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial
from typing import Any, Callable

from ..._errors import FabricError, Unsupported, describe
from ..._io import System
from ..ports import Port
from .classes import HIDDEN, ZEROS, Buffers, Ets, fixed_class_count, qos_is_hidden, rate_limited_classes
from .drivers.registry import driver_of_family
from .dscp import Dscp, table_for
from .ecn import read_all
from .firmware import port_values
from .link import CableLength, Dcbx, FlowControl, Mtu, read_pause, read_pfc
from .names import DCBX, DSCP, ECN, ETS, FIRMWARE, FLOW_CONTROL, MTU, TRAFFIC_CLASS
from .netdev import Netdev, nvidia_function
from .registers import RoceAccl
from .traffic_class import TrafficClass

Facts = dict[str, Any]
_PLAIN_PARTS = ("mtu", "flow_control", "ets", "buffers", "cable_length", "roce_accl")
_PARTS = (*_PLAIN_PARTS, "dscp", "trust_register", "dcbx", "ecn", "traffic_class", "firmware")
# Left out where there is nothing to tell.
_TRAITS = ("fixed_classes", "rate_limited", "vendor_script")


def nic_facts(system: System, port: Port, firmware: bool = True) -> Facts:
    """The first NIC's facts. Those of a bond's other members are under `other_members`."""
    members = [_netdev_facts(system, port, nic.netdev, firmware) for nic in port.nics]
    return {
        **(members[0] if members else _netdev_facts(system, port, None, False)),
        "other_members": members[1:],
    }


def _netdev_facts(system: System, port: Port, netdev: str | None, firmware: bool) -> Facts:
    facts: Facts = {"netdev": netdev, "port": port.target, "bond": None, "pci": port.pci, "driver": port.driver}
    facts.update(family="generic", ofed=port.ofed, vf=port.vf, **dict.fromkeys(_PARTS), errors={}, unsupported={})

    def record(part: str, read: Callable[[], Any]) -> None:
        try:
            facts[part] = read()
        except (FabricError, OSError) as error:
            # A tool that is missing, or a lockdown, hides a value that the NIC does have.
            hidden = not isinstance(error, Unsupported) or re.search("installed|lockdown|mount debugfs", str(error))
            reason = "needs root: run it with become" if isinstance(error, PermissionError) else describe(error)
            facts["errors" if hidden else "unsupported"][part] = reason

    record("traffic_class", lambda: {"tos": TrafficClass(system).read(port.target)})
    try:
        if netdev is None:
            raise Unsupported(f"the netdev of {port.target} is in another network namespace")
        nic = Netdev(system, netdev)
    except FabricError as error:
        facts["errors"].update({part: str(error) for part in _PARTS if part != "traffic_class"})
        return facts
    facts.update(family=nic.driver.family, bond=nic.bond, pci=nic.pci)
    dscp = Dscp(system)
    readers: dict[str, Callable[[], Any]] = {
        "mtu": lambda: Mtu(system).read(nic.name),
        "dscp": lambda: _dscp_fact(dscp.read(nic.name)),
        "flow_control": lambda: FlowControl(system).read(nic.name),
        "ets": lambda: Ets(system).read(nic.name),
        "buffers": lambda: Buffers(system).read(nic.name),
        "cable_length": lambda: CableLength(system).read(nic.name),
        "dcbx": lambda: _dcbx_fact(Dcbx(system).read(nic.name)),
        "ecn": lambda: read_all(nic),
    }
    if nic.driver.takes_mstflint:
        readers["trust_register"] = lambda: dscp.require_register(nic)
    if nic.driver.limits_rates:
        readers["rate_limited"] = lambda: rate_limited_classes(nic)
    if firmware:
        readers["roce_accl"] = lambda: RoceAccl(system).read(nic.name)
        readers["firmware"] = lambda: port_values(system, nvidia_function(nic))
    for part, read in readers.items():
        record(part, read)
    for half, reader in (("pfc", read_pfc), ("pause", read_pause)):
        if facts["flow_control"] and facts["flow_control"][half] is None:
            # Fails again, and so records why.
            record(half, partial(reader, nic))
            facts.pop(half, None)
    facts.update(fixed_classes=fixed_class_count(nic), vendor_script=nic.driver.vendor_script(system))
    if facts["ets"] and facts["flow_control"]:
        record("ets", lambda: _unless_hidden(nic, facts))
    return {part: value for part, value in facts.items() if value or part not in _TRAITS}


def _unless_hidden(nic: Netdev, facts: Facts) -> Any:
    if not qos_is_hidden(nic):
        return facts["ets"]
    facts["flow_control"]["pfc"] = None
    facts["errors"].update(ets=HIDDEN, pfc=HIDDEN)
    return None


def _dscp_fact(value: Mapping[str, Any]) -> Facts:
    several = {dscp: item for dscp, item in value["map"].items() if isinstance(item, list)}
    table = {**value["map"], **{dscp: max(priorities) for dscp, priorities in several.items()}}
    return {"trust": value["trust"], "map": table, **({"ambiguous": several} if several else {})}


def _dcbx_fact(flags: list[str]) -> Facts:
    return {"owner": "host" if "host" in flags else "firmware", "flags": flags}


def project_nic(facts: Facts, step: Mapping[str, Any]) -> Facts:
    """The facts after one step of a plan. A step for another port changes nothing."""
    others = [project_nic(member, step) for member in facts.get("other_members", [])]
    changes = _changes(facts, step["setting"], step["target"], step["after"])
    after = {**facts, **changes, **({"other_members": others} if others else {})}
    if changes and step["setting"] in (ETS, FLOW_CONTROL) and (facts.get("errors") or {}).get("pfc") == HIDDEN:
        _reveal(after, step)
    if changes and step["setting"] == ETS and (facts.get("ecn") or {}).get("follows_ets"):
        driver = driver_of_family(facts["family"])
        rest = {name: value for name, value in facts["ecn"].items() if name not in driver.queue_classes}
        after["ecn"] = {**rest, **driver.queue_priorities(step["after"])}
    return after


def _reveal(facts: Facts, step: Mapping[str, Any]) -> None:
    """The first write of ETS or PFC replaces both, and the driver then shows them. One of pause alone does not."""
    pfc = [] if step["setting"] == ETS else step["after"]["pfc"] or None
    facts["flow_control"] = {**facts["flow_control"], "pfc": pfc}
    if pfc is not None:
        facts["ets"] = facts["ets"] or dict(ZEROS)
        facts["errors"] = {part: reason for part, reason in facts["errors"].items() if reason != HIDDEN}


def _changes(facts: Facts, setting: str, target: str, after: Any) -> Facts:
    part = setting.partition(".")[2]
    if setting == TRAFFIC_CLASS:
        return {"traffic_class": {"tos": after}} if target == facts.get("port") else {}
    if setting == FIRMWARE:
        pci, name = target.split("/")
        rows = facts["firmware"] if pci[:-1] == (facts.get("pci") or "")[:-1] else None
        return (
            {
                "firmware": {
                    stem: {**row, "next_boot": after} if row["name"] == name else row for stem, row in rows.items()
                }
            }
            if rows
            else {}
        )
    if not setting.startswith("nic.") or target not in (facts["netdev"], setting == MTU and facts.get("bond")):
        return {}
    if setting == DSCP:
        fact = _dscp_fact({**after, "map": table_for(after)})
        return {"dscp": fact, "trust_register": facts["trust_register"] and after["trust"]}
    if setting == DCBX:
        return {"dcbx": _dcbx_fact(after)}
    if setting.startswith(f"{ECN}."):
        return {"ecn": {**(facts["ecn"] or {}), part.partition(".")[2]: after}}
    return {part: after} if part in _PLAIN_PARTS else {}
