import contextlib
import random

import pytest
from ansible.errors import AnsibleFilterError
from scapy.contrib.roce import BTH

from ansible_collections.rdmaops.fabric.plugins.filter.roce_bth import FilterModule

roce_bth = FilterModule().filters()["roce_bth"]
HEADER = "0ae18001c00000d280fffffe"


def with_opcode(opcode, rest=""):
    return roce_bth(f"{opcode:02x}00ffff0000001100000000{rest}")


def test_every_field():
    fields = roce_bth(HEADER + "00007f0000001000 00001234 00000040 deadbeef")
    assert len(fields.pop("notes")) >= 2
    assert fields == {
        "opcode": 10,
        "opcode_hex": "0x0A",
        "opcode_name": "RC_RDMA_WRITE_ONLY",
        "transport_service": "RC (Reliable Connection)",
        "solicited": True,
        "mig_req": True,
        "pad_count": 2,
        "header_version": 1,
        "p_key": "0x8001",
        "fecn": True,
        "becn": True,
        "dest_qp": "0x0000D2",
        "ack_req": True,
        "psn": 0xFFFFFE,
        "reth": {"address": "0x00007F0000001000", "r_key": "0x00001234", "length": 64},
        "payload_hex": "00007F00000010000000123400000040DEADBEEF",
    }


def test_a_bare_header_has_no_payload():
    assert not {"payload_hex", "reth"} & set(roce_bth(HEADER))


def test_names_equal_those_of_scapy():
    names = BTH.fields_desc[0].i2s
    assert len(names) >= 57
    assert {opcode: with_opcode(opcode)["opcode_name"] for opcode in names} == names


@pytest.mark.parametrize(
    ("opcode", "name", "service"),
    [
        (0x16, "RC_SEND_LAST_WITH_INVALIDATE", "RC (Reliable Connection)"),
        (0x17, "RC_SEND_ONLY_WITH_INVALIDATE", "RC (Reliable Connection)"),
        (0xA0, "XRC_SEND_FIRST", "XRC (Extended Reliable Connection)"),
        (0xB7, "XRC_SEND_ONLY_WITH_INVALIDATE", "XRC (Extended Reliable Connection)"),
        (0x81, "CNP", "CNP / Manufacturer-specific"),
        (0x15, "0x15", "RC (Reliable Connection)"),
        (0x2C, "0x2C", "UC (Unreliable Connection)"),
        (0x5F, "0x5F", "RD (Reliable Datagram)"),
        (0x60, "0x60", "UD (Unreliable Datagram)"),
        (0x80, "0x80", "CNP / Manufacturer-specific"),
        (0xC4, "0xC4", "reserved"),
        (0xFF, "0xFF", "reserved"),
    ],
)
def test_newer_and_unknown_opcodes(opcode, name, service):
    fields = with_opcode(opcode)
    assert (fields["opcode_name"], fields["transport_service"]) == (name, service)
    assert any("not known" in note for note in fields["notes"]) == name.startswith("0x")


def test_xrc_headers_follow_the_shared_receive_queue_number():
    fields = with_opcode(0xAB, "00000009 0000000000001000 00000007 00000040 cafef00d")
    assert (fields["reth"]["length"], fields["immediate"]) == (64, "0xCAFEF00D")


def test_a_nak_is_named():
    assert with_opcode(0x11, "60000005")["aeth"] == {
        "syndrome": 96,
        "kind": "nak",
        "msn": 5,
        "nak": "psn_sequence_error",
    }


@pytest.mark.parametrize(
    "text",
    [
        "0X" + HEADER.upper(),
        "\ufeff 0ae1 8001\tc000_00d2\r\n80-ff-ff-fe\r\n",
        bytes.fromhex(HEADER).hex(":"),
        ", ".join(f"0x{byte:02x}" for byte in bytes.fromhex(HEADER)),
    ],
)
def test_ordinary_spellings(text):
    assert roce_bth(text) == roce_bth(HEADER)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has 0"),
        (HEADER[:-2], "12 bytes and the hex has 11"),
        (HEADER + "f", "odd number"),
        ("0a4g", "'g' after 3 digits"),
        ("0x0020:  0ae1 8001 c000 00d2 80ff fffe", "offset"),
        ("0000   0a e1 80 01 c0 00 00 d2 80 ff ff fe", "offset"),
        ("0xa, 0x0, " * 12, "one digit"),
        (0x0AE18001, "quotes"),
        (None, "Expected hex text"),
        pytest.param("0" * 2_000_000, "limit", id="huge"),
    ],
)
def test_bad_input(text, message):
    with pytest.raises(AnsibleFilterError, match=message):
        roce_bth(text)


def test_fuzzing():
    chance = random.Random(1)
    for _ in range(3000):
        packet = chance.randbytes(chance.randrange(12, 48))
        assert roce_bth(packet.hex())["psn"] == int.from_bytes(packet[9:12], "big")
        with contextlib.suppress(AnsibleFilterError):
            assert "psn" in roce_bth("".join(chance.choices("0123456789abcdef" * 9 + "xX :\n\0\u0663", k=26)))
