"""Refusals, budgets, resumes and rollbacks, with the real modules on simulated hardware."""

import pytest

from lab.sim.fabric import Fabric
from tests.support.window import CHANGE, controller_of

BEGUN = {"change_id": CHANGE, "confirm_timeout": 3000, "allow_disruption": True, "allow_irreversible": True}


@pytest.fixture
def fabric(tmp_path):
    return Fabric.create(tmp_path, hosts=3)


@pytest.fixture
def site(fabric):
    return controller_of(fabric)


def changed_since(fabric, before):
    return [name for name, state in fabric.state().items() if state != before[name]]


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"roce_window_start": "2020-01-01T00:00Z", "roce_window_end": "2020-01-01T02:00Z"}, "is closed at"),
        ({"roce_oob_confirmed": "no"}, "out-of-band access is not confirmed"),
        ({"roce_allow_disruption": False}, "needs consent: set roce_allow_disruption"),
        ({"roce_plan_digest": "0" * 64}, "the plan differs"),
        ({"roce_profile": {"dscp": 106}}, "host1: roce_profile.dscp: 106 is a ToS: DSCP 26"),
        ({"roce_devices": ["mlx5_9"]}, "mlx5_9"),
        ({"roce_change_id": "../up"}, "not a change id"),
        ({"awx_job_id": 7, "roce_switch_transport": "rest"}, "AWX would discard the journal of leaf1"),
    ],
)
def test_a_refusal_changes_nothing(fabric, site, variables, words):
    before = fabric.state()
    played = site.play("change_window", **variables)
    assert played.outcome == "refused" and words in played.ending.problem
    assert fabric.state() == before and not any(node.writes() for node in fabric.hosts)


def test_production_needs_its_own_consent(site):
    site.groups["Production"] = ["host2"]
    assert "in the group production: host2" in site.play("change_window").ending.problem
    site.own["host2"]["roce_allow_production"] = "yes"
    assert site.play("change_window").ok


def test_moving_the_lossless_class_needs_drained_hosts(fabric, site):
    site.play("change_window")
    moved, before = {"roce_change_id": "CHG0043", "roce_profile": {"priority": 5}}, fabric.state()
    assert "host1, host2, host3 would be lossy" in site.play("change_window", **moved).ending.problem
    problem = site.play("change_window", {"leaf1"}, roce_proof="wire", **moved).ending.problem
    assert "hosts outside this run lossy" in problem and "needs hosts to send traffic" in problem
    assert fabric.state() == before
    assert site.play("change_window", roce_hosts_drained=True, **moved).ok
    assert "later change CHG0043 holds" in site.play("rollback").ending.problem


def test_a_failed_drain_keeps_its_batch_from_being_written(fabric, site):
    before, site.failing_hooks = fabric.state(), {"drain"}
    played = site.play("change_window", roce_drain_command="drain")
    assert "roce_drain_command failed for host1" in played.ending.problem
    assert fabric.state() == before and fabric.host("host1").writes() == []


def test_a_budget_undoes_only_the_failed_host(fabric, site):
    before = fabric.state()
    fabric.host("host2").ignore("default_roce_tos")
    played = site.play("change_window", roce_failure_budget="34%")
    assert played.ok and "reads back" in played.text and played.states["host2"] == "rolled_back"
    assert changed_since(fabric, before) == ["host1", "host3", "leaf1"]


def test_a_partial_confirmation_rolls_everything_back(fabric, site):
    before = fabric.state()
    site.before["confirm", "host3"] = lambda: fabric.host("host3").advance(3601)
    assert set(site.play("change_window").states.values()) == {"rolled_back"} and fabric.state() == before


def test_a_deadline_that_passes_rolls_back(fabric, site):
    before = fabric.state()
    assert site.play("change_window", roce_confirm_timeout=1).outcome == "rolled_back" and fabric.state() == before


def test_an_interrupted_run_is_resumed_with_its_first_values(fabric, site):
    before = fabric.state()
    assert fabric.host("leaf1").run_module("nvue_roce_profile", BEGUN)["changed"]
    assert fabric.host("host1").run_module("roce_host_profile", {**BEGUN, "devices": ["all"]})["changed"]
    assert f"{CHANGE} is still open" in site.play("change_window", roce_change_id="OTHER").ending.problem
    played = site.play("change_window")
    assert set(played.states.values()) == {"confirmed"} and "change CHG0042 is already applied" in played.text
    assert site.play("rollback").ok and fabric.state() == before


def test_a_resumed_run_that_fails_also_undoes_what_the_first_confirmed(fabric, site):
    before = fabric.state()
    fabric.host("leaf1").run_module("nvue_roce_profile", BEGUN)
    assert fabric.host("leaf1").run_module("nvue_change", {"change_id": CHANGE, "state": "confirmed"})["changed"]
    fabric.host("host2").run_module("roce_host_profile", {**BEGUN, "devices": ["all"]})
    # host1 is the canary, which no budget excuses.
    fabric.host("host1").refuse("default_roce_tos")
    played = site.play("change_window", roce_failure_budget=2)
    assert fabric.state() == before and set(played.states.values()) == {"rolled_back"}


def test_rollback_reports_edits_and_missing_journals_and_undoes_the_rest(fabric, site):
    before = fabric.state()
    assert site.play("change_window", {"host1", "host2", "leaf1"}).ok
    with fabric.host("host1").edit() as model:
        next(iter(model["rdma"].values()))["ports"]["1"]["cm_tos"] = 160
    problem = site.play("rollback").ending.problem
    assert "it is now 160" in problem and "host3: there is no journal" in problem
    assert changed_since(fabric, before) == ["host1"]
    assert site.play("rollback", roce_exclude="host3", roce_rollback_force=True).ok and fabric.state() == before
