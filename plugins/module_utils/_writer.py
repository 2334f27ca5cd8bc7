"""The options that writers and rollback modules share. doc_fragments/change.py documents them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ._change.apply import Options
from ._change.claim import parse_claim
from ._change.lifecycle import confirm_change, describe_changes, open_change
from ._change.node import Node
from ._change.store import parse_change_id
from ._errors import InvalidInput
from ._values import to_seconds

MAX_CONFIRM_SECONDS = 24 * 3600
Spec = dict[str, dict[str, Any]]

JOURNAL_SPEC: Spec = {"journal_dir": {"type": "path"}}
_CLAIM_SPEC: Spec = {"claim": {"type": "dict"}}
_OPENING_SPEC: Spec = {**_CLAIM_SPEC, "allow_incomplete_rollback": {"type": "bool", "default": False}}
WRITER_SPEC: Spec = {
    **JOURNAL_SPEC,
    **_OPENING_SPEC,
    "change_id": {"type": "str"},
    "confirm_timeout": {"type": "raw"},
    "allow_disruption": {"type": "bool", "default": False},
    "allow_irreversible": {"type": "bool", "default": False},
}
ROLLBACK_SPEC: Spec = {
    **JOURNAL_SPEC,
    **_CLAIM_SPEC,
    "change_id": {"type": "str"},
    "records": {"type": "list", "elements": "dict"},
    "force": {"type": "bool", "default": False},
    "allow_disruption": {"type": "bool", "default": False},
    "missing_ok": {"type": "bool", "default": False},
}
CHANGE_SPEC: Spec = {
    **JOURNAL_SPEC,
    **_OPENING_SPEC,
    "change_id": {"type": "str", "required": True},
    "state": {"type": "str", "required": True, "choices": ["open", "confirmed"]},
    "confirm_timeout": {"type": "raw"},
}
CHANGE_INFO_SPEC: Spec = {**JOURNAL_SPEC, "change_id": {"type": "str"}}


def _change_id(params: Mapping[str, Any]) -> str | None:
    return None if params["change_id"] is None else parse_change_id(params["change_id"])


def parse_confirm_timeout(params: Mapping[str, Any]) -> int | None:
    if params["confirm_timeout"] is None:
        return None
    if params["change_id"] is None:
        raise InvalidInput("confirm_timeout needs a change_id, under which to confirm the change later; give one")
    return to_seconds(params["confirm_timeout"], "confirm_timeout", 1, MAX_CONFIRM_SECONDS)


def writer_options(params: Mapping[str, Any], check_mode: bool) -> Options:
    if params["claim"] is not None and params["change_id"] is None:
        raise InvalidInput("claim needs the change_id that the run has opened; give it")
    return Options(
        change_id=_change_id(params),
        confirm_timeout=parse_confirm_timeout(params),
        allow_disruption=params["allow_disruption"],
        allow_irreversible=params["allow_irreversible"],
        check_mode=check_mode,
        allow_incomplete_rollback=params["allow_incomplete_rollback"],
        claim=parse_claim(params["claim"]),
    )


def run_rollback(node: Node, params: Mapping[str, Any], check_mode: bool, check_node: bool = True) -> dict[str, Any]:
    # Imported on demand: a module compiles whatever it imports on every run.
    from ._change.rollback import Undone, UndoOptions, rollback_change, rollback_records

    options = UndoOptions(params["force"], params["allow_disruption"], check_mode, claim=parse_claim(params["claim"]))
    change_id = _change_id(params)
    if (change_id is None) == (params["records"] is None):
        raise InvalidInput("give either change_id or records")
    if change_id is None:
        return rollback_records(node, params["records"], options, check_node).as_result()
    if params["missing_ok"] and node.store.find(change_id) is None:
        return Undone().as_result()
    return rollback_change(node, change_id, options).as_result()


def run_change(node: Node, params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    change_id, claim = parse_change_id(params["change_id"]), parse_claim(params["claim"])
    if params["state"] == "open":
        timeout = parse_confirm_timeout(params)
        changed = open_change(node, change_id, timeout, check_mode, claim, params["allow_incomplete_rollback"])
    else:
        changed = confirm_change(node, change_id, check_mode, claim)
    return {"changed": changed, "change": describe_changes(node, change_id)["change"]}


def run_change_info(node: Node, params: Mapping[str, Any]) -> dict[str, Any]:
    return {"changed": False, **describe_changes(node, _change_id(params))}
