import json

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._host.lldp import read_lldp
from ansible_collections.rdmaops.fabric.plugins.module_utils._host.port_facts import read_active_mtus
from ansible_collections.rdmaops.fabric.plugins.module_utils._io import System
from lab.sim.host import SimHost
from tests.support.modules import fail, succeed


def snapshot_of(host, **args):
    return succeed(host.system(), "roce_facts", args, check=True)["ansible_facts"]["roce_snapshot"]


class Printing(System):
    """Every tool prints the same text."""

    def __init__(self, text):
        super().__init__(lambda argv, stdin: (0, text, ""))

    def which(self, tool):
        return tool


def test_a_crowded_host_is_read_whole_and_left_as_it_was(crowded_host):
    host = crowded_host
    with host.edit() as model:
        model["netdevs"]["eth3"].update(mtu=4191, speed=25000, statistics={"rx_prio3_pause": 7, "rx0_xdp_drop": 1})
        model["netdevs"]["eth3"]["lldp"] = [{"system": "leaf1", "port": "swp3", "applications": [[3, 3, 4791]]}]
        model["rdma"]["mlx5_2"]["ports"]["1"].update(cm_mode="IB/RoCE v1", cm_tos=26, counters={"np_cnp_sent": 9})
        model["rules"] = [{"priority": 100, "src": "192.0.2.42", "table": "101"}]
        model.update(memlock=8 << 20, service_memlock=64 << 10, sysctl={"all/arp_ignore": 1, "eth3/arp_announce": 2})
        model["processes"] += ["opensm", "slurmd"]
        model["environment"] = {"NCCL_IB_TC": "0", "TOKEN": "not-for-evidence"}
    host.put("/etc/nccl.conf", "NCCL_IB_TC=106\nNCCL_IB_GID_INDEX=3\nNCCL_IB_GID_INDEX=5\n")
    host.put("/etc/rc.local", "#!/bin/sh\n# doRoCE\n/usr/bin/doRoCE.sh --yes\n")
    host.install_nccl("2.18.3")
    before = host.state()
    snapshot = snapshot_of(host)
    assert (host.state(), host.writes(), snapshot["unreadable"]) == (before, [], {})

    ports = {port["device"]: port for port in snapshot["ports"]}
    storage, infiniband, eth3 = ports["mlx5_2"], ports["mlx5_4"], snapshot["netdevs"]["eth3"]
    assert (storage["cm"], storage["counters"]) == ({"mode": 1, "tos": 26}, {"np_cnp_sent": 9})
    assert (storage["active_mtu"], storage["rate_gbps"], storage["gid_table_size"]) == (2048, 25, 255)
    assert (infiniband["cm"], infiniband["nic"], infiniband["state"]) == (None, None, "ACTIVE")
    assert eth3["counters"]["rx_prio3_pause"] == 7 and "rx0_xdp_drop" not in eth3["counters"]
    assert eth3["arp"] == {"arp_ignore": 1, "arp_announce": 2, "arp_filter": 0, "rp_filter": 0}
    assert snapshot["netdevs"]["bond0"]["lowers"] == ["eth1", "eth2"]
    assert ("192.0.2.42/32", "101") in [(rule["source"], rule["table"]) for rule in snapshot["rules"]]
    assert snapshot["lldp"]["eth3"][0]["applications"] == [{"priority": 3, "selector": "udp", "protocol": 4791}]
    assert snapshot["memlock"] == {"session_kib": 8192, "service_kib": 64, "daemons": {"slurmd": 64}}
    assert snapshot["services"] == {"lldpad": False, "lldpd": True, "opensm": True}
    assert snapshot["applications"]["nccl"] == {
        "version": "2.18.3",
        "values": {
            "NCCL_IB_TC": {"value": "0", "source": "environment"},
            "NCCL_IB_GID_INDEX": {"value": "3", "source": "/etc/nccl.conf"},
        },
    }
    hook = {"path": "/etc/rc.local", "line": "/usr/bin/doRoCE.sh --yes"}
    assert snapshot["doroce"] == {"hooks": [hook], "gid_pin": "3"}
    assert "not-for-evidence" not in json.dumps(snapshot)


def test_what_cannot_be_read_is_null_with_its_reason(host):
    host.set_root(False)
    host.remove_tools("ip", "ibv_devinfo")
    host.put("/etc/rdmaops/intent.json", '{"format": 1, "values": [{"sett')
    snapshot = snapshot_of(host)
    port, reasons = snapshot["ports"][0], snapshot["unreadable"]
    assert [port["cm"], *(snapshot[part] for part in ("netdevs", "routes", "lldp", "persisted"))] == [None] * 5
    assert "become" in reasons["ports.mlx5_0/1.cm"] and "ip is not installed" in reasons["routes"]
    assert "damaged" in reasons["persisted"] and "lldpd.socket" in reasons["lldp"]
    assert (len(port["gids"]), port["active_mtu"]) == (4, 1024)


def test_rdma_cm_is_not_loaded_for_reading(host):
    host.remove_rdma_cm(installed=True)
    assert "modprobe rdma_cm" in snapshot_of(host)["unreadable"]["ports.mlx5_1/1.cm"]
    assert host.model["modules"]["loaded"] == []


def test_a_host_without_rdma(tmp_path):
    snapshot = snapshot_of(SimHost.create(tmp_path, nics=0))
    assert (snapshot["ports"], snapshot["unreadable"], list(snapshot["netdevs"])) == ([], {}, ["eth0"])


@pytest.mark.parametrize(
    ("subset", "gids", "lldp"),
    [(["min"], False, False), ("gids,cm", True, False), (["!lldp"], True, False), (["!all", "LLDP"], False, True)],
)
def test_subsets(host, subset, gids, lldp):
    snapshot = snapshot_of(host, gather_subset=subset)
    assert (snapshot["ports"][0]["gids"] is not None, snapshot["lldp"] is not None) == (gids, lldp)
    assert ("gids" in snapshot["subsets"], snapshot["unreadable"]) == (gids, {})


def test_an_unknown_subset(host):
    assert "'gid' is not known" in fail(host.system(), "roce_facts", {"gather_subset": ["gid"]})["msg"]


def test_a_neighbour_known_by_mac_with_dcbx_tlvs():
    tlvs = [
        {"oui": "00,80,C2", "subtype": "11", "value": "08,28"},
        {"oui": "00,80,C2", "subtype": "12", "value": "00,65,00,1A,C5,00,30,FF"},
        {"oui": "00,12,0F", "subtype": "11", "value": "FF,FF"},
    ]
    port = {
        "id": [{"type": "mac", "value": "02:00:00:00:00:09"}],
        "descr": [{"value": "swp9"}],
        "mfs": [{"value": "9216"}],
    }
    row = {"name": "eth1", "chassis": [{}], "port": [port], "unknown-tlvs": [{"unknown-tlv": tlvs}]}
    (neighbor,) = read_lldp(Printing(json.dumps({"lldp": [{"interface": [row]}]})))["eth1"]
    assert [neighbor[key] for key in ("system", "port", "max_frame_size", "pfc")] == [None, "swp9", 9216, [3, 5]]
    assert [tuple(entry.values()) for entry in neighbor["applications"]] == [(3, "dscp", 26), (6, "dscp", 48)]


def test_active_mtu_of_a_real_card(reference):
    assert read_active_mtus(Printing((reference / "host-samples/ibv_devinfo.txt").read_text())) == {
        "rocep3s0f0/1": 4096
    }


def test_rules_for_marked_or_forwarded_packets_are_left_out(host):
    with host.edit() as model:
        model["rules"] = [
            {"priority": 9, "src": "all", "fwmark": "0x200", "fwmask": "0xf00", "table": "2004"},
            {"priority": 10, "src": "all", "iif": "eth0", "table": "7"},
            {"priority": 11, "not": None, "src": "all", "fwmark": "0xca6c", "table": "8"},
            {"priority": 12, "src": "192.0.2.10", "iif": "lo", "table": "9"},
        ]
    rules = snapshot_of(host, gather_subset="network")["rules"]
    assert [rule["priority"] for rule in rules if 0 < rule["priority"] < 100] == [11, 12]


def test_a_kernel_without_ipv6_is_not_asked_about_it(host):
    with host.edit() as model:
        model["ipv6"] = False
    host.refuse("ip -j -6")
    snapshot = snapshot_of(host, gather_subset="network")
    assert {row["family"] for row in snapshot["routes"] + snapshot["rules"]} == {4}
