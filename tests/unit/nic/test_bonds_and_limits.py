"""A hardware bond's members, and rate limits that belong to classes."""

import pytest

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.run import audit
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nic.hardware import congestion
from tests.support.modules import fail
from tests.support.snapshots import configure, node_file
from tests.unit.audit.editing import fired
from tests.unit.nic.support import CONSENT, DISRUPT, ETS, facts_of, hw, refused, run, stack


def bonded(make_host, driver="mlx5", **bond):
    host = make_host(driver, nics=2)
    stack(host, "bond0", "bond", ["eth1", "eth2"], **bond)
    with host.edit() as model:
        del model["rdma"]["mlx5_1"]
    return host


def test_the_inbox_driver_has_one_congestion_control_for_a_bond(make_host):
    host = bonded(make_host)
    (gap,) = [gap for gap in configure(host, {"cnp_dscp": 46})["not_applied"] if gap["target"] == "eth2"]
    assert "through eth1" in gap["reason"] and "debugfs" not in gap["reason"]
    assert congestion(hw(host), "np_cnp_dscp") == 46
    assert facts_of(host)["other_members"][0]["unsupported"]["ecn"] == gap["reason"]


def test_ofed_has_congestion_control_for_each_member(make_host):
    host = bonded(make_host, "mlx5_ofed")
    configure(host, {"cnp_dscp": 46})
    assert congestion(hw(host, "eth2"), "np_cnp_dscp") == 46


def test_the_second_member_waits_until_lacp_has_taken_the_first_back(make_host):
    host = bonded(make_host, lacp_seconds=30)
    run(host, "nic_qos", pfc=[3], **DISRUPT)
    first, second = (host.model["netdevs"][name]["carrier_at"] for name in ("eth1", "eth2"))
    assert second - first > 30


def test_a_member_that_lacp_does_not_take_back_stops_the_change(make_host):
    host = bonded(make_host, lacp_seconds=1000)
    assert "not rejoined its bond" in fail(host.system(), "nic_qos", {"devices": "all", "pfc": [3], **DISRUPT})["msg"]
    assert host.model["netdevs"]["eth2"]["bounces"] == 0


def limited(make_host, number):
    host = make_host()
    with host.edit():
        hw(host)["maxrate"] = [10_000_000 * (index == number) for index in range(8)]
    return host


@pytest.mark.parametrize("number", [0, 1, 2, 5])
def test_a_profile_moves_no_priority_into_or_out_of_a_rate_limit(make_host, number):
    host = limited(make_host, number)
    before = dict(hw(host)["ets"])
    (gap,) = [gap for gap in configure(host)["not_applied"] if gap["setting"] == "nic.ets"]
    assert (f"class {number}" in gap["reason"], hw(host)["ets"], hw(host)["pfc"]) == (True, before, [3])
    assert "nic-rate-limit" not in fired(audit({host.name: node_file(host)}))


def test_only_a_stated_priority_map_moves_roce_under_a_limit_and_the_audit_reports_it(make_host):
    host, shares = limited(make_host, 1), {"qos": {"ets": {"bandwidth": {0: 10, 1: 90}}}}
    assert "rate limit" in refused(host, "roce_host_profile", settings=shares, **CONSENT)
    assert "rate limit" in run(host, "nic_qos", ets=ETS)["warnings"][0]
    assert "nic-rate-limit" in fired(audit({host.name: node_file(host)}))
