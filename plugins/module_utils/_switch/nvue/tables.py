"""The parts of a snapshot that follow from the configuration alone. Pure."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..model import Pool, PortTables, Roce
from . import defaults
from .defaults import GLOBAL, LOSSLESS_POOLS, column, effective
from .model import BINDINGS
from .tree import Tree, branch, get, managed_values

_SHOWN = {feature: option for feature, option in BINDINGS.items() if feature != "egress-shaper"}
_ECN_KEYS = ("min-threshold", "max-threshold", "probability", "mode", "min-threshold-percent", "max-threshold-percent")


def effective_tables(config: Tree, profiles: Mapping[str, str] | None = None) -> PortTables:
    """For a port with these profiles, by NVUE's name for each feature."""
    names = {feature: (profiles or {}).get(feature, GLOBAL) for feature in _SHOWN}
    of = {feature: effective(config, feature, name) for feature, name in names.items()}
    mapping, pfc, remark = of["mapping"], of["pfc"], of["remark"]
    return {
        "profiles": {_SHOWN[feature]: name for feature, name in names.items()},
        "trust": mapping.get("trust", "l2"),
        "port_default_priority": mapping.get("port-default-sp", 0),
        "dscp": _in_order(column(mapping, "dscp", "switch-priority")),
        "pcp": _in_order(column(mapping, "pcp", "switch-priority")),
        "traffic_class": _in_order(
            column(effective(config, "egress-queue-mapping"), "switch-priority", "traffic-class")
        ),
        "scheduler": {
            number: {"mode": row.get("mode"), "bw_percent": row.get("bw-percent")}
            for number, row in sorted(branch(of["egress-scheduler"], "traffic-class").items())
        },
        "congestion_control": {
            number: {**_toggles(row, "ecn", "red"), **{key.replace("-", "_"): row.get(key) for key in _ECN_KEYS}}
            for number, row in sorted(branch(of["congestion-control"], "traffic-class").items())
        },
        "pfc": {
            "priorities": list(pfc.get("switch-priority", [])),
            **_toggles(pfc, "rx", "tx"),
            # Up to 5.2 the length belongs to RoCE.
            "cable_length": get(config, "qos", "roce", "cable-length") or pfc.get("cable-length") if pfc else None,
        },
        "link_pause": _toggles(of["link-pause"], "rx", "tx"),
        "remark": {
            "rewrite": remark.get("rewrite"),
            **{
                name: {str(sp): value for sp, value in column(remark, "switch-priority", name).items()}
                for name in ("dscp", "pcp")
            },
        },
    }


def _in_order(values: Mapping[int, int]) -> list[int] | None:
    return [values[index] for index in sorted(values)] or None


def _toggles(profile: Tree, *keys: str) -> dict[str, bool]:
    return {key: profile.get(key) == "enable" for key in keys}


def describe_config(config: Tree, ports: Mapping[str, Tree]) -> dict[str, Any]:
    """`ports` need `type` and `bond`; they are returned with what the configuration says of each."""
    mode = defaults.roce_mode(config)
    tables = {GLOBAL: effective_tables(config)}
    described = {}
    for name, port in ports.items():
        bound = {feature: defaults.bound_profile(config, port["bond"] or name, feature) for feature in _SHOWN}
        label = ",".join(f"{_SHOWN[feature]}={profile}" for feature, profile in bound.items() if profile != GLOBAL)
        if label and label not in tables:
            tables[label] = effective_tables(config, bound)
        described[name] = {
            **port,
            "tables": label or GLOBAL if port["type"] in ("swp", "bond") else None,
            "pfc_watchdog": get(config, "interface", name, "qos", "pfc-watchdog", "state") == "enable",
        }
    watchdog = defaults.effective_watchdog(config)
    return {
        "roce": Roce(enabled=mode is not None, mode=mode, lossless=defaults.is_lossless(mode)),
        "tables": tables,
        "pools": _pools(config, sorted({sp for table in tables.values() for sp in table["pfc"]["priorities"]})),
        "pfc_watchdog": {"polling_interval": watchdog["polling-interval"], "robustness": watchdog["robustness"]},
        "ports": described,
        "config": managed_values(config),
    }


def _pools(config: Tree, paused: list[int]) -> dict[str, Pool]:
    pools, mode = defaults.pools(config), defaults.roce_mode(config)
    if mode in defaults.ONE_POOL:
        share = pools["default-lossy"]["memory-percent"]
        return {
            "default-lossy": Pool(memory_percent=share, lossless=defaults.is_lossless(mode), priorities=[*range(8)])
        }
    members = {
        name: paused if name in LOSSLESS_POOLS else pool.get("switch-priority", []) for name, pool in pools.items()
    }
    elsewhere = {
        sp for name, priorities in members.items() if name not in ("default-lossy", "mc-lossy") for sp in priorities
    }
    members["default-lossy"] = [sp for sp in members["default-lossy"] if sp not in elsewhere]
    return {
        name: {
            "memory_percent": pool.get("memory-percent"),
            "lossless": name in LOSSLESS_POOLS,
            "priorities": list(members[name]),
        }
        for name, pool in pools.items()
    }


def not_verifiable(config: Tree, virtual: bool | None) -> dict[str, str]:
    reasons = {}
    if virtual:
        reasons["buffering"] = "a virtual switch has no buffer management, so pools, PFC and scheduling do nothing"
        reasons["marking"] = "a virtual switch has no hardware marking, so ECN and remarking do nothing"
    mode = defaults.roce_mode(config)
    if mode and (mode in defaults.UNDOCUMENTED_DEFAULTS or mode not in defaults.MODES):
        reasons["defaults"] = f"the defaults of RoCE mode {mode} are not documented, so the tables are a guess"
    return reasons
