"""Many names as one range, and back."""

from __future__ import annotations

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ...module_utils._switch.model import natural

_NUMBER = re.compile(r"([0-9]{1,12})")
_RANGE = re.compile(r"(.*?)\[([0-9]{1,12}(?:[-:,][0-9]{1,12})*)\](.*)")


def ordered(names: Iterable[str]) -> list[str]:
    return sorted(set(names), key=lambda name: (natural(name), name))


def fold(names: Iterable[str]) -> str:
    """host1, host2, host3 and host7 as host[1-3,7], which is how Slurm and ClusterShell write them."""
    unique = ordered(names)
    if len(unique) < 2:
        return "".join(unique)
    families: dict[tuple[str, ...], list[list[str]]] = defaultdict(list)
    for name in unique:
        parts = _NUMBER.split(name)
        families[tuple(parts[::2])].append(parts)
    return ",".join(text for family in families.values() for text in _fold_family(family))


def _fold_family(family: list[list[str]]) -> Iterator[str]:
    """The names differ only in their numbers. The number that varies most becomes the range."""
    if len(family) == 1:
        yield "".join(family[0])
        return
    place = max(range(1, len(family[0]), 2), key=lambda index: (len({parts[index] for parts in family}), index))
    numbers: dict[tuple[str, str], list[str]] = defaultdict(list)
    for parts in family:
        numbers["".join(parts[:place]), "".join(parts[place + 1 :])].append(parts[place])
    for (head, tail), digits in numbers.items():
        yield f"{head}{digits[0]}{tail}" if len(digits) == 1 else f"{head}[{_spans(digits)}]{tail}"


def _spans(digits: list[str]) -> str:
    spans = [[digits[0], digits[0]]]
    for text in digits[1:]:
        if text == str(int(spans[-1][1]) + 1).zfill(len(spans[-1][0])):
            spans[-1][1] = text
        else:
            spans.append([text, text])
    return ",".join(first if first == last else f"{first}-{last}" for first, last in spans)


def split(text: str) -> list[str]:
    """The comma-separated patterns of a folded text."""
    return [item.strip() for item in re.split(r",(?![^\[]*\])", text) if item.strip()]


def matches(name: str, pattern: str) -> bool:
    """Whether a name is a pattern: itself, a glob, or a range as `fold` or an inventory writes it."""
    ranged = _RANGE.fullmatch(pattern)
    if name == pattern or not ranged:
        return name == pattern or fnmatch.fnmatchcase(name, pattern)
    spans = [re.split(r"[-:]", span) for span in ranged[2].split(",")]
    return any(
        any(int(span[0]) <= int(number[0]) <= int(span[-1]) and _padded_like(number[0], span[0]) for span in spans)
        and fnmatch.fnmatchcase(name[: number.start()], ranged[1])
        and matches(name[number.end() :], ranged[3])
        for number in _NUMBER.finditer(name)
    )


def _padded_like(digits: str, model: str) -> bool:
    return digits == str(int(digits)).zfill(len(model))
