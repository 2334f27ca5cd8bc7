"""When hooks run, what they see, and that none can skip a rollback."""

import pytest

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.variable_table import HOOK_EVENTS
from tests.unit.window.toy_fabric import Fault
from tests.unit.window.toy_nodes import OLD

HOOKS = {event: event for event in HOOK_EVENTS}
COMMANDS = {"roce_drain_command": "drain", "roce_resume_command": "resume"}


@pytest.fixture
def toy(toy):
    toy.common.update(roce_hooks=HOOKS, roce_batches="1,100%")
    return toy


def story(played, *left_out):
    """Hooks with their hosts, and each step once."""
    hooks = {name for name, _, _ in played.hooks}
    told = [f"{name} {who}".strip() if name in hooks else name for name, who in played.steps if name not in left_out]
    return [item for item, before in zip(told, [None, *told]) if item != before]


def test_switches_can_be_drained_for_and_a_batch_is_proved_before_it_is_resumed(toy):
    assert story(toy.play("change_window", roce_proof="traffic", **COMMANDS), "read", "snapshot") == [
        *("before_window", "traffic", "open", "before_switches leaf1", "apply"),
        *("drain host1", "before_batch host1", "apply", "read_back", "traffic", "after_batch host1", "resume host1"),
        *("drain host2,host3", "before_batch host2,host3", "apply", "traffic", "persist", "read_back"),
        *("after_batch host2,host3", "resume host2,host3", "before_confirm", "confirm", "on_confirm", "always"),
    ]


def test_hosts_can_stay_drained_to_the_end(toy):
    assert story(toy.play("change_window", roce_resume_after="confirm"), "snapshot")[-4:] == [
        *("confirm", "after_batch host1,host2,host3", "on_confirm", "always")
    ]


def test_a_batch_that_still_fails_stays_drained_until_it_is_undone(toy):
    toy.bad_traffic = {"host2"}
    played = toy.play("change_window", roce_proof="traffic", roce_batches="1")
    told = story(played)
    assert told.index("after_batch host1") < told.index("rollback") < told.index("after_batch host2")
    assert played.outcome == "rolled_back" and played.ending.record["drained"] == []


@pytest.mark.parametrize("event", HOOK_EVENTS[:5])
def test_a_failure_before_the_confirmation_stops_the_window_and_skips_no_rollback(toy, event):
    toy.failing_hooks = {event, "on_rollback"}
    played = toy.play("change_window")
    assert played.outcome == ("refused" if event == "before_window" else "rolled_back")
    assert all(set(values.values()) == {OLD} for values in toy.values().values())
    name, _, seen = played.hooks[-1]
    assert (name, seen["outcome"]) == ("always", played.outcome) and f"the hook {event} failed" in seen["reasons"][0]


@pytest.mark.parametrize("event", ["on_confirm", "always", "resume"])
def test_a_later_failure_fails_the_run_and_undoes_nothing(toy, event):
    toy.failing_hooks = {event}
    played = toy.play("change_window", **COMMANDS)
    assert (played.ok, played.outcome) == (False, "confirmed") and "it broke" in played.ending.record["reasons"][0]
    assert ("still drained: host1, host2, host3" in played.text) == (event == "resume")


@pytest.mark.parametrize(
    "wrong",
    [
        {"roce_oob_confirmed": False},
        {"roce_change_id": "../up"},
        {"roce_batches": "half"},
        {"roce_profile": {"dscp": 106}},
        {"roce_hooks": {**HOOKS, "before_batch": "missing"}},
    ],
)
def test_a_refusal_runs_the_last_hooks(toy, wrong):
    played = toy.play("change_window", **wrong)
    assert [(name, seen["outcome"]) for name, _, seen in played.hooks] == [
        ("on_rollback", "refused"),
        ("always", "refused"),
    ]
    assert set(played.hooks[0][2]) == {"change_id", "outcome", "batch", "nodes", "reasons", "report", "check_mode"}


def test_a_rehearsal_drains_nothing(toy):
    played = toy.play("change_window", check=True, **COMMANDS)
    assert [(name, seen["check_mode"]) for name, _, seen in played.hooks] == [("before_window", True), ("always", True)]


def test_a_host_that_is_not_back_stays_drained(toy):
    toy.faults = [Fault("lost reply", "apply", "host1")]
    assert toy.play("change_window").ending.record["drained"] == ["host1"]


def test_a_confirmed_change_is_not_undone_under_busy_hosts_but_an_open_one_is(toy):
    toy.faults = [Fault("kill", "confirm", "leaf1")]
    toy.play("change_window")
    toy.failing_hooks = {"before_batch"}
    assert toy.play("rollback").outcome == "rolled_back"
    toy.failing_hooks = set()
    toy.play("change_window", roce_change_id="NEXT")
    toy.failing_hooks = {"before_batch"}
    played = toy.play("rollback", roce_change_id="NEXT")
    assert set(played.states.values()) == {"confirmed"} and played.lines[-1].endswith("is NOT fully rolled back")


def test_a_task_file_that_is_gone_does_not_stop_a_rollback(toy):
    toy.play("change_window")
    played = toy.play("rollback", roce_hooks={"always": "missing"})
    assert played.outcome == "rolled_back" and "no task file missing" in played.ending.problem
