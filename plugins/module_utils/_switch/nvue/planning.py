"""The explicit configuration that fulfils a set of wishes. Pure."""

from __future__ import annotations

import copy
from collections.abc import Mapping

from . import defaults
from .defaults import GLOBAL, TRUSTED_TABLES, WHOLE_TABLES, effective, roce_mode
from .model import INTERFACES
from .release import Release
from .tree import Path, Tree, branch, get, leaves, merge, put, remove
from .wishes import ROCE_PATH

MERGED, REPLACED, DELETED = STATES = ("merged", "replaced", "deleted")


def fulfil(config: Tree, resources: Mapping[Path, Tree], state: str, release: Release) -> Tree:
    result = copy.deepcopy(config)
    if ROCE_PATH in resources:
        _set_roce(result, resources[ROCE_PATH], state, release)
    mode_changed = roce_mode(result) != roce_mode(config)
    if mode_changed:
        _convert_pools(result, roce_mode(config))
        _unbind_built_in(result, roce_mode(config))
    for path, body in resources.items():
        if path[0] == "interface":
            _set_interface(result, path, body, state)
        elif path != ROCE_PATH:
            _set_resource(result, path, body, state)
    if mode_changed and not defaults.has_lossless_pool(result):
        _drop_pfc(result, {} if state == DELETED else resources)
    return result


def _set_roce(config: Tree, wish: Tree, state: str, release: Release) -> None:
    current = branch(config, *ROCE_PATH)
    if state == DELETED:
        remove(config, (*ROCE_PATH, "cable-length") if list(wish) == ["cable-length"] else ROCE_PATH)
        return
    enabled = wish.get("enabled", True)
    wanted = {**(current if state == MERGED else {}), **wish, **release.roce_switch(enabled)}
    wanted.pop("enabled", None)
    if enabled:
        # NVUE keeps a mode from the last time that RoCE was on, so the switch and the mode always travel together.
        wanted.setdefault("mode", "lossless")
    elif roce_mode(config) is None:
        return
    unchanged = all(
        wanted.get(key, default) == current.get(key, default)
        for key, default in (("mode", "lossless"), ("cable-length", 100), ("state", None), ("enable", None))
    )
    if not unchanged:
        put(config, ROCE_PATH, wanted)


def _convert_pools(config: Tree, old_mode: str | None) -> None:
    """Remove the pools that the new mode forbids. The site's split of the memory moves to the new RoCE pool."""
    mode = roce_mode(config)
    pools = ("qos", "traffic-pool")
    if mode in defaults.ONE_POOL or (old_mode in defaults.ONE_POOL and len(branch(config, *pools)) == 1):
        # A share of two pools would leave most of one pool unused, and the share of one is too much for two.
        remove(config, pools)
        return
    if mode and old_mode and defaults.roce_pool(mode) == defaults.roce_pool(old_mode):
        return
    if mode is None:
        # Without the RoCE pool, a reduced default pool would leave the rest of the buffer unused.
        for pool in ("roce-lossy", "roce-lossless", "default-lossy"):
            remove(config, (*pools, pool))
        return
    for pool in defaults.forbidden_pools(mode):
        share = get(config, *pools, pool, "memory-percent")
        if share and pool != "mc-lossy":
            put(config, (*pools, defaults.roce_pool(mode), "memory-percent"), share)
        remove(config, (*pools, pool))
    # Its priorities were the complement of a pool that is gone.
    remove(config, (*pools, "default-lossy", "switch-priority"))
    if old_mode is None and get(config, *pools, "default-lossy", "memory-percent") == 100:
        remove(config, (*pools, "default-lossy"))


def _unbind_built_in(config: Tree, old_mode: str | None) -> None:
    """The profiles that a mode brought go with it."""
    for port in list(branch(config, "interface")):
        name = defaults.bound_profile(config, port, "remark")
        if defaults.built_in_profile(old_mode, "remark", name) and not branch(config, "qos", "remark", name):
            remove(config, ("interface", port, "qos", "remark"))


def _drop_pfc(config: Tree, wished: Mapping[Path, Tree]) -> None:
    """PFC needs a lossless pool. What was asked for stays, for the rules to refuse."""
    for profile in list(branch(config, "qos", "pfc")):
        if not wished.get(("qos", "pfc", profile)):
            remove(config, ("qos", "pfc", profile))
    bonds = defaults.bonds_by_member(config)
    for port in list(branch(config, "interface")):
        pause = effective(config, "link-pause", defaults.bound_profile(config, bonds.get(port, port), "link-pause"))
        for feature in ("pfc",) if defaults.pauses(pause) else ("pfc", "pfc-watchdog"):
            if not get(wished.get(("interface", port)), "qos", feature):
                remove(config, ("interface", port, "qos", feature))


def _set_interface(config: Tree, path: Path, body: Tree, state: str) -> None:
    unset: dict[str, object] = {"profile": GLOBAL, "state": "disable"}
    if not path[1].startswith(("eth", "lo")):
        unset["mtu"] = defaults.DEFAULT_MTU
    for field in INTERFACES.fields:
        key, wish, default = (*path, *field.key), get(body, *field.key), unset.get(field.key[-1])
        current = get(config, *key) or default
        if state == DELETED:
            if wish is not None or not body:
                remove(config, key)
        elif wish is None:
            if state == REPLACED and current != default:
                remove(config, key)
        elif wish != current and wish == GLOBAL:
            remove(config, key)
        elif wish != current:
            put(config, key, wish)


def _set_resource(config: Tree, path: Path, body: Tree, state: str) -> None:
    before, current = _effective(config, path), copy.deepcopy(branch(config, *path))
    if state == DELETED:
        _delete(config, path, body)
        return
    if state == REPLACED:
        remove(config, path)
    if body:
        _merge(config, path, body)
    if _effective(config, path) == before and roce_mode(config) not in defaults.UNDOCUMENTED_DEFAULTS:
        remove(config, path)
        if current:
            put(config, path, current)


def _effective(config: Tree, path: Path) -> Tree:
    return defaults.effective_watchdog(config) if len(path) == 2 else effective(config, path[1], path[2])


def _merge(config: Tree, path: Path, body: Tree) -> None:
    """Merge a wish, adding what NVUE would otherwise drop or demand."""
    feature, inherited = path[1], _effective(config, path)
    profile = copy.deepcopy(branch(config, *path))
    if feature in WHOLE_TABLES:
        seed = defaults.default_rows(feature, roce_mode(config)) if path[2] == GLOBAL else {}
        rows = profile["traffic-class"] = branch(profile, "traffic-class") or seed
        for number, wish in body["traffic-class"].items():
            rows[number] = _merged_row(feature, rows.get(number), wish)
    else:
        merge(profile, body)
    if feature == "mapping" and profile.keys() & {"trust", "dscp", "pcp"}:
        trust = profile.setdefault("trust", inherited.get("trust", "l2"))
        for table in ("dscp", "pcp"):
            if table not in TRUSTED_TABLES.get(str(trust), ()) and table not in body:
                profile.pop(table, None)
    required = {"pfc": "switch-priority", "traffic-pool": "memory-percent"}.get(feature, "")
    if required in inherited:
        profile.setdefault(required, inherited[required])
    put(config, path, profile)


def _merged_row(feature: str, row: Tree | None, wish: Tree) -> Tree:
    if feature == "congestion-control":
        return {**(row or {"ecn": "enable", "red": "disable"}), **wish}
    if wish.get("mode") == "strict":
        return dict(wish)
    return {**(row or {}), "mode": "dwrr", **wish}


def _delete(config: Tree, path: Path, body: Tree) -> None:
    """Remove the named keys, or the whole resource if none is named. Defaults return in their place."""
    if not body or not branch(config, *path):
        remove(config, path)
        return
    had = copy.deepcopy(branch(config, *path))
    for inner, _value in leaves(body):
        remove(config, (*path, *inner))
    if path[1] in WHOLE_TABLES and path[2] == GLOBAL and branch(config, *path):
        rows, built_in = branch(config, *path, "traffic-class"), defaults.default_rows(path[1], roce_mode(config))
        for number in body["traffic-class"].keys() & built_in.keys() & branch(had, "traffic-class").keys():
            if number not in rows or (path[1] == "egress-scheduler" and rows[number] != had["traffic-class"][number]):
                rows[number] = built_in[number]
        if rows == built_in:
            remove(config, path)
    elif branch(config, *path) not in ({}, had):
        _restore_required(config, path)


def _restore_required(config: Tree, path: Path) -> None:
    if path[1] in ("mapping", "pfc", "traffic-pool"):
        _merge(config, path, {})
