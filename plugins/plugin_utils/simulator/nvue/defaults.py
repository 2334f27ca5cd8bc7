"""The effective configuration: what was set, over the defaults that the RoCE mode selects."""

from __future__ import annotations

from collections.abc import Iterable

from .model import roce_switch
from .tree import Tree, clone, dig, overlay

GLOBAL = "default-global"
EIGHT = range(8)
LOSSY_MODES = ("lossy", "lossy-multi-tc")
ECN_ENTRY = {"ecn": "enable", "min-threshold": 150000, "max-threshold": 1500000, "probability": 100}
PAUSE_PROFILE = {"tx": "enable", "rx": "enable", "cable-length": 100}
MULTI_TC_DSCP = {1: range(1, 3), 2: range(3, 5), 3: range(5, 7), 4: range(11, 41), 5: range(41, 51)}
MULTI_TC_ECN = {"min-threshold": 163 * 1024, "max-threshold": 234 * 1024, "probability": 5}
# The DSCP that each built-in remark profile of lossy-multi-tc gives trimmed packets.
TRIM_REMARKS = {"lossy-multi-tc-host-group": 21, "lossy-multi-tc-network-group": 11}
# The modes in which all priorities share one ingress pool, with its size.
SHARED_POOL = {"lossless-single-ipool": 100, "lossy-multi-tc": 100, "dci-1": 99}


def roce_mode(config: Tree, minor: int) -> str | None:
    """The mode in force, or None while RoCE is off."""
    key, on, _off = roce_switch(minor)
    roce = dig(config, "qos", "roce", default={})
    return roce.get("mode", "lossless") if roce.get(key) == on else None


def is_lossless(mode: str | None) -> bool:
    return mode is not None and mode not in LOSSY_MODES


def auto_saves(config: Tree, minor: int) -> bool:
    setting = dig(config, "system", "config", "auto-save", default={})
    return setting.get("state", setting.get("enable", "on" if minor >= 9 else "off")) in ("on", "enabled")


def _members(numbers: Iterable[int]) -> Tree:
    return {str(number): {} for number in numbers}


def _dscp_priority(mode: str | None, dscp: int, minor: int) -> int:
    if mode == "lossy-multi-tc":
        if minor < 15 and dscp in MULTI_TC_DSCP[5]:
            return 0
        return next((priority for priority, span in MULTI_TC_DSCP.items() if dscp in span), 0)
    return dscp // 8


def _mapping(explicit: Tree, mode: str | None, minor: int) -> Tree:
    trust = explicit.get("trust", "both" if mode else "l2")
    profile: Tree = {"trust": trust, "port-default-sp": 0}
    if trust in ("l2", "both"):
        profile["pcp"] = {str(pcp): {"switch-priority": pcp} for pcp in EIGHT}
    if trust in ("l3", "both"):
        profile["dscp"] = {str(dscp): {"switch-priority": _dscp_priority(mode, dscp, minor)} for dscp in range(64)}
    return overlay(profile, explicit)


def _weights(mode: str | None) -> dict[int, int | None]:
    """Percent per traffic class; None is strict priority."""
    if mode is None:
        return {tc: 12 + tc % 2 for tc in EIGHT}
    if mode == "lossy-multi-tc":
        return dict(enumerate((4, 8, 18, 22, 22, 22, 4, 0)))
    return {0: 33, 3: 33, 4: 33, 6: None} if mode == "dci-1" else {0: 50, 3: 50, 6: None}


def _pools(mode: str | None) -> Tree:
    if mode is None or mode in SHARED_POOL:
        size = SHARED_POOL[mode] if mode else 100
        return {"default-lossy": {"memory-percent": size, "switch-priority": _members(EIGHT)}}
    if is_lossless(mode):
        return {
            "default-lossy": {"memory-percent": 50, "switch-priority": _members(EIGHT)},
            "roce-lossless": {"memory-percent": 50},
        }
    return {
        "default-lossy": {"memory-percent": 50, "switch-priority": _members(set(EIGHT) - {3})},
        "roce-lossy": {"memory-percent": 50, "switch-priority": _members([3])},
    }


def _replace_whole(defaults: Tree, explicit: Tree) -> Tree:
    """Per profile, an explicit table or set takes the place of the default one."""
    return {name: {**defaults.get(name, {}), **clone(explicit.get(name, {}))} for name in {**defaults, **explicit}}


def qos_tables(config: Tree, minor: int) -> Tree:
    """The effective QoS tables. Releases before 5.3 run them too, though they cannot show or change them."""
    explicit, mode = config.get("qos", {}), roce_mode(config, minor)
    weights = _weights(mode)
    queues = {str(sp): {"traffic-class": sp if sp in weights else 0} for sp in EIGHT}
    schedule = {
        str(tc): {"mode": "strict"} if weight is None else {"mode": "dwrr", "bw-percent": weight}
        for tc, weight in weights.items()
    }
    trims = mode == "lossy-multi-tc"
    marked = {None: (0,), "dci-1": (0, 3, 4), "lossy-multi-tc": (1, 2, 3)}.get(mode, (0, 3))
    marking = {"red": "disable", **(MULTI_TC_ECN if trims else {})}
    remarks = {name: {"switch-priority": {"4": {"dscp": dscp}}} for name, dscp in TRIM_REMARKS.items()}
    defaults: Tree = {
        "egress-scheduler": {GLOBAL: {"traffic-class": schedule}},
        "congestion-control": {GLOBAL: {"traffic-class": {str(tc): marking for tc in marked}}},
        "pfc": {GLOBAL: {"switch-priority": _members([3])}} if is_lossless(mode) else {},
        "link-pause": {},
        "remark": remarks if trims else {},
        "traffic-pool": _pools(mode),
    }
    qos: Tree = clone(explicit)
    qos.update({feature: _replace_whole(table, explicit.get(feature, {})) for feature, table in defaults.items()})
    qos["mapping"] = {
        name: _mapping(profile, mode if name == GLOBAL else None, minor)
        for name, profile in {GLOBAL: {}, **explicit.get("mapping", {})}.items()
    }
    qos["egress-queue-mapping"] = overlay(
        {GLOBAL: {"switch-priority": queues}}, explicit.get("egress-queue-mapping", {})
    )
    entry = {**ECN_ENTRY, "red": "enable", **({"mode": "absolute"} if minor >= 17 else {})}
    for profile in qos["congestion-control"].values():
        profile["traffic-class"] = {tc: {**entry, **row} for tc, row in profile.get("traffic-class", {}).items()}
    pause = {**PAUSE_PROFILE, "cable-length": dig(explicit, "roce", "cable-length", default=100)}
    for feature in ("pfc", "link-pause"):
        qos[feature] = {name: {**pause, **profile} for name, profile in qos[feature].items()}
    return {feature: table for feature, table in qos.items() if table}


def filled(config: Tree, minor: int) -> Tree:
    """What a read without filled=false shows."""
    key, _on, off = roce_switch(minor)
    result: Tree = clone(config)
    roce: Tree = {key: off}
    if roce_mode(config, minor):
        roce.update({"mode": "lossless", "cable-length": 100} if minor < 3 else {"mode": "lossless"})
    result["qos"] = overlay({"roce": roce}, qos_tables(config, minor) if minor >= 3 else config.get("qos", {}))
    if minor >= 6:
        result["qos"] = overlay({"pfc-watchdog": {"polling-interval": 100, "robustness": 3}}, result["qos"])
    result["interface"] = {
        name: overlay(_interface_defaults(name, minor), settings)
        for name, settings in config.get("interface", {}).items()
    }
    for settings in result["interface"].values():
        settings["link"].setdefault("state", {"up": {}})
    result["system"] = overlay(_system_defaults(minor), config.get("system", {}))
    return result


def default_mtu(name: str) -> int:
    return 1500 if name.startswith("eth") else 9216


def _interface_defaults(name: str, minor: int) -> Tree:
    lldp: Tree = {"state": "enabled"} if minor >= 11 else {}
    if minor >= 9:
        lldp["application-tlv"] = {}
    addresses: Tree = {family: {"address": {}} for family in (("ipv4", "ipv6") if minor >= 15 else ("ip",))}
    return {"link": {"mtu": default_mtu(name), "breakout": {}}, "lldp": lldp, **addresses}


def _system_defaults(minor: int) -> Tree:
    system: Tree = {"hostname": "cumulus", "config": {"apply": {"ignore": {}, "overwrite": "all"}}}
    if minor >= 4:
        system["config"]["auto-save"] = (
            {"state": "enabled"} if minor >= 10 else {"enable": "on" if minor == 9 else "off"}
        )
    if minor >= 6:
        system["api"] = {"state": "enabled", "port": 8765, **({"token-expiration": 60} if minor >= 14 else {})}
    return system
