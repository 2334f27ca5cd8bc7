"""Counts and fields against tshark and scapy."""

import gzip
import random
import shutil
import struct
import subprocess

import pytest
from scapy.contrib.roce import BTH, cnp
from scapy.layers.inet import IP, TCP, UDP, IPOption_Router_Alert
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import ARP, Dot1AD, Dot1Q, Ether

from tests.unit.wire import builders
from tests.unit.wire.builders import A, B, pcap, pcapng, summary_of
from tests.unit.wire.oracles import assert_agrees_with_scapy, assert_agrees_with_tshark

OPCODES = [
    *range(0x15),
    *(0x16, 0x17),
    *range(0x20, 0x2C),
    *range(0x40, 0x56),
    *(0x64, 0x65),
    *range(0xA0, 0xB5),
    *(0xB6, 0xB7),
]
MACS = {"src": "02:00:00:00:00:01", "dst": "02:00:00:00:00:02"}


def link_header(chance, ethertype):
    tag = Dot1Q(vlan=chance.randrange(1, 4095), prio=chance.randrange(8), type=ethertype)
    outer = Dot1AD(vlan=100, prio=chance.randrange(8))
    return bytes(chance.choice([Ether(type=ethertype, **MACS), Ether(**MACS) / tag, Ether(**MACS) / outer / tag]))


def roce_frame(chance, opcode):
    tos, qp, body = chance.choice([0, 26, 104, 106, 107, 194]), chance.choice([17, 0xABCDEF]), chance.randbytes(64)
    stack = chance.choice(["v1", "ipv4", "ipv4 with options", "ipv6"])
    if stack == "v1":
        src, dst = chance.choice([(A, B), ("fe80::1", "fe80::2")])
        frame = builders.roce(chance.getrandbits(24), opcode, body, src=src, dst=dst, qp=qp, tos=tos, version=1, icrc=1)
        return link_header(chance, 0x8915) + frame[14:]
    flags = {name: chance.getrandbits(1) for name in ("solicited", "migreq", "fecn", "becn", "ackreq")}
    p_key, psn = chance.choice([0xFFFF, 0x8001]), chance.getrandbits(24)
    bth = BTH(opcode=opcode, pkey=p_key, dqpn=qp, psn=psn, padcount=chance.randrange(4), **flags) / body
    udp = UDP(sport=chance.randrange(49152, 65536), dport=4791) / (cnp(qp) if opcode == 0x81 else bth)
    if stack == "ipv6":
        packet = bytes(IPv6(src="2001:db8::1", dst="2001:db8::2", tc=tos, fl=chance.getrandbits(20)) / udp)
    else:
        options = [IPOption_Router_Alert()] * (stack != "ipv4")
        packet = bytes(IP(src=B, dst=A, tos=tos, id=chance.getrandbits(16), options=options) / udp)
    if chance.random() < 0.1:
        packet = packet[:-5] + bytes([packet[-5] ^ 1]) + packet[-4:]
    return link_header(chance, 0x86DD if stack == "ipv6" else 0x0800) + packet


def other_frame(chance):
    control = bytes.fromhex("0180c2000001 020000000001 8808")
    times = [chance.choice([0, 0xFFFF]) for _ in range(8)]
    ip = Ether(**MACS) / IP(src=A, dst=B)
    return chance.choice(
        [
            (control + struct.pack("!HH", 1, times[0])).ljust(60, b"\0"),
            (control + struct.pack("!10H", 0x101, chance.getrandbits(8), *times)).ljust(60, b"\0"),
            bytes(ip / TCP(dport=4791) / bytes(40)),
            bytes(ip / UDP(sport=50000, dport=50001) / bytes(40)),
            bytes(Ether(**MACS) / ARP(hwsrc=MACS["src"], psrc=A, pdst=B)),
        ]
    )


def generate(seed):
    chance = random.Random(seed)
    frames = [roce_frame(chance, opcode) for opcode in [*OPCODES, *[0x11, 0x81] * 10] * 2]
    frames += [other_frame(chance) for _ in range(30)]
    chance.shuffle(frames)
    return frames


FILES = {
    "pcap": pcap,
    "big-endian nanosecond pcap": lambda frames: pcap(frames, order=">", nanoseconds=True),
    "big-endian pcapng": lambda frames: pcapng(frames, order=">"),
    "gzipped pcapng": lambda frames: gzip.compress(pcapng(frames)),
    "cooked": lambda frames: pcap(map(builders.cooked, frames), link=113),
    "cooked v2": lambda frames: pcap(map(builders.cooked_v2, frames), link=276),
}


@pytest.mark.parametrize(("seed", "form"), list(enumerate(FILES)))
def test_generated_frames(tmp_path, seed, form):
    path = tmp_path / "generated"
    path.write_bytes(FILES[form](generate(seed)))
    summary = assert_agrees_with_tshark(path)
    assert_agrees_with_scapy(path)
    assert set(summary["versions"]) == {"1", "2"}
    assert summary["cnps"] == 20
    assert min(summary["icrc"]["bad"], summary["pfc"]["frames"], summary["pause"]["frames"]) > 0
    assert {header["icrc"] for header in summary["headers"] if header["version"] == 1} == {"good"}


@pytest.mark.parametrize("form", ["pcapng", "nsecpcap"])
def test_files_written_by_wireshark(tmp_path, form):
    if not shutil.which("editcap"):
        pytest.skip("editcap is not installed")
    original = pcap(generate(10))
    (tmp_path / "in").write_bytes(original)
    subprocess.run(["editcap", "-F", form, "-a", "1:a comment", tmp_path / "in", tmp_path / "out"], check=True)
    assert {**summary_of((tmp_path / "out").read_bytes()), "format": "pcap"} == summary_of(original)


@pytest.mark.parametrize(
    ("name", "packets", "roce_packets"),
    [
        ("01-rxe-rping-cm", 65, 65),
        ("02-rxe-ud", 21, 10),
        ("05-rxe-read-multi-packet", 60, 20),
        ("06-rxe-rpc-over-rdma", 96, 96),
    ],
)
def test_public_captures(reference, name, packets, roce_packets):
    path = reference / "captures" / f"{name}.pcap"
    summary = assert_agrees_with_tshark(path)
    assert_agrees_with_scapy(path)
    assert (summary["packets"], summary["icrc"]["good"], summary["warnings"]) == (packets, roce_packets, [])
    for flow in summary["flows"]:
        assert flow["psn_gaps"] == flow["capture_gaps"] == flow["retransmissions"] == flow["duplicates"] == 0


def test_connection_management_is_named(reference):
    summary = summary_of((reference / "captures" / "01-rxe-rping-cm.pcap").read_bytes())
    client, server = (flow["cm_messages"] for flow in summary["flows"] if flow["role"] == "cm")
    assert (client["REQ"], server["REP"], client["RTU"]) == (1, 1, 1)
