"""Write, then read back: the part that applying, undoing and boot share."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .._errors import FabricError, Unsupported, describe
from .node import Node
from .setting import Key

# A side effect or an ordering rule can undo or block a write; more passes than this means the values fight.
PASSES = 3


def show(value: Any, limit: int = 200) -> str:
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    return text if len(text) <= limit else text[: limit - 3] + "..."


def batches(node: Node, keys: Iterable[Key]) -> Iterator[list[Key]]:
    """One key at a time, except for runs of an atomic setting."""
    batch: list[Key] = []
    for key in keys:
        if batch and not (key.setting == batch[0].setting and node.settings(key.setting).atomic):
            yield batch
            batch = []
        batch.append(key)
    if batch:
        yield batch


def write_and_verify(node: Node, values: Mapping[Key, Any]) -> None:
    """Write one batch. Raises unless every value then reads back."""
    first = next(iter(values))
    setting = node.settings(first.setting)
    try:
        setting.write_all({key.target: value for key, value in values.items()})
    except (FabricError, OSError) as error:
        what = f"{first} to {show(values[first])}" if len(values) == 1 else f"{len(values)} {first.setting} values"
        raise FabricError(f"setting {what} failed: {describe(error)}", **getattr(error, "details", {})) from error

    def arrived() -> bool:
        return all(node.has(key, value) for key, value in values.items())

    if not node.system.wait_until(arrived, setting.settle_seconds):
        for key, value in values.items():
            found = node.read(key)
            if not node.same(key, found, value):
                raise FabricError(f"{key} accepted {show(value)} but reads back {show(found)}")


def bystanders(node: Node, key: Key, before: Any, after: Any) -> dict[Key, Any]:
    """The current values of what a write may change besides its own."""
    values = {}
    for other in node.settings(key.setting).side_effects(key.target, before, after):
        with contextlib.suppress(Unsupported):
            values[other] = node.read(other)
    return values


def converge(node: Node, goals: Mapping[Key, Any]) -> dict[Key, str]:
    """Bring each value to its goal, in order, carrying on past failures. Gives the reason for each that is not there.

    Nothing is journalled, so this is only for values that a journal or the persisted intent already holds.
    """
    reasons: dict[Key, str] = {}

    def differs(key: Key) -> bool:
        try:
            return not node.has(key, goals[key])
        except Exception as error:
            reasons[key] = describe(error)
            return True

    wrong: list[Key] = []
    for _attempt in range(PASSES):
        for batch in batches(node, goals):
            values = {key: goals[key] for key in batch if differs(key)}
            try:
                if values:
                    write_and_verify(node, values)
            except Exception as error:
                reasons.update(dict.fromkeys(values, describe(error)))
        previous, wrong = wrong, [key for key in goals if differs(key)]
        if not wrong or wrong == previous:
            break
    return {key: reasons.get(key, "writing another value keeps changing it") for key in wrong}
