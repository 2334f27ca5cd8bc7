"""Majorities."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ..audit.names import fold


class Majority(NamedTuple):
    value: Any


def camps(votes: Mapping[str, Any]) -> list[tuple[Any, list[str]]]:
    """Each value with its voters, the largest camp first. The values need not be hashable."""
    voters = defaultdict(list)
    for name, value in votes.items():
        voters[repr(value)].append(name)
    return [(votes[names[0]], names) for names in sorted(voters.values(), key=len, reverse=True)]


def majority(votes: Mapping[str, Any]) -> Majority | None:
    """The value of more than half."""
    return next((Majority(value) for value, names in camps(votes) if 2 * len(names) > len(votes)), None)


def most(answers: Iterable[bool]) -> bool:
    given = list(answers)
    return 2 * sum(given) > len(given)


def tally(votes: Mapping[str, Any]) -> str:
    return "; ".join(f"{value} on {fold(names)}" for value, names in camps(votes))
