"""nic_qos against the real dcb, ethtool and DCB netlink."""

import json

import pytest

from lab.kernel.support import wait_until

ETS = {"prio_tc": [0, 0, 0, 1, 0, 0, 2, 0], "tsa": ["ets", "ets"] + ["strict"] * 6, "bandwidth": [20, 80] + [0] * 6}
PFC = {"devices": ["rxe0"], "pfc": [3], "allow_disruption": True}
EVERYTHING = {
    **PFC,
    "dscp_map": {"26": 3, "48": 6},
    "ets": ETS,
    "buffers": {"prio_buffer": {"3": 1}, "sizes": {"1": 131072}},
    "cable_length": 30,
    "dcbx": "host",
    "mtu": 4200,
}
ODD_START = """
dcb app add dev eth1 dscp-prio 26:1 26:5 10:2
dcb pfc set dev eth1 prio-pfc 5:on 7:on delay 11
dcb ets set dev eth1 prio-tc 0:7 7:0 tc-tsa 4:ets 5:ets tc-bw 4:33 5:67
dcb dcbx set dev eth1 lld-managed ieee
ethtool -A eth1 rx on tx off
"""


def nic_state(lab):
    parts = ("app", "pfc", "ets", "buffer", "dcbx")
    script = "; ".join([*(f"dcb -j {part} show dev eth1" for part in parts), "cat /sys/class/net/eth1/mtu"])
    *objects, mtu, pause = lab.ssh("host1", f"{script}; ethtool -a eth1 | xargs").splitlines()
    return {**dict(zip(parts, map(json.loads, objects))), "mtu": int(mtu), "pause": pause}


def test_dcb_confirms_each_setting_a_second_run_writes_nothing_and_odd_values_come_back(lab):
    lab.ssh("host1", f"set -e{ODD_START}")
    before = nic_state(lab)

    result = lab.module("host1", "nic_qos", EVERYTHING)["host1"]
    state = nic_state(lab)
    assert state["app"] == {"dscp_prio": [[10, 2], [26, 3], [48, 6]]}
    assert (state["pfc"]["prio_pfc"], state["pfc"]["delay"]) == ([priority == 3 for priority in range(8)], 30)
    assert [state["ets"][name] for name in ("prio_tc", "tc_tsa", "tc_bw")] == list(ETS.values())
    assert (state["buffer"]["prio_buffer"][3], state["buffer"]["buffer_size"][1]) == (1, 131072)
    assert (state["dcbx"], state["mtu"]) == ({"host": True, "ieee": True}, 4200)
    assert state["pause"].endswith("RX: off TX: off")

    writes = lab.nic_writes("host1")
    assert not lab.module("host1", "nic_qos", EVERYTHING)["host1"]["changed"]
    assert lab.nic_writes("host1") == writes

    lab.module("host1", "roce_rollback", {"records": result["rollback"]})
    assert nic_state(lab) == before


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["refuse", "ignore"])
def test_a_write_that_dcb_calls_a_success_is_caught_and_the_earlier_ones_undone(lab, fault):
    before = nic_state(lab)
    lab.set_nic_fault("host1", **{fault: "pfc"})
    result = lab.module("host1", "nic_qos", {**PFC, "trust": "dscp", "ets": ETS}, check=False)["host1"]
    assert "nic.flow_control on eth1" in result["msg"]
    assert result["outcome"] == "restored"
    assert nic_state(lab) == before


@pytest.mark.slow
def test_a_port_in_use_is_refused_also_under_sudo(lab):
    # Soft-RoCE on the management port makes it one that a careless `devices: all` would choose.
    lab.ssh("host1", "rdma link add rxe9 type rxe netdev eth0")
    args = {"devices": ["eth0"], "mtu": 1400, "allow_disruption": True}
    result = lab.module("host1", "nic_qos", args, "--become", "-e", "ansible_user=admin", check=False)["host1"]
    assert "eth0, which carries the SSH connection" in result["msg"]
    assert lab.ssh("host1", "cat /sys/class/net/eth0/mtu") == "1500"

    lab.ssh("host1", "systemd-run --unit=peer ibv_rc_pingpong -d rxe0 -g 3")
    wait_until(lambda: "pingpong" in lab.ssh("host1", "rdma resource show qp"), "the queue pair", 30)
    assert (
        "rxe0/1, which has 1 live queue pair (ibv_rc_pingpong"
        in lab.module("host1", "nic_qos", PFC, check=False)["host1"]["msg"]
    )
