"""The cross-field rules that NVUE checks only at apply, checked before anything is written. Pure."""

from __future__ import annotations

from collections.abc import Iterator

from ..._errors import InvalidInput
from . import defaults
from .defaults import GLOBAL, LOSSLESS_POOLS, TRUSTED_TABLES, effective
from .model import BINDINGS
from .ranges import listed
from .tree import Tree, branch, get

_BUFFER_KEYS = ("xon-threshold", "xoff-threshold", "port-buffer")


def check_rules(before: Tree, after: Tree) -> None:
    """A rule that the running configuration already breaks is one that this switch does not have."""
    tolerated = set(_broken(before))
    ports: dict[str, list[str]] = {}
    for port, problem in _broken(after):
        if (port, problem) not in tolerated:
            ports.setdefault(problem, []).append(port)
    problems = [f"{listed(names)}: {problem}" if any(names) else problem for problem, names in ports.items()]
    if problems:
        more = f" (and {len(problems) - 3} more problems)" if len(problems) > 3 else ""
        raise InvalidInput(f"{'. '.join(problems[:3])}{more}. Nothing was changed")


def _broken(config: Tree) -> Iterator[tuple[str, str]]:
    for rule in (_mappings, _schedulers, _congestion, _flow_control, _pools):
        for problem in rule(config):
            yield "", problem
    yield from _ports(config)


def _mappings(config: Tree) -> Iterator[str]:
    for name, profile in branch(config, "qos", "mapping").items():
        trust = effective(config, "mapping", name).get("trust", "l2")
        for table, needed in (("dscp", "l3"), ("pcp", "l2")):
            if branch(profile, table) and table not in TRUSTED_TABLES.get(trust, ()):
                yield f"mapping {name} has {table} entries but trusts {trust}; set trust to {needed} or both"


def _schedulers(config: Tree) -> Iterator[str]:
    for name, profile in branch(config, "qos", "egress-scheduler").items():
        rows = branch(profile, "traffic-class")
        for number, row in rows.items():
            if "mode" not in row or (row["mode"] == "dwrr") != ("bw-percent" in row):
                yield f"scheduler {name}, traffic class {number}: give dwrr with a bw_percent, or strict without one"
        weights = {number: row["bw-percent"] for number, row in sorted(rows.items()) if row.get("bw-percent")}
        if sum(weights.values()) > 100:
            shares = ", ".join(f"class {number}: {weight}" for number, weight in weights.items())
            yield f"the weights of scheduler {name} total {sum(weights.values())} ({shares}); lower some, to 100 in all"


def _congestion(config: Tree) -> Iterator[str]:
    for name in branch(config, "qos", "congestion-control"):
        for number, row in branch(effective(config, "congestion-control", name), "traffic-class").items():
            unit = "-percent" if row["mode"] == "relative" else ""
            low, high = row.get(f"min-threshold{unit}"), row.get(f"max-threshold{unit}")
            if low is not None and high is not None and low > high:
                yield (
                    f"congestion control {name}, traffic class {number}: the minimum threshold {low} is above "
                    f"the maximum {high}; give both"
                )


def _flow_control(config: Tree) -> Iterator[str]:
    for feature in ("pfc", "link-pause"):
        for name, profile in branch(config, "qos", feature).items():
            if 0 < sum(key in profile for key in _BUFFER_KEYS) < len(_BUFFER_KEYS):
                yield f"{feature} {name}: xon_threshold, xoff_threshold and port_buffer go together; give all or none"
    for name in branch(config, "qos", "pfc"):
        if not effective(config, "pfc", name).get("switch-priority"):
            yield f"pfc {name} has no priorities; give at least one"
        if not defaults.has_lossless_pool(config):
            yield f"pfc {name} needs a lossless pool; use a lossless RoCE mode, or add the pool default-lossless"
    if _pause_conflict(config, GLOBAL, GLOBAL):
        yield f"link pause and PFC would both be on in {GLOBAL}; delete one of them"


def _pause_conflict(config: Tree, pfc: str, link_pause: str) -> bool:
    return defaults.pauses(effective(config, "pfc", pfc)) and defaults.pauses(
        effective(config, "link-pause", link_pause)
    )


def _pools(config: Tree) -> Iterator[str]:
    mode, explicit = defaults.roce_mode(config), branch(config, "qos", "traffic-pool")
    for name, pool in explicit.items():
        if name in defaults.forbidden_pools(mode):
            yield f"RoCE mode {mode} forbids the pool {name}; use default-lossy and {defaults.roce_pool(str(mode))}"
        if "memory-percent" not in effective(config, "traffic-pool", name):
            yield f"the pool {name} has no memory_percent; give one"
        if name in LOSSLESS_POOLS and "switch-priority" in pool:
            yield f"the pool {name} takes no priorities; set the lossless priorities under pfc"
        if name == "mc-lossy" and "switch-priority" not in pool:
            yield "the pool mc-lossy has no priorities; give at least one"
    rivals = sorted(explicit.keys() & {"roce-lossy", *LOSSLESS_POOLS})
    if mode is None and len(rivals) > 1:
        yield f"the pools {' and '.join(rivals)} exclude each other; keep one"
    shares = {name: pool.get("memory-percent", 0) for name, pool in defaults.pools(config).items()}
    # How the other modes count their pools is for the switch to say.
    if mode in defaults.SPECIFIED_MODES and sum(shares.values()) > 100:
        split = ", ".join(f"{name}: {share}" for name, share in shares.items())
        yield f"the pools total {sum(shares.values())} percent ({split}); give shares that total at most 100"


def _ports(config: Tree) -> Iterator[tuple[str, str]]:
    bonds, mode = defaults.bonds_by_member(config), defaults.roce_mode(config)
    for port, interface in branch(config, "interface").items():
        bound = {feature: defaults.bound_profile(config, port, feature) for feature in BINDINGS}
        named = {feature: name for feature, name in bound.items() if name != GLOBAL}
        for feature, name in named.items():
            if get(config, "qos", feature, name) is None and not defaults.built_in_profile(mode, feature, name):
                yield port, f"bound to the {feature} profile {name}, which would not exist; define it or unbind it"
        if named and port in bonds:
            yield port, f"a member of {bonds[port]} takes no QoS profile; bind it to the bond"
        if named.keys() & {"pfc", "link-pause"} and _pause_conflict(config, bound["pfc"], bound["link-pause"]):
            yield port, "link pause and PFC would both be on; bind a profile that turns one of them off"
        if get(interface, "qos", "pfc-watchdog", "state") == "enable":
            yield from ((port, problem) for problem in _watchdog(config, port, bonds.get(port, port)))


def _watchdog(config: Tree, port: str, holder: str) -> Iterator[str]:
    if get(config, "interface", port, "bond") or get(config, "interface", port, "type") not in (None, "swp"):
        yield "the PFC watchdog goes only on physical ports; for a bond, name its members"
    elif not any(
        effective(config, feature, defaults.bound_profile(config, holder, feature)) for feature in ("pfc", "link-pause")
    ):
        yield "the PFC watchdog needs PFC or link pause on the port; turn one on first"
