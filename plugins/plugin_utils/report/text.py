"""Text and lists from devices, made fit to show."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Callable, Generic, TypeVar

from ..audit.rule import ERROR, INFO, PASS, UNKNOWN, WARNING

Document = Mapping[str, Any]
_Item = TypeVar("_Item")

# Controls move a terminal's cursor and are illegal in XML; the rest reorder or hide the text around them.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)
_RANKS = {ERROR: 0, "fail": 0, WARNING: 1, UNKNOWN: 2, INFO: 3, "waived": 4, PASS: 5, "skipped": 6}


def printable(value: object) -> str:
    """With a visible escape for each character that would not show as itself. Line feeds and tabs stay."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def clip(value: object, most: int) -> str:
    """Cut in the middle, since names and messages often differ only at their end."""
    text = str(value)
    tail = (most - 3) // 2
    return text if len(text) <= most else f"{text[: most - 3 - tail]}...{text[-tail:]}"


def one_line(value: object, most: int) -> str:
    return clip(" ".join(printable(value).split()), most)


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def value_text(value: object) -> str:
    """Like YAML's flow style, without the outer braces."""
    if value is None:
        return "unset"
    if isinstance(value, str):
        return value or '""'
    if isinstance(value, Mapping) and value:
        return ", ".join(f"{key}: {_inner(item)}" for key, item in _runs(value))
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(_inner, value))}]"
    return json.dumps(value, default=str)


def _inner(value: object) -> str:
    return f"{{{value_text(value)}}}" if isinstance(value, Mapping) and value else value_text(value)


def _runs(mapping: Mapping[Any, Any]) -> Iterator[tuple[Any, Any]]:
    """Consecutive numbers with one value become a range, so that a DSCP map takes one line."""
    if not all(re.fullmatch("[0-9]{1,4}", str(key)) for key in mapping):
        yield from mapping.items()
        return
    numbered = enumerate(sorted(mapping, key=int))
    for shared, run in groupby(numbered, lambda entry: (int(entry[1]) - entry[0], mapping[entry[1]])):
        keys = [entry[1] for entry in run]
        yield f"{keys[0]}-{keys[-1]}" if len(keys) > 1 else keys[0], shared[1]


def rank(status: str) -> int:
    """The worst is the lowest. A status that is not known counts as unknown."""
    return _RANKS.get(status, _RANKS[UNKNOWN])


def worst_of(statuses: Iterable[str]) -> str:
    return min(statuses, key=rank, default=PASS)


def grouped(items: Iterable[_Item], key: Callable[[_Item], Hashable]) -> list[list[_Item]]:
    groups: dict[Hashable, list[_Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


@dataclass
class Capped(Generic[_Item]):
    """The start of a long list. Whoever shows it must say how many are left out."""

    shown: Sequence[_Item]
    more: int


def capped(items: Sequence[_Item], most: int) -> Capped[_Item]:
    return Capped(items[:most], max(0, len(items) - most))
