"""The headers in front of the BTH: link layer, VLAN tags, IP and UDP or the GRH. And the ICRC, which covers them."""

from __future__ import annotations

import ipaddress
import struct
from functools import lru_cache
from typing import Callable, NamedTuple
from zlib import crc32

from .bth import BTH_LENGTH

ETHERNET, RAW_IP, COOKED, COOKED_V2 = 1, 101, 113, 276
LINK_NAMES = {ETHERNET: "ethernet", RAW_IP: "raw_ip", COOKED: "linux_cooked", COOKED_V2: "linux_cooked_v2"}
IPV4, IPV6, ROCE_V1, MAC_CONTROL = 0x0800, 0x86DD, 0x8915, 0x8808

# Where each link layer keeps the ethertype, and where it ends.
_LINK_HEADERS = {ETHERNET: (12, 14), COOKED: (14, 16), COOKED_V2: (0, 20)}
_VLAN_TYPES = (0x8100, 0x88A8, 0x9100)
_MAX_TAGS = 4
_UDP = 17
_ROCE_PORT = (4791).to_bytes(2, "big")
_ICRC_SEED = crc32(b"\xff" * 8)
# What CRC-32 gives for any data that is followed by its own CRC.
_ICRC_RESIDUE = 0x2144DF1C


class Headers(NamedTuple):
    """What the outer headers of one packet say. `tags` are the VLAN tag fields, outermost first."""

    src: str
    dst: str
    tos: int
    hop_limit: int
    tags: tuple[int, ...]
    cooked_origin: bytes


def _icrc_check(ipv4: bool, version: int, network: int, bth: int) -> Callable[[bytes, int], bool]:
    """A test of a frame whose packet ends at a given offset. The ICRC reads what routers may change as all ones."""
    ecn_bits = bth + 4
    checksum_high, checksum_low = (bth - 2, bth - 1) if version == 2 else (ecn_bits, ecn_bits)

    def check(frame: bytes, end: int) -> bool:
        packet = bytearray(frame[network:end])
        if ipv4:  # ToS, TTL and header checksum
            packet[1] = packet[8] = packet[10] = packet[11] = 0xFF
        else:  # traffic class, flow label and hop limit
            packet[0] |= 0x0F
            packet[1] = packet[2] = packet[3] = packet[7] = 0xFF
        packet[checksum_high] = packet[checksum_low] = packet[ecn_bits] = 0xFF
        return crc32(packet, _ICRC_SEED) == _ICRC_RESIDUE

    return check


class Layout:
    """The offsets that all RoCE frames with the same stack of headers share."""

    def __init__(self, link_type: int, ethertype: int, network: int, bth: int) -> None:
        self.link_type = link_type
        self.ipv4 = ethertype == IPV4
        self.version = 1 if ethertype == ROCE_V1 else 2
        self.network = network
        self.bth = bth
        self.shortest = bth + BTH_LENGTH
        # IPv4's length field counts its own header; that of IPv6 and the GRH does not.
        length_base = network if self.ipv4 else network + 40
        length_at = network + (2 if self.ipv4 else 4)
        length_and_psn = struct.Struct(f"!{length_at}xH{bth + 6 - length_at}xI").unpack_from

        # Every byte that `locate` and `headers` read, and the BTH's opcode, P_Key, ECN bits and QP.
        # Left out is what changes from packet to packet: lengths, checksums, IP id, source port and PSN.
        addresses = f"4x4s2x8s{bth - network - 28}x" if self.ipv4 else "4x34s"
        udp = "2x2s4x" if self.version == 2 else ""
        self.identity = struct.Struct(f"!{network + 2}s{addresses}{udp}Bx6s").unpack_from

        self.icrc_is_good = _icrc_check(self.ipv4, self.version, network, bth - network)
        # Bundled so that the scan can hold them in local variables, which are faster than attributes.
        self.for_each_packet = (
            self.identity,
            length_and_psn,
            self.icrc_is_good,
            self.shortest,
            length_base,
            link_type == COOKED,
        )

    def headers(self, frame: bytes) -> Headers:
        at = self.network
        if self.ipv4:
            tos, hop_limit = frame[at + 1], frame[at + 8]
            src, dst = frame[at + 12 : at + 16], frame[at + 16 : at + 20]
        else:
            tos, hop_limit = (frame[at] << 4 | frame[at + 1] >> 4) & 0xFF, frame[at + 7]
            src, dst = frame[at + 8 : at + 24], frame[at + 24 : at + 40]
        first_tag = _LINK_HEADERS.get(self.link_type, (0, 0))[1]
        tags = tuple(frame[tag] << 8 | frame[tag + 1] for tag in range(first_tag, at, 4))
        # A cooked header gives the direction and, in its second version, the interface.
        origin = {COOKED: frame[:2], COOKED_V2: frame[4:11]}.get(self.link_type, b"")
        return Headers(_address(src), _address(dst), tos, hop_limit, tags, origin)


_layout = lru_cache(maxsize=256)(Layout)
COMMON_LAYOUT = _layout(ETHERNET, IPV4, 14, 42)


@lru_cache(maxsize=4096)
def _address(packed: bytes) -> str:
    return short_address(ipaddress.ip_address(packed))


def short_address(address: ipaddress.IPv4Address | ipaddress.IPv6Address) -> str:
    """An IPv4-mapped GID is written as IPv4, so that a port has one name in RoCE v1 and v2."""
    return str(getattr(address, "ipv4_mapped", None) or address)


def network_layer(link_type: int, frame: bytes) -> tuple[int, int]:
    """The ethertype behind any VLAN tags, and the offset of what it names. IndexError if the frame ends first."""
    if link_type == RAW_IP:
        return (IPV4 if frame[0] >> 4 == 4 else IPV6), 0
    type_at, at = _LINK_HEADERS[link_type]
    last = at + 4 * _MAX_TAGS
    ethertype = frame[type_at] << 8 | frame[type_at + 1]
    while ethertype in _VLAN_TYPES and at < last:
        ethertype = frame[at + 2] << 8 | frame[at + 3]
        at += 4
    return ethertype, at


def locate(link_type: int, ethertype: int, network: int, frame: bytes) -> Layout | None:
    """The layout of a RoCE frame, or None for any other. IndexError if the frame ends before that is clear."""
    if ethertype == ROCE_V1:
        return _layout(link_type, ethertype, network, network + 40)
    if ethertype == IPV4:
        udp = network + 4 * (frame[network] & 0x0F)
        later_fragment = frame[network + 6] & 0x1F or frame[network + 7]
        if frame[network + 9] != _UDP or later_fragment or udp < network + 20:
            return None
    elif ethertype == IPV6 and frame[network + 6] == _UDP:
        udp = network + 40
    else:
        return None
    # Only the destination port marks RoCE v2; the source port is free for ECMP.
    if frame[udp + 3] != _ROCE_PORT[1] or frame[udp + 2] != _ROCE_PORT[0]:
        return None
    return _layout(link_type, ethertype, network, udp + 8)
