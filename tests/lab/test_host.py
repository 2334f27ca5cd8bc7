"""Host facts, the RDMA-CM writers, the profile and its persistence, on a real kernel."""

import json
import re

import pytest

from lab.kernel.support import wait_until
from tests.support.cm_scenario import check_cm_writers

PROFILE = {"profile": {"mtu": 4200}, "devices": ["rxe0"], "allow_disruption": True, "allow_irreversible": True}
READ_SETTINGS = (
    "for part in pfc ets buffer dcbx; do dcb -j $part show dev eth1; echo; done; dcb -N app show dev eth1; "
    "ethtool -a eth1; cat /sys/class/net/eth1/mtu; lab-cm"
)
READ_FILES = (
    "find /etc/systemd /etc/udev /etc/rdmaops /etc/ucx /etc/nccl.conf /usr/local/sbin /sys/kernel/config/rdma_cm "
    "2>/dev/null | sort; cat /etc/nccl.conf 2>&1; true"
)


def module(lab, name, args=None, *options, check=True):
    return lab.module("host1", name, args or {}, *options, check=check)["host1"]


def dcb(lab, part):
    return json.loads(lab.ssh("host1", f"dcb -j {part} show dev eth1"))


def assert_profile_runs(lab):
    assert dcb(lab, "pfc")["prio_pfc"] == [priority == 3 for priority in range(8)]
    assert {(26, 3), (48, 6)} <= {tuple(entry[:2]) for entry in dcb(lab, "app")["dscp_prio"]}
    ets = dcb(lab, "ets")
    assert [ets["tc_tsa"][ets["prio_tc"][priority]] for priority in (3, 6)] == ["ets", "strict"]
    assert re.findall(r"^[RT]X:\s+(\w+)", lab.ssh("host1", "ethtool -a eth1"), re.MULTILINE) == ["off", "off"]
    assert lab.ssh("host1", "cat /sys/class/net/eth1/mtu") == "4200"
    assert lab.cm("host1") == (2, 106)


def unit_state(lab, unit):
    return lab.run("host1", f"systemctl is-active {unit}").stdout.strip()


@pytest.mark.slow
def test_facts_agree_with_the_tools_and_cm_writers_undo(lab):
    lab.ssh("host1", "ip link add link eth1 name eth1.7 type vlan id 7 && ip link set eth1.7 up")
    lab.ssh("host1", "ip address add 203.0.113.129/28 dev eth1.7 && ip address add 2001:db8::a/64 dev eth1 nodad")
    lab.ssh("host1", "ip address del 203.0.113.129/28 dev eth1.7; ip address add 203.0.113.145/28 dev eth1.7")
    wait_until(lambda: "leaf1" in lab.ssh("host1", "lldpctl eth1"), "the LLDP neighbour", 60)
    snapshot = module(lab, "roce_facts")["ansible_facts"]["roce_snapshot"]
    (port,) = snapshot["ports"]
    devinfo = lab.ssh("host1", "ibv_devinfo -v")
    (link,) = json.loads(lab.ssh("host1", "rdma -j link"))

    assert snapshot["unreadable"] == {}
    assert [port[key] for key in ("device", "port", "state", "netdev")] == [
        link[key] for key in ("ifname", "port", "state", "netdev")
    ]
    assert (port["physical"], port["uppers"]) == (["eth1"], ["eth1.7"])
    for key, label in (("node_guid", "node_guid"), ("active_mtu", "active_mtu"), ("gid_table_size", "gid_tbl_len")):
        assert str(port[key]) == re.search(rf"{label}:\s+(\S+)", devinfo)[1]
    listed = re.findall(r"GID\[ *(\d+)\]:\s+(\S+), RoCE v(\d)", devinfo)
    assert [(gid["index"], gid["version"]) for gid in port["gids"]] == [(int(i), int(v)) for i, _gid, v in listed]
    assert {("203.0.113.145", "eth1.7"), ("2001:db8::a", "eth1")} <= {(g["address"], g["netdev"]) for g in port["gids"]}
    assert port["cm"] == {"mode": 1, "tos": 0}
    assert "sent_pkts" in port["counters"] and "lifespan" not in port["counters"]
    assert (snapshot["netdevs"]["eth1.7"]["vlan_id"], snapshot["netdevs"]["eth1.7"]["lowers"]) == (7, ["eth1"])
    assert ("198.51.100.0/24", "192.0.2.1") in [(row["destination"], row["gateway"]) for row in snapshot["routes"]]
    assert str(snapshot["memlock"]["session_kib"]) == lab.ssh("host1", "ulimit -l")
    assert [(peer["system"], peer["port"]) for peer in snapshot["lldp"]["eth1"]] == [("leaf1", "swp1")]
    assert snapshot["services"] == {"lldpad": False, "lldpd": True, "opensm": False}

    check_cm_writers(
        lambda name, args, check: module(lab, name, args, *["--check"] * check),
        lambda: lab.cm("host1"),
        lambda mode, tos: lab.set_cm("host1", mode, tos),
        "eth1.7",
    )
    assert lab.ssh("host1", "ls /sys/kernel/config/rdma_cm") == ""


@pytest.mark.slow
def test_cm_failures_are_clear_and_change_nothing(lab):
    args = {"devices": ["rxe0"], "mode": 2}
    unknown = module(lab, "cma_roce_mode", {**args, "devices": ["mlx5_9"]}, check=False)
    assert "'mlx5_9'" in unknown["msg"] and "rxe0 (eth1)" in unknown["msg"]
    visitor = module(
        lab, "cma_roce_mode", args, "-e", "ansible_user=visitor", "-e", "ansible_become=false", check=False
    )
    assert "needs root" in visitor["msg"]
    assert lab.cm("host1") == (1, 0)

    lab.ssh("host1", "rmmod rdma_ucm rdma_cm")
    assert "rdma_cm is not loaded" in module(lab, "cma_roce_mode", args, "--check", check=False)["msg"]
    snapshot = module(lab, "roce_facts", {"gather_subset": ["cm", "gids"]})["ansible_facts"]["roce_snapshot"]
    assert list(snapshot["unreadable"]) == ["ports.rxe0/1.cm"] and len(snapshot["ports"][0]["gids"]) == 4
    assert lab.ssh("host1", "ls -d /sys/module/rdma_cm /var/lib/rdmaops 2>/dev/null; true") == ""


@pytest.mark.slow
def test_profile_survives_a_new_device_and_a_reboot_and_shows_failure(lab):
    assert module(lab, "roce_host_profile", PROFILE)["changed"]
    assert_profile_runs(lab)
    files = lab.ssh("host1", READ_FILES)
    assert module(lab, "roce_persist", PROFILE)["changed"]
    writes = lab.nic_writes("host1")
    again = module(lab, "roce_host_profile", PROFILE)
    assert (again["changed"], again["persist_plan"], lab.nic_writes("host1")) == (False, [], writes)

    for _time in range(2):
        lab.recreate_device("host1")
        wait_until(lambda: lab.cm("host1") == (2, 106), "the persisted ToS", 90)
        wait_until(lambda: unit_state(lab, "rdmaops-apply@rxe0") == "inactive", "the unit's end", 60)

    lab.reboot("host1")
    wait_until(lambda: not lab.ssh("host1", "systemctl list-jobs --no-legend 'rdmaops*'"), "the boot units", 120)
    assert_profile_runs(lab)
    assert lab.ssh("host1", "systemctl list-units --state=failed --no-legend 'rdmaops*'") == ""

    lab.ssh("host1", "dcb pfc set dev eth1 prio-pfc all:off")
    lab.set_nic_fault("host1", refuse="pfc")
    lab.recreate_device("host1")
    wait_until(lambda: unit_state(lab, "rdmaops-apply@rxe0") == "failed", "the unit's failure", 120)
    status = lab.run("host1", "systemctl status --full rdmaops-apply@rxe0").stdout
    assert "nic.flow_control on eth1" in status, status
    assert lab.cm("host1") == (2, 106)
    persisted = module(lab, "roce_facts", {"gather_subset": ["persisted"]})["ansible_facts"]["roce_snapshot"][
        "persisted"
    ]
    assert persisted["failed_units"] == ["rdmaops-apply@rxe0.service"]
    assert [row["setting"] for row in persisted["values"] if not row["same"]] == ["nic.flow_control"]

    module(lab, "roce_persist", {"state": "absent"})
    assert lab.ssh("host1", READ_FILES) == files
    assert lab.ssh("host1", "systemctl list-units --state=failed --no-legend 'rdmaops*'") == ""


@pytest.mark.slow
def test_rollback_restores_odd_values_and_the_boot_state(lab):
    lab.ssh(
        "host1",
        "dcb pfc set dev eth1 prio-pfc all:off 1:on 5:on delay 33 && dcb app add dev eth1 dscp-prio 26:5 7:2 && "
        "dcb ets set dev eth1 prio-tc all:0 4:1 tc-tsa all:strict 0:ets 1:ets tc-bw all:0 0:13 1:87 && "
        "ip link set eth1 mtu 1777 && lab-cm 1 9 && printf 'NCCL_DEBUG=INFO\\nNCCL_IB_TC=3' >/etc/nccl.conf",
    )
    before = lab.ssh("host1", f"{READ_SETTINGS}; {READ_FILES}")
    change = {**PROFILE, "change_id": "CHG0042"}
    module(lab, "roce_host_profile", change)
    module(lab, "roce_persist", change)
    assert_profile_runs(lab)

    # From the console, with the command that the rollback itself removes.
    lab.ssh("host1", "rdmaops confirm CHG0042 && rdmaops rollback CHG0042 --allow-disruption")
    after = lab.ssh("host1", f"{READ_SETTINGS}; {READ_FILES}")
    assert sorted(after.split()) == sorted(before.split())
