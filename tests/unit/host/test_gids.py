import json

import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.rdmaops.fabric.plugins.filter.dscp_to_tos import dscp_to_tos
from ansible_collections.rdmaops.fabric.plugins.filter.roce_gid import roce_gid
from ansible_collections.rdmaops.fabric.plugins.filter.tos_to_dscp import tos_to_dscp
from ansible_collections.rdmaops.fabric.plugins.module_utils._io import System
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.kernel import TYPES, gid_of
from tests.support.modules import fail, succeed

LINK_LOCAL = "fe80::ff:fe00:1"


def lay_out(root, device, rows, link_layer="Ethernet", slots=16):
    """A port in real files, from {index: (address, version, netdev)}. An unreadable attribute is a directory."""
    port = root / "sys/class/infiniband" / device / "ports/1"
    for index in range(slots):
        address, version, netdev = rows.get(index, ("fe80::" if link_layer == "InfiniBand" else "::", None, None))
        for column, text in (
            ("gids", gid_of(address)),
            ("gid_attrs/types", TYPES.get(version)),
            ("gid_attrs/ndevs", netdev),
        ):
            path = port / column / str(index)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n") if text else path.mkdir()
    (port / "link_layer").write_text(f"{link_layer}\n")


def read(root, **args):
    return succeed(System(None, str(root)), "roce_gid_facts", args)["ansible_facts"]["roce_gids"]


def pairs(*bound, start=0):
    rows = [(address, version, netdev) for address, netdev in bound for version in (1, 2)]
    return dict(enumerate(rows, start))


PLAIN = pairs((LINK_LOCAL, "eth1"), ("192.0.2.6", "eth1"))
DUAL_STACK = pairs((LINK_LOCAL, "eth1"), ("2001:db8::6", "eth1"), ("192.0.2.6", "eth1"))
VLANS = pairs((LINK_LOCAL, "bond0"), ("192.0.2.6", "bond0.7"), ("198.51.100.6", "bond0.8"))


@pytest.mark.parametrize(
    ("rows", "options", "index"),
    [
        (PLAIN, {}, 3),
        (PLAIN, {"version": "v1", "port": "1", "device": "mlx5_*"}, 2),
        (PLAIN, {"family": "ipv6"}, 1),
        (PLAIN, {"device": "mlx5_0:1"}, 3),
        (PLAIN, {"device": ["mlx5_7", "mlx5_0/1"], "netdev": "eth0,eth1"}, 3),
        (PLAIN, {"version": None, "subnet": "", "netdev": None}, 3),
        ({0: (LINK_LOCAL, 2, "eth1"), 1: ("192.0.2.6", 2, "eth1")}, {}, 1),
        ({0: (LINK_LOCAL, 2, "eth1"), 1: ("fd00::6", 2, "eth1")}, {}, 1),
        ({**pairs((LINK_LOCAL, "eth1")), 2: ("192.0.2.6", 1, "eth1"), 12: ("192.0.2.6", 2, "eth1")}, {}, 12),
        (pairs((LINK_LOCAL, "net1"), ("192.0.2.6", "net1"), start=4), {}, 7),
        (pairs((LINK_LOCAL, None), ("198.51.100.6", None), ("192.0.2.6", "net1")), {}, 5),
        (pairs((LINK_LOCAL, "eth1"), ("169.254.3.4", "eth1")), {}, 3),
        (pairs((LINK_LOCAL, "eth1"), ("169.254.3.4", "eth1"), ("192.0.2.6", "eth1")), {}, 5),
        (pairs((LINK_LOCAL, "eth1"), (LINK_LOCAL, "eth1.7")), {}, 1),
        (pairs((LINK_LOCAL, "eth1"), ("192.0.2.6", "eth1"), ("192.0.2.6", "eth1")), {}, 3),
        (DUAL_STACK, {"family": 4}, 5),
        (DUAL_STACK, {"subnet": "2001:db8::/32"}, 3),
        (VLANS, {"netdev": "bond0.8"}, 5),
        (VLANS, {"subnet": ["203.0.113.0/24", "192.0.2.1/24"]}, 3),
    ],
)
def test_choice(tmp_path, rows, options, index):
    lay_out(tmp_path, "mlx5_0", rows)
    assert roce_gid(read(tmp_path), **options)["index"] == index


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ({}, {}, "no usable GID.*macvlan or a VF"),
        (pairs(("192.0.2.6", None)), {}, "no usable GID.*macvlan or a VF"),
        ({0: (LINK_LOCAL, 1, "eth1")}, {}, "none is RoCE v2"),
        (PLAIN, {"subnet": "198.51.100.0/24"}, "none has an address in 198.51.100.0/24"),
        (PLAIN, {"device": "mlx5_1"}, "none is on device mlx5_1"),
        (PLAIN, {"device": "mlx5_0/2"}, "none is on device mlx5_0/2"),
        (PLAIN, {"device": "mlx5_*1"}, "none is on device"),
        (DUAL_STACK, {}, "several addresses fit.*family= or subnet="),
        (VLANS, {}, "index 3: 192.0.2.6.*index 5: 198.51.100.6.*netdev= or subnet="),
        (PLAIN, {"family": "ipx"}, "give ipv4 or ipv6"),
        (PLAIN, {"version": 3}, "give 1 or 2"),
        (PLAIN, {"subnet": "192.0.2.0/33"}, "not a subnet"),
    ],
)
def test_no_choice(tmp_path, rows, options, message):
    lay_out(tmp_path, "mlx5_0", rows)
    with pytest.raises(AnsibleFilterError, match=message):
        roce_gid(read(tmp_path), **options)


@pytest.mark.parametrize("gids", [None, "fe80::1", {"roce_gids": []}, [3], [{"index": 0, "address": "nowhere"}]])
def test_input_that_is_no_table(gids):
    with pytest.raises(AnsibleFilterError, match=r"roce_gid: (the input|item 0)"):
        roce_gid(gids)


def test_infiniband_has_no_roce_version_and_is_chosen_only_on_request(tmp_path):
    lay_out(tmp_path, "ibp129s0f0", {0: ("fe80::200:0:0:1", 1, None)}, "InfiniBand")
    lay_out(tmp_path, "rocep129s0f1", PLAIN)
    gids = read(tmp_path)
    assert [(gid["version"], gid["netdev"]) for gid in gids if gid["link_layer"] == "InfiniBand"] == [(None, None)]
    assert roce_gid(gids) == {
        "device": "rocep129s0f1",
        "port": 1,
        "index": 3,
        "gid": "0000:0000:0000:0000:0000:ffff:c000:0206",
        "address": "192.0.2.6",
        "version": 2,
        "netdev": "eth1",
        "link_layer": "Ethernet",
    }
    assert roce_gid(gids, device="ibp129s0f0", version="any")["index"] == 0
    with pytest.raises(AnsibleFilterError, match="for InfiniBand"):
        roce_gid(gids, device="ibp129s0f0", version=1)


def test_devices_option_and_a_host_without_rdma(host, tmp_path):
    assert read(tmp_path) == read(tmp_path, devices=["mlx5_*"]) == []
    gids = succeed(host.system(), "roce_gid_facts", {"devices": ["eth2"]})["ansible_facts"]["roce_gids"]
    assert {gid["device"] for gid in gids} == {"mlx5_1"}
    assert "mlx5_7" in fail(host.system(), "roce_gid_facts", {"devices": ["mlx5_7"]})["msg"]


def test_field_cases(reference, tmp_path):
    stand_ins = {"link-local": LINK_LOCAL, "ipv6-ula": "fd00::6", "ipv4": "192.0.2.6", "fabric-address": "192.0.2.6"}
    versions = {name: version for version, name in TYPES.items()}
    checked = 0
    for path in sorted((reference / "field-cases").glob("*.json")):
        case = json.loads(path.read_text())
        for name, expected in case.get("expect_gid_index", {}).items():
            root = tmp_path / path.stem / name
            for port in case["hosts"][name]["ports"]:
                # What a report did not show is filled in with the ordinary.
                rows = {
                    row["index"]: (
                        row["gid"] or stand_ins[row["gid_kind"]],
                        versions.get(row["type"], 2),
                        row["netdev"] or "eth1",
                    )
                    for row in port["gids"]
                }
                lay_out(root, port["device"] or "rdma0", rows)
            for device, index in (expected if isinstance(expected, dict) else {None: expected}).items():
                assert roce_gid(read(root), device=device)["index"] == index, path.name
                checked += 1
    assert checked >= 10


def test_tos_filters():
    assert [dscp_to_tos(26), dscp_to_tos("26", 0), dscp_to_tos(26, ecn=False), dscp_to_tos(26, True)] == [
        106,
        104,
        104,
        106,
    ]
    assert [tos_to_dscp(tos) for tos in (106, "104", "0x6a", 26)] == [26, 26, 26, 6]
    with pytest.raises(AnsibleFilterError, match="106 is a ToS: DSCP 26"):
        dscp_to_tos(106)
    with pytest.raises(AnsibleFilterError, match="out of range"):
        tos_to_dscp(256)
