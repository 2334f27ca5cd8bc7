"""The exit statuses, prompts and revision states of `nv`, and what a failed write leaves pending."""

import pytest

from lab.nvue import cli
from tests.unit.nvue.rig import LOSSLESS, TIMED, Killed

ZONE = {"system": {"timezone": "Etc/UTC"}}


@pytest.mark.parametrize("exits_one", [True, False])
def test_a_difference_is_read_whatever_the_exit_status(build, exits_one):
    rig = build(diff_exits_one=exits_one)
    rig.qos(roce={})
    assert rig.live() == LOSSLESS
    rig.switch.edit_as("cumulus", ZONE)
    assert cli.run(rig.switch.state_dir, ["config", "diff"])[0] == exits_one
    assert "pending edits on the switch (system timezone)" in rig.qos(roce={"mode": "lossy"}, fails=True)["msg"]


@pytest.mark.parametrize("change_id", ["CHG1", None])
@pytest.mark.parametrize("broken", [{"path": "config detach"}, {"path": "config diff", "skip": 2}])
def test_edits_left_pending_are_not_called_restored(build, broken, change_id):
    rig = build(release="5.11.0")
    rig.switch.inject("reject_apply")
    rig.switch.inject("bad_gateway", times=None, **broken)
    result = rig.qos(roce={}, change_id=change_id, fails=True)
    assert rig.switch.config("pending") != {}
    assert result["outcome"] == "not restored"
    assert "nv config detach" in result["msg"]
    assert "nv config detach" in rig.rollback(result["change_id"], fails=True)["msg"]
    rig.switch.clear_faults()
    rig.rollback(result["change_id"])
    assert (rig.switch.config("pending"), rig.live(), rig.state(result["change_id"])) == ({}, {}, "rolled_back")


def test_a_timed_write_does_not_answer_its_own_confirmation(build):
    rig = build(assume_no_rejects_confirm=True)
    rig.qos(roce={}, **TIMED)
    assert rig.states() == ["confirm"]
    rig.confirm()
    assert rig.live() == LOSSLESS


def test_an_nv_that_rejects_every_timed_write_is_named(build):
    rig = build(cli_rejects_confirm=True)
    result = rig.qos(roce={}, fails=True, **TIMED)
    assert "before its timer had run out" in result["msg"]
    assert (result["outcome"], rig.live()) == ("restored", {})


@pytest.mark.parametrize("abandons", [True, False])
def test_a_timed_write_overwrites_no_hand_edit(build, abandons):
    rig = build(cli_abandons_prompts=abandons)
    rig.switch.hand_edit()
    result = rig.qos(roce={}, fails=True, **TIMED)
    assert "set accept_warnings" in result["msg"]
    assert (result["outcome"], rig.live(), len(rig.switch.hand_edited())) == ("restored", {}, 1)


def test_a_timed_write_brings_its_own_input(build, monkeypatch):
    """Without any, nv would inherit the terminal of Ansible's connection and wait at a prompt."""
    rig, inputs = build(), []
    run = rig.system.run

    def recording(argv, stdin="", timeout=60):
        inputs.extend([stdin] if "--confirm" in argv else [])
        return run(argv, stdin, timeout)

    monkeypatch.setattr(rig.system, "run", recording)
    rig.qos(roce={}, **TIMED)
    assert inputs == ["n\n"]


def test_our_edits_beside_someone_elses_are_left_and_named(build, monkeypatch):
    rig = build()
    run = rig.system.run

    def typing_along(argv, *args, **options):
        if "patch" in argv:
            rig.switch.edit_as("cumulus", ZONE)
        return run(argv, *args, **options)

    monkeypatch.setattr(rig.system, "run", typing_along)
    result = rig.qos(roce={}, change_id="CHG1", fails=True)
    assert (result["outcome"], rig.switch.config("pending")) == ("not restored", {**LOSSLESS, **ZONE})
    assert "beside those of someone else" in result["msg"]
    assert "still pending" in rig.rollback(force=True)["warnings"][0]


def test_a_superseded_revision_has_ended(make, monkeypatch):
    rig = make(marks_previous=True)
    append = rig.system.append_file

    def die_once_applied(*args):
        if rig.live():
            raise Killed
        append(*args)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(rig.system, "append_file", die_once_applied)
        rig.qos(roce={}, change_id="CHG1")
    rig.switch.edit_as("alice", ZONE, apply=True)
    assert rig.states()[0] == "previous"
    assert rig.rollback()["warnings"] == []
    assert rig.live() == ZONE
    assert rig.system.offset < 10


def test_a_revision_that_was_only_verified_is_idle(make):
    rig = make()
    rig.switch.inject("reject_apply", state="dry_run_complete")
    result = rig.qos(roce={}, fails=True)
    assert "did not apply" in result["msg"]
    assert (result["outcome"], rig.states()) == ("restored", [])
