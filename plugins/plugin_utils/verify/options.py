"""The role's variables, validated: what to prove, between whom, and how."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...module_utils._errors import InvalidInput
from ...module_utils._probe.request import CM, DEFAULT_LIMITS, GID, Limits, parse_limits
from ...module_utils._values import clean, to_bool, to_choice, to_list, to_mapping
from ..inventory import Variables

WIRE, TRAFFIC, READBACK = "wire", "traffic", "readback"
GID_V1 = "gid_v1"
PATHS = (GID, GID_V1, CM)

_PAIR_FORM = "write a pair like [host1, host2] or [host1:mlx5_0, host2:mlx5_0]"


class Choice(NamedTuple):
    """One side of a chosen pair. Without a port it stands for all of the host's."""

    host: str
    port: str | None


@dataclass(frozen=True)
class Options:
    level: str
    paths: list[str]
    pairs: list[tuple[Choice, Choice]]
    peers: list[str] | None
    min_gbps: float | None
    switch_counters: bool
    limits: Limits


def proof_level(variables: Variables) -> str:
    return to_choice(variables("roce_proof", WIRE), "roce_proof", (WIRE, TRAFFIC, READBACK))


def read_options(variables: Variables, hosts: Collection[str]) -> Options:
    limits = {name: variables(f"roce_verify_{name}", value) for name, value in DEFAULT_LIMITS.items()}
    paths = [to_choice(path, "roce_verify_paths", PATHS) for path in to_list(variables("roce_verify_paths", None))]
    peers = host_list(variables("roce_verify_peers", None), "roce_verify_peers", hosts)
    options = Options(
        level=proof_level(variables),
        paths=list(dict.fromkeys(paths)) or [GID, CM],
        pairs=_pairs(variables("roce_verify_pairs", None), hosts),
        peers=peers or None,
        min_gbps=_floor(variables("roce_verify_min_gbps", None)),
        switch_counters=to_bool(variables("roce_verify_switch_counters", True), "roce_verify_switch_counters"),
        limits=parse_limits({**limits, "lifetime": DEFAULT_LIMITS["lifetime"]}, "roce_verify_"),
    )
    if options.level == WIRE and options.limits.capture == "none":
        raise InvalidInput(
            "roce_verify_capture: none cannot give roce_proof: wire; capture, or set roce_proof: traffic"
        )
    return options


def host_list(value: object, name: str, hosts: Collection[str]) -> list[str]:
    names = [word for item in to_list(value) for word in clean(item).split()]
    for host in names:
        if host not in hosts:
            raise InvalidInput(f"{name}: {host!r} is not in the group roce_hosts; give inventory names from that group")
    return list(dict.fromkeys(names))


def parse_pair(value: object, name: str, hosts: Collection[str]) -> tuple[Choice, Choice]:
    if isinstance(value, Mapping):
        given = to_mapping(value, name, ("client", "server"))
        sides = [clean(given[key]) for key in ("client", "server") if key in given]
    else:
        sides = [word for item in to_list(value) for word in clean(item).split()]
    if len(sides) != 2:
        raise InvalidInput(f"{name}: {value!r} is not two hosts; {_PAIR_FORM}")
    first, second = (_choice(side, name, hosts) for side in sides)
    if first.host == second.host:
        raise InvalidInput(f"{name}: both ends are on {first.host}, so traffic may never leave it; name two hosts")
    return first, second


def _choice(text: str, name: str, hosts: Collection[str]) -> Choice:
    if text in hosts:
        return Choice(text, None)
    host, colon, port = text.rpartition(":")
    if not (colon and port and host in hosts):
        raise InvalidInput(f"{name}: {host or text!r} is not in the group roce_hosts; {_PAIR_FORM}")
    return Choice(host, port)


def _pairs(value: Any, hosts: Collection[str]) -> list[tuple[Choice, Choice]]:
    items: Sequence[Any] = to_list(value)
    # "host1,host2" and [host1, host2] can only mean one pair.
    if items and all(isinstance(item, str) and len(to_list(item)) == len(item.split()) == 1 for item in items):
        items = [items]
    return [parse_pair(item, "roce_verify_pairs", hosts) for item in items]


def _floor(value: object) -> float | None:
    if value is None:
        return None
    try:
        floor = float(clean(value))
    except ValueError:
        floor = math.nan
    if not 0 <= floor <= 10000:
        raise InvalidInput(f"roce_verify_min_gbps: {value!r} is not a bandwidth; give Gb/s from 0 to 10000, such as 90")
    return floor
