"""Translate between patches and the CLI's two notations: `nv set` words, and lists of set and unset items."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from typing import Any

from . import ranges, yaml_text
from .errors import Refusal
from .model import Node, model
from .patching import compressed, expanded
from .tree import Tree, from_leaves, leaves


def words_to_patch(verb: str, words: Sequence[str], minor: int) -> Tree:
    if not words:
        raise Refusal(f"Incomplete command: nv {verb} needs a path")
    patch: Tree = _parse(model(minor), list(words), verb == "unset")
    return patch


def _parse(node: Node, words: list[str], unset: bool) -> Any:
    if node.value and node.is_scalar:
        if unset and len(words) <= 1:
            return None
        if len(words) != 1:
            raise Refusal(f"Invalid Command: expected one value, got {words}")
        is_number = node.value.kind == "integer" and re.fullmatch("-?[0-9]{1,30}", words[0])
        return int(words[0]) if is_number else words[0]
    if not words:
        return None if unset else {}
    patch = {}
    for key in ranges.expand(words[0]) if node.takes_ranges else words[:1]:
        child = node.child(key)
        if child is None:
            raise Refusal(f"Invalid Command: {key!r} is not one of {sorted(node.children)}")
        patch[key] = _parse(child, words[1:], unset)
    return patch


def file_to_patches(text: str, minor: int) -> list[Tree]:
    """The patches of a file, in the order in which the release applies them, whatever the file's own."""
    found: dict[str, list[Tree]] = {"set": [], "unset": []}
    if re.search(r"^nv (un)?set ", text, re.MULTILINE):
        if minor < 13:
            raise Refusal("Failed to parse YAML: this release does not read files of commands")
        for line in text.splitlines():
            try:
                words = shlex.split(line, comments=True)
            except ValueError as error:
                raise Refusal(f"Invalid Command: {line}: {error}") from None
            if words and words[:2] not in (["nv", "set"], ["nv", "unset"]):
                raise Refusal(f"Invalid Command: {line}")
            if words:
                found[words[1]].append(words_to_patch(words[1], words[2:], minor))
    else:
        items = yaml_text.load(text)
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise Refusal("The file must hold a list of 'set' and 'unset' items")
        for verb, body in (pair for item in items for pair in item.items() if pair[0] != "header"):
            if verb not in found or not isinstance(body, dict):
                raise Refusal(f"{verb!r} is not a 'set' or 'unset' item holding an object")
            patch = expanded(model(minor), body)
            found[verb].append(patch if verb == "set" else from_leaves((path, None) for path, _value in leaves(patch)))
    return found["unset"] + found["set"] if minor >= 16 else found["set"] + found["unset"]


def patch_to_items(patch: Tree, minor: int, expand: bool) -> list[Tree]:
    parts = {
        "unset": from_leaves(leaf for leaf in leaves(patch) if leaf[1] is None),
        "set": from_leaves(leaf for leaf in leaves(patch) if leaf[1] is not None),
    }
    return [{verb: part if expand else compressed(model(minor), part)} for verb, part in parts.items() if part]


def items_to_commands(items: list[Tree]) -> str:
    return "".join(
        shlex.join(["nv", verb, *path, *([] if value in (None, {}) else [str(value)])]) + "\n"
        for item in items
        for verb in ("unset", "set")
        for path, value in leaves(item.get(verb, {}))
    )
