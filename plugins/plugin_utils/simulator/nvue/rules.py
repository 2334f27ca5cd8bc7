"""Rules across fields. A patch may break them; an apply may not."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import chain

from .defaults import GLOBAL, SHARED_POOL, is_lossless, qos_tables, roce_mode
from .tree import Tree, dig

Violation = tuple[str, str]  # location, reason
THRESHOLDS = {"xon-threshold", "xoff-threshold", "port-buffer"}
POOL_CLASHES = (
    ("roce-lossy", "default-lossless"),
    ("roce-lossless", "default-lossless"),
    ("roce-lossy", "roce-lossless"),
)
FORBIDDEN_POOLS = {
    "lossy": ("default-lossless", "roce-lossless", "mc-lossy"),
    "lossless": ("default-lossless", "mc-lossy", "roce-lossy"),
}
NO_PRIORITY = "At least one switch-priority has to be configured"


def violations(
    config: Tree, minor: int, ports: Collection[str], spectrum: int = 4, defaulted_trust_counts: bool = False
) -> list[Violation]:
    qos, mode = qos_tables(config, minor), roce_mode(config, minor)
    return list(
        chain(
            _mappings(qos if defaulted_trust_counts else config.get("qos", {})),
            _schedulers(qos),
            _congestion(qos, spectrum),
            _pause(qos, mode),
            _pools(qos["traffic-pool"], mode),
            _interfaces(config.get("interface", {}), qos, ports),
            [("qos.roce.mode", f"{mode} requires Spectrum-4 or later")] if mode == "dci-1" and spectrum < 4 else [],
        )
    )


def _mappings(qos: Tree) -> Iterator[Violation]:
    for name, profile in qos.get("mapping", {}).items():
        for table, layer in (("dscp", "l3"), ("pcp", "l2")):
            if table in profile and profile.get("trust") not in (layer, "both"):
                yield (
                    f"qos.mapping.{name}",
                    f"{table} mapping should be configured with {layer.upper()}/Both Trust mode",
                )


def _schedulers(qos: Tree) -> Iterator[Violation]:
    for name, profile in qos["egress-scheduler"].items():
        where, table = f"qos.egress-scheduler.{name}.traffic-class", profile.get("traffic-class", {})
        for tc, row in table.items():
            if "mode" not in row:
                yield f"{where}.{tc}", "mode is required for ETS traffic-class"
            elif (row["mode"] == "dwrr") != ("bw-percent" in row):
                yield f"{where}.{tc}", "bw-percent should be configured with dwrr mode"
        if (total := sum(row.get("bw-percent", 0) for row in table.values())) > 100:
            yield where, f"Total bw-percent is {total}, which exceeds 100"


def _congestion(qos: Tree, spectrum: int) -> Iterator[Violation]:
    for name, profile in qos["congestion-control"].items():
        where = f"qos.congestion-control.{name}"
        if not profile["traffic-class"]:
            yield where, "ECN profile requires atleast one traffic-class"
        if spectrum < 4 and any(row.get("mode") == "relative" for row in profile["traffic-class"].values()):
            yield where, "relative thresholds require Spectrum-4 or later"


def _pause(qos: Tree, mode: str | None) -> Iterator[Violation]:
    for name, profile in qos.get("pfc", {}).items():
        if "switch-priority" not in profile:
            yield f"qos.pfc.{name}", "PFC switch-priority is required"
        elif not profile["switch-priority"]:
            yield f"qos.pfc.{name}.switch-priority", NO_PRIORITY
    for feature in ("pfc", "link-pause"):
        for name, profile in qos.get(feature, {}).items():
            if 0 < len(THRESHOLDS & set(profile)) < len(THRESHOLDS):
                yield (
                    f"qos.{feature}.{name}",
                    "xon-threshold, xoff-threshold, port-buffers needs to be configured together "
                    "or not configured at all",
                )
    if "pfc" in qos and not is_lossless(mode) and not {"default-lossless", "roce-lossless"} & set(qos["traffic-pool"]):
        yield (
            "qos",
            "pfc profile requires traffic pool default-lossless/roce-lossless or roce mode lossless to be configured",
        )


def _pools(pools: Tree, mode: str | None) -> Iterator[Violation]:
    family = "lossless" if is_lossless(mode) else "lossy"
    for name, pool in pools.items():
        where = f"qos.traffic-pool.{name}"
        if mode and name in FORBIDDEN_POOLS[family]:
            yield "qos", f"{name} pool cannot be configured with roce mode {family}"
        if "memory-percent" not in pool:
            yield where, "Traffic Pools must have memory-percent property"
        if name == "mc-lossy" and "switch-priority" not in pool:
            yield where, "mc-lossy pool requires switch-priority to be configured"
        if name.endswith("-lossless") and "switch-priority" in pool:
            yield where, f"{name} pool does not require switch-priority to be configured"
        if pool.get("switch-priority") == {}:
            yield f"{where}.switch-priority", NO_PRIORITY
    for first, second in POOL_CLASHES:
        if first in pools and second in pools:
            yield "qos", f"{first} pool profile cannot be configured along with {second} pool profile"
    if mode not in SHARED_POOL and (total := sum(pool.get("memory-percent", 0) for pool in pools.values())) > 100:
        yield "qos.traffic-pool", f"Total memory-percent is {total}, which exceeds 100"


def bond_of(interfaces: Tree, port: str) -> str | None:
    return next((name for name, each in interfaces.items() if port in dig(each, "bond", "member", default={})), None)


def port_profile(interfaces: Tree, qos: Tree, port: str, feature: str) -> Tree:
    """The profile that a port runs: its own, its bond's or the global one. Empty if there is none."""
    name = dig(interfaces, bond_of(interfaces, port) or port, "qos", feature, "profile", default=GLOBAL)
    profile: Tree = dig(qos, feature, name, default={})
    return profile


def _interfaces(interfaces: Tree, qos: Tree, ports: Collection[str]) -> Iterator[Violation]:
    def pauses(port: str, feature: str) -> bool:
        profile = port_profile(interfaces, qos, port, feature)
        return "enable" in (profile.get("tx"), profile.get("rx"))

    for name, settings in interfaces.items():
        where, bound = f"interface.{name}.qos", settings.get("qos", {})
        if not bound:
            continue
        if name not in ports and not dig(settings, "bond", "member"):
            yield where, f"{name} is neither a switch port that exists now nor a bond"
        if set(bound) - {"pfc-watchdog"} and (bond := bond_of(interfaces, name)):
            yield where, f"QoS cannot be configured on {name}, a member of {bond}"
        for feature in bound:
            profile = dig(bound, feature, "profile")
            if profile is not None and profile not in qos.get(feature, {}):
                yield f"{where}.{feature}", f"{feature} profile {profile} does not exist"
        if dig(bound, "pfc-watchdog", "state") == "enable":
            if settings.get("type") == "bond":
                yield f"{where}.pfc-watchdog", "PFC watchdog is supported on physical ports only"
            elif not pauses(name, "pfc") and not pauses(name, "link-pause"):
                yield f"{where}.pfc-watchdog", "PFC watchdog requires PFC or link pause on the port"
    if "link-pause" in qos:
        for port in ports:
            if pauses(port, "pfc") and pauses(port, "link-pause"):
                yield f"interface.{port}.qos", "Link pause and PFC cannot both be enabled on a port"
