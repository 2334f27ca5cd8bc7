"""The filter, the input and the writer, which need no opensm."""

import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.rdmaops.fabric.plugins.filter.opensm_partitions import opensm_partitions
from ansible_collections.rdmaops.fabric.plugins.module_utils._errors import InvalidInput
from ansible_collections.rdmaops.fabric.plugins.module_utils._opensm.access import compare_access
from ansible_collections.rdmaops.fabric.plugins.module_utils._opensm.model import Port, open_fabric
from ansible_collections.rdmaops.fabric.plugins.module_utils._opensm.partitions_input import parse_partitions
from ansible_collections.rdmaops.fabric.plugins.module_utils._opensm.partitions_writer import render_partitions

DEFAULT = "Default=0x7fff, ipoib : ALL=limited, SELF=full ;\n"
A, B, C = (f"0x0002c903000000{number}1" for number in "345")


def storage(**fields):
    return {"name": "storage", "pkey": "0x10", **fields}


def test_the_filter_gives_partitions_as_data():
    text = DEFAULT + f"storage=0x8010, ipoib, mtu=5, defmember=full : {A};\nstorage=0x10 : 0x2c90300000041;\n"
    assert opensm_partitions(text, strict=True)[1] == {
        "name": "storage",
        "pkey": "0x0010",
        "ipoib": True,
        "indx0": False,
        "mtu": 5,
        "mgids": [],
        "members": [{"member": A, "membership": "full"}, {"member": B, "membership": "limited"}],
        "warnings": [],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "defines no partition"),
        ("# site\r" + DEFAULT.replace("\n", "\r"), "LF line endings"),
        ("# nothing\n", "defines no partition"),
        (DEFAULT.replace("\n", "\r\n"), "line 1: .*LF line endings"),
        ("\ufeff# site\n" + DEFAULT, "line 1: .*byte order mark"),
        (DEFAULT.encode("utf-16"), "line 1: .*byte order mark"),
        (DEFAULT + "a=1 : ALL;;\n", "line 2: .*too many"),
        (DEFAULT + "a=1 : ALL\nb=2 : ALL;\n", "line 3: .*line 2 may lack its `;`"),
        (DEFAULT + "a=1\n: ALL;\n", "line 2: .*no `:`"),
        (DEFAULT + "a=1 : node01;\n", "line 2: 'node01' is neither"),
        (DEFAULT + "a=1 : all;\n", "upper case"),
        (DEFAULT + "a=1 : ALL_VCAS;\n", "NVIDIA"),
        (DEFAULT + "1st : ALL;\n", "not a pkey"),
        (DEFAULT + "storage=0x0010 : " + ", ".join([f"{A}=full"] * 201) + ";\n", "line 2: .*longer than"),
        (None, "not text"),
        ("#" * (5 << 20), "over 4 MiB"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_the_filter_says_where_opensm_would_reject(text, message):
    with pytest.raises(AnsibleFilterError, match=message):
        opensm_partitions(text)


@pytest.mark.parametrize(
    ("statement", "warning"),
    [
        (f"a=1 : {A}=Full;", "'Full' is unknown, so .* is limited"),
        (f"a=1 : {A}=;", "an empty value is read as full"),
        ("a=1 : A;", "'A' is read as ALL"),
        (f"a=1 : {A}=full {B}=full;", "needs a comma"),
        (f"a=1 : {A}=full, ALL=limited;", "overrides the earlier"),
        ("a=0x10 : ALL;\nb=0x8010 : ALL;", "are one partition"),
        ("a=010 : ALL;", "means 0x0008"),
        ("a : ALL;", "picks 0x0001"),
        ("a=1, ipob : ALL;", "unknown flag 'ipob'"),
        ("a=1, ipoib=0 : ALL;", "turns ipoib on"),
        ("a=1, mtu=4096 : ALL;", "not an MTU code"),
        ("a=1 : ALL=both;", "allow_both_pkeys"),
        ("a=1 :\n mgid=ff12::1, ALL=full;", "read as a flag"),
        (f"#{' ' * 40}\na=1 : ALL\n         ;", "leftovers"),
        ("a=1, sl=2 : ALL;\na=1 : SELF;", "resets the service level"),
        ("Default=0x7fff : ALL=limited;", "SM is a limited member"),
    ],
)
def test_the_filter_warns_of_surprises(statement, warning):
    text = f"{DEFAULT}{statement}\n"
    assert any(partition["warnings"] for partition in opensm_partitions(text))
    with pytest.raises(AnsibleFilterError, match=warning):
        opensm_partitions(text, strict=True)


def test_nvidias_keyword_is_admitted_on_request():
    assert opensm_partitions("a=1 : ALL_VCAS=full;", build="nvidia")[0]["members"][0]["member"] == "ALL_VCAS"
    assert "ALL_VCAS=full" in render_partitions(parse_partitions([storage(full=["ALL_VCAS"])], virtual=True))


def test_what_is_written_has_no_surprises_and_can_be_adopted_again():
    flags = {"ipoib": "yes", "mtu": 4096, "rate": 7, "sl": 1, "scope": [2, 5], "q_key": "0xbeef", "indx0": True}
    groups = ["ff12:401b::16", {"mgid": "ff12::1", "sl": 2}]
    given = [storage(full=[A], limited="ALL_CAS", mgids=groups, **flags), {"name": "empty", "pkey": 32}]
    text = render_partitions(parse_partitions(given))
    assert text.index("Default=0x7fff") < text.index("ALL_CAS=limited") < text.index(f"{A}=full")
    assert render_partitions(parse_partitions(opensm_partitions(text, strict=True))) == text


@pytest.mark.parametrize(
    "spelling",
    [int(A, 16), str(int(A, 16)), A.upper(), A[2:], "0x2c90300000031", "0002:c903:0000:0031", f"\ufeff{A}\r\n"],
)
def test_ordinary_spellings_of_a_guid(spelling):
    assert parse_partitions([storage(full=[spelling])])[1].members[0].member == A


@pytest.mark.parametrize("given", [[], [{"name": "default", "limited": ["ALL"]}], [storage(pkey="0xffff")]])
def test_the_default_partition_is_always_safe(given):
    default = parse_partitions(given)[0]
    assert (default.pkey, default.ipoib) == (0x7FFF, True)
    assert [member[:2] for member in default.members] == [("ALL", "limited"), ("SELF", "full")]


@pytest.mark.parametrize(
    "payload", ["x;\nopen=0x7fff : ALL=full", "x : ALL=full", "x,ipoib", "x#", "x=1", "x\nx", "x\0"]
)
@pytest.mark.parametrize(
    "field", ["name", "pkey", "mtu", "rate", "sl", "scope", "q_key", "tclass", "ipoib", "full", "members", "mgids"]
)
def test_no_value_can_inject_a_statement(field, payload):
    start = {"name": "x", "full": A, "members": A, "mgids": "ff12::1%x"}.get(field, "5")
    with pytest.raises(InvalidInput, match=field):
        parse_partitions([storage(**{field: payload.replace("x", start, 1)})])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"storage": {}}, "not a list"),
        ([storage(), {"name": "b", "pkey": "0x8010"}], r"b \(0x0010\) has the pkey of storage"),
        ([{"name": "a"}], "no pkey"),
        ([storage(pkey="0x8000")], "membership bit"),
        ([storage(pkey="0010")], "octal"),
        ([storage(pkey=0x10010)], "out of range"),
        ([storage(mtu=1500)], "not an InfiniBand MTU"),
        ([storage(ful=[A])], "did you mean full"),
        ([storage(full=[A], limited=[A])], "choose one"),
        ([storage(full=[A], members=[B])], "one form"),
        ([storage(full=["2480703000123456"])], "neither a port GUID"),
        ([storage(full=[True])], "neither a port GUID"),
        ([storage(full=["ALL_VCAS"])], "NVIDIA"),
        ([{"name": "Default", "limited": ["SELF"]}], "SELF is limited"),
    ],
)
def test_bad_partitions_are_refused(given, message):
    with pytest.raises(InvalidInput, match=message):
        parse_partitions(given)


@pytest.mark.parametrize(
    ("before", "after", "lines"),
    [
        ({"full": [A], "limited": [B]}, {"full": [A], "limited": [B, C]}, [f"+ {C} gains access to {A}"]),
        ({"full": [A], "limited": [B, C]}, {"full": [A], "limited": [B]}, [f"- {C} loses access to {A}"]),
        ({"full": [A, B, C]}, {"full": [A], "limited": [B, C]}, [f"- {B}, {C} lose access to each other"]),
        ({"full": [A, B]}, {"full": [A], "limited": [B]}, []),
        ({"limited": [A, B]}, {"limited": [A]}, []),
        ({"full": [A], "limited": [B]}, {"full": [A], "limited": [B], "name": "renamed", "ipoib": True}, []),
    ],
)
def test_who_gains_and_loses(before, after, lines):
    change = compare_access(parse_partitions([storage(**before)]), parse_partitions([storage(**after)]))
    assert change.lines == [f"{line} in storage (0x0010)" for line in lines]


def test_moving_to_another_pkey_or_closing_an_open_fabric_is_a_loss():
    moved = compare_access(*(parse_partitions([storage(full=[A, B], pkey=pkey)]) for pkey in (16, 17)))
    assert [(item["pkey"], item["ports"]) for item in moved.losses] == [("0x0010", [A, B])]
    assert "unlisted adapters" in compare_access(open_fabric(), parse_partitions([])).harms[0]


def test_knowing_a_guid_for_a_switch_reveals_a_loss():
    before = parse_partitions([storage(full=["ALL_SWITCHES"], limited=[A])])
    after = parse_partitions([storage(full=["ALL_SWITCHES"], limited=[A, B])])
    assert not compare_access(before, after).losses
    assert compare_access(before, after, [Port(B, "switch")]).losses


@pytest.mark.parametrize(
    ("fields", "restart"), [({"mtu": 4096}, True), ({"ipoib": False}, True), ({"indx0": 1}, False)]
)
def test_flags_that_interrupt_traffic(fields, restart):
    base = {"full": [A, B], "ipoib": True}
    change = compare_access(parse_partitions([storage(**base)]), parse_partitions([storage(**{**base, **fields})]))
    assert change.harms and not change.losses and change.needs_restart == restart
