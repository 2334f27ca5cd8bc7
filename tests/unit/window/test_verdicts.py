"""What a run says of its nodes when something went wrong, and who may continue or undo a change."""

import pytest

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.variables import TABLE, Scope
from tests.support.window import CHANGE
from tests.unit.window.toy_fabric import CONFIRM_TIMEOUT, Fault, ToyFabric
from tests.unit.window.toy_nodes import NEW, OLD

HOSTS = ("host1", "host2", "host3")


def running(fabric):
    return {name: values["running"] for name, values in fabric.values().items()}


def killed_at(fabric, step, node):
    fabric.faults = [Fault("kill", step, node)]
    assert fabric.play("change_window").ending is None


def test_every_variable_is_evaluated_once(toy):
    evaluations = []

    def counted(name, value):
        return lambda: evaluations.append(name) or value

    toy.common.update(
        {name: counted(name, value) for name, value in toy.common.items() if TABLE[name].scope is Scope.RUN}
    )
    toy.own["host2"]["roce_profile"] = counted("roce_profile", {"dscp": 26})
    assert toy.play("change_window").outcome == "confirmed"
    assert len(evaluations) == len(set(evaluations)) > 6


def test_a_node_that_was_written_to_and_has_no_journal_is_unknown(toy):
    toy.faults = [Fault("lost journal", "read_back", "host2")]
    played = toy.play("change_window", roce_failure_budget=1)
    assert not played.ok and played.states["host2"] == "unknown" and running(toy)["host2"] == NEW
    assert list(played.ending.faults) == ["host2"] and "has no journal" in played.ending.faults["host2"]
    assert played.lines[-1] == f"Change {CHANGE} is confirmed, except on host2"


def test_a_journal_that_is_lost_before_a_write_is_not_begun_again(toy):
    toy.faults = [Fault("lost journal", "persist", "host2")]
    played = toy.play("change_window")
    assert played.outcome == "rollback_incomplete" and played.states["host2"] == "unknown"
    assert toy.values()["host2"] == {"running": NEW, "boot": OLD}


def test_a_rollback_leaves_out_only_nodes_that_answer(toy_directory):
    fabric = ToyFabric(toy_directory, ("host1", "host2", "leaf1", "sm1"))
    assert fabric.play("change_window").ok and fabric.play("subnet_manager").ok
    assert fabric.play("subnet_manager", roce_change_id="OTHER").outcome == "unchanged"
    fabric.faults = [Fault("lost", "survey", "host2")]
    played = fabric.play("rollback")
    assert (played.ok, played.outcome, played.states["host2"]) == (False, "rollback_incomplete", "unknown")


def test_a_rollback_leaves_out_the_other_fabric_when_it_has_no_such_change(toy_directory):
    fabric = ToyFabric(toy_directory, ("host1", "leaf1", "sm1"))
    fabric.play("change_window")
    played = fabric.play("rollback")
    assert played.ok and played.states == {"host1": "rolled_back", "leaf1": "rolled_back", "sm1": "excluded"}


def test_a_rollback_under_a_limit_says_who_keeps_the_change(toy):
    toy.play("change_window")
    assert toy.play("rollback", {"host1"}).lines[-1].endswith("on host1 only: this run left out host2, host3, leaf1")


@pytest.mark.parametrize("narrower", [{"limit": HOSTS}, {"roce_exclude": "host3"}])
def test_a_resume_that_leaves_nodes_out_is_refused(toy, narrower):
    killed_at(toy, "apply", "host2")
    played = toy.play("change_window", **narrower)
    assert played.outcome == "refused" and "which this run leaves out" in played.ending.problem and not toy.written
    assert "an earlier run left it open on" in played.lines[-1] and played.states["host1"] == "open"
    assert set(toy.play("change_window").states.values()) == {"confirmed"}


def test_a_change_that_names_no_nodes_is_resumed_only_after_asking_the_others(toy):
    for name in ("leaf1", "host1"):
        toy.nodes[name].run_module("roce_host_profile", {"change_id": CHANGE, "confirm_timeout": 600}, False)
    assert "is also on leaf1" in toy.play("change_window", HOSTS).ending.problem
    assert toy.play("change_window", {"leaf1", "host1"}).ok


def test_a_resume_is_refused_if_a_journal_was_lost_after_writing_began(toy):
    killed_at(toy, "open", "host3")
    killed_at(toy, "apply", "host2")
    toy.nodes["host1"].lose_journals()
    assert "host1 is in change CHG0042 and has no journal" in toy.play("change_window").ending.problem


def test_a_split_fabric_fails_status_and_any_narrower_window(toy):
    killed_at(toy, "confirm", "host1")
    assert "Resume the window before its deadline" in toy.play("status").ending.problem
    toy.wait(CONFIRM_TIMEOUT + 1)
    played = toy.play("status")
    assert (
        "The fabric is split: change CHG0042 is confirmed on leaf1 and not on host1, host2, host3" in played.lines[-1]
    )
    assert played.lines[-1].endswith("rollback -e roce_change_id=CHG0042 -e roce_allow_disruption=true")
    assert not played.ok and not toy.play("status", roce_change_id=None).ok
    assert "confirmed here but not on host1" in toy.play("change_window", {"leaf1"}).ending.problem
    assert toy.play("rollback").ok and toy.play("status").ok and set(running(toy).values()) == {OLD}


def test_a_host_undone_within_the_budget_is_no_split(toy):
    toy.faults = [Fault("refused write", "apply", "host2")]
    assert toy.play("change_window", roce_failure_budget=1).ok and toy.play("status").ok


@pytest.mark.parametrize(("alive", "words"), [(True, "is still running"), (None, "may be still running")])
def test_a_second_operator_must_take_over(toy, alive, words):
    killed_at(toy, "apply", "host2")
    toy.earlier_run_is_alive = alive
    elsewhere = {"roce_evidence_dir": toy.common["roce_evidence_dir"] + "-second"}
    problem = toy.play("change_window", **elsewhere).ending.problem
    assert words in problem and "roce_take_over" in problem and not toy.written
    assert toy.play("change_window", roce_evidence_dir=f"{elsewhere['roce_evidence_dir']}2", roce_take_over=True).ok


def test_a_run_that_was_taken_over_undoes_nothing(toy):
    def take_over():
        claim = {"run": "second", "replaces": ["run0"], "controller": "another desk"}
        for node in toy.nodes.values():
            node.run_module("roce_change", {"change_id": CHANGE, "state": "open", "claim": claim}, False)

    toy.before["apply", "host2"] = take_over
    played = toy.play("change_window")
    assert played.outcome == "rollback_incomplete" and "held by another run, from another desk" in played.text
    assert running(toy) == {"host1": NEW, "host2": OLD, "host3": OLD, "leaf1": NEW}


def test_only_a_run_that_is_seen_to_live_blocks_a_rollback(toy):
    killed_at(toy, "apply", "host2")
    toy.earlier_run_is_alive = True
    assert toy.play("rollback").outcome == "refused"
    toy.earlier_run_is_alive = None
    assert toy.play("rollback").ok


def test_an_incomplete_rollback_stands_in_the_way_of_a_new_change(toy):
    toy.faults = [Fault("edit", "read_back", "host2")]
    assert toy.play("change_window").states["host2"] == "rollback_incomplete"
    played = toy.play("change_window", roce_change_id="NEXT")
    assert played.outcome == "refused" and "set roce_allow_incomplete_rollback" in played.ending.faults["host2"]
    assert toy.play("change_window", roce_change_id="NEXT", roce_allow_incomplete_rollback=True).ok


def test_nothing_is_called_unchanged_while_a_timer_may_take_it_away(toy):
    killed_at(toy, "confirm", "leaf1")
    assert "change CHG0042 is still open" in toy.play("change_window", roce_change_id="NEXT").ending.problem


def test_no_budget_covers_a_canary_that_cannot_be_opened(toy):
    toy.faults = [Fault("refusal", "open", "host1")]
    assert toy.play("change_window", roce_failure_budget=2).outcome == "rolled_back" and not toy.written


def test_the_undo_command_leaves_out_a_host_that_was_never_opened(toy):
    toy.faults = [Fault("refusal", "open", "host3")]
    record = toy.play("change_window", roce_failure_budget=1).ending.record
    assert '{"roce_exclude": ["host3"]}' in record["rollback_command"]


@pytest.mark.parametrize(
    ("node", "name", "value"), [("host2", "roce_exclude", "host2"), ("leaf1", "roce_plan_digest", "0" * 64)]
)
def test_a_run_wide_variable_on_some_nodes_is_never_ignored(toy, node, name, value):
    toy.own[node][name] = value
    played = toy.play("change_window")
    assert played.outcome == "refused" and f"{name} is" in played.ending.problem and not played.steps


def test_subnet_managers_take_their_printed_digest_also_when_resumed(toy_directory):
    fabric = ToyFabric(toy_directory, ("sm1", "sm2"))
    digest = fabric.play("subnet_manager", check=True).text.partition("Plan digest: ")[2].split()[0]
    fabric.faults = [Fault("kill", "apply", "sm2")]
    assert fabric.play("subnet_manager", roce_plan_digest=digest).ending is None
    played = fabric.play("subnet_manager", roce_plan_digest=digest)
    assert (
        played.states == {"sm1": "confirmed", "sm2": "confirmed"}
        and "what is left" in played.gate("approval")["detail"]
    )
