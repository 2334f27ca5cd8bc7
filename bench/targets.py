"""How a benchmark states its result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Target(NamedTuple):
    text: str
    met: bool


def at_most(label: str, value: float, limit: float) -> Target:
    return Target(f"{label}: {value:.2f}, target at most {limit:g}", value <= limit)


def conclude(targets: Sequence[tuple[str, bool]]) -> int:
    """Gives the exit status."""
    for text, met in targets:
        print(f"{'met   ' if met else 'MISSED'} {text}")
    return 0 if all(met for _text, met in targets) else 1
