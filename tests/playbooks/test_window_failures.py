"""The window when something fails after writing has begun."""

import os
import subprocess
from pathlib import Path

import pytest

from lab.sim.fabric import Fabric
from tests.playbooks.windows import CHANGE, evidence, play, states, window

SLURM_HOOK = Path(__file__).resolve().parents[2] / "examples/slurm/slurm-hook"
# A host's module runs: the plan, opening, applying, persisting, reading back, confirming.
BEFORE_READBACK, BEFORE_CONFIRM = 4, 5


@pytest.fixture
def fabric(tmp_path):
    return Fabric.create(tmp_path / "fabric", hosts=3)


def hooks(fabric, failing=""):
    script = fabric.directory / "hook"
    script.write_text(f'#!/bin/sh\necho "$*" >> {fabric.directory}/hook.log\n[ "$*" != "{failing}" ]\n')
    script.chmod(0o755)
    return {"roce_drain_command": [str(script), "drain"], "roce_resume_command": f"{script} resume"}


def hook_calls(fabric):
    return (fabric.directory / "hook.log").read_text().splitlines()


def test_a_refused_write_stops_later_batches_and_undoes_earlier_ones(fabric):
    before = fabric.state()
    fabric.host("host2").refuse("default_roce_tos")
    output = window(fabric, ok=False, **hooks(fabric))
    assert fabric.state() == before and set(states(fabric).values()) == {"rolled_back"}
    assert "host2: setting" in evidence(fabric, "window.json")["reasons"][0]
    assert fabric.host("host3").writes() == []
    assert output.rindex("changed: [host1]") < output.rindex("changed: [leaf1]")
    assert hook_calls(fabric) == [
        "drain host1",
        "resume host1",
        "drain host2",
        "resume host2",
        "drain host1",
        "resume host1",
    ]
    assert (fabric.directory / "evidence" / CHANGE / "report.html").exists()


def test_a_failed_drain_keeps_its_batch_from_being_written(fabric):
    before = fabric.state()
    assert "roce_drain_command failed for host1" in window(fabric, ok=False, **hooks(fabric, failing="drain host1"))
    assert fabric.state() == before and fabric.host("host1").writes() == []


def test_a_budget_undoes_only_the_failed_host(fabric):
    before = fabric.state()
    fabric.host("host2").ignore("default_roce_tos")
    assert "reads back" in window(fabric, roce_failure_budget="34%")
    assert states(fabric) == {"host1": "confirmed", "host2": "rolled_back", "host3": "confirmed", "leaf1": "confirmed"}
    assert fabric.state()["host2"] == before["host2"]


def test_a_lost_host_is_listed_with_its_time_and_restores_itself(fabric):
    before = fabric.state()
    fabric.host("host1").set_unreachable(after=BEFORE_READBACK)
    output = window(fabric, ok=False, roce_confirm_timeout="20m")
    lost = evidence(fabric, "window.json")["nodes"]["host1"]
    assert lost["state"] == "unreachable" and f"host1 restores itself at {lost['restores_at']}" in output
    assert [name for name, state in fabric.state().items() if state != before[name]] == ["host1"]
    fabric.advance(1200)
    fabric.host("host1").set_unreachable(False)
    assert fabric.state() == before
    assert "closed by timer" in play(fabric, "status", roce_change_id=CHANGE)


def test_a_partial_confirm_rolls_everything_back(fabric):
    before = fabric.state()
    fabric.host("host3").set_unreachable(after=BEFORE_CONFIRM)
    window(fabric, ok=False)
    assert states(fabric) == {
        "host1": "rolled_back",
        "host2": "rolled_back",
        "host3": "unreachable",
        "leaf1": "rolled_back",
    }
    fabric.advance(3600)
    assert fabric.state() == before


def test_an_interrupted_run_is_resumed_with_its_first_values(fabric):
    before = fabric.state()
    left_open = {"change_id": CHANGE, "confirm_timeout": 3000, "allow_disruption": True, "allow_irreversible": True}
    assert fabric.host("leaf1").run_module("nvue_roce_profile", left_open)["changed"]
    assert fabric.host("host1").run_module("roce_host_profile", {**left_open, "devices": ["all"]})["changed"]
    assert f"{CHANGE} is still open" in window(fabric, ok=False, roce_change_id="OTHER")
    assert "warning: leaf1: change CHG0042 is already applied" in window(fabric)
    assert set(states(fabric).values()) == {"confirmed"}
    play(fabric, "rollback", roce_change_id=CHANGE, roce_allow_disruption=True)
    assert fabric.state() == before


def test_a_deadline_that_passes_rolls_back(fabric):
    before = fabric.state()
    window(fabric, ok=False, roce_confirm_timeout=1)
    assert fabric.state() == before and evidence(fabric, "window.json")["outcome"] == "rolled_back"


def test_rollback_reports_edits_and_missing_journals_and_undoes_the_rest(fabric):
    before = fabric.state()
    assert "rollback -i inventory.json --limit '!host3' -e roce_change_id=CHG0042" in window(
        fabric, "--limit", "!host3"
    )
    with fabric.host("host1").edit() as model:
        next(iter(model["rdma"].values()))["ports"]["1"]["cm_tos"] = 160
    undo = {"roce_change_id": CHANGE, "roce_allow_disruption": True}
    kept = fabric.state()["leaf1"]
    assert "roce_drain_command failed" in play(fabric, "rollback", ok=False, **undo, roce_drain_command="false")
    assert fabric.state()["leaf1"] == kept and states(fabric, "rollback/rollback.json")["host2"] == "confirmed"
    output = play(fabric, "rollback", ok=False, **undo)
    assert "it is now 160" in output and "host3: there is no journal" in output
    assert [name for name, state in fabric.state().items() if state != before[name]] == ["host1"]
    play(fabric, "rollback", roce_exclude="host3", roce_rollback_force=True, **undo)
    assert fabric.state() == before


def test_the_slurm_example_leaves_other_peoples_drains_alone(tmp_path):
    stand_ins = {
        "sinfo": f'case "$*" in *draining*) ;; *) cat {tmp_path}/nodes ;; esac',
        "scontrol": f'echo "$*" >> {tmp_path}/calls',
    }
    for name, body in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "ROCE_CHANGE_ID": CHANGE}
    for action, reason in (("drain", "none"), ("resume", f"rdmaops {CHANGE}")):
        (tmp_path / "nodes").write_text(f"gpu1 {reason}\ngpu2 bad disk\n")
        subprocess.run([SLURM_HOOK, action, "gpu1", "gpu2"], env=environment, check=True)
    assert (tmp_path / "calls").read_text().splitlines() == [
        f"update NodeName=gpu1 State=DRAIN Reason=rdmaops {CHANGE}",
        "update NodeName=gpu1 State=RESUME",
    ]


def test_a_resumed_run_that_fails_also_undoes_what_the_first_confirmed(fabric):
    before = fabric.state()
    begun = {"change_id": CHANGE, "confirm_timeout": 3000, "allow_disruption": True, "allow_irreversible": True}
    fabric.host("leaf1").run_module("nvue_roce_profile", begun)
    assert fabric.host("leaf1").run_module("nvue_change", {"change_id": CHANGE, "state": "confirmed"})["changed"]
    fabric.host("host2").run_module("roce_host_profile", {**begun, "devices": ["all"]})
    # host1 is the canary, which no budget excuses.
    fabric.host("host1").refuse("default_roce_tos")
    window(fabric, ok=False, roce_failure_budget=2)
    assert fabric.state() == before and set(states(fabric).values()) == {"rolled_back"}
