"""Replacing names and addresses, each always by the same stand-in. The key is random, and is never saved."""

from __future__ import annotations

import hmac
import ipaddress
import os
import re
from collections.abc import Iterable
from typing import Any

_START, _END = r"(?:(?<![0-9a-z])|(?<=\\[nt])|(?<=%2f))", r"(?![0-9a-z])"
_OCTET = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_IPV4 = rf"(?:{_OCTET}\.){{3}}{_OCTET}"
# In order of precedence. Each group's name is that of the method that replaces it.
_IDENTIFIERS = "|".join(
    (
        # Releases of firmware look like addresses.
        rf"(?P<kept>(?:version|release|build|linux)[\"\\: ]*{_IPV4})",
        r"(?P<secret>\$[0-9a-z]{1,8}\$[^\s\"\\]{8,})",
        r"(?P<labelled>(?:serial[ _-]?(?:number|no)?|password|secret|community)[\"\\]* ?[:=][\"\\ ]*[^\s\"\\,}]+)",
        r"(?P<phrase>(?:password|secret|community) [^\n\"\\]+)",
        rf"{_START}(?P<digits>(?:[0-9a-f]{{2}}[:-]){{5,}}[0-9a-f]{{2}}|[0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{4}}[0-9a-f]{{8}}"
        rf"|(?:[0-9a-f]{{4}}:){{3}}[0-9a-f]{{4}}(?!:[0-9a-f:])|(?:[0-9a-f]{{4}}\.){{2}}[0-9a-f]{{4}}){_END}",
        rf"{_START}(?P<socket>(?:[0-9a-f]{{32}}|[0-9a-f]{{8}})(?=:[0-9a-f]{{4}} ))",
        rf"{_START}(?P<ipv6>[0-9a-f]{{0,4}}(?::[0-9a-f]{{0,4}}){{1,6}}:(?:{_IPV4}|[0-9a-f]{{1,4}}|(?<=::))){_END}",
        rf"(?<![0-9])(?<![0-9]\.)(?P<ipv4>{_IPV4})(?!\.?[0-9])",
        # A GUID or MAC without separators, also inside a name such as enx0c42a1000001.
        rf"(?P<run>(?<=x)[0-9a-f]{{12,}}|{_START}(?=[0-9]*[a-f])[0-9a-f]{{12,}}){_END}",
    )
)
_PATTERN = re.compile(_IDENTIFIERS, re.IGNORECASE)
_WITHHELD = "withheld"


class Pseudonyms:
    """Addresses that shared a prefix still do, so subnets, routes and GIDs fit together as before."""

    def __init__(self, names: Iterable[str]) -> None:
        self._key = os.urandom(32)
        self._first_parts: dict[tuple[int, int], int] = {}
        self._texts: dict[str, str] = {}
        self._names: dict[str, str] = {}
        for name in (name.strip().lower() for name in names):
            label, _dot, domain = name.partition(".")
            if re.search("[^0-9]", label) and not _PATTERN.fullmatch(name):
                # A short name and its full name must still agree.
                short = self._names.setdefault(label, f"name{len(set(self._names.values())) + 1}")
                self._names.update({name: f"{short}.example"} if domain else {})
                self._names.update({domain: "example"} if "." in domain else {})
        longest_first = sorted(self._names, key=len, reverse=True)
        self._name_pattern = re.compile("|".join(map(_whole_word, longest_first)) or r"\b\B", re.IGNORECASE)

    def document(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self.document(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.document(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def text(self, text: str) -> str:
        if text not in self._texts:
            named = self._name_pattern.sub(lambda found: self._names.get(found[0].lower(), _WITHHELD), text)
            self._texts[text] = _PATTERN.sub(lambda found: getattr(self, f"_{found.lastgroup}")(found[0]), named)
        return self._texts[text]

    def _digest(self, text: str) -> str:
        return hmac.new(self._key, text.encode(), "sha512").hexdigest()

    def _kept(self, text: str) -> str:
        return text

    def _secret(self, text: str) -> str:
        return _WITHHELD

    _phrase = _secret

    def _labelled(self, text: str) -> str:
        return re.sub(r"[^\s\"\\:=]+$", _WITHHELD, text)

    def _digits(self, text: str) -> str:
        digits = re.sub("[^0-9a-f]", "", text.lower())
        if set(digits) in ({"0"}, {"f"}):
            return text
        # 02 marks an address that no maker has assigned.
        fresh = iter("02" + self._digest(digits) * (1 + len(digits) // 128))
        return re.sub("[0-9a-fA-F]", lambda _digit: next(fresh), text)

    _run = _digits

    def _scramble(self, number: int, bits: int, first_bits: int, reserved: range) -> int:
        """The first part moves into a reserved range, and each later bit flips according to those before it."""
        rest = bits - first_bits
        family = [part for part in self._first_parts if part[0] == bits]
        result = self._first_parts.setdefault((bits, number >> rest), reserved[len(family) % len(reserved)])
        for position in reversed(range(rest)):
            flip = int(self._digest(f"{bits} {position} {number >> position + 1}")[0], 16) & 1
            result = result << 1 | (number >> position & 1) ^ flip
        return result

    def _ipv4(self, text: str) -> str:
        address = ipaddress.IPv4Address(text)
        if address.is_unspecified or address.is_loopback or int(address) >> 24 == 255:
            return text
        scrambled = self._scramble(int(address), 32, 8, range(240, 255))
        return str(ipaddress.IPv4Address(0xA9FE0000 | scrambled & 0xFFFF if address.is_link_local else scrambled))

    def _ipv6(self, text: str) -> str:
        try:
            address = ipaddress.IPv6Address(text)
        except ValueError:
            return re.sub(_IPV4, lambda found: self._ipv4(found[0]), text)
        number = int(address)
        if address.ipv4_mapped:
            number = 0xFFFF << 32 | int(ipaddress.IPv4Address(self._ipv4(str(address.ipv4_mapped))))
        elif number > 1:
            scrambled = self._scramble(number, 128, 16, range(0xFD00, 0xFE00))
            prefix, interface = (number if address.is_link_local else scrambled) >> 64, scrambled & 2**64 - 1
            # An interface id of zero marks an unused slot of a GID table.
            number = prefix << 64 | (interface if number & 2**64 - 1 else 0)
        whole = ":".join(re.findall("....", f"{number:032x}"))
        return whole if len(text) == len(whole) else str(ipaddress.IPv6Address(number))

    def _socket(self, text: str) -> str:
        """As in /proc/net/tcp on a little-endian machine."""

        def swapped(packed: bytes) -> bytes:
            return b"".join(packed[start : start + 4][::-1] for start in range(0, len(packed), 4))

        address = ipaddress.ip_address(swapped(bytes.fromhex(text)))
        replaced = self._ipv4(str(address)) if address.version == 4 else self._ipv6(str(address))
        return swapped(ipaddress.ip_address(replaced).packed).hex().upper()


def _whole_word(name: str) -> str:
    """A name such as admin is left alone in admin-status, while gpu01 is replaced in gpu01-bmc too."""
    if name.isalpha():
        return rf"(?<![_-]){_START}{re.escape(name)}(?![\w-])"
    return f"{_START}{re.escape(name)}{_END}"
