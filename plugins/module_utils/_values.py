"""Values as people type them in YAML, INI files and surveys."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ._errors import InvalidInput

_TRUE = ("true", "yes", "on", "y", "1", "enable", "enabled")
_FALSE = ("false", "no", "off", "n", "0", "disable", "disabled")
_SECONDS_PER = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}


def clean(value: object) -> str:
    """Text without the space, line end or byte order mark that pasting brings along."""
    return str(value).strip("\ufeff \t\r\n\xa0")


def some(names: Iterable[str], most: int = 8) -> str:
    """A list for a message."""
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def to_int(value: object, name: str, low: int, high: int) -> int:
    """A whole number in a range, from 26, "26", 26.0 or "0x1a". A leading zero is not octal."""
    text = clean(value).lower()
    if re.fullmatch(r"[+-]?[0-9]{1,30}(\.0*)?", text):
        number = int(text.partition(".")[0])
    elif re.fullmatch(r"0x[0-9a-f]{1,30}", text):
        number = int(text, 16)
    else:
        raise InvalidInput(f"{name}: {value!r} is not a whole number; give one from {low} to {high}")
    if not low <= number <= high:
        raise InvalidInput(f"{name}: {number} is out of range; give a number from {low} to {high}")
    return number


def to_bool(value: object, name: str) -> bool:
    text = clean(value).lower()
    if text not in _TRUE + _FALSE:
        raise InvalidInput(f"{name}: {value!r} is neither true nor false; give one of those")
    return text in _TRUE


def to_choice(value: object, name: str, choices: Collection[str]) -> str:
    text = clean(value).lower()
    if text not in choices:
        raise InvalidInput(f"{name}: {value!r} is not known; give one of {', '.join(choices)}")
    return text


class Choices(list[str]):
    """An argument spec's `choices`, for an option that `to_choice` checks.

    Ansible's own check is left out: it would refuse a blank or a capital letter, and its error names no node.
    """

    def __contains__(self, value: object) -> bool:
        return True


def to_list(value: object) -> list[Any]:
    """A list from a list, one value, comma-separated text or nothing."""
    if value is None:
        return []
    if isinstance(value, (list, tuple)):
        return list(value)
    if isinstance(value, str):
        return [clean(item) for item in re.split(r"[,\n]", value) if clean(item)]
    return [value]


def to_seconds(value: object, name: str, low: int, high: int) -> int:
    """A duration from 90, "90s", "15m" or "2h"."""
    match = re.fullmatch(r"([0-9]{1,9}) ?(s|sec|m|min|h)?", clean(value).lower())
    if not match:
        raise InvalidInput(f"{name}: {value!r} is not a duration; give seconds, or a number with s, m or h")
    return to_int(int(match[1]) * _SECONDS_PER[match[2] or ""], f"{name} (seconds)", low, high)


def to_mapping(value: object, name: str, known: Collection[str]) -> dict[str, Any]:
    """A mapping whose keys are all known, so that a typing error cannot pass for a default."""
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise InvalidInput(f"{name}: {value!r} is not a mapping; give keys among {', '.join(known)}")
    for key in value:
        if key not in known:
            near = difflib.get_close_matches(str(key).lower(), list(known), 1)
            hint = f"did you mean {near[0]}?" if near else f"the keys are {', '.join(known)}"
            raise InvalidInput(f"{name}: unknown key {str(key)!r}; {hint}")
    return {str(key): item for key, item in value.items()}
