"""What applies to `default-global` in each RoCE mode, and the configuration laid over that. Pure."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from typing import Any

from .tree import Tree, branch, get, merge

GLOBAL = "default-global"
DEFAULT_MTU = 9216
DATA_CLASS = 3
CNP_CLASS = 6
# Each mode with the 5.x release that brought it.
MODES = {"lossless": 0, "lossy": 0, "lossless-single-ipool": 12, "lossy-multi-tc": 14, "dci-1": 18, "dci-custom": 18}
# Taken to be those of `lossless`, so a value that equals one of them is still written.
UNDOCUMENTED_DEFAULTS = ("dci-custom",)
# Those whose defaults are in NVIDIA's specification. The others' are read off sample output.
SPECIFIED_MODES = (None, "lossless", "lossy")
MULTI_TC = "lossy-multi-tc"
# The modes that have one ingress pool for all priorities, with its share of the memory.
ONE_POOL = {"lossless-single-ipool": 100, MULTI_TC: 100, "dci-1": 99}
POOLS = ("default-lossy", "default-lossless", "mc-lossy", "roce-lossy", "roce-lossless")
LOSSLESS_POOLS = ("default-lossless", "roce-lossless")
# One explicit row in these drops the whole default table.
WHOLE_TABLES = ("egress-scheduler", "congestion-control")
TRUSTED_TABLES = {"l2": ("pcp",), "l3": ("dscp",), "both": ("pcp", "dscp"), "port": ()}
BUILT_IN_ECN = {
    "ecn": "enable",
    "red": "disable",
    "min-threshold": 150000,
    "max-threshold": 1500000,
    "probability": 100,
}
_PAUSE = {"tx": "enable", "rx": "enable", "cable-length": 100}
_MULTI_TC_DSCP = {1: range(1, 3), 2: range(3, 5), 3: range(5, 7), 4: range(11, 41), 5: range(41, 51)}
_MULTI_TC_ECN = {**BUILT_IN_ECN, "min-threshold": 166912, "max-threshold": 239616, "probability": 5}
_MULTI_TC_REMARKS = {"lossy-multi-tc-host-group": 21, "lossy-multi-tc-network-group": 11}


def roce_mode(config: Tree) -> str | None:
    """None while RoCE is off."""
    roce = branch(config, "qos", "roce")
    switch = roce.get("state", roce.get("enable", "mode" in roce))
    return str(roce.get("mode", "lossless")) if switch in ("enabled", "on", True) else None


def is_lossless(mode: str | None) -> bool:
    return mode is not None and not mode.startswith("lossy")


def roce_pool(mode: str) -> str:
    return "roce-lossless" if is_lossless(mode) else "roce-lossy"


def forbidden_pools(mode: str | None) -> list[str]:
    if mode is None:
        return []
    return [pool for pool in POOLS if pool not in ("default-lossy", roce_pool(mode))]


def default_rows(feature: str, mode: str | None) -> Tree:
    """The default table of one of WHOLE_TABLES."""
    if feature == "congestion-control" and mode == MULTI_TC:
        return {number: dict(_MULTI_TC_ECN) for number in "123"}
    if feature == "congestion-control":
        marked = (0,) if mode is None else (0, 3, 4) if mode == "dci-1" else (0, 3)
        return {str(number): dict(BUILT_IN_ECN) for number in marked}
    if mode is None:
        return _weights(dict(enumerate([12, 13] * 4)))
    if mode == MULTI_TC:
        return _weights(dict(enumerate([4, 8, 18, 22, 22, 22, 4, 0])))
    shares = {0: 33, 3: 33, 4: 33} if mode == "dci-1" else {0: 50, 3: 50}
    return {**_weights(shares), str(CNP_CLASS): {"mode": "strict"}}


def built_in_profile(mode: str | None, feature: str, name: str) -> Tree:
    """A named profile that the mode brings; empty if there is none."""
    if (mode, feature) != (MULTI_TC, "remark") or name not in _MULTI_TC_REMARKS:
        return {}
    return {"switch-priority": {"4": {"dscp": _MULTI_TC_REMARKS[name]}}}


def _weights(shares: Mapping[int, int]) -> Tree:
    return {str(number): {"mode": "dwrr", "bw-percent": share} for number, share in shares.items()}


def _column(name: str, values: Iterable[int]) -> Tree:
    return {str(index): {name: value} for index, value in enumerate(values)}


def effective(config: Tree, feature: str, profile: str = GLOBAL) -> Tree:
    """One profile or pool with its defaults. Empty if it is neither configured nor there by default."""
    explicit = branch(config, "qos", feature, profile)
    mode = roce_mode(config)
    if feature == "traffic-pool":
        return merge(_default_pool(profile, mode), explicit)
    if profile != GLOBAL:
        explicit = merge(built_in_profile(mode, feature, profile), explicit)
        if not explicit:
            return {}
        # A named profile inherits nothing from RoCE.
        mode = None
    if feature == "mapping":
        # RoCE's switch is called `enable` up to 5.14.
        return _mapping(explicit, mode, before_5_15="enable" in branch(config, "qos", "roce"))
    if feature == "egress-queue-mapping":
        return merge({"switch-priority": _column("traffic-class", _default_classes(mode))}, explicit)
    if feature in WHOLE_TABLES:
        rows = branch(explicit, "traffic-class") or (default_rows(feature, mode) if profile == GLOBAL else {})
        # Unlike the built-in rows, an explicit one has RED on unless it says otherwise.
        base = {**BUILT_IN_ECN, "red": "enable", "mode": "absolute"} if feature == "congestion-control" else {}
        return {"traffic-class": {number: {**base, **row} for number, row in rows.items()}}
    if feature == "pfc" and is_lossless(mode):
        return merge({**_PAUSE, "switch-priority": [3]}, explicit)
    if feature in ("pfc", "link-pause") and explicit:
        return merge(dict(_PAUSE), explicit)
    return copy.deepcopy(explicit)


def effective_watchdog(config: Tree) -> Tree:
    return {"polling-interval": 100, "robustness": 3, **branch(config, "qos", "pfc-watchdog")}


def _mapping(explicit: Tree, mode: str | None, before_5_15: bool) -> Tree:
    trust = explicit.get("trust", "both" if mode else "l2")
    dscp = [value // 8 for value in range(64)]
    if mode == MULTI_TC:
        spans = {sp: span for sp, span in _MULTI_TC_DSCP.items() if sp != 5 or not before_5_15}
        dscp = [next((sp for sp, span in spans.items() if value in span), 0) for value in range(64)]
    tables = {"pcp": _column("switch-priority", range(8)), "dscp": _column("switch-priority", dscp)}
    trusted = {name: tables[name] for name in TRUSTED_TABLES.get(trust, ())}
    return merge({"trust": trust, "port-default-sp": 0, **trusted}, explicit)


def _default_classes(mode: str | None) -> list[int]:
    if mode in (None, MULTI_TC):
        return list(range(8))
    own_class = (3, 4, 6) if mode == "dci-1" else (3, 6)
    return [priority if priority in own_class else 0 for priority in range(8)]


def _default_pool(pool: str, mode: str | None) -> Tree:
    if mode in ONE_POOL:
        return {"memory-percent": ONE_POOL[mode], "switch-priority": list(range(8))} if pool == "default-lossy" else {}
    lossy_roce = mode is not None and not is_lossless(mode)
    if pool == "default-lossy":
        priorities = [priority for priority in range(8) if priority != 3 or not lossy_roce]
        return {"memory-percent": 50 if mode else 100, "switch-priority": priorities}
    if mode and pool == roce_pool(mode):
        return {"memory-percent": 50, **({"switch-priority": [3]} if lossy_roce else {})}
    return {}


def pools(config: Tree) -> dict[str, Tree]:
    found = {pool: effective(config, "traffic-pool", pool) for pool in POOLS}
    return {pool: values for pool, values in found.items() if values}


def has_lossless_pool(config: Tree) -> bool:
    return is_lossless(roce_mode(config)) or any(pool in LOSSLESS_POOLS for pool in pools(config))


def bound_profile(config: Tree, port: str, feature: str) -> str:
    return str(get(config, "interface", port, "qos", feature, "profile") or GLOBAL)


def bonds_by_member(config: Tree) -> dict[str, str]:
    interfaces = branch(config, "interface")
    return {member: name for name, interface in interfaces.items() for member in branch(interface, "bond", "member")}


def column(profile: Tree, table: str, name: str) -> dict[int, Any]:
    """Such as DSCP to switch priority, from NVUE's rows of one value."""
    return {int(index): row[name] for index, row in branch(profile, table).items() if get(row, name) is not None}


def pauses(profile: Tree) -> bool:
    """Whether an effective PFC or link pause profile does anything."""
    return "enable" in (profile.get("rx"), profile.get("tx"))
