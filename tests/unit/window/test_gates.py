"""The gates that need the audit, and what a plan says, on simulated hardware."""

import pytest

from lab.sim.fabric import Fabric
from tests.support.window import controller_of

MOVED = {"roce_change_id": "MOVE", "roce_profile": {"priority": 5}}


@pytest.fixture
def fabric(tmp_path):
    fabric = Fabric.create(tmp_path, hosts=2)
    assert controller_of(fabric).play("change_window").ok
    return fabric


def test_a_host_may_not_leave_the_class_of_a_switch_outside_the_run(fabric):
    before = fabric.state()
    played = controller_of(fabric).play("change_window", {"host2"}, roce_allow_unread_switches=True, **MOVED)
    assert played.outcome == "refused" and "leaf1" in played.gate("neighbours")["detail"]
    assert [step for step, node in played.steps if node == "leaf1"] == ["snapshot"] and fabric.state() == before


@pytest.mark.parametrize("profile", [{"priority": 5}, {"dscp": 40}, {"mode": "lossy"}])
@pytest.mark.parametrize("in_inventory", [False, True])
def test_moving_or_dropping_a_class_under_unread_switches_needs_consent(fabric, in_inventory, profile):
    site = controller_of(fabric, in_inventory)
    fabric.host("leaf1").remove_tools("nv")
    move = {**MOVED, "roce_profile": profile}
    played = site.play("change_window", {"host2"}, **move)
    assert played.outcome == "refused" and "set roce_allow_unread_switches" in played.ending.problem
    played = site.play("change_window", {"host2"}, roce_allow_unread_switches=True, **move)
    assert played.outcome == "confirmed" and played.gate("neighbours")["status"] == "unknown"


def test_a_first_roll_out_under_unread_switches_is_unknown_and_goes_ahead(tmp_path):
    played = controller_of(Fabric.create(tmp_path), with_switches=False).play("change_window")
    assert played.ok and played.gate("neighbours")["passed"] is None and "gate neighbours: UNKNOWN" in played.text


def test_the_gate_says_that_hosts_turn_lossy_with_their_switches(fabric):
    played = controller_of(fabric).play("change_window", check=True, roce_change_id="L", roce_profile={"mode": "lossy"})
    assert "host1, host2 turn lossy as planned" in played.gate("in_between")["detail"]


def test_a_plan_shows_what_an_edit_does_and_no_old_findings(fabric):
    lines = controller_of(fabric).play("change_window", check=True, roce_change_id="D", roce_profile={"dscp": 24}).lines
    assert {"      - NCCL_IB_TC=106", "      + NCCL_IB_TC=98"} <= set(lines)
    assert not any(line.startswith("Audit") for line in lines) and "only rehearsed" in lines[-1]


def test_refusals_name_the_variable_to_set(fabric):
    site = controller_of(fabric)
    with fabric.host("host1").edit() as model:
        next(iter(model["rdma"].values()))["ports"]["1"]["cm_tos"] = 160
    played = site.play("rollback")
    assert "set roce_rollback_force" in played.ending.faults["host1"] and "Audit" not in played.text
