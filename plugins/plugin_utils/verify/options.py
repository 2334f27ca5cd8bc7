"""The role's variables, validated: what to prove, between whom, and how."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ...module_utils._errors import InvalidInput
from ...module_utils._probe.request import DEFAULT_LIMITS, Limits, parse_limits
from ...module_utils._values import clean, to_list, to_mapping
from ..inventory import known_names
from ..variable_table import WIRE
from ..variables import TABLE, Variables

# The run-wide variables that a proof reads, besides those that give its directory.
PROOF_VARIABLES = (
    *("roce_proof", "roce_exclude"),
    *(name for name in TABLE if name.startswith("roce_verify_") and name != "roce_verify_dir"),
)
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
    # The hosts to prove, or None for the whole batch.
    only: list[str] | None
    peers: list[str] | None
    min_gbps: float | None
    switch_counters: bool
    limits: Limits


def proof_directory(variables: Variables) -> Path:
    return Path(variables["roce_verify_dir"] or Path(variables["roce_evidence_dir"], "verify"))


def read_options(variables: Variables, hosts: Collection[str]) -> Options:
    limits = {key: variables[f"roce_verify_{key}"] for key in DEFAULT_LIMITS if f"roce_verify_{key}" in TABLE}
    options = Options(
        level=variables["roce_proof"],
        paths=variables["roce_verify_paths"] or TABLE["roce_verify_paths"].normal_default(),
        pairs=_pairs(variables["roce_verify_pairs"], hosts),
        only=_hosts(variables, "roce_verify_hosts", hosts) if variables.given("roce_verify_hosts") else None,
        peers=_hosts(variables, "roce_verify_peers", hosts) or None,
        min_gbps=variables["roce_verify_min_gbps"],
        switch_counters=variables["roce_verify_switch_counters"],
        limits=parse_limits({**DEFAULT_LIMITS, **limits}, "roce_verify_"),
    )
    if options.level == WIRE and options.limits.capture == "none":
        raise InvalidInput(
            "roce_verify_capture: none cannot give roce_proof: wire; capture, or set roce_proof: counters"
        )
    return options


def _hosts(variables: Variables, name: str, hosts: Collection[str]) -> list[str]:
    names = known_names(variables[name], hosts)
    for host in names:
        if host not in hosts:
            raise InvalidInput(f"{name}: {host!r} is not in the group roce_hosts; give inventory names from that group")
    return names


def parse_pair(value: object, name: str, hosts: Collection[str]) -> tuple[Choice, Choice]:
    if isinstance(value, Mapping):
        given = to_mapping(value, name, ("client", "server"))
        sides = [clean(given[key]) for key in ("client", "server") if key in given]
    else:
        sides = [side for item in to_list(value) for side in _sides(clean(item), hosts)]
    if len(sides) != 2:
        raise InvalidInput(f"{name}: {value!r} is not two hosts; {_PAIR_FORM}")
    first, second = (_choice(side, name, hosts) for side in sides)
    if first.host == second.host:
        raise InvalidInput(f"{name}: both ends are on {first.host}, so traffic may never leave it; name two hosts")
    return first, second


def _sides(text: str, hosts: Collection[str]) -> list[str]:
    """An inventory name stays whole, whatever it holds."""
    host, _colon, port = text.rpartition(":")
    if text in hosts or (host in hosts and not re.search(r"[,\s]", port)):
        return [text]
    return text.replace(",", " ").split()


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
    if items and all(isinstance(item, (str, int)) and len(_sides(clean(item), hosts)) == 1 for item in items):
        items = [items]
    return [parse_pair(item, "roce_verify_pairs", hosts) for item in items]
