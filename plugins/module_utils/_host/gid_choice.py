"""Choosing the one right entry of a GID table. Pure."""

from __future__ import annotations

import fnmatch
import ipaddress
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Callable, NamedTuple, Union

from .._errors import FabricError, InvalidInput
from .._profile import parse_subnet, parse_version
from .._values import clean, to_int, to_list

_Address = Union[ipaddress.IPv4Address, ipaddress.IPv6Address]
_FAMILIES = {
    **dict.fromkeys(("4", "v4", "ipv4", "inet", "af_inet"), 4),
    **dict.fromkeys(("6", "v6", "ipv6", "inet6", "af_inet6"), 6),
}


class _Candidate(NamedTuple):
    entry: Mapping[str, Any]
    address: _Address

    @property
    def infiniband(self) -> bool:
        return self.entry.get("link_layer") == "InfiniBand"

    @property
    def rank(self) -> int:
        """Routable first. Then 169.254/16, which someone configured; then fe80::, which every port has."""
        return 0 if not self.address.is_link_local else 1 if self.address.version == 4 else 2

    @property
    def identity(self) -> tuple[object, ...]:
        # A VLAN repeats its parent's link-local address.
        netdev = None if self.rank == 2 else self.entry.get("netdev")
        return self.entry.get("device"), str(self.entry.get("port")), self.address, netdev

    def __str__(self) -> str:
        entry = self.entry
        kind = (
            "InfiniBand" if self.infiniband else f"v{entry.get('version') or '?'}, {entry.get('netdev') or 'no netdev'}"
        )
        return f"{entry.get('device')}/{entry.get('port')} index {entry['index']}: {self.address} ({kind})"


def choose_gid(
    gids: object,
    device: object = None,
    port: object = None,
    netdev: object = None,
    subnet: object = None,
    family: object = None,
    version: object = 2,
) -> Mapping[str, Any]:
    """Raises if no entry fits, or if several addresses do. It never falls back to index 0."""
    tests = _tests(device, port, netdev, subnet, family, version)
    candidates = _candidates(gids)
    if not candidates:
        raise FabricError(
            "no usable GID: the table is empty. The host has no RDMA device, or none of the adapter's netdevs is in "
            "this network namespace: a container needs a macvlan or a VF of the adapter"
        )
    for wish, fits in tests:
        fitting = [candidate for candidate in candidates if fits(candidate)]
        if not fitting:
            raise FabricError(f"no usable GID: none {wish}. The nearest are {_listing(candidates)}")
        candidates = fitting
    rank = min(candidate.rank for candidate in candidates)
    best = sorted((item for item in candidates if item.rank == rank), key=_preference)
    distinct = list({item.identity: item for item in reversed(best)}.values())[::-1]
    if len(distinct) > 1:
        raise FabricError(f"several addresses fit: {_listing(distinct)}. Tell them apart with {_differences(distinct)}")
    return best[0].entry


def _preference(candidate: _Candidate) -> tuple[bool, int]:
    return str(candidate.entry.get("version")) != "2", to_int(candidate.entry["index"], "index", 0, 65535)


def _tests(
    device: object, port: object, netdev: object, subnet: object, family: object, version: object
) -> list[tuple[str, Callable[[_Candidate], bool]]]:
    """What an entry must meet, each with the words for when none does."""
    tests: list[tuple[str, Callable[[_Candidate], bool]]] = []
    if _given(device):
        hint = "in a container, the device needs a macvlan or a VF"
        tests.append((f"is on device {clean(device)} ({hint})", lambda item: _on_device(item, device)))
    if _given(port):
        number = to_int(port, "port", 1, 65535)
        tests.append((f"is on port {number}", lambda item: str(item.entry.get("port")) == str(number)))
    if _given(netdev):
        tests.append((f"is on netdev {clean(netdev)}", lambda item: _named(item.entry.get("netdev"), netdev)))
    if _given(version) and clean(version).lower() != "any":
        wanted = str(parse_version(version))
        tests.append(("is a RoCE entry (for InfiniBand give version='any')", lambda item: not item.infiniband))
        tests.append((f"is RoCE v{wanted}", lambda item: str(item.entry.get("version")) == wanted))
    tests.append(
        (
            "is bound to a netdev that is visible here (a container needs a macvlan or a VF of the adapter)",
            lambda item: item.infiniband or bool(item.entry.get("netdev")),
        )
    )
    if _given(family):
        if clean(family).lower() not in _FAMILIES:
            raise InvalidInput(f"family: {family!r} is not known; give ipv4 or ipv6")
        ip_version = _FAMILIES[clean(family).lower()]
        tests.append((f"has an IPv{ip_version} address", lambda item: item.address.version == ip_version))
    networks = [ipaddress.ip_network(parse_subnet(item)) for item in to_list(subnet)]
    if networks:
        wish = f"has an address in {', '.join(map(str, networks))}"
        tests.append((wish, lambda item: any(item.address in network for network in networks)))
    return tests


def _given(value: object) -> bool:
    return value is not None and clean(value) != ""


def _named(name: object, patterns: object) -> bool:
    return any(fnmatch.fnmatchcase(str(name or ""), clean(pattern)) for pattern in to_list(patterns))


def _on_device(candidate: _Candidate, patterns: object) -> bool:
    """Also by the forms that `rdma link` and NCCL_IB_HCA use: mlx5_0/1 and mlx5_0:1."""
    device, port = candidate.entry.get("device"), candidate.entry.get("port")
    return any(
        _named(f"{device}/{port}" if re.search("[/:]", pattern) else device, pattern.replace(":", "/"))
        for pattern in map(clean, to_list(patterns))
    )


def _candidates(gids: object) -> list[_Candidate]:
    if isinstance(gids, (str, bytes, Mapping)) or not isinstance(gids, Iterable):
        raise InvalidInput("the input is not a list of GIDs; pass ansible_facts.roce_gids, from roce_gid_facts")
    candidates = []
    for position, entry in enumerate(gids):
        if not isinstance(entry, Mapping) or "index" not in entry:
            raise InvalidInput(f"item {position} is not a GID entry; pass ansible_facts.roce_gids, from roce_gid_facts")
        text = entry.get("address") or entry.get("gid")
        try:
            address = ipaddress.ip_address(clean(text))
        except ValueError:
            raise InvalidInput(f"item {position} has the address {text!r}, which is not an IP address") from None
        if not address.is_unspecified:
            candidates.append(_Candidate(entry, getattr(address, "ipv4_mapped", None) or address))
    return candidates


def _listing(candidates: Sequence[_Candidate], limit: int = 8) -> str:
    more = f" and {len(candidates) - limit} more" if len(candidates) > limit else ""
    return "; ".join(map(str, candidates[:limit])) + more


def _differences(candidates: Sequence[_Candidate]) -> str:
    names = [key for key in ("device", "port", "netdev") if len({item.entry.get(key) for item in candidates}) > 1]
    if len({item.address.version for item in candidates}) > 1:
        names.append("family")
    if len({item.address for item in candidates}) > 1:
        names.append("subnet")
    return " or ".join(f"{name}=" for name in names)
