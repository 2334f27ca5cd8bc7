"""IP addresses and prefixes as integers. A large fabric has too many for `ipaddress` to be quick."""

from __future__ import annotations

import functools
import socket
from typing import NamedTuple

# IPv4 sits where a GID puts it, in ::ffff:0:0/96, so one number line serves both families.
_MAPPED = 0xFFFF << 32


class Prefix(NamedTuple):
    address: int
    first: int
    last: int

    @property
    def family(self) -> int:
        return 4 if self.address >> 32 == 0xFFFF else 6

    @property
    def link_local(self) -> bool:
        return self.address >> 118 == 0xFE80 >> 6

    def holds(self, other: Prefix) -> bool:
        return self.first <= other.address <= self.last and self.family == other.family


@functools.lru_cache(maxsize=1 << 17)
def parse_prefix(text: str) -> Prefix:
    """From 192.0.2.10/24, or a bare address."""
    address, _slash, length = text.partition("/")
    family, offset, bits = (socket.AF_INET6, 0, 128) if ":" in address else (socket.AF_INET, _MAPPED, 32)
    try:
        number = offset | int.from_bytes(socket.inet_pton(family, address), "big")
        host_part = (1 << bits - int(length or bits)) - 1
    except (OSError, ValueError):
        raise ValueError(f"{text!r} is not an IP address") from None
    return Prefix(number, number & ~host_part, number | host_part)
