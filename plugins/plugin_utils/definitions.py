"""How a variable is defined for a node, found without evaluating it."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from jinja2 import Environment, TemplateSyntaxError, nodes

from .variable_types import plain

# These hold every variable. What a template takes from `hostvars` depends on the node only through other names.
_NAMESPACES = ("hostvars", "vars")
# Through these a template can read variables that it does not name.
_INDIRECT = ("vars", "template", "ansible.builtin.vars", "ansible.builtin.template")


def definitions(raw: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The untemplated value of a variable, and of all that its templates mention, recursively."""
    found: dict[str, Any] = {}
    waiting = [name]
    while waiting:
        current = waiting.pop()
        if current in raw and current not in found and current not in _NAMESPACES:
            found[current] = plain(raw[current], _undecrypted)
            waiting += _mentions(found[current])
    return found


def definition_digest(raw: Mapping[str, Any], name: str) -> str:
    """Equal for nodes on which the variable can differ only by the moment of its evaluation."""
    return hashlib.sha256(json.dumps(definitions(raw, name), sort_keys=True).encode()).hexdigest()


def _undecrypted(value: object) -> str:
    return str(getattr(value, "_ciphertext", value))


def _mentions(value: object) -> Iterator[str]:
    if isinstance(value, (list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _mentions(item)
    elif isinstance(value, str) and ("{{" in value or "{%" in value):
        names = _names_in(value)
        yield from names
        if names.intersection(_INDIRECT):
            yield "inventory_hostname"


@cache
def _names_in(template: str) -> set[str]:
    try:
        tree = Environment().parse(template)
    except TemplateSyntaxError:
        # It may be valid under the site's Jinja extensions.
        return set(re.findall(r"[A-Za-z_]\w*", template))
    # A string may name a variable, as in lookup('vars', 'x').
    strings = {node.value for node in tree.find_all(nodes.Const) if isinstance(node.value, str)}
    return {node.name for node in tree.find_all(nodes.Name)} | strings
