"""The site's commands that take a batch of hosts out of service and put it back."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._errors import InvalidInput
from ...module_utils._values import some
from ..inventory import Variables

DRAIN = "roce_drain_command"
RESUME = "roce_resume_command"


def command(variables: Variables, hook: str) -> list[str]:
    value = variables(hook, [])
    try:
        return shlex.split(value) if isinstance(value, str) else [str(word) for word in value]
    except (ValueError, TypeError):
        raise InvalidInput(f"{hook}: {value!r} is not a command; give a list of words") from None


def of_host(variables: Variables) -> tuple[object, ...] | None:
    """Equal for hosts that can be drained together; None for a host without hooks."""
    commands = tuple(command(variables, DRAIN)), tuple(command(variables, RESUME))
    return (*commands, str(variables("roce_hook_host", ""))) if any(commands) else None


def argv(variables: Variables, hook: str, hosts: Sequence[str]) -> list[str]:
    """Empty when there is nothing to run."""
    words = command(variables, hook)
    return [*words, *hosts] if words and hosts else []


def failure(hook: str, hosts: Sequence[str], result: Mapping[str, Any] | None) -> str | None:
    """Only exit status 0 is a success: a hook whose machine was unreachable has none."""
    result = result or {}
    if result.get("rc") == 0 and not result.get("skipped"):
        return None
    words = str(result.get("stderr") or result.get("msg") or "it did not run")
    return f"{hook} failed for {some(hosts)}: {' '.join(words.split())[-300:]}"
