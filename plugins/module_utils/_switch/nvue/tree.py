"""A configuration as a tree with single keys, and as the flat targets that plans and journals name.

A leaf is a scalar, a set of priorities held as a sorted list, or an empty object.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

from ..model import natural
from .ranges import expand

Tree = dict[str, Any]
Path = tuple[str, ...]


def target_of(path: Path) -> str:
    return "/".join(quote(part, safe="") for part in path)


def path_of(target: str) -> Path:
    return tuple(unquote(part) for part in target.split("/"))


def is_managed(path: Path) -> bool:
    """QoS, MTU, and the `type` that NVUE adds to an interface when it is first named."""
    if len(path) < 2 or path[0] not in ("qos", "interface"):
        return False
    return path[0] == "qos" or path[2:3] == ("qos",) or path[2:] in ((), ("type",), ("link",), ("link", "mtu"))


def get(tree: Any, *path: str) -> Any:
    for key in path:
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree


def branch(tree: Any, *path: str) -> Tree:
    """The object at a path; empty if there is none."""
    found = get(tree, *path)
    return found if isinstance(found, dict) else {}


def leaf(tree: Tree, path: Path) -> Any:
    found = get(tree, *path)
    return None if isinstance(found, dict) and found else found


def put(tree: Tree, path: Path, value: Any) -> None:
    for key in path[:-1]:
        if not isinstance(tree.get(key), dict):
            tree[key] = {}
        tree = tree[key]
    tree[path[-1]] = copy.deepcopy(value)


def remove(tree: Tree, path: Path) -> None:
    """Also removes the objects that this leaves empty."""
    parent = branch(tree, *path[:-1])
    if path[-1] in parent:
        del parent[path[-1]]
        if not parent and len(path) > 1:
            remove(tree, path[:-1])


def merge(tree: Tree, other: Mapping[str, Any]) -> Tree:
    for key, value in other.items():
        if isinstance(value, dict) and isinstance(tree.get(key), dict):
            merge(tree[key], value)
        else:
            tree[key] = copy.deepcopy(value)
    return tree


def leaves(tree: Mapping[str, Any], path: Path = ()) -> Iterator[tuple[Path, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, (*path, key))
        else:
            yield (*path, key), value


def managed_values(config: Tree) -> dict[str, Any]:
    values = {target_of(path): value for path, value in leaves(config) if is_managed(path)}
    return {target: values[target] for target in sorted(values, key=natural)}


def changed_paths(one: Tree, other: Tree) -> list[Path]:
    first, second = dict(leaves(one)), dict(leaves(other))
    changed = (path for path in {**first, **second} if first.get(path) != second.get(path))
    return sorted(changed, key=lambda path: (path[0] != "qos", path[1:2] != ("roce",), natural("/".join(path))))


def with_values(config: Tree, values: Mapping[str, Any]) -> Tree:
    """A copy with these targets set, or unset where the value is None."""
    result = copy.deepcopy(config)
    paths = {path_of(target): value for target, value in values.items()}
    for path, value in paths.items():
        if value is None and leaf(result, path) is not None:
            remove(result, path)
    for path, value in paths.items():
        if value is not None and not branch(result, *path):
            put(result, path, value)
    for name, interface in branch(result, "interface").items():
        # An interface that someone has configured further still needs its type.
        kind = get(config, "interface", name, "type")
        if kind and interface:
            interface.setdefault("type", kind)
    return result


def patch_between(old: Tree, new: Tree) -> Tree:
    """NVUE's merge patch, with null at the highest object that goes. No key is both set and unset."""
    return _patch(to_wire(old), to_wire(new))


def _patch(old: Tree, new: Tree) -> Tree:
    patch: Tree = {key: None for key in old if key not in new}
    for key, value in new.items():
        if value != old.get(key):
            both = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = _patch(old[key], value) if both else value
    return patch


def to_wire(value: Any) -> Any:
    if isinstance(value, list):
        return {str(member): {} for member in value}
    return {key: to_wire(item) for key, item in value.items()} if isinstance(value, dict) else value


def single_keys(reply: Mapping[str, Any], path: Path = ()) -> Tree:
    """Expand abbreviated keys, merging an interface that appears under several."""
    tree: Tree = {}
    for key, value in reply.items():
        numbers = path[:1] == ("qos",) and len(path) > 2 and re.fullmatch(r"[0-9,-]+", key)
        ports = path == ("interface",) or (path[:1] == ("interface",) and path[2:] == ("bond", "member"))
        inner = single_keys(value, (*path, key)) if isinstance(value, dict) else value
        for name in expand(key) if numbers or ports else [key]:
            if name in tree or numbers or ports:
                merge(tree, {name: inner})
            else:
                tree[name] = inner
    return tree


def from_wire(reply: Mapping[str, Any]) -> Tree:
    config = single_keys({key: value for key, value in reply.items() if key != "header" and value})
    for feature in ("pfc", "traffic-pool"):
        for profile in branch(config, "qos", feature).values():
            if branch(profile, "switch-priority"):
                profile["switch-priority"] = sorted(int(member) for member in profile["switch-priority"])
    return config
