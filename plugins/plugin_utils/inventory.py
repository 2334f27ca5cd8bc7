"""From a node's inventory variables to its kind and its modules' options."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Callable

from ..module_utils._change.store import parse_change_id
from ..module_utils._errors import InvalidInput
from ..module_utils._profile import Profile, parse_profile
from ..module_utils._values import to_bool, to_int, to_list

# A variable's templated value, or the default where it is undefined, null or blank, as an unanswered survey leaves it.
Variables = Callable[[str, Any], Any]

HOST = "host"
SWITCH = "switch"
SUBNET_MANAGER = "subnet_manager"
GROUPS = {HOST: "roce_hosts", SWITCH: "roce_switches", SUBNET_MANAGER: "ib_subnet_managers"}
PROFILE_MODULES = {HOST: "roce_host_profile", SWITCH: "nvue_roce_profile"}
# Settings that are also flat variables, since they are given for one run.
_RUN_CONSENTS = {HOST: ("allow_management_port", "allow_active_qps")}
_CONNECTION = ("transport", "host", "port", "username", "password", "token", "validate_certs", "ca_file", "timeout")


def kinds_of(group_names: Iterable[str]) -> list[str]:
    return [kind for kind, group in GROUPS.items() if group in group_names]


def flag(variables: Variables, name: str) -> bool:
    return to_bool(variables(name, False), name)


def profile_of(variables: Variables) -> Profile:
    return parse_profile(variables("roce_profile", None), variables("roce_profile_overrides", None))


def intent_of(variables: Variables) -> dict[str, Any]:
    expected = variables("roce_expected_ports", None)
    links = variables("roce_links", {})
    if not isinstance(links, Mapping):
        raise InvalidInput(f"roce_links: {links!r} is not a mapping; write it like {{eth1: 'leaf1:swp1'}}")
    address = variables("ansible_host", None)
    return {
        "profile": profile_of(variables).as_dict(),
        "devices": [str(name) for name in to_list(variables("roce_devices", None))],
        "expected_ports": None if expected is None else to_int(expected, "roce_expected_ports", 1, 4096),
        "links": {str(port): str(peer) for port, peer in links.items()},
        "aliases": [str(address)] if address else [],
    }


def uses_rest(variables: Variables) -> bool:
    return str(variables("roce_switch_transport", "cli")).lower() == "rest"


def connection_options(kind: str, node: str, variables: Variables) -> dict[str, Any]:
    """What a module needs to reach the node; only a switch needs anything."""
    if kind != SWITCH:
        return {}
    if not uses_rest(variables):
        return _given(node=node, transport=variables("roce_switch_transport", None))
    options = _given(**{name: variables(f"roce_switch_{name}", None) for name in _CONNECTION})
    return {"host": variables("ansible_host", node), **options, "transport": "rest", "node": node}


def journal_options(kind: str, node: str, variables: Variables) -> dict[str, Any]:
    elsewhere = variables("roce_journal_dir", None) if kind == SWITCH and uses_rest(variables) else None
    return {**connection_options(kind, node, variables), **_given(journal_dir=elsewhere)}


def settings_of(kind: str, variables: Variables) -> dict[str, Any]:
    name = f"roce_{kind}_settings"
    settings = variables(name, {})
    if not isinstance(settings, Mapping):
        raise InvalidInput(f"{name}: {settings!r} is not a mapping; give one, or leave it out")
    consents = (option for option in _RUN_CONSENTS.get(kind, ()) if flag(variables, f"roce_{option}"))
    return {**settings, **dict.fromkeys(consents, True)}


def commit_options(kind: str, variables: Variables) -> dict[str, Any]:
    """How a switch applies and saves, which confirming and undoing need too."""
    settings = settings_of(kind, variables) if kind == SWITCH else {}
    return {name: settings[name] for name in ("save", "accept_warnings", "apply_timeout") if name in settings}


def profile_options(kind: str, variables: Variables) -> dict[str, Any]:
    options = {"profile": profile_of(variables).as_dict(), "settings": settings_of(kind, variables)}
    if kind == HOST:
        intent = intent_of(variables)
        options.update(_given(devices=intent["devices"] or None, expected_ports=intent["expected_ports"]))
    return options


def change_option(variables: Variables) -> dict[str, Any]:
    value = variables("roce_change_id", None)
    return {} if value is None else {"change_id": parse_change_id(value, "roce_change_id")}


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
