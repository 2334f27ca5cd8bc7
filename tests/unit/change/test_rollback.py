import shutil
from pathlib import Path

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._change.lifecycle import confirm_change
from ansible_collections.rdmaops.fabric.plugins.module_utils._change.rollback import (
    UndoOptions,
    rollback_abandoned,
    rollback_records,
)
from ansible_collections.rdmaops.fabric.plugins.module_utils._errors import (
    FabricError,
    InvalidInput,
    Refused,
    Unsupported,
)


def test_first_recorded_values_return_in_reverse_order(top):
    top.apply({"a": 5, "b": 6}, "CHG1")
    top.apply({"a": 9, "c": 7}, "CHG1")
    top.dials.log.clear()
    assert top.rollback("CHG1", check_mode=True)["changed"] and top.dials.log == []
    assert top.rollback("CHG1")["state"] == "rolled_back"
    assert top.dials.log == [("c", 3), ("b", 2), ("a", 1)]


def test_repeating_it_touches_nothing(top):
    top.apply({"a": 5}, "CHG1")
    top.rollback("CHG1")
    top.dials.values["a"] = 8
    again = top.rollback("CHG1")
    assert not again["changed"] and again["outcome"] == "restored" and top.dials.values["a"] == 8


def test_side_effects_are_undone(top):
    top.apply({"reset": 1}, "CHG1")
    assert top.dials.values["a"] == 0
    top.rollback("CHG1")
    assert top.dials.values == top.start


def test_restoring_keeps_a_bystander_that_the_change_left_alone(top):
    top.apply({"reset": 1, "a": 1}, "CHG1")
    top.rollback("CHG1")
    assert top.dials.values == top.start


def test_a_value_changed_since_is_left_unless_forced(top):
    top.apply({"a": 5, "b": 6}, "CHG1")
    top.dials.values["b"] = 60
    with pytest.raises(FabricError, match=r"partly restored.*left 6 but it is now 60") as failure:
        top.rollback("CHG1")
    assert [record["outcome"] for record in failure.value.details["records"]] == ["changed_since", "restored"]
    assert top.dials.values["b"] == 60 and top.journal("CHG1").state == "rollback_incomplete"
    assert top.rollback("CHG1", force=True)["state"] == "rolled_back" and top.dials.values == top.start


def test_a_later_change_must_be_undone_first(top):
    first, second = top.apply({"a": 5, "b": 6})["change_id"], top.apply({"a": 9})["change_id"]
    with pytest.raises(Refused, match=f"later change {second} holds dial on a"):
        top.rollback(first, force=True)
    assert top.dials.values["b"] == 6
    top.rollback(second)
    top.rollback(first)
    assert top.dials.values == top.start


def test_only_a_confirmed_change_needs_consent_to_disruption(top):
    top.apply({"link": 1}, "OPEN", allow_disruption=True)
    top.rollback("OPEN")
    top.apply({"link": 1}, "KEPT", allow_disruption=True)
    confirm_change(top.node, "KEPT")
    with pytest.raises(Refused, match="allow_disruption"):
        top.rollback("KEPT")
    assert top.journal("KEPT").state == "confirmed"
    top.rollback("KEPT", allow_disruption=True)
    assert top.dials.values == top.start


def test_an_irreversible_write_is_reported_and_does_not_block(top):
    top.apply({"a": 5, "fuse": 1}, "CHG1", allow_irreversible=True)
    top.dials.ignored.add("fuse")
    result = top.rollback("CHG1")
    assert [record["outcome"] for record in result["records"]] == ["irreversible", "restored"]
    assert "irreversible" in result["warnings"][0]


def test_irreversible_does_not_excuse_a_value_that_could_have_returned(top):
    top.dials.may_not_return = False
    top.apply({"fuse": 1}, "CHG1", allow_irreversible=True)
    top.dials.ignored.add("fuse")
    with pytest.raises(FabricError, match="not restored"):
        top.rollback("CHG1")


def test_a_missing_journal_is_a_failure(top):
    top.apply({"a": 5}, "CHG1")
    with pytest.raises(FabricError, match=r"no journal for change CHG2.*CHG1"):
        top.rollback("CHG2")


@pytest.mark.parametrize("journals_lost", [False, True])
def test_joined_records_are_undone_latest_first(top, tmp_path, journals_lost):
    records = top.apply({"a": 5})["rollback"] + top.apply({"a": 9, "b": 6})["rollback"]
    if journals_lost:
        shutil.rmtree(tmp_path / "var")
    rehearsal = rollback_records(top.node, records, UndoOptions(check_mode=True)).as_result()
    assert rehearsal["diff"]["after"] == {"a": {"dial": 1}, "b": {"dial": 2}} and top.dials.values["a"] == 9
    assert rollback_records(top.node, records, UndoOptions()).as_result()["outcome"] == "restored"
    assert top.dials.values == top.start
    assert not rollback_records(top.node, records, UndoOptions()).as_result()["changed"]


def test_some_records_of_an_open_change_leave_it_open(top):
    top.apply({"a": 5}, "CHG1")
    rollback_records(top.node, top.apply({"b": 6}, "CHG1")["rollback"], UndoOptions())
    assert (top.dials.values["a"], top.dials.values["b"], top.journal("CHG1").state) == (5, 2, "open")


@pytest.mark.parametrize(("damage", "words"), [({"node": "node2"}, "recorded on node2"), ({"format": 2}, "format 2")])
def test_foreign_records_are_refused(top, damage, words):
    record = top.apply({"a": 5})["rollback"][0]
    with pytest.raises(InvalidInput, match=words):
        rollback_records(top.node, [{**record, **damage}], UndoOptions())
    assert top.dials.values["a"] == 5


def test_the_timer_undoes_only_what_has_expired(top):
    top.apply({"a": 5}, "CHG1", confirm_timeout=60)
    assert rollback_abandoned(top.node, "timer") == {}
    top.system.uptime += 60
    assert list(rollback_abandoned(top.node, "timer")) == ["CHG1"]
    assert top.dials.values == top.start and top.journal("CHG1").closed_by == "timer"


def test_a_reboot_is_not_mistaken_for_someones_edit(top):
    top.apply({"a": 5, "b": 6}, "CHG1", confirm_timeout=600)
    top.system.boot, top.dials.values["a"] = "second", 0
    del top.dials.values["b"]
    result = rollback_abandoned(top.node, "boot")["CHG1"].as_result()
    assert [record["outcome"] for record in result["records"]] == ["reset_by_reboot", "restored"]
    assert top.dials.values["a"] == 1


def test_a_damaged_line_loses_no_value_and_is_reported(top):
    top.apply({"a": 5, "b": 6}, "CHG1")
    path = Path(top.system.path(top.journal("CHG1").path))
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join([lines[0], lines[1].replace(b'"before": 1', b'"before": 7'), *lines[2:]]))
    with pytest.raises(FabricError, match=r"line 2 of .* is damaged"):
        top.rollback("CHG1")
    assert top.dials.values == top.start
    assert top.rollback("CHG1", force=True)["state"] == "rolled_back"


def test_a_format_1_journal_opens_whole(top):
    """The fixture is as released. Never write it again: later releases must go on reading it."""
    top.system.makedirs("/var/lib/rdmaops/changes")
    shutil.copy(Path(__file__).with_name("format-1.journal"), top.system.path("/var/lib/rdmaops/changes/CHG1.journal"))
    top.dials.values.update(a=0, b=6, reset=1)
    assert top.journal("CHG1").state == "confirmed" and top.journal("CHG1").notes == {"revision": "7"}
    top.rollback("CHG1")
    assert top.dials.values == top.start


def test_a_newer_format_is_refused(top, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr("ansible_collections.rdmaops.fabric.plugins.module_utils._change.journal.FORMAT", 2)
        top.apply({"a": 5}, "CHG1")
    with pytest.raises(Unsupported, match="newer release"):
        top.rollback("CHG1")
