"""The work of nvue_qos and nvue_roce_profile."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any, Callable

from ..._change.apply import Options, apply_change
from ..._change.plan import Plan
from ..._change.setting import Want
from ..._errors import FabricError, InvalidInput, Refused
from ..._io import System
from ..._profile import parse_profile
from ..._values import to_mapping
from ..._writer import writer_options
from .connection import APPLY_SPEC
from .defaults import roce_mode
from .derive import derive
from .masking import mask_names
from .model import OPTIONS
from .planning import DELETED, MERGED, fulfil
from .ranges import listed
from .release import NEWEST_KNOWN, Release
from .rules import check_rules
from .session import Session
from .setting import NAME
from .snapshot import take_snapshot
from .tables import effective_tables
from .tree import Path, Tree, branch, changed_paths, get, leaf, put, target_of
from .views import disagreements, is_virtual, parse_roce_view
from .wishes import parse_wishes

# From the running configuration and the release, to what is wished of each resource.
Wisher = Callable[[Tree, Release], Mapping[Path, Tree]]
_VIEW_SECONDS = 10


def configure_qos(system: System, params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    state = params["state"]
    wishes = parse_wishes(params, deleting=state == DELETED)
    if all(params.get(option) is None for option in OPTIONS):
        raise InvalidInput(f"nothing is named to be {state}; give at least one of {', '.join(OPTIONS)}")
    options = writer_options(params, check_mode)

    def wished(_config: Tree, release: Release) -> Mapping[Path, Tree]:
        # What a release lacks is as good as deleted.
        if state != DELETED:
            wishes.require(release)
        return wishes.resources

    return _converge(Session(system, params), wished, state, options)


def configure_profile(system: System, params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    profile = parse_profile(params["profile"], params["overrides"])
    settings = to_mapping(params["settings"], "settings", (*OPTIONS, *APPLY_SPEC))
    overrides = parse_wishes(settings, "settings.")
    options = writer_options(params, check_mode)
    session = Session(system, {**params, **{name: settings.get(name) for name in APPLY_SPEC}})

    def wished(config: Tree, release: Release) -> Mapping[Path, Tree]:
        overrides.require(release)
        resources, warnings = derive(config, profile, overrides, release)
        session.committer.warnings += warnings
        return resources

    def snapshot() -> Tree:
        return mask_names(take_snapshot(session.switch, ("counters",)), params["password"])

    try:
        result = {**_converge(session, wished, MERGED, options), "not_applied": [], "persist_plan": []}
    except FabricError as error:
        if params["snapshot"]:
            with contextlib.suppress(FabricError):
                error.details["snapshot"] = snapshot()
        raise
    if params["snapshot"]:
        result["snapshot"] = snapshot()
    return result


def _converge(session: Session, wished: Wisher, state: str, options: Options) -> dict[str, Any]:
    switch, committer = session.switch, session.committer
    result: dict[str, Any] = {}
    with session.reporting(result):
        session.catch_up(options.check_mode)
        before, release = committer.running(), switch.release
        resources = wished(before, release)
        after = fulfil(before, resources, state, release)
        if state != DELETED:
            _adopt_ports(session, before, after, [path[1] for path in resources if path[0] == "interface"])
        check_rules(before, after)
        paths = changed_paths(before, after)
        if paths and release.minor > NEWEST_KNOWN:
            committer.warnings.append(f"release {release.text} is newer than any known; 5.{NEWEST_KNOWN} was assumed")

        def review(_plan: Plan) -> None:
            committer.require_quiet()
            if committer.running() != before:
                raise Refused("the switch's configuration changed while this run waited for it; run again")

        def verify() -> None:
            if any(path[0] == "qos" for path in paths):
                _check_operational(session, before, after)

        wants = [Want(NAME, target_of(path), leaf(after, path)) for path in paths] + _resumed(session, options, paths)
        result.update(apply_change(session.node, wants, options, review, verify).as_result())
        result.update(release=release.text, revision=committer.revision)
    return result


def _resumed(session: Session, options: Options, paths: list[Path]) -> list[Want]:
    """Writes that took effect while their run died. Naming them lets the engine record that they ended."""
    journal, planned = session.committer.journal, {target_of(path) for path in paths}
    if journal is None or journal.change_id != options.change_id:
        return []
    unfinished = [entry.key for entry in journal.held if entry.unfinished and entry.key.target not in planned]
    return [Want(NAME, key.target, session.node.read(key)) for key in unfinished]


def _adopt_ports(session: Session, before: Tree, after: Tree, ports: list[str]) -> None:
    """Refuse ports that do not exist. Write the type that NVUE would infer for a new one, so that it is undone too."""
    new = [port for port in ports if not branch(before, "interface", port)]
    present = session.switch.interfaces() if new else {}
    missing = [port for port in new if port not in present]
    if missing:
        raise InvalidInput(
            f"this switch has no interface {listed(missing)} (it has {listed(present)}); "
            "correct the name, or create the bond or breakout first. Nothing was changed"
        )
    for port in new:
        if branch(after, "interface", port):
            put(after, ("interface", port, "type"), get(present, port, "type") or "swp")


def _check_operational(session: Session, before: Tree, after: Tree) -> None:
    """The applied configuration is only what NVUE was told. Its RoCE view comes from switchd."""
    switch, mode = session.switch, roce_mode(after)
    if mode is None and roce_mode(before) is None:
        return
    found: list[dict[str, Any]] = []

    def mode_arrived() -> bool:
        view = parse_roce_view(switch.transport.show("qos", "roce"))
        found[:] = disagreements(mode, effective_tables(after), view)
        return all(item["setting"] != "mode" for item in found)

    try:
        arrived = mode_arrived() or is_virtual(switch.header, switch.transport.show("platform"))
        arrived = arrived or session.system.wait_until(mode_arrived, _VIEW_SECONDS, 2.0)
    except FabricError as error:
        session.committer.warnings.append(f"the change is applied, but the switch's RoCE view is unreadable: {error}")
        return
    texts = [f"{item['setting']} is {item['operational']}, not {item['configured']}" for item in found]
    if not arrived:
        raise FabricError(f"the switch accepted the change, but in its RoCE view {'; '.join(texts[:3])}")
    if texts:
        session.committer.warnings.append(f"the change is applied, but in the switch's RoCE view {'; '.join(texts)}")
