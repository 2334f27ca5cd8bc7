"""The window when things go well, and when it must not begin."""

import pytest

from lab.sim.fabric import Fabric
from tests.playbooks.windows import CHANGE, changed_tasks, evidence, play, states, window


@pytest.fixture
def fabric(tmp_path):
    return Fabric.create(tmp_path / "fabric")


def test_rehearse_approve_change_repeat_and_undo(fabric):
    before = fabric.state()
    rehearsal = play(fabric, "change_window", "--check", "--diff", roce_change_id=CHANGE)
    assert "gate window: FAILED" in rehearsal and "cm.tos on mlx5_0/1: 0 -> 106" in rehearsal
    assert fabric.state() == before and not any(node.writes() for node in fabric.hosts)
    plan, first_snapshot = evidence(fabric, "plan.json"), evidence(fabric, "before/host1.json")

    assert "read-back only" in window(fabric, roce_plan_digest=plan["digest"])
    assert evidence(fabric, "plan.json") == plan
    assert states(fabric) == {"host1": "confirmed", "host2": "confirmed", "leaf1": "confirmed"}
    port = next(iter(fabric.host("host1").model["rdma"].values()))["ports"]["1"]
    assert (port["cm_mode"], port["cm_tos"]) == ("RoCE v2", 106)
    assert fabric.switch().applied()["qos"]["roce"]["state"] == "enabled"
    assert [
        item for item in evidence(fabric, "findings.json")["findings"] if item["severity"] in ("error", "warning")
    ] == []

    changed = fabric.state()
    fabric.advance(2 * 3600)
    fabric.host("host1").reboot()
    assert changed_tasks(window(fabric, roce_plan_digest=plan["digest"])) == 0 and fabric.state() == changed
    assert evidence(fabric, "before/host1.json") == first_snapshot
    assert len(list((fabric.directory / "evidence" / CHANGE / "earlier").iterdir())) == 2

    assert "roce_allow_disruption" in play(fabric, "rollback", ok=False, roce_change_id=CHANGE)
    assert "Rollback of CHG0042" in play(fabric, "rollback", "--check", roce_change_id=CHANGE)
    assert fabric.state() == changed
    # The id alone is enough: another evidence directory, and no window.
    play(fabric, "rollback", roce_change_id=CHANGE, roce_allow_disruption=True, roce_evidence_dir="morning")
    assert fabric.state() == before
    assert (fabric.directory / "morning" / CHANGE / "rollback/findings.json").exists()
    assert play(fabric, "status", roce_change_id=CHANGE).count(" rolled_back ") == 3
    assert "use a new" in window(fabric, ok=False) and fabric.state() == before


def test_an_inventory_without_our_groups_is_a_failure(fabric):
    assert "no node of roce_hosts" in window(fabric, "-i", "elsewhere,", ok=False)


def test_unreadable_nodes_are_all_named_and_can_be_excluded(tmp_path):
    fabric = Fabric.create(tmp_path / "fabric", hosts=4)
    fabric.host("host1").set_unreachable()
    fabric.host("host2").set_root(False)
    fabric.host("host3").remove_rdma_cm()
    before = fabric.state()
    window(fabric, ok=False)
    reasons = " ".join(evidence(fabric, "window.json")["reasons"])
    assert all(words in reasons for words in ("host1 is unreachable", "root", "rdma_cm")) and fabric.state() == before

    output = window(fabric, "--limit", "!host3", roce_exclude="host1,host2")
    assert "rollback -i inventory.json --limit '!host3' -e roce_change_id=CHG0042" in output
    assert [name for name, state in fabric.state().items() if state != before[name]] == ["host4", "leaf1"]


def test_the_roles_work_alone(fabric):
    (fabric.directory / "site.yml").write_text(
        "- {hosts: all, gather_facts: false, roles: [rdmaops.fabric.roce_preflight]}\n"
        "- {hosts: roce_switches, gather_facts: false, roles: [rdmaops.fabric.roce_switch]}\n"
        "- {hosts: roce_hosts, gather_facts: false, roles: [rdmaops.fabric.roce_host]}\n"
    )
    (fabric.directory / "undo.yml").write_text(
        "- {hosts: all, gather_facts: false, roles: [rdmaops.fabric.roce_rollback]}"
    )
    before, variables = (
        fabric.state(),
        {"roce_change_id": 42, "roce_allow_disruption": "yes", "roce_allow_irreversible": "on"},
    )
    assert changed_tasks(play(fabric, "site.yml", **variables))
    assert changed_tasks(play(fabric, "site.yml", **variables)) == 0
    assert evidence(fabric, "before/leaf1.json", "42")["switch"]
    assert fabric.host("host1").run_module("roce_change_info")["changes"][0]["state"] == "confirmed"
    play(fabric, "undo.yml", **variables)
    assert fabric.state() == before


def test_preflight_saves_what_it_can_and_fails_for_the_rest(fabric):
    fabric.host("host2").set_unreachable()
    assert "host2 is unreachable" in play(fabric, "preflight", ok=False, roce_change_id=CHANGE)
    saved = fabric.directory / "evidence" / CHANGE / "before"
    assert sorted(path.name for path in saved.iterdir()) == ["host1.json", "leaf1.json"]
    assert "No node of roce_hosts" in play(fabric, "preflight", "-i", "elsewhere,", ok=False, roce_change_id=CHANGE)
