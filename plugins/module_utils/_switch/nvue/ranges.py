"""NVUE's abbreviated keys: `0-3,5`, `swp1-4,6`, `swp32s0-3`."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..._errors import InvalidInput
from ..._values import clean, some, to_int, to_list
from ..model import natural

MAX_NAMES = 8192
_SPAN = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")
_INTERFACE = re.compile(r"[A-Za-z][A-Za-z0-9_.-]{0,31}")


def expand(key: str) -> list[str]:
    """The single keys that one stands for. A span that runs backwards or is too wide is part of a name."""
    names: list[str] = []
    for item in (part.strip() for part in key.split(",")):
        if names and item[:1].isdigit():
            # `swp1-4,6` and `swp1s0-1,2s0-1` leave out what the previous name begins with.
            left_out = r"[0-9]+$" if re.fullmatch(r"[0-9-]+", item) else r"[0-9].*$"
            item = re.sub(left_out, "", names[-1]) + item
        names += _expand_spans(item, MAX_NAMES - len(names))
    return names


def _expand_spans(item: str, room: int) -> list[str]:
    span = _SPAN.search(item)
    count = int(span[2]) - int(span[1]) + 1 if span else 0
    if not span or not 0 < count <= room:
        return [item]
    tails = _expand_spans(item[span.end() :], room // count)
    width = len(span[1]) if span[1].startswith("0") else 0
    numbers = range(int(span[1]), int(span[2]) + 1)
    return [f"{item[: span.start()]}{str(number).zfill(width)}{tail}" for number in numbers for tail in tails]


def parse_interfaces(value: object, name: str) -> list[str]:
    text = ",".join(clean(item) for item in to_list(value))
    # `swp1-swp4` is not NVUE's spelling, but people type it.
    text = re.sub(r"\b([A-Za-z]+(?:[0-9]+s)?)([0-9]+)-\1([0-9]+)\b", r"\1\2-\3", text)
    names = expand(text)
    for item in names:
        if _SPAN.search(item) or not _INTERFACE.fullmatch(item):
            raise InvalidInput(
                f"{name}: {value!r} is not an interface or a rising range of at most {MAX_NAMES}; "
                "write it like swp1, swp1-32 or swp32s0-3"
            )
    return list(dict.fromkeys(names))


def parse_numbers(value: object, name: str, high: int) -> list[int]:
    """Sorted numbers from 3, [3, 4] or "0-2,5"."""
    numbers: set[int] = set()
    for item in (part for entry in to_list(value) for part in to_list(entry)):
        span = _SPAN.fullmatch(clean(item).replace(" ", ""))
        first, last = (to_int(end, name, 0, high) for end in (span.groups() if span else (item, item)))
        if first > last:
            raise InvalidInput(f"{name}: {item!r} runs backwards; write {last}-{first}")
        numbers.update(range(first, last + 1))
    if not numbers:
        raise InvalidInput(f"{name}: give at least one number from 0 to {high}")
    return sorted(numbers)


def listed(names: Iterable[str], limit: int = 6) -> str:
    return some(sorted(set(names), key=natural), limit)
