"""Frames and capture files for tests, built without the code under test."""

import io
import ipaddress
import struct

from ansible_collections.rdmaops.fabric.plugins.module_utils._wire.summary import summarize

A, B, C = "192.0.2.1", "198.51.100.1", "203.0.113.1"
SEND_ONLY, WRITE_FIRST, WRITE_MIDDLE, WRITE_LAST, WRITE_ONLY = 0x04, 0x06, 0x07, 0x08, 0x0A
READ, REPLY_FIRST, REPLY_MIDDLE, REPLY_LAST, REPLY_ONLY, ACK = 0x0C, 0x0D, 0x0E, 0x0F, 0x10, 0x11
UC_SEND, UD_SEND, CNP = 0x24, 0x64, 0x81
SEQUENCE_NAK, ACCESS_NAK, RNR_NAK = 0x60, 0x62, 0x2C


def crc32(data):
    """Bit by bit, so that it shares nothing with zlib's."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0xEDB88320 * (crc & 1)
    return struct.pack("<I", crc ^ 0xFFFFFFFF)


def roce(psn=0, opcode=SEND_ONLY, body=b"", *, src=A, dst=B, qp=17, tos=106, version=2, tci=None, ttl=64, **more):
    """An Ethernet frame. Its ICRC is right only with icrc=True, which is slow."""
    source, destination = ipaddress.ip_address(src).packed, ipaddress.ip_address(dst).packed
    length = 16 + len(body)

    def packet(tos, ttl, label, ones):
        transport = struct.pack("!BBHII", opcode, 0, more.get("p_key", 0xFFFF), ones << 24 | qp, psn & 0xFFFFFF) + body
        if version == 1:
            gids = b"".join((bytes(10) + b"\xff\xff" + end)[-16:] for end in (source, destination))
            return struct.pack("!IHBB", 6 << 28 | tos << 20 | label, length, 0x1B, ttl) + gids + transport
        udp = struct.pack("!HHHH", 49152, 4791, length + 8, ones * 0x101)
        ip = struct.pack("!BBHHHBBH", 0x45, tos, length + 28, more.get("ip_id", 1), 0x4000, ttl, 17, ones * 0x101)
        return ip + source + destination + udp + transport

    icrc = crc32(b"\xff" * 8 + packet(0xFF, 0xFF, 0xFFFFF, 0xFF)) if more.get("icrc") else bytes(4)
    tag = b"" if tci is None else struct.pack("!HH", 0x8100, tci)
    return bytes(12) + tag + (b"\x89\x15" if version == 1 else b"\x08\x00") + packet(tos, ttl, 5, 0) + icrc


def sends(*psns, **fields):
    return [roce(psn, **fields) for psn in psns]


def read(psn, length, **fields):
    return roce(psn, READ, struct.pack("!QII", 0x1000, 7, length), **fields)


def answer(psn, syndrome=0x1F, opcode=ACK, **fields):
    """A packet from B back to A."""
    body = b"" if opcode == REPLY_MIDDLE else bytes([syndrome, 0, 0, 1])
    return roce(psn, opcode, body, **{"src": B, "dst": A, "qp": 18, **fields})


def reply(psn, packets):
    opcodes = [REPLY_ONLY] if packets == 1 else [REPLY_FIRST, *[REPLY_MIDDLE] * (packets - 2), REPLY_LAST]
    return [answer(psn + step, opcode=opcode) for step, opcode in enumerate(opcodes)]


def cooked(frame, direction=0):
    return struct.pack("!HHH8x", direction, 1, 6) + frame[12:]


def cooked_v2(frame, ifindex=2, direction=0):
    return frame[12:14] + struct.pack("!2xIHBB8x", ifindex, 1, direction, 6) + frame[14:]


def pcap(frames, link=1, order="<", nanoseconds=False, snap=65535, interval=0.00001):
    magic, ticks = (0xA1B23C4D, 10**9) if nanoseconds else (0xA1B2C3D4, 10**6)
    parts = [struct.pack(order + "IHHiIII", magic, 2, 4, 0, 0, snap, link)]
    for number, frame in enumerate(frames):
        seconds, rest = divmod(round(number * interval * ticks), ticks)
        parts += [struct.pack(order + "IIII", 1000 + seconds, rest, len(frame[:snap]), len(frame)), frame[:snap]]
    return b"".join(parts)


def block(kind, body, options=(), order="<"):
    body += bytes(-len(body) % 4)
    for code, value in options:
        body += struct.pack(order + "HH", code, len(value)) + value + bytes(-len(value) % 4)
    length = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + length + body + length


def section(*links, order="<"):
    start = block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), order=order)
    return start + b"".join(block(1, struct.pack(order + "HHI", link, 0, 0), order=order) for link in links)


def packet_block(frame, interface=0, options=(), order="<"):
    return block(6, struct.pack(order + "5I", interface, 0, 0, len(frame), len(frame)) + frame, options, order)


def statistics(dropped, code=5):
    return block(5, bytes(12), [(code, struct.pack("<Q", dropped))])


def pcapng(frames, link=1, order="<"):
    return section(link, order=order) + b"".join(packet_block(frame, order=order) for frame in frames)


def summary_of(capture, **options):
    return summarize(io.BytesIO(capture if isinstance(capture, bytes) else pcap(capture)), **options)
