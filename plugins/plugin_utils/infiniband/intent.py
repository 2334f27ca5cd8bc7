"""From the role's variables to each subnet manager's module options, and what must hold before any is written."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Callable

from ...module_utils._errors import InvalidInput
from ...module_utils._opensm.config_file import number
from ...module_utils._opensm.config_input import NAMED_OPTIONS
from ...module_utils._opensm.partitions_input import parse_partitions
from ...module_utils._opensm.subnet import intended_master
from ...module_utils._values import some, to_int
from ..audit.infiniband import checks
from ..audit.infiniband.subnets import Installation, Snapshot, SubnetView
from ..variables import Variables
from .members import Members

PARTITIONS, CONFIG, SERVICE = "opensm_partitions", "opensm_config", "opensm_service"


@dataclass
class Intent:
    # Each module's options, without the keys: those are read anew by the task that needs them.
    modules: dict[str, dict[str, Any]] = field(default_factory=dict)
    should_run: bool = True


def _given(variables: Variables, **names: str) -> dict[str, Any]:
    return {option: value for option, name in names.items() if (value := variables[name]) is not None}


def read_intent(variables: Variables, snapshot: Snapshot, members: Members) -> Intent:
    if not any(port["link_up"] and not port["virtual_function"] for port in snapshot["ports"]):
        if not variables["opensm_stop_without_port"]:
            raise InvalidInput(
                "it has no physical InfiniBand port with a link; check its cables, leave it out with roce_exclude, "
                "or set opensm_stop_without_port to stop and disable opensm there"
            )
        return Intent({SERVICE: {"state": "stopped_without_port"}}, should_run=False)
    if snapshot["build"] is None:
        raise InvalidInput("opensm is not installed; install it and infiniband-diags")

    start = variables["opensm_start"]
    intent = Intent(should_run=start or bool(snapshot["instances"]))
    config = _given(variables, options="opensm_options", **{option: f"opensm_{option}" for option in NAMED_OPTIONS})
    given = variables["opensm_partitions"]
    if given is not None:
        partitions = parse_partitions(members.resolve(given), snapshot["build"]["nvidia"])
        path = variables["opensm_partitions_file"] or config.get("options", {}).get("partition_config_file")
        intent.modules[PARTITIONS] = {"partitions": [item.as_dict() for item in partitions], "path": path}
        _require_use(path, config, snapshot)
    if config or variables["opensm_keys"]:
        intent.modules[CONFIG] = {**config, **_given(variables, path="opensm_config_file")}
    if start:
        intent.modules[SERVICE] = {"state": "started"}
    return intent


def _require_use(path: str | None, config: Mapping[str, Any], snapshot: Snapshot) -> None:
    used = [item["partitions_file"] for item in (*snapshot["instances"], snapshot["idle"]) if item]
    if path and path not in (*used, config.get("options", {}).get("partition_config_file")):
        raise InvalidInput(
            f"opensm reads {some(used)} and not {path}; correct opensm_partitions_file, or set partition_config_file "
            "in opensm_options"
        )


def _wanted_priority(installation: Installation, intent: Intent) -> int:
    config = intent.modules.get(CONFIG, {})
    given = config.get("priority", config.get("options", {}).get("sm_priority"))
    if given is None:
        return number(installation.options, "sm_priority")
    return to_int(given, f"{installation.node}: opensm_priority", 0, 15)


def future_master(view: SubnetView, intents: Mapping[str, Intent]) -> str | None:
    """The port GUID that wins the election once the intent holds."""
    priorities = {guid: view.managers[guid]["priority"] for guid in (*view.masters, *view.standbys)}
    for guid, installation in view.installations.items():
        if intents[installation.node].should_run:
            priorities[guid] = _wanted_priority(installation, intents[installation.node])
            if guid in view.masters:
                priorities[guid] = max(priorities[guid], number(installation.options, "master_sm_priority"))
    return intended_master(priorities) if priorities else None


def objections(
    view: SubnetView, intents: Mapping[str, Intent], variables_of: Callable[[str], Variables]
) -> Iterator[str]:
    """Why applying the intent to this subnet would be unsafe or could not succeed."""
    partitions = {node: intents[node].modules.get(PARTITIONS, {}).get("partitions") for node in view.nodes}
    first = view.nodes[0]
    others = [node for node in view.nodes if partitions[node] != partitions[first]]
    if others:
        yield f"opensm_partitions differs between {first} and {some(others)}, which share a subnet; set it once for all"
    elif partitions[first] is None:
        for hit in checks.partitions_differ(view):
            yield f"{checks.describe_hit(hit)}; set opensm_partitions, so that all get the same file"

    sm_keys = {_sm_key(node, variables_of(node)) for node in view.nodes}
    if len(sm_keys) > 1:
        yield f"sm_key in opensm_keys differs among {some(view.nodes)}, so each would be master; set it once for all"
    elif sm_keys == {None}:
        for hit in checks.two_masters(view):
            yield f"{checks.describe_hit(hit)}; give all one sm_key in opensm_keys"

    winner = future_master(view, intents)
    if winner and winner not in view.installations and partitions[first] is not None:
        yield (
            f"{view.label(winner)} wins the election and is not among these hosts, so these partitions would have no "
            "effect; raise opensm_priority above its priority, or stop it"
        )
    expected = variables_of(first)["opensm_master"]
    if winner and expected and (winner not in view.installations or view.node_of(winner) != expected):
        yield f"{view.label(winner)} wins the election, not {expected} as opensm_master says; correct opensm_priority"


def _sm_key(node: str, variables: Variables) -> int | None:
    given = variables["opensm_keys"].get("sm_key")
    try:
        return None if given is None else to_int(given, "sm_key", 0, 2**64 - 1)
    except InvalidInput:
        raise InvalidInput(f"{node}: sm_key in opensm_keys is not a 64-bit number; correct it") from None


def writing_turns(views: Sequence[SubnetView], intents: Mapping[str, Intent]) -> dict[str, list[str]]:
    """Who writes at each turn.

    Standbys get the partitions first, so that no failover can undo them. The future master gets its priority first,
    so that there is one handover at most. Two masters fight over the tables, so their keys come before all else.
    """
    masters = {view.node_of(guid) for view in views for guid in view.masters if guid in view.installations}
    winners = {view.node_of(future_master(view, intents)) for view in views}
    split = {node for view in views if len(view.masters) > 1 for node in view.nodes}
    return {
        "reunite": [node for node in intents if node in split],
        "partition_standbys": [node for node in intents if node not in masters],
        "partition_master": [node for node in intents if node in masters],
        "configure_master": [node for node in intents if node in winners],
        "configure_standbys": [node for node in intents if node not in winners],
    }
