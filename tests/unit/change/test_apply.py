import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._change.lifecycle import (
    confirm_change,
    describe_changes,
    open_change,
)
from ansible_collections.rdmaops.fabric.plugins.module_utils._change.store import parse_change_id
from ansible_collections.rdmaops.fabric.plugins.module_utils._errors import (
    FabricError,
    InvalidInput,
    Refused,
    Unsupported,
)


def test_only_differences_are_written_and_recorded(top):
    result = top.apply({"a": 5, "b": 2}, "CHG1")
    assert top.dials.log == [("a", 5)]
    assert result["rollback"] == [
        {"format": 1, "node": "node1", "change_id": "CHG1", "setting": "dial", "target": "a", "before": 1, "after": 5}
    ]
    assert result["diff"] == {"before": {"a": {"dial": 1}}, "after": {"a": {"dial": 5}}}
    assert (result["change_state"], result["open_change"]) == ("open", "CHG1")
    assert not top.apply({"a": 5, "b": 2}, "CHG1")["changed"]


def test_check_mode_and_no_ops_leave_no_trace(top, tmp_path):
    planned = top.apply({"a": 5, "link": 1}, "CHG1", check_mode=True)
    assert "allow_disruption" in planned["warnings"][0]
    assert not top.apply({"a": 1})["changed"]
    assert list(tmp_path.iterdir()) == [] and top.dials.log == []
    assert planned["plan"] == top.apply({"a": 5, "link": 1}, "CHG1", allow_disruption=True)["plan"]


def test_a_write_without_an_id_is_confirmed_at_once(top):
    result = top.apply({"a": 5})
    assert result["change_id"].startswith("auto-") and result["change_state"] == "confirmed"


@pytest.mark.parametrize(
    ("last", "error", "words"),
    [("link", Refused, "allow_disruption"), ("fuse", Refused, "allow_irreversible"), ("z", Unsupported, "no dial z")],
)
def test_refusals_come_before_the_first_write(top, last, error, words):
    with pytest.raises(error, match=words):
        top.apply({"a": 5, last: 1})
    assert top.dials.log == []


def test_a_refused_write_restores_the_earlier_ones_and_frees_the_id(top):
    top.dials.refused.add(("c", 7))
    with pytest.raises(FabricError, match="dial on c to 7 failed: Invalid argument") as failure:
        top.apply({"a": 5, "b": 6, "c": 7}, "CHG1")
    assert failure.value.details["outcome"] == "restored"
    assert top.dials.log == [("a", 5), ("b", 6), ("b", 2), ("a", 1)]
    assert top.apply({"a": 5}, "CHG2")["changed"]


def test_an_ignored_write_is_caught_by_reading_back(top):
    top.dials.ignored.add("b")
    with pytest.raises(FabricError, match="accepted 6 but reads back 2"):
        top.apply({"a": 5, "b": 6})
    assert top.dials.values == top.start


def test_a_failed_undo_is_told_and_can_be_finished_later(top):
    top.dials.refused |= {("c", 7), ("a", 1)}
    with pytest.raises(FabricError, match="partly restored: dial on a") as failure:
        top.apply({"a": 5, "b": 6, "c": 7})
    change_id = failure.value.details["change_id"]
    assert failure.value.details["changed"] and top.journal(change_id).state == "rollback_incomplete"
    top.dials.refused.clear()
    assert top.rollback(change_id)["state"] == "rolled_back" and top.dials.values == top.start


def test_a_failing_call_keeps_the_changes_earlier_calls(top):
    top.apply({"a": 5}, "CHG1")
    top.dials.refused.add(("b", 6))
    with pytest.raises(FabricError):
        top.apply({"a": 9, "b": 6}, "CHG1")
    assert top.dials.values["a"] == 5
    top.rollback("CHG1")
    assert top.dials.values == top.start


def test_a_wanted_value_that_a_side_effect_disturbs_is_written_again(top):
    top.apply({"a": 1, "reset": 1})
    assert (top.dials.values["a"], top.dials.values["reset"]) == (1, 1)


def test_one_open_change_per_node(top):
    top.apply({"a": 5}, "CHG1")
    for other in ("CHG2", None):
        with pytest.raises(Refused, match="CHG1 is still open"):
            top.apply({"b": 6}, other)
    confirm_change(top.node, "CHG1")
    assert top.apply({"b": 6}, "CHG2")["changed"]


def test_a_closed_id_takes_no_new_writes_but_may_be_repeated(top):
    top.apply({"a": 5}, "CHG1")
    assert confirm_change(top.node, "CHG1") and not confirm_change(top.node, "CHG1")
    assert not top.apply({"a": 5}, "CHG1")["changed"]
    with pytest.raises(Refused, match="confirmed here and takes no new writes"):
        top.apply({"a": 6}, "CHG1")


def test_an_expired_change_is_neither_written_nor_confirmed(top):
    top.apply({"a": 5}, "CHG1", confirm_timeout=60)
    top.system.uptime += 61
    with pytest.raises(Refused, match="expired"):
        confirm_change(top.node, "CHG1")
    with pytest.raises(Refused, match="expired"):
        top.apply({"b": 6}, "CHG1", confirm_timeout=60)


def test_an_abandoned_claim_lapses_by_itself(top):
    open_change(top.node, "CHG1", 60)
    assert describe_changes(top.node, "CHG1")["change"]["seconds_left"] == 60
    top.system.uptime += 61
    assert describe_changes(top.node, "CHG1")["change"]["state"] == "rolled_back"
    assert top.apply({"a": 5}, "CHG2")["changed"]


@pytest.mark.parametrize("text", ["../x", "a/b", "", ".", "a..b", "-rf", "a b", "x" * 65, "a\nb", "$(id)"])
def test_a_change_id_is_a_name(text):
    with pytest.raises(InvalidInput, match="not a change id"):
        parse_change_id(text)


def test_ordinary_ids():
    assert [parse_change_id(value) for value in (42, "CHG0042\r\n", "net-1.2_b")] == ["42", "CHG0042", "net-1.2_b"]


def test_a_deadline_moves_only_once_its_timer_runs(top):
    top.apply({"a": 5}, "CHG1", confirm_timeout=60)

    def no_timer(journal, seconds):
        raise FabricError("systemd-run failed")

    top.node.guard.begin = no_timer
    with pytest.raises(FabricError, match="systemd-run failed"):
        top.apply({"b": 6}, "CHG1", confirm_timeout=600)
    assert describe_changes(top.node, "CHG1")["change"]["seconds_left"] == 60
