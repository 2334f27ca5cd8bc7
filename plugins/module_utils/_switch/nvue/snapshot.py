"""Reading a whole switch. docs/switch-snapshot.md gives the format."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any, Callable

from ..._errors import FabricError, InvalidInput
from ..._io import System
from ..model import FORMAT, PHYSICAL, natural
from . import views
from .connection import connect
from .defaults import DEFAULT_MTU, GLOBAL, bonds_by_member, roce_mode
from .masking import mask_names
from .ranges import listed, parse_interfaces
from .switch import Switch
from .tables import describe_config, not_verifiable
from .transport import NoAnswer
from .tree import Tree, branch, changed_paths, get, is_managed, leaf, target_of

# The parts that cost a request for each port.
SUBSETS = ("counters", "status")
_TYPE_BY_NAME = ((r".+\.[0-9]+", "sub"), (r"swp.+", "swp"), (r"eth.+", "eth"), (r"vlan.+", "svi"), (r"lo", "loopback"))


class _Reader:
    """Records why a part could not be read, and stops asking a switch that has stopped answering."""

    def __init__(self) -> None:
        self.errors: dict[str, str] = {}
        self._silences = 0

    def read(self, part: str, fetch: Callable[..., Tree], *path: str, needed: bool = True) -> Tree | None:
        if self._silences >= 2:
            self.errors[part] = "not asked, as the switch had stopped answering"
            return None
        try:
            reply = fetch(*path)
        except FabricError as error:
            self._silences += isinstance(error, NoAnswer)
            self.errors[part] = str(error)
            return None
        self._silences = 0
        if needed and not reply:
            self.errors[part] = "the switch has no data for it"
            return None
        return reply


def gather_facts(system: System, params: Mapping[str, Any]) -> dict[str, Any]:
    only = parse_interfaces(params["interfaces"], "interfaces") if params["interfaces"] else None
    subsets = SUBSETS if "all" in params["gather_subset"] else params["gather_subset"]
    snapshot = take_snapshot(Switch(connect(system, params).transport), subsets, only)
    unknown = set(only or ()) - set(snapshot["ports"])
    if unknown and "ports" not in snapshot["errors"]:
        raise InvalidInput(f"interfaces: this switch has no {listed(unknown)}; it has {listed(snapshot['ports'])}")
    return {"changed": False, "ansible_facts": {"nvue_qos_snapshot": mask_names(snapshot, params["password"])}}


def take_snapshot(switch: Switch, subsets: Collection[str] = SUBSETS, only: Collection[str] | None = None) -> Tree:
    """`only` names the ports to read the subsets of; by default, every physical port that is up."""
    config, show, reader = switch.running(), switch.transport.show, _Reader()
    mode = roce_mode(config)
    system = reader.read("system", switch.system) or {}
    platform = reader.read("platform", show, "platform", needed=False) or {}
    virtual = views.is_virtual(switch.header, platform)
    present = reader.read("ports", switch.interfaces) or {}
    ports = _ports(config, present)
    physical = [name for name, port in ports.items() if port["type"] == PHYSICAL and port["up"]]
    if not any("lldp" in branch(present, name) for name in present):
        # Some releases leave LLDP out of the list of interfaces.
        for name in physical:
            lldp = reader.read("neighbors", show, "interface", name, "lldp", needed=False)
            ports[name]["neighbors"] = views.parse_neighbors(lldp or {})
    for name in physical if only is None else [name for name in ports if name in only]:
        if "counters" in subsets:
            reply = reader.read(f"counters/{name}", show, "interface", name, "counters")
            ports[name]["counters"] = reply and views.parse_counters(reply)
        if "status" in subsets and mode:
            roce = ("interface", name, "qos", "roce")
            status = reader.read(f"status/{name}", show, *roce, "status", needed=not virtual)
            counters = reader.read(f"status/{name}", show, *roce, "counters", needed=not virtual)
            ports[name]["status"] = views.parse_roce_view(status or {})
            ports[name]["roce_counters"] = views.parse_roce_counters(counters) if counters else None

    described = describe_config(config, ports)
    reply = reader.read("operational", show, "qos", "roce", needed=mode is not None)
    view = views.parse_roce_view(reply or {})
    judged = reply is not None and not virtual
    startup = reader.read("startup", switch.startup, needed=False)
    waiting = switch.waiting()
    return {
        "format": FORMAT,
        "system": "nvue",
        "hostname": system.get("hostname") or get(config, "system", "hostname"),
        "release": switch.release.text,
        "model": platform.get("system-type") or switch.header.get("model"),
        "asic": None if platform.get("asic-model") == "n/a" else platform.get("asic-model"),
        "virtual": virtual,
        "not_verifiable": not_verifiable(config, virtual),
        **described,
        "lldp_app_tlv": views.parse_lldp_tlv(reply or {}),
        "operational": view,
        "disagreements": views.disagreements(mode, described["tables"][GLOBAL], view) if judged else [],
        "startup": None if startup is None else _startup(config, startup, switch.release.auto_saves(config)),
        "awaiting_confirm": waiting.id if waiting else None,
        "errors": reader.errors,
    }


def _startup(running: Tree, startup: Tree, auto_save: bool) -> dict[str, Any]:
    paths = changed_paths(running, startup)
    differences = [
        {"target": target_of(path), "running": leaf(running, path), "startup": leaf(startup, path)}
        for path in paths
        if is_managed(path) and path[2:] != ("type",)
    ]
    return {"auto_save": auto_save, "differences": differences, "other_differences": len(paths) - len(differences)}


def _ports(config: Tree, present: Tree) -> dict[str, Tree]:
    bonds = bonds_by_member(config)
    names = sorted({*present, *branch(config, "interface"), *bonds}, key=natural)
    return {name: _port(name, branch(config, "interface", name), branch(present, name), bonds) for name in names}


def _port(name: str, configured: Tree, seen: Tree, bonds: dict[str, str]) -> Tree:
    guessed = next((kind for pattern, kind in _TYPE_BY_NAME if re.fullmatch(pattern, name)), None)
    members = sorted((member for member, bond in bonds.items() if bond == name), key=natural)
    kind = seen.get("type") or configured.get("type") or ("bond" if members else guessed)
    link = views.parse_link(branch(seen, "link"))
    if link["mtu"] is None and kind not in ("eth", "loopback"):
        link["mtu"] = get(configured, "link", "mtu") or DEFAULT_MTU
    families = ("ip", "ipv4", "ipv6")
    addresses = (item for part in (seen, configured) for family in families for item in branch(part, family, "address"))
    tag = re.search(r"(?:^vlan|\.)([0-9]+)$", name)
    return {
        "type": kind,
        **link,
        "bond": bonds.get(name),
        "members": members,
        "addresses": [address for address in dict.fromkeys(addresses) if "/" in address],
        "vlan": views.number(configured.get("vlan", tag[1] if tag else None)),
        "parent": name.rpartition(".")[0] if kind == "sub" else None,
        "bridge": _bridge(branch(configured, "bridge", "domain")),
        "neighbors": views.parse_neighbors(branch(seen, "lldp")),
        "counters": None,
        "status": None,
        "roce_counters": None,
    }


def _bridge(domains: Tree) -> dict[str, Any] | None:
    if not domains:
        return None
    name = next(iter(domains))
    vlans = sorted(vlan for key in branch(domains, name, "vlan") for vlan in views.numbers(key))
    return {"domain": name, "access": views.number(get(domains, name, "access")), "vlans": vlans or None}
