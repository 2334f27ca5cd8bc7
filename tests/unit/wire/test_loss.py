"""What is loss and what only looks like it."""

import random
import struct

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._wire.verdict import Expectation, judge
from tests.unit.wire import builders as make
from tests.unit.wire.builders import answer, cooked, cooked_v2, pcap, pcapng, read, reply, roce, sends, summary_of

COUNTS = ("psn_gaps", "capture_gaps", "retransmissions", "late_packets", "duplicates", "restarts")
TOP = 0xFFFFFF
FULL_WRITE = roce(0, make.WRITE_FIRST, bytes(16 + 1024))


def outcome(capture, **options):
    summary = summary_of(capture, **options)
    counts = {name: sum(flow[name] for flow in summary["flows"]) for name in COUNTS}
    return judge(summary, Expectation(no_loss=True))["verdict"], {name: n for name, n in counts.items() if n}


CLEAN = {
    "starts in mid-flow": [answer(499), *sends(500, 501), answer(501)],
    "wraps": [*sends(TOP - 1, TOP, 0, 1), answer(1)],
    "reads of three packets": [read(0, 3000), read(3, 3000), *reply(0, 3), *reply(3, 3), roce(6)],
    "a read across the wrap": [read(TOP, 3000), *reply(TOP, 3), roce(2)],
    "a read of nothing": [read(0, 0), roce(1)],
    "a read of a gigabyte": [read(0, 1 << 30), roce(1 << 20)],
    "reads with the replies out of view": [read(0, 8192), read(2, 100), read(3, 4097), roce(5)],
    "writes between replies": [read(0, 8), *sends(1, 2), read(3, 2048), *reply(0, 1), *reply(3, 2)],
    "starts inside a reply": reply(7, 5)[2:],
    "answers among requests": [roce(5), answer(5), roce(900, src=make.B, dst=make.A, qp=18), roce(6), answer(6)],
    "repeated acknowledgements": [roce(5), answer(5), answer(5)],
    "CNPs among requests": [roce(5), roce(0, make.CNP, bytes(16)), roce(6)],
    "datagrams": [roce(1), *sends(9, 3, 3, 700, opcode=make.UD_SEND, body=bytes(8), qp=40)],
    "two QPs": [roce(1), roce(1, qp=99), roce(2), roce(2, qp=99)],
    "a receiver that was not ready": [roce(1), answer(1, make.RNR_NAK)],
}


@pytest.mark.parametrize("name", CLEAN)
def test_not_loss(name):
    assert outcome(CLEAN[name]) == ("pass", {})


CASES = {
    "lost before the capture point": (
        [*sends(1, 2, 4, 5), answer(3, make.SEQUENCE_NAK), *sends(3, 4, 5), answer(5)],
        ("fail", {"psn_gaps": 1, "late_packets": 1, "retransmissions": 2}),
    ),
    "lost after the capture point": (
        [*sends(1, 2, 3), answer(2, make.SEQUENCE_NAK), *sends(2, 3), answer(3)],
        ("fail", {"retransmissions": 2}),
    ),
    "lost across the wrap": (
        sends(TOP - 1, 1, TOP, 0, 1),
        ("fail", {"psn_gaps": 1, "late_packets": 2, "retransmissions": 1}),
    ),
    "selective repeat": (
        [*sends(1, 3), answer(2, make.SEQUENCE_NAK), *sends(2, 4), answer(4)],
        ("fail", {"psn_gaps": 1, "late_packets": 1}),
    ),
    "a NAK whose repair the capture missed": (
        [*sends(1, 3), answer(2, make.SEQUENCE_NAK), answer(3)],
        ("fail", {"psn_gaps": 1}),
    ),
    "a time-out": (sends(1, 1, 1), ("fail", {"retransmissions": 2})),
    "a repeat of what went before the capture": (sends(10, 8, 9), ("fail", {"retransmissions": 2})),
    "a refused request": ([roce(1), answer(1, make.ACCESS_NAK)], ("fail", {})),
    "a repeat after an RNR NAK": ([roce(1), answer(1, make.RNR_NAK), roce(1)], ("unknown", {"retransmissions": 1})),
    "an acknowledged gap": ([*sends(1, 5, 6), answer(6)], ("pass", {"capture_gaps": 1})),
    "an acknowledged gap at the wrap": ([*sends(TOP - 1, 2), answer(2)], ("pass", {"capture_gaps": 1})),
    "a gap not yet acknowledged": ([*sends(1, 5), answer(1)], ("unknown", {"psn_gaps": 1})),
    "a gap with no answers in view": (sends(1, 5), ("unknown", {"psn_gaps": 1})),
    "a gap that another host acknowledged": ([*sends(1, 5), answer(5, src=make.C)], ("unknown", {"psn_gaps": 1})),
    "a gap that only a sibling QP acknowledged": (
        [*sends(1, 5), answer(1), *sends(1, 2, 3, 4, 5, qp=99), answer(5, qp=98)],
        ("unknown", {"psn_gaps": 1}),
    ),
    "reordering": ([*sends(1, 3, 2, 4), answer(4)], ("pass", {"late_packets": 1})),
    "reordered replies": ([*reply(1, 1), *reply(3, 1), *reply(2, 1)], ("pass", {"late_packets": 1})),
    "a QP number used again": (sends(1, 2, 5_000_000, 5_000_001, 700), ("pass", {"restarts": 2})),
    "a missing read": ([read(0, 3000), read(3, 3000), read(9, 3000)], ("unknown", {"psn_gaps": 1})),
    "a missing read at a known MTU": ([FULL_WRITE, read(1, 1024), read(3, 1024)], ("unknown", {"psn_gaps": 1})),
    "part of a reply that the capture missed": (
        [read(0, 4096), *reply(0, 4)[:1], *reply(0, 4)[2:]],
        ("pass", {"capture_gaps": 1}),
    ),
    "part of a reply that was lost": (
        [FULL_WRITE, read(1, 4096), *reply(1, 4)[:1], *reply(1, 4)[2:], read(2, 3072), *reply(2, 3)],
        ("fail", {"psn_gaps": 1, "late_packets": 1, "retransmissions": 3}),
    ),
    "more gaps than are remembered": ([*sends(*range(0, 400, 2)), answer(398)], ("pass", {"capture_gaps": 199})),
    "as many, unanswered": (sends(*range(0, 400, 2)), ("unknown", {"psn_gaps": 199})),
    "only datagrams": (sends(1, 2, opcode=make.UD_SEND, body=bytes(8)), ("unknown", {})),
    "either side of a router": ([roce(1), roce(2), roce(1, ttl=63), roce(2, ttl=63)], ("pass", {"duplicates": 2})),
}


@pytest.mark.parametrize("name", CASES)
def test_gaps_and_repeats(name):
    frames, expected = CASES[name]
    assert outcome(frames) == expected


@pytest.mark.parametrize(
    ("dropped", "expected"),
    [(0, ("fail", {"psn_gaps": 1})), (2, ("unknown", {"psn_gaps": 1})), (3, ("pass", {"capture_gaps": 1}))],
)
def test_the_drop_count_decides_an_unanswered_gap(dropped, expected):
    first, last = sends(1, 5, opcode=make.UC_SEND)
    assert outcome([first, last], dropped=dropped) == expected
    assert outcome(pcapng([first, last]) + make.statistics(dropped)) == expected
    assert outcome(pcapng([first]) + make.packet_block(last, options=[(4, struct.pack("<Q", dropped))])) == expected


def test_drops_do_not_excuse_a_nak():
    assert outcome([*sends(1, 3), answer(2, make.SEQUENCE_NAK)], dropped=100) == ("fail", {"psn_gaps": 1})


STACKED_DEVICES = {
    "cooked": lambda frames: pcap([cooked(frame) for frame in frames for _ in range(2)], link=113),
    "cooked v2": lambda frames: pcap([cooked_v2(frame, index) for frame in frames for index in (2, 3)], link=276),
    "pcapng": lambda frames: make.section(1, 1) + b"".join(make.packet_block(f, n) for f in frames for n in (0, 1)),
}


@pytest.mark.parametrize("form", STACKED_DEVICES)
def test_a_packet_seen_twice_is_no_retransmission(form):
    assert outcome(STACKED_DEVICES[form](sends(1, 2, 3))) == ("pass", {"duplicates": 3})
    repeated = [*sends(1, 2), roce(2, ip_id=2)]
    assert outcome(STACKED_DEVICES[form](repeated)) == ("fail", {"duplicates": 3, "retransmissions": 1})


def test_an_identical_cooked_packet_after_a_time_out_is_a_retransmission():
    assert outcome(pcap(map(cooked, sends(1, 1)), link=113, interval=0.067)) == ("fail", {"retransmissions": 1})


def test_a_read_whose_length_was_cut_off_makes_no_gap():
    assert outcome(pcap([read(0, 3000), read(3, 3000)], snap=58)) == ("pass", {})


def conversation(chance):
    """Sends and reads on a path that loses nothing, ending in an acknowledged send."""
    psn, mtu, frames = chance.choice([0, TOP - 50, chance.getrandbits(24)]), chance.choice([256, 1024, 4096]), []
    for _ in range(100):
        length = chance.choice([0, 0, chance.randrange(1, 6 * mtu)])
        packets = -(-length // mtu) or 1
        frames += [read(psn, length), *reply(psn, packets)] if length else [roce(psn), answer(psn)]
        psn += packets
    return [*frames, roce(psn), answer(psn)]


@pytest.mark.parametrize("seed", range(30))
def test_whatever_the_capture_drops_is_not_loss(seed):
    chance = random.Random(seed)
    frames = conversation(chance)
    assert outcome(frames) == ("pass", {})
    verdict, counts = outcome([frame for frame in frames[:-1] if chance.random() > 0.2] + frames[-1:])
    assert (verdict, list(counts)) == ("pass", ["capture_gaps"])
