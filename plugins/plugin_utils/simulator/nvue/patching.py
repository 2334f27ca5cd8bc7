"""Validate a patch against a release's model and merge it; expand and compress range keys."""

from __future__ import annotations

import json
import re
from typing import Any

from . import ranges
from .errors import Refusal
from .model import Node, model, roce_switch
from .tree import Keys, Tree, clone, dig, from_leaves, leaves, overlay

TYPE_BY_PREFIX = {"swp": "swp", "eth": "eth", "lo": "loopback", "vlan": "svi", "peerlink": "peerlink", "bond": "bond"}


def patched(config: Tree, patch: Any, minor: int) -> Tree:
    """The configuration after a patch, in which None removes a key."""
    _validate(model(minor), patch, ())
    result: Tree = clone(config)
    _merge(model(minor), result, patch)
    _infer(result, patch, minor)
    return result


def _validate(node: Node, value: Any, path: Keys) -> None:
    def refuse(complaint: str) -> Refusal:
        return Refusal(f"Error at {'.'.join(path) or 'the root'}: {complaint}", location="#/" + "/".join(path))

    if value is None and path:
        return
    if node.value and node.is_scalar:
        if complaint := node.value.complaint(value):
            raise refuse(complaint)
        return
    if not isinstance(value, dict):
        raise refuse(f"{value!r} is not of type 'object'")
    for key, below in value.items():
        child = node.child(key)
        if child is None and node.placeholder:
            raise refuse(f"{key!r} is not a valid {node.placeholder} key")
        if child is None:
            raise refuse(f"Unevaluated properties are not allowed ({key!r} was unexpected)")
        _validate(child, below, (*path, key))


def _merge(node: Node, config: Tree, patch: Tree) -> None:
    for key, value in patch.items():
        child = node.children[node.placeholder or key]
        if value is None:
            config.pop(key, None)
        elif child.is_scalar:
            config[key] = value
        elif key in config or not _only_removes(value):
            _merge(child, config.setdefault(key, {}), value)
            # An emptied profile or table row stays until it is removed by name; so does a set sent empty.
            stays = node.placeholder or (key == "switch-priority" and not value)
            if not config[key] and not stays:
                del config[key]


def _only_removes(patch: Tree) -> bool:
    return bool(patch) and all(value is None for _path, value in leaves(patch))


def _infer(config: Tree, patch: Tree, minor: int) -> None:
    for name, settings in config.get("interface", {}).items():
        kind = "sub" if "." in name else TYPE_BY_PREFIX.get(re.split("[0-9]", name)[0])
        kind = kind or ("bond" if "bond" in settings else None)
        if kind:
            settings.setdefault("type", kind)
    roce = dig(patch, "qos", "roce")
    key, on, _off = roce_switch(minor)
    if roce is not None and key not in roce and not _only_removes(roce):
        settings = config.setdefault("qos", {}).setdefault("roce", {})
        # Bare `nv set qos roce` always turns it on; a mode alone does not override an explicit off.
        settings[key] = settings.get(key, on) if roce else on


def expanded(node: Node | None, value: Any) -> Any:
    """Single, string keys throughout. What the model does not know is left for validation to refuse."""
    if not isinstance(value, dict):
        return value
    result: Tree = {}
    for written, below in value.items():
        for key in ranges.expand(str(written)) if node and node.takes_ranges else [str(written)]:
            child = expanded(node and node.child(key), below)
            both = isinstance(child, dict) and isinstance(result.get(key), dict)
            result[key] = overlay(result[key], child) if both else child
    return result


def compressed(node: Node | None, value: Any) -> Any:
    """Group keys setting by setting, so that one port can appear under several range keys."""
    if node is None or not isinstance(value, dict):
        return value
    children = {key: compressed(node.child(key), below) for key, below in value.items()}
    if not node.takes_ranges:
        return children
    holders: dict[tuple[Keys, str], list[str]] = {}
    for (key, *path), leaf in leaves(children):
        holders.setdefault((tuple(path), json.dumps(leaf)), []).append(key)
    return from_leaves(((ranges.compress(keys), *path), json.loads(leaf)) for (path, leaf), keys in holders.items())
