"""A rollback of the scope `unfinished`, as a workflow runs it after its change job failed."""

import pytest

from tests.unit.window.toy_fabric import CONFIRM_TIMEOUT, Fault

FIRST, SECOND = {"awx_workflow_job_id": 10}, {"awx_workflow_job_id": 20}
# Or none, for a job that is launched alone.
ANY_WORKFLOW = pytest.mark.parametrize("workflow", [FIRST, SECOND, {}])


def recover(toy, workflow, **more):
    return toy.play("rollback", roce_rollback_scope="unfinished", **workflow, **more)


def die_at(toy, step, node, workflow=FIRST, **more):
    toy.faults = [Fault("kill", step, node)]
    assert toy.play("change_window", **workflow, **more).ending is None


@pytest.mark.parametrize("confirmed_by", [FIRST, {}])
@pytest.mark.parametrize("workflow", [SECOND, {}])
def test_a_change_that_another_run_confirmed_stays(toy, confirmed_by, workflow):
    assert toy.play("change_window", **confirmed_by).outcome == "confirmed"
    assert toy.play("change_window", **SECOND).outcome == "unchanged"
    changed = toy.values()
    played = recover(toy, workflow, roce_hooks={"on_rollback": "on_rollback", "before_batch": "before_batch"})
    assert played.ok and played.outcome == "unchanged" and toy.values() == changed and played.hooks == []
    assert set(played.states.values()) == {"confirmed"} and "stays on host1, host2, host3, leaf1" in played.lines[-1]


def test_a_job_that_never_began_leaves_nothing_to_undo(toy):
    played = recover(toy, FIRST)
    assert played.ok and set(played.states.values()) == {"unchanged"} and "nothing to undo" in played.lines[-1]


@ANY_WORKFLOW
@pytest.mark.parametrize(
    ("step", "node"), [("open", "host2"), ("apply", "host2"), ("confirm", "host1"), ("confirm", "host3")]
)
def test_a_change_that_is_open_anywhere_goes_back_whole(toy, workflow, step, node):
    before = toy.values()
    die_at(toy, step, node)
    played = recover(toy, workflow)
    assert played.ok and played.outcome == "rolled_back" and toy.values() == before, played.text


def test_the_workflows_own_switch_goes_back_after_its_hosts_timers(toy):
    before = toy.values()
    die_at(toy, "confirm", "host1")
    toy.wait(CONFIRM_TIMEOUT + 1)
    assert recover(toy, SECOND).outcome == "unchanged" and toy.values() != before
    assert recover(toy, FIRST).outcome == "rolled_back" and toy.values() == before


def test_only_the_nodes_that_this_workflow_added_to_a_change_go_back(toy):
    assert toy.play("change_window", {"host1", "leaf1"}, **FIRST).outcome == "confirmed"
    changed = toy.values()
    die_at(toy, "confirm", "host3", SECOND)
    played = recover(toy, SECOND)
    assert played.ok and toy.values() == changed
    assert played.states == {"host1": "confirmed", "host2": "rolled_back", "host3": "rolled_back", "leaf1": "confirmed"}
    assert "stays on host1, leaf1" in played.lines[-1]


def test_a_node_that_is_silent_is_not_said_to_have_nothing_to_undo(toy):
    toy.play("change_window", **FIRST)
    changed, toy.faults = toy.values(), [Fault("lost", "survey", "host2")]
    played = recover(toy, SECOND)
    assert not played.ok and played.states["host2"] == "unknown" and toy.values() == changed
    assert "host2" in played.lines[-1] and "nothing to undo" not in played.lines[-1]


def test_a_lost_journal_of_a_written_change_is_unknown(toy):
    die_at(toy, "confirm", "leaf1")
    toy.nodes["host2"].lose_journals()
    played = recover(toy, FIRST)
    assert played.outcome == "rollback_incomplete" and played.states["host2"] == "unknown"


def test_a_recovery_can_be_rehearsed(toy):
    die_at(toy, "confirm", "host1")
    left = toy.values()
    played = recover(toy, FIRST, check=True)
    assert played.outcome == "planned" and "7 writes on 4 nodes" in played.text and toy.values() == left
