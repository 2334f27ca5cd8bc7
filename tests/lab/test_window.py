"""The change window across the routed subnet, judged by perftest, tshark and the distribution's own tools."""

import re
from datetime import datetime, timedelta, timezone

import pytest

from lab.kernel.inventory import ADDRESSES, GUESTS, HOSTS
from lab.kernel.lab import HOOK, open_window
from lab.kernel.state import fabric_state
from lab.kernel.traffic import data_packet_tos


def plans(record):
    return {node: outcome["plan"] for node, outcome in record["nodes"].items()}


def test_the_window_repairs_rdma_cm_once_and_rollback_puts_everything_back(lab, tmp_path):
    # Rollback must restore these, not defaults.
    lab.set_cm("host2", mode=1, tos=32)
    lab.ssh("host2", "dcb pfc set dev eth1 prio-pfc 5:on && dcb app add dev eth1 dscp-prio 26:5")
    before = fabric_state(lab)
    assert lab.perftest("-x 3").passed
    assert "rdma_connect failed" in lab.perftest("-R").output

    check = lab.playbook("change_window", "--check", "--diff", **open_window())
    planned = plans(lab.window_record())
    assert all(planned[node] for node in GUESTS)
    assert "106" in check.output
    assert fabric_state(lab) == before
    for node in GUESTS:
        assert lab.ssh(node, "find /var/lib /usr/local -name 'rdmaops*'") == ""

    hooks = {"after_batch": str(HOOK), "on_confirm": str(HOOK)}
    window = lab.playbook("change_window", roce_batches="100%", roce_hooks=hooks, **open_window())
    during, at_the_end = lab.hook_record(), lab.hook_record(outcome="confirmed")["run"]
    assert during["cm"] == {host: ["RoCE v2", "106"] for host in HOSTS}
    assert "host2 returns to service with RoCE v2 and ToS 106" in window.output
    assert during["run"] == {
        "change_id": "CHG0042",
        "outcome": None,
        "batch": list(HOSTS),
        "nodes": list(GUESTS),
        "reasons": [],
        "report": None,
        "check_mode": False,
    }
    report = str(lab.evidence / "CHG0042/report.html")
    assert at_the_end == {**during["run"], "outcome": "confirmed", "batch": [], "report": report}
    record = lab.window_record()
    assert (record["outcome"], record["proof"]["required"]) == ("confirmed", "auto")
    assert "captured at both ends" in record["proof"]["statement"]
    assert plans(record) == planned
    assert lab.perftest("-x 3").passed
    for client in HOSTS:
        capture = tmp_path / f"{client}.pcap"
        assert lab.perftest("-R", client=client, capture=capture).passed
        seen = {sender: set(counts) for sender, counts in data_packet_tos(capture).items()}
        assert seen == {address: {0x6A} for address in ADDRESSES.values()}
    after = fabric_state(lab)
    assert "3:on" in after["host1"]["pfc"][1]
    assert "roce" in str(after["leaf1"]["startup"])

    writes = [lab.nic_writes(host) for host in HOSTS]
    second = lab.playbook("change_window", roce_proof="readback", **open_window("CHG0043"))
    assert second.changed == dict.fromkeys(GUESTS, 0)
    assert [lab.nic_writes(host) for host in HOSTS] == writes
    assert fabric_state(lab) == after

    lab.playbook("rollback", roce_change_id="CHG0042", roce_allow_disruption=True)
    assert fabric_state(lab) == before
    assert not lab.perftest("-R").passed


def failed_window(lab, change_id, outcome, **variables):
    """The words with which a window fails."""
    variables = {**open_window(change_id), "roce_proof": "readback", **variables}
    run = lab.playbook("change_window", check=False, **variables)
    assert run.returncode != 0, run.output
    assert "Traceback" not in run.output
    assert lab.window_record(change_id)["outcome"] == outcome, run.output
    return run.output.rpartition("TASK [")[2]


@pytest.mark.slow
def test_a_write_that_the_kernel_refuses_undoes_the_nodes_that_were_already_changed(lab):
    before = fabric_state(lab)
    lab.set_nic_fault("host2", refuse="pfc")
    assert re.search("host2.*nic.flow_control on eth1", failed_window(lab, "REFUSED", "rolled_back"))
    assert lab.nic_writes("host1") > 0
    assert fabric_state(lab) == before


@pytest.mark.slow
def test_a_window_that_cannot_succeed_says_why_and_writes_nothing(lab):
    before = fabric_state(lab)

    def refused(change_id, words, **variables):
        message = failed_window(lab, change_id, "refused", **variables)
        assert re.search(words, message), message

    now = datetime.now(timezone.utc)
    refused("CLOSED", "is closed", roce_window_start=now - timedelta(hours=3), roce_window_end=now - timedelta(hours=1))
    refused("DEVICE", "host1.*mlx5_7.*rxe0", roce_devices=["mlx5_7"])
    refused("NOT-ROOT", "host1.*needs root", ansible_user="visitor")

    lab.set_management_link("host2", up=False)
    lab.disconnect("host2")
    refused("UNREACHABLE", "host2.*unreachable")
    lab.set_management_link("host2", up=True)
    assert fabric_state(lab) == before

    lab.ssh("host2", "rmmod rdma_ucm rdma_cm")
    refused("NO-CM", "host2.*rdma_cm")
    # Loading it again resets its values.
    lab.ssh("host2", "modprobe rdma_ucm && lab-cm 1 0")

    assert fabric_state(lab) == before
    assert [lab.nic_writes(host) for host in HOSTS] == [0, 0]
