"""An audit that was given no profile judges a fabric by the one that it runs, and says so first."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ...module_utils._profile import Profile
from ..audit.rules.unstated import RULE, RUNNING
from ..audit.run import audit
from .run import DEVICES, Described, discover
from .summary import profile_text

_FIRST = "First state the profile, or a window would apply the defaults."
_AGAIN = "State the profile and audit again; this finding may only come from judging by the defaults."
# For a saved snapshot: what this run's inventory states for the node, if that has a profile.
StatedIntent = Callable[[str], "dict[str, Any] | None"]


def audit_as_it_runs(
    nodes: Mapping[str, Any],
    previous: Mapping[str, Any] | None = None,
    waivers: object = (),
    stated_now: StatedIntent | None = None,
) -> dict[str, Any]:
    result = audit(nodes, previous, waivers)
    unstated = {name for name, file in nodes.items() if _lacks_profile(file)}
    if not (unstated and any(finding["severity"] in ("error", "warning") for finding in result["findings"])):
        return result
    intents = {}
    for fabric in discover(nodes).fabrics:
        if running := _running(fabric):
            for name in unstated.intersection([*fabric.hosts, *fabric.switches]):
                intent = nodes[name]["intent"]
                devices = intent.get("devices") or fabric.values[DEVICES].get(name, [])
                intents[name] = (stated_now and stated_now(name)) or {**intent, "devices": devices, **running}
    if not intents:
        return result
    result = audit({**nodes, **{name: {**nodes[name], "intent": intents[name]} for name in intents}}, previous, waivers)
    led = {name: intent for name, intent in intents.items() if RUNNING in intent}
    by_defaults = {
        name for name, intent in led.items() if intent.get("profile") == nodes[name]["intent"].get("profile")
    }
    for finding in (finding for finding in result["findings"] if finding["rule"] != RULE):
        if not by_defaults.isdisjoint(finding["nodes"]):
            finding["fix"] = _AGAIN
        elif "window" in finding["fix"] and not led.keys().isdisjoint(finding["nodes"]):
            finding["fix"] = f"{_FIRST} {finding['fix']}"
    return result


def _lacks_profile(file: Any) -> bool:
    """Files of release 1.0 do not say whether a profile was given, so there the defaults count as none."""
    intent = file.get("intent")
    if not isinstance(intent, dict):
        return False
    return not intent.get("profile_given", intent.get("profile") != Profile().as_dict())


def _agrees(fabric: Described) -> bool:
    """One host is no agreement, and hosts that most of their switches contradict may all be wrong alike."""
    carrying = [name for name in fabric.switches if name in fabric.carrying]
    return len(fabric.carrying) > 1 and (not fabric.switches or 2 * len(carrying) >= len(fabric.switches))


def _running(fabric: Described) -> dict[str, Any]:
    """What to add to the intent of the fabric's nodes. Nothing unless it agrees on something else than the defaults."""
    if fabric.profile and _agrees(fabric):
        # The version and the MTU are judged as ever: v1 on every host is a fault, not a profile.
        profile = replace(fabric.profile, version=Profile.version, mtu=None)
        if replace(profile, tos=Profile.tos) != Profile():
            return {"profile": profile.as_dict(), RUNNING: f"{profile_text(profile)}, so the audit went by that"}
    elif not fabric.profile and len(fabric.hosts) > 1 and fabric.paused and Profile.priority not in fabric.paused:
        priorities = ", ".join(map(str, fabric.paused))
        return {
            RUNNING: f"PFC on priority {priorities}; its whole profile is unclear, so the audit went by the defaults"
        }
    return {}
