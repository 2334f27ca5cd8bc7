"""Capture files that are unusual, cut off, damaged or no captures at all."""

import bz2
import gzip
import io
import json
import lzma
import random
import struct
import tracemalloc

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._errors import InvalidInput
from ansible_collections.rdmaops.fabric.plugins.module_utils._wire import summary as summary_module
from ansible_collections.rdmaops.fabric.plugins.module_utils._wire.verdict import Expectation, judge
from tests.unit.wire import builders as make
from tests.unit.wire.builders import block, packet_block, pcap, pcapng, roce, section, sends, summary_of
from tests.unit.wire.test_agreement import FILES, generate

FRAMES = sends(1, 2, 3, icrc=True)


@pytest.mark.parametrize("form", [pcap, pcapng])
def test_a_cut_anywhere_gives_the_whole_packets_and_a_warning(form):
    data = form(FRAMES)
    ends = [len(form(FRAMES[:count])) for count in range(4)]
    for length in range(ends[0], len(data) + 1):
        summary = summary_of(data[:length])
        whole = sum(end <= length for end in ends[1:])
        assert summary["roce_packets"] == summary["icrc"]["good"] == whole
        cut = length not in ends
        assert summary["truncated"] == cut
        assert summary["warnings"] == [f"the capture is truncated: it is cut off after {whole} whole packets."] * cut


def test_a_cut_gzip_file_gives_what_came_before_the_cut():
    packed = gzip.compress(pcap(sends(*range(100))), compresslevel=0)
    summary = summary_of(packed[: len(packed) // 2])
    assert (summary["packets"], summary["truncated"], summary["compressed"]) == (49, True, True)


REFUSED = {
    "empty": (b"", "x.pcap is empty"),
    "empty gzip": (gzip.compress(b""), "is empty"),
    "text": (b"12:00:01.1 IP 192.0.2.1.49152 > 192.0.2.2.4791: UDP, length 16\r\n", "is text.*tcpdump -w"),
    "UTF-16 text": ("packets".encode("utf-16"), "is text"),
    "binary": (b"\x7fELF\x02\x01\x01" + bytes(50), "starts with 7f 45 4c 46"),
    "half a header": (pcap([])[:10], "cut off inside its file header"),
    "xz": (lzma.compress(pcap(FRAMES), preset=0), "packed with xz"),
    "bzip2": (bz2.compress(pcap(FRAMES)), "packed with bzip2"),
    "damaged gzip": (gzip.compress(pcap(FRAMES))[:-8] + bytes(8), "damaged gzip"),
    "InfiniBand": (pcap(FRAMES, link=247), "native InfiniBand.*not RoCE"),
    "InfiniBand, no packets": (pcap([], link=247), "native InfiniBand"),
    "InfiniBand in pcapng": (pcapng(FRAMES, link=247), "native InfiniBand"),
    "ibdump": (pcap(FRAMES, link=197), "InfiniBand"),
    "Wi-Fi": (pcap(FRAMES, link=105), "link type 105"),
    "absurd record": (
        pcap(FRAMES) + struct.pack("<4I", 0, 0, 0xFFFFFFF0, 60),
        "packet 4: its record length is 4294967280 bytes.*editcap -r FILE NEW 1-3",
    ),
    "zeros": (pcap(FRAMES) + bytes(4096), "record length is 0 bytes"),
    "absurd block": (pcapng(FRAMES) + struct.pack("<3I", 6, 0x7FFFFFF0, 0), "record length of 2147483632 bytes"),
    "endless block": (pcapng(FRAMES) + struct.pack("<3I", 99, 0, 0), "record length of 0 bytes"),
    "packet beyond its block": (section(1) + block(6, struct.pack("<5I", 0, 0, 0, 999, 999)), "exceeds its block"),
    "uneven block": (pcapng(FRAMES)[:-4] + bytes(4), "two ends of a block differ"),
    "unknown interface": (section(1) + packet_block(FRAMES[0], 3), "interface 3"),
    "too many interfaces": (section(*[1] * 1025), "more than 1024 interfaces"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_clear_message(name):
    data, message = REFUSED[name]
    with pytest.raises(InvalidInput, match=message):
        summary_of(data, name="x.pcap")


def test_the_limit_on_flows():
    frames = [roce(qp=qp) for qp in range(2, 5003)]
    assert len(summary_of(frames[:-1])["flows"]) == 5000
    with pytest.raises(InvalidInput, match="more than 5000 flows"):
        summary_of(frames)


def test_sections_interfaces_and_rare_blocks():
    frame = FRAMES[0]
    simple = block(3, struct.pack("<I", len(frame)) + frame)
    old = block(2, struct.pack("<HH4I", 0, 9, 0, 0, len(frame), len(frame)) + frame)
    first = section(1, 247) + simple + old + packet_block(bytes(40), 1) + block(0xBAD, b"custom")
    first += make.statistics(2) + make.statistics(5)
    second = section(113, order=">") + packet_block(make.cooked(frame), order=">")
    summary = summary_of(first + second + section(1) + make.statistics(1, code=7))
    assert (summary["packets"], summary["icrc"]["good"], summary["dropped"]) == (4, 3, 6)
    assert summary["link_types"] == ["ethernet", "linux_cooked"]
    assert "1 packet passed over" in summary["warnings"][-1]


def test_a_frame_check_sequence_and_raw_ip():
    assert summary_of(pcap([frame + b"FCS!" for frame in FRAMES], link=0x24000001))["icrc"]["good"] == 3
    assert summary_of(pcap([frame[14:] for frame in FRAMES], link=101))["icrc"]["good"] == 3


def test_only_the_destination_port_marks_roce():
    frame = FRAMES[0]
    from_tftp, from_roce = (frame[:34] + struct.pack("!HH", *ports) + frame[38:] for ports in ((69, 4791), (4791, 69)))
    later_fragment = frame[:20] + b"\x00\x10" + frame[22:]
    assert [
        header["number"] for header in summary_of([from_roce, from_tftp, later_fragment], headers=9)["headers"]
    ] == [2]


def test_headers_only():
    frames = [roce(psn, make.WRITE_FIRST, struct.pack("!QII", 0, 0, 9000) + bytes(4096)) for psn in (1, 2)]
    summary = summary_of(pcap(frames, snap=74, nanoseconds=True, interval=0.25))
    (flow,) = summary["flows"]
    assert (flow["path_mtu"], flow["largest_packet"], flow["bytes"], flow["write_bytes"]) == (4096, 4156, 8312, 18000)
    assert (summary["icrc"], summary["warnings"]) == ({"good": 0, "bad": 0, "unchecked": 2}, [])
    assert summary["duration"] == 0.25


@pytest.mark.parametrize("snap", [20, 50, 54])
def test_a_snap_length_that_hides_headers_is_unknown(snap):
    summary = summary_of(pcap([make.answer(1, make.SEQUENCE_NAK)], snap=snap))
    assert summary["too_short"] == 1
    assert "snap length" in summary["warnings"][0]
    assert judge(summary, Expectation(version=2))["verdict"] == "unknown"


def test_a_port_scan_is_not_roce():
    probe = FRAMES[0][:16] + struct.pack("!H", 28) + FRAMES[0][18:42]
    summary = summary_of([probe, probe.ljust(60, b"\0")])
    assert (summary["roce_packets"], summary["malformed"], summary["flows"]) == (0, 2, [])


@pytest.fixture(scope="module")
def mixed():
    return generate(20)


@pytest.mark.parametrize("form", FILES)
def test_a_stream_that_trickles(mixed, form):
    class Trickle(io.BytesIO):
        def read(self, size):
            return super().read(min(size, 7))

    data = FILES[form](mixed)
    assert summary_module.summarize(Trickle(data)) == summary_of(data)


def test_forgetting_decoded_headers_changes_nothing(mixed, monkeypatch):
    expected = summary_of(mixed * 2)
    monkeypatch.setattr(summary_module, "_MAX_KINDS", 3)
    assert summary_of(mixed * 2) == expected


def test_memory_stays_flat_when_every_packet_is_new_and_leaves_a_gap(monkeypatch):
    monkeypatch.setattr(summary_module, "_MAX_KINDS", 100)

    def peak(count):
        data = pcap([roce(2 * number, body=bytes(200), p_key=number, ttl=number % 251) for number in range(count)])
        tracemalloc.start()
        try:
            summary_of(data)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(16000) < 1.1 * peak(4000)


def mutate(chance, data):
    data = bytearray(data)
    for _ in range(chance.choice([1, 2, 8, 30])):
        at = chance.randrange(min(len(data), chance.choice([64, 1 << 20])) + 1)
        new = chance.choice([chance.randbytes(1), chance.randbytes(4), b"\xff" * 4, bytes(4), b""])
        data[at : at + chance.choice([len(new), len(new), len(new), 5])] = new
    return bytes(data[: chance.choice([None, None, chance.randrange(len(data) + 1)])])


@pytest.mark.timeout(300)
@pytest.mark.parametrize("form", FILES)
def test_fuzzing_gives_a_summary_or_a_message(mixed, form):
    chance = random.Random(form)
    expect = Expectation(2, 26, True, 3, 0xFFFF, 48, 0, True, True, 1, True)
    read = refused = 0
    for _ in range(600):
        frames = chance.sample(mixed, 4) + [roce(chance.randrange(9), chance.randrange(24), bytes(20)) for _ in "1234"]
        if chance.random() < 0.5:
            data = FILES[form]([mutate(chance, frame) or b"\0" for frame in frames])
        else:
            data = mutate(chance, FILES[form](frames) + make.statistics(3) * ("big-endian" not in form))
        try:
            summary = summary_of(data, headers=8)
        except InvalidInput:
            refused += 1
            continue
        read += 1
        json.dumps([summary, judge(summary, expect)], allow_nan=False)
        assert sum(summary["opcodes"].values()) == summary["roce_packets"] <= summary["packets"]
    assert min(read, refused) > 100
