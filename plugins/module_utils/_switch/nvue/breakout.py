"""Ports that a breakout has replaced with lanes, or disabled. They are left only in the configuration. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..._errors import InvalidInput
from ..._values import some
from .tree import Tree, branch, get


def broken_out(config: Tree) -> dict[str, int]:
    """Each such port with its number of lanes; 0 for a disabled one."""
    lanes = {}
    for port, interface in branch(config, "interface").items():
        # A key such as 4x, and in early releases a value such as 4x25G.
        breakout = get(interface, "link", "breakout")
        mode = str(next(iter(branch(breakout)), breakout))
        split = re.match(r"([2-8])x", mode)
        if split or mode == "disabled":
            lanes[port] = int(split[1]) if split else 0
    return lanes


def refuse_broken_out(config: Tree, ports: Iterable[str]) -> None:
    lanes = broken_out(config)
    problems = [
        f"{port} is broken out into {port}s0-{lanes[port] - 1}" if lanes[port] else f"{port} is disabled for a breakout"
        for port in ports
        if port in lanes
    ]
    if problems:
        raise InvalidInput(f"{some(problems, 4)}; name only the ports that exist. Nothing was changed")
