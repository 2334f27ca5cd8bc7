"""Range keys: `0-3,5`, `swp1-4,6`, `swp1-4,swp6`, `swp32s0-3`."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .errors import Refusal

LONGEST_RANGE = 4096


def expand(key: str) -> list[str]:
    names: list[str] = []
    prefix = ""
    for part in key.split(","):
        found = re.fullmatch(r"(.*?)([0-9]{1,9})(?:-([0-9]{1,9}))?", part)
        if not found:
            names.append(part)
            continue
        prefix = found[1] or prefix
        if found[3] is None:
            names.append(prefix + found[2])
            continue
        first, last = int(found[2]), int(found[3])
        if not 0 <= last - first < LONGEST_RANGE:
            raise Refusal(f"'{part}' is not a valid range")
        names.extend(f"{prefix}{number}" for number in range(first, last + 1))
    return names


def compress(names: Iterable[str]) -> str:
    numbers: dict[str, list[int]] = {}
    parts = []
    for name in sorted(names):
        if found := re.fullmatch(r"(.*?)(0|[1-9][0-9]*)", name):
            numbers.setdefault(found[1], []).append(int(found[2]))
        else:
            parts.append(name)
    for prefix, members in numbers.items():
        runs: list[list[int]] = []
        for number in sorted(members):
            if runs and runs[-1][1] == number - 1:
                runs[-1][1] = number
            else:
                runs.append([number, number])
        # Breakout ports repeat their prefix: a bare number after swp1s0 would be ambiguous.
        separator = "," + prefix if re.search("[0-9]", prefix) else ","
        parts.append(prefix + separator.join(str(low) if low == high else f"{low}-{high}" for low, high in runs))
    return ",".join(parts)
