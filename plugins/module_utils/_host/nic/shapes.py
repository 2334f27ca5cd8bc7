"""Lists and maps, also in the forms that dcb, mlnx_qos and `ansible -a` lead people to type. Pure."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Mapping
from typing import Any

from ..._values import clean

_LONGEST_TEXT = 4096


def unquoted(value: object) -> object:
    """The list or mapping that text such as "[3]" or "{26: 3}" spells. Any other value stays as it is."""
    if isinstance(value, str) and clean(value).startswith(("[", "{")) and len(value) <= _LONGEST_TEXT:
        with contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return ast.literal_eval(clean(value))
    return value


def items_of(value: object) -> list[Any]:
    """From a list, one value, or text with commas or spaces."""
    value = unquoted(value)
    if isinstance(value, str):
        return re.findall(r"[^,\s]+", re.sub(r"\s*([:=])\s*", r"\1", clean(value)))
    return list(value) if isinstance(value, (list, tuple)) else [value]


def pairs_of(value: object, fields: tuple[str, ...] = ()) -> list[tuple[Any, Any]] | None:
    """From {26: 3}, "26:3 48:6", [[26, 3]], or a list of mappings that have the two `fields`. Otherwise None."""
    pairs = []
    for item in items_of(value):
        if isinstance(item, Mapping):
            named = fields and set(item) == set(fields)
            pairs += [(item[fields[0]], item[fields[1]])] if named else list(item.items())
            continue
        halves = re.split("[:=]", item) if isinstance(item, str) else item
        if not isinstance(halves, (list, tuple)) or len(halves) != 2:
            return None
        pairs.append((halves[0], halves[1]))
    return pairs
