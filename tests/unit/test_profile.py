import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._errors import InvalidInput
from ansible_collections.rdmaops.fabric.plugins.module_utils._profile import Profile, parse_profile, rdma_mtu


@pytest.mark.parametrize(
    "spelling",
    [
        None,
        {"dscp": "26", "version": "v2", "mode": "Lossless", "priority": "3\r"},
        {"tos": "0x6a", "version": "RoCE v2", "mtu": None},
        {"tos": 106, "dscp": 26.0, "version": "RoCEv2"},
    ],
)
def test_spellings_of_the_default(spelling):
    assert parse_profile(spelling) == Profile()


@pytest.mark.parametrize(
    ("profile", "words"),
    [
        ({"dscp": 106}, "106 is a ToS: DSCP 26"),
        ({"tos": 26}, "26 marks DSCP 6"),
        ({"tos": 106, "dscp": 24}, "marks DSCP 26, but dscp is 24"),
        ({"dscp": 48}, "cannot map to both"),
        ({"priority": 8}, "priority: 8 is out of range"),
        ({"priority": True}, "not a whole number"),
        ({"dcsp": 26}, "did you mean dscp"),
        ({"version": 3}, "not a RoCE version"),
        ({"subnets": ["192.0.2/24"]}, "not a subnet"),
        ("lossless", "not a mapping"),
    ],
)
def test_refusals(profile, words):
    with pytest.raises(InvalidInput, match=words):
        parse_profile(profile)


def test_an_override_of_the_marking_replaces_both_spellings():
    profile = parse_profile({"tos": 106, "mtu": 9000}, {"dscp": 40})
    assert (profile.dscp, profile.tos, profile.mtu) == (40, 162, 9000)


def test_a_parsed_profile_reads_back():
    profile = parse_profile({"dscp": 6, "subnets": "192.0.2.7/24, 2001:db8::/32"})
    assert profile.subnets == ("192.0.2.0/24", "2001:db8::/32")
    assert parse_profile(profile.as_dict()) == profile


def test_rdma_mtu():
    assert [rdma_mtu(size) for size in (300, 1500, 4191, 4192, 9000)] == [0, 1024, 2048, 4096, 4096]
