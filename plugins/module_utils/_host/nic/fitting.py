"""Wishes that depend on what a port's other settings will be once a plan has run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._errors import InvalidInput, Unsupported
from .classes import Ets, Value, fixed_class_count, overlay, rate_limited_classes
from .drivers.base import QUEUE_MARKS
from .fixed_classes import own_classes, spread
from .netdev import Netdev


def fit_scheduler(nic: Netdev, wish: Any, trusts_dscp: bool, current: Value) -> Value:
    """A wish that is a function of the present value leaves the numbers of the classes to us."""
    count = fixed_class_count(nic) if trusts_dscp else None
    if callable(wish):
        value = Ets(nic.system).resolve(nic.name, wish(current), current)
        if crossing := limit_crossed(nic, current, value):
            raise Unsupported(f"{crossing}; remove the limit, or state ets.prio_tc")
        return spread(value, count) if count else value
    if not count:
        return dict(wish)
    value = overlay(spread(current, count), wish)
    if value["prio_tc"] != own_classes(count):
        raise InvalidInput(
            f"ets.prio_tc: under DSCP trust {nic} keeps the map {own_classes(count)}, and would ignore "
            f"{value['prio_tc']}; give that map, or leave prio_tc out"
        )
    # A share that was not stated lapses when its class stops being ets.
    unstated = zip(wish.get("bandwidth") or [None] * 8, value["tsa"], value["bandwidth"])
    return {**value, "bandwidth": [0 if given is None and tsa != "ets" else share for given, tsa, share in unstated]}


def limit_crossed(nic: Netdev, before: Value, after: Value) -> str | None:
    """A limit stays with its class, so a priority that moves loses its own or meets another's."""
    moves = [(priority, *pair) for priority, pair in enumerate(zip(before["prio_tc"], after["prio_tc"]))]
    moves = [move for move in moves if move[1] != move[2]]
    for number in rate_limited_classes(nic) if moves else ():
        for priority, old, new in moves:
            if number in (old, new):
                way = "into" if number == new else "out of"
                return f"class {number} of {nic.name} has a rate limit, and this ETS moves priority {priority} {way} it"
    return None


def why_mark_is_refused(nic: Netdev, parameter: str, wanted: int, ets: Value, table: Mapping[str, Any]) -> str | None:
    """For firmware that follows ETS, given the scheduler and the DSCP map that the port will have."""
    of_queue = QUEUE_MARKS[parameter]
    priority, number = nic.driver.queue_priorities(ets).get(of_queue), nic.driver.queue_classes[of_queue]
    if parameter == of_queue:
        advice = f"put priority {wanted} alone in class {number}"
        return None if wanted == priority else f"the firmware of {nic} takes {parameter} from ETS; {advice}"
    if priority is not None and table.get(str(wanted)) == priority:
        return None
    return f"the firmware of {nic} takes {parameter} only from DCB; map DSCP {wanted} to the priority in class {number}"
