"""What roce_probe is asked to do, validated before anything starts."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Callable

from .._errors import InvalidInput
from .._profile import Profile, parse_tos, parse_version
from .._values import clean, to_choice, to_int, to_mapping, to_seconds

GID, CM = "gid", "cm"
CAPTURES = ("headers", "full", "none")
MAX_LIFETIME = 7200
DEFAULT_LIMITS: dict[str, Any] = {
    "seconds": 2,
    "timeout": 30,
    "lifetime": 180,
    "capture": "headers",
    "packets": 1000,
    "first_port": 18515,
}
LIMIT_PARSERS: dict[str, Callable[[object, str], Any]] = {
    "seconds": partial(to_seconds, low=1, high=600),
    "timeout": partial(to_seconds, low=1, high=1200),
    "lifetime": partial(to_seconds, low=1, high=MAX_LIFETIME),
    "capture": partial(to_choice, choices=CAPTURES),
    "packets": partial(to_int, low=100, high=10000),
    "first_port": partial(to_int, low=1024, high=65000),
}

_END_KEYS = ("id", "device", "port", "path", "version", "tos", "address", "peer", "tcp_port")


@dataclass(frozen=True)
class End:
    """This host's end of one test."""

    id: str
    device: str
    port: int
    path: str
    version: int
    tos: int
    address: str
    peer: str
    tcp_port: int | None


@dataclass(frozen=True)
class Limits:
    """The same for both ends of every test."""

    seconds: int
    timeout: int
    lifetime: int
    capture: str
    packets: int
    first_port: int


def parse_name(value: object, name: str) -> str:
    text = clean(value)
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}", text):
        raise InvalidInput(f"{name}: {value!r} is not a name; give up to 64 letters, digits, dots, dashes or _")
    return text


def _parse_address(value: object, name: str) -> str:
    try:
        address = ipaddress.ip_address(clean(value))
    except ValueError:
        raise InvalidInput(f"{name}: {value!r} is not an IP address; give a fabric port's own address") from None
    if address.is_multicast or address.is_unspecified or address.is_link_local:
        raise InvalidInput(f"{name}: {address} is not a routable unicast address; give a fabric port's own address")
    return str(address)


def parse_end(value: object, name: str, client: bool) -> End:
    given = {key: item for key, item in to_mapping(value, name, _END_KEYS).items() if item is not None}
    for key in ("id", "device", "address", "peer", *(["tcp_port"] if client else [])):
        if key not in given:
            raise InvalidInput(f"{name}: {key} is missing; give it")
    end = End(
        id=parse_name(given["id"], f"{name}.id"),
        device=parse_name(given["device"], f"{name}.device"),
        port=to_int(given.get("port", 1), f"{name}.port", 1, 255),
        path=to_choice(given.get("path", GID), f"{name}.path", (GID, CM)),
        version=parse_version(given.get("version", Profile.version), f"{name}.version"),
        tos=parse_tos(given.get("tos", Profile.tos), f"{name}.tos"),
        address=_parse_address(given["address"], f"{name}.address"),
        peer=_parse_address(given["peer"], f"{name}.peer"),
        tcp_port=to_int(given["tcp_port"], f"{name}.tcp_port", 1024, 65535) if "tcp_port" in given else None,
    )
    if (":" in end.address) != (":" in end.peer):
        raise InvalidInput(f"{name}: {end.address} and {end.peer} are of different IP versions; give two of one")
    return end


def parse_limits(given: Mapping[str, Any], prefix: str = "") -> Limits:
    limits = Limits(**{key: parse(given[key], f"{prefix}{key}") for key, parse in LIMIT_PARSERS.items()})
    if limits.timeout <= limits.seconds:
        raise InvalidInput(
            f"{prefix}timeout: {limits.timeout} s would end a test of {limits.seconds} s early; give a longer time-out"
        )
    return limits
