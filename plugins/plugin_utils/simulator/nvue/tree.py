"""Nested dictionaries, which is all that NVUE data is."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

Tree = dict[str, Any]
Keys = tuple[str, ...]


def clone(value: Any) -> Any:
    return {key: clone(child) for key, child in value.items()} if isinstance(value, dict) else value


def dig(tree: Any, *path: str, default: Any = None) -> Any:
    for key in path:
        if not isinstance(tree, dict) or key not in tree:
            return default
        tree = tree[key]
    return tree


def nest(path: Sequence[str], value: Any) -> Any:
    for key in reversed(path):
        value = {key: value}
    return value


def overlay(base: Tree, top: Tree) -> Tree:
    """A copy of base with top laid over it. None is a value like any other."""
    result: Tree = clone(base)
    for key, value in top.items():
        both = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = overlay(result[key], value) if both else clone(value)
    return result


def leaves(tree: Any, path: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """Every scalar and every empty object below the top."""
    if isinstance(tree, dict) and (tree or not path):
        for key, child in tree.items():
            yield from leaves(child, (*path, key))
    else:
        yield path, tree


def from_leaves(items: Iterable[tuple[Keys, Any]]) -> Tree:
    result: Tree = {}
    for path, value in items:
        parent = result
        for key in path[:-1]:
            parent = parent.setdefault(key, {})
        parent[path[-1]] = clone(value)
    return result


def difference(old: Tree, new: Tree) -> Tree:
    """The values of new that differ from old, with None for what is gone."""
    result: Tree = {key: None for key in old if key not in new}
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            if changed := difference(old[key], value):
                result[key] = changed
        elif key not in old or old[key] != value:
            result[key] = clone(value)
    return result


def select(tree: Tree, include: Sequence[str], omit: Sequence[str]) -> Tree:
    """Apply `include` and `omit` patterns such as /*/link/mtu."""

    def covers(pattern: str, path: Keys) -> bool:
        parts = [part for part in pattern.split("/") if part]
        return len(parts) <= len(path) and all(map(fnmatchcase, path, parts))

    return from_leaves(
        (path, value)
        for path, value in leaves(tree)
        if (not include or any(covers(pattern, path) for pattern in include))
        and not any(covers(pattern, path) for pattern in omit)
    )
