"""The Base Transport Header, its opcodes, and the extension headers that each opcode brings."""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass
from typing import Any

from .._errors import InvalidInput

BTH_LENGTH = 12
ICRC_LENGTH = 4
CNP = 0x81
CM_QP = 1
RETH = struct.Struct("!QII")
RNR_NAK, NAK = 1, 3
SEQUENCE_ERROR = "psn_sequence_error"
MAX_HEX_TEXT = 1 << 20

_FIELDS = struct.Struct("!BBHII")
# How tcpdump, xxd and Wireshark start a dump's line. The offset is hex too, and would be read as data.
_DUMP_OFFSET = re.compile(r"^[ \t]*(?:0x)?0[0-9a-f]{2,6}0(?::[ \t]+[0-9a-f]{2,4} | {2,}[0-9a-f]{2} )", re.I | re.M)
_NAK_CODES = (
    SEQUENCE_ERROR,
    "invalid_request",
    "remote_access_error",
    "remote_operational_error",
    "invalid_rd_request",
)
_SERVICES = (
    "RC (Reliable Connection)",
    "UC (Unreliable Connection)",
    "RD (Reliable Datagram)",
    "UD (Unreliable Datagram)",
    "CNP / Manufacturer-specific",
    "XRC (Extended Reliable Connection)",
    "reserved",
    "reserved",
)
_HEADER_LENGTHS = {
    "aeth": 4,
    "atomic": 28,
    "atomic_ack": 8,
    "deth": 8,
    "feth": 4,
    "ieth": 4,
    "immediate": 4,
    "reth": 16,
    "xrceth": 4,
}
# The low five bits of an opcode: its name and its own headers, in wire order.
_OPERATIONS: dict[int, tuple[str, ...]] = {
    0x00: ("SEND_FIRST",),
    0x01: ("SEND_MIDDLE",),
    0x02: ("SEND_LAST",),
    0x03: ("SEND_LAST_WITH_IMMEDIATE", "immediate"),
    0x04: ("SEND_ONLY",),
    0x05: ("SEND_ONLY_WITH_IMMEDIATE", "immediate"),
    0x06: ("RDMA_WRITE_FIRST", "reth"),
    0x07: ("RDMA_WRITE_MIDDLE",),
    0x08: ("RDMA_WRITE_LAST",),
    0x09: ("RDMA_WRITE_LAST_WITH_IMMEDIATE", "immediate"),
    0x0A: ("RDMA_WRITE_ONLY", "reth"),
    0x0B: ("RDMA_WRITE_ONLY_WITH_IMMEDIATE", "reth", "immediate"),
    0x0C: ("RDMA_READ_REQUEST", "reth"),
    0x0D: ("RDMA_READ_RESPONSE_FIRST", "aeth"),
    0x0E: ("RDMA_READ_RESPONSE_MIDDLE",),
    0x0F: ("RDMA_READ_RESPONSE_LAST", "aeth"),
    0x10: ("RDMA_READ_RESPONSE_ONLY", "aeth"),
    0x11: ("ACKNOWLEDGE", "aeth"),
    0x12: ("ATOMIC_ACKNOWLEDGE", "aeth", "atomic_ack"),
    0x13: ("COMPARE_SWAP", "atomic"),
    0x14: ("FETCH_ADD", "atomic"),
    0x15: ("RESYNC",),
    0x16: ("SEND_LAST_WITH_INVALIDATE", "ieth"),
    0x17: ("SEND_ONLY_WITH_INVALIDATE", "ieth"),
    0x1C: ("FLUSH", "feth", "reth"),
    0x1D: ("ATOMIC_WRITE", "reth"),
}
_RESPONSES = range(0x0D, 0x13)
# Name, top three bits, operations, and the headers that lead a request.
_TRANSPORTS: tuple[tuple[str, int, list[int], tuple[str, ...]], ...] = (
    ("RC", 0x00, [*range(0x15), 0x16, 0x17, 0x1C, 0x1D], ()),
    ("UC", 0x20, [*range(0x0C)], ()),
    ("UD", 0x60, [0x04, 0x05], ("deth",)),
    ("XRC", 0xA0, [*range(0x15), 0x16, 0x17], ("xrceth",)),
)


@dataclass(frozen=True)
class Opcode:
    """Offsets count from the start of the BTH; 0 means that the opcode has no such header."""

    name: str
    transport: str = ""
    operation: str = ""
    response: bool = False
    reth: int = 0
    aeth: int = 0
    immediate: int = 0
    deth: int = 0
    payload: int = BTH_LENGTH

    @property
    def fills_mtu(self) -> bool:
        return self.operation.endswith(("FIRST", "MIDDLE"))


def _opcode_table() -> list[Opcode]:
    table = [Opcode(f"0x{value:02X}") for value in range(256)]
    table[CNP] = Opcode("CNP", operation="CNP")
    # Decoders disagree on the extension headers of RD, so its opcodes are only named.
    for low_bits in range(0x16):
        operation = _OPERATIONS[low_bits][0]
        table[0x40 | low_bits] = Opcode(f"RD_{operation}", "RD", operation)
    for transport, base, operations, request_headers in _TRANSPORTS:
        for low_bits in operations:
            operation, *own_headers = _OPERATIONS[low_bits]
            response = low_bits in _RESPONSES
            offsets = dict.fromkeys(_HEADER_LENGTHS, 0)
            end = BTH_LENGTH
            for header in (*(() if response else request_headers), *own_headers):
                offsets[header] = end
                end += _HEADER_LENGTHS[header]
            table[base | low_bits] = Opcode(
                name=f"{transport}_{operation}",
                transport=transport,
                operation=operation,
                response=response,
                reth=offsets["reth"],
                aeth=offsets["aeth"],
                immediate=offsets["immediate"],
                deth=offsets["deth"],
                payload=end,
            )
    return table


OPCODES = _opcode_table()


def format_qp(number: int) -> str:
    return f"0x{number:06X}"


def format_p_key(p_key: int) -> str:
    return f"0x{p_key:04X}"


def nak_name(syndrome: int) -> str:
    code = syndrome & 0x1F
    return _NAK_CODES[code] if code < len(_NAK_CODES) else f"0x{code:02X}"


def decode(packet: bytes) -> dict[str, Any]:
    """The BTH at the start of `packet`, and those of its extension headers that are there in full."""
    value, flags, p_key, qp_word, psn_word = _FIELDS.unpack_from(packet)
    opcode = OPCODES[value]
    fields: dict[str, Any] = {
        "opcode": value,
        "opcode_hex": f"0x{value:02X}",
        "opcode_name": opcode.name,
        "transport_service": _SERVICES[value >> 5],
        "solicited": bool(flags & 0x80),
        "mig_req": bool(flags & 0x40),
        "pad_count": flags >> 4 & 3,
        "header_version": flags & 0x0F,
        "p_key": format_p_key(p_key),
        "fecn": bool(qp_word >> 24 & 0x80),
        "becn": bool(qp_word >> 24 & 0x40),
        "dest_qp": format_qp(qp_word & 0xFFFFFF),
        "ack_req": bool(psn_word >> 24 & 0x80),
        "psn": psn_word & 0xFFFFFF,
    }
    if 0 < opcode.deth <= len(packet) - 8:
        q_key, source_word = struct.unpack_from("!II", packet, opcode.deth)
        fields["deth"] = {"q_key": f"0x{q_key:08X}", "source_qp": format_qp(source_word & 0xFFFFFF)}
    if 0 < opcode.reth <= len(packet) - RETH.size:
        address, r_key, length = RETH.unpack_from(packet, opcode.reth)
        fields["reth"] = {"address": f"0x{address:016X}", "r_key": f"0x{r_key:08X}", "length": length}
    if 0 < opcode.aeth <= len(packet) - 4:
        fields["aeth"] = _decode_aeth(packet[opcode.aeth : opcode.aeth + 4])
    if 0 < opcode.immediate <= len(packet) - 4:
        fields["immediate"] = "0x" + packet[opcode.immediate : opcode.immediate + 4].hex().upper()
    return fields


def _decode_aeth(header: bytes) -> dict[str, Any]:
    syndrome = header[0]
    kind = syndrome >> 5 & 3
    fields = {
        "syndrome": syndrome,
        "kind": ("ack", "rnr_nak", "reserved", "nak")[kind],
        "msn": int.from_bytes(header[1:], "big"),
    }
    if kind == NAK:
        fields["nak"] = nak_name(syndrome)
    return fields


def decode_hex(text: object) -> dict[str, Any]:
    """Decode a packet that was pasted as hex, starting at the BTH."""
    packet = _parse_hex(text)
    fields = decode(packet)
    if len(packet) > BTH_LENGTH:
        fields["payload_hex"] = packet[BTH_LENGTH:].hex().upper()
    fields["notes"] = _notes(packet, fields)
    return fields


def _parse_hex(text: object) -> bytes:
    if not isinstance(text, str):
        # YAML reads unquoted 0x0a... or 0400... as a number, and the leading zeros are gone.
        raise InvalidInput(f"Expected hex text, got {text!r:.40}. Put the hex in quotes so that YAML keeps it as text.")
    if len(text) > MAX_HEX_TEXT:
        raise InvalidInput(f"The text has {len(text)} characters and the limit is {MAX_HEX_TEXT}. Give one packet.")
    if _DUMP_OFFSET.search(text):
        raise InvalidInput("The text is a dump with an offset column. Leave out its offsets and its text column.")
    words = re.findall(r"[^\s:,_\ufeff-]+", text)
    if len(words) > 1 and any(re.fullmatch("0[xX][0-9a-fA-F]", word) for word in words):
        raise InvalidInput("The hex has bytes of one digit, such as 0xa. Give two for each byte.")
    digits = "".join(re.sub("^0[xX]", "", word) for word in words)
    stray = re.search("[^0-9a-fA-F]", digits)
    if stray:
        raise InvalidInput(f"{stray.group()!r} after {stray.start()} digits is not hex. Give only the packet's bytes.")
    if len(digits) % 2:
        raise InvalidInput(f"The hex has an odd number of digits ({len(digits)}). Give two for each byte.")
    if len(digits) < 2 * BTH_LENGTH:
        raise InvalidInput(
            f"A BTH has {BTH_LENGTH} bytes and the hex has {len(digits) // 2}. "
            "Give the bytes that follow the UDP header or the GRH."
        )
    return bytes.fromhex(digits)


def _notes(packet: bytes, fields: dict[str, Any]) -> list[str]:
    opcode = OPCODES[packet[0]]
    notes = [
        "The RoCE version, DSCP and ECN are in the outer headers, which roce_capture_info reads.",
        "The ICRC is not checked, because it covers the outer headers too.",
    ]
    if not opcode.operation:
        notes.append(f"Opcode {opcode.name} is not known, so nothing after the BTH is decoded.")
    if BTH_LENGTH < len(packet) < opcode.payload:
        notes.append(f"The hex ends inside the extension headers, which take {opcode.payload - BTH_LENGTH} bytes.")
    if fields["header_version"]:
        notes.append("The header version is not 0. Check that the hex starts at the BTH.")
    if fields["dest_qp"] == format_qp(CM_QP):
        notes.append("QP 1 carries connection management, not application data.")
    return notes
