"""What a window does differently in an AWX job."""

import json
import shlex
import shutil
from datetime import datetime, timezone

import pytest
from ansible import context
from ansible.parsing.dataloader import DataLoader

from ansible_collections.rdmaops.fabric.plugins.plugin_utils import action
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.window import listing
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.window.invocation import read_invocation
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.window.run import Inquiry
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.window.undo_command import undo_command
from tests.support.awx import EVENT_CHARACTERS


@pytest.fixture
def job(toy, toy_directory):
    toy.common.update(awx_job_id=7, awx_workflow_job_id=6, roce_journal_dir=str(toy_directory / "journals"))
    toy.own["leaf1"].update(roce_switch_transport="rest", roce_switch_token="token")
    return toy


def handed_on(job):
    return job.play("change_window", check=True).ending.artifacts


def test_the_change_job_finds_the_pre_flights_file_even_after_another_pre_flight(job):
    artifacts = handed_on(job)
    handed_on(job)
    played = job.play("change_window", **artifacts)
    assert played.outcome == "confirmed" and played.gate("durable_storage")["status"] == "passed"
    assert "Cancelling the whole workflow skips" in played.text


@pytest.mark.parametrize("folder", ["evidence", "journals"])
def test_storage_that_forgets_stops_the_change_before_any_write(job, toy_directory, folder):
    artifacts, before = handed_on(job), job.values()
    shutil.rmtree(toy_directory / folder)
    played = job.play("change_window", **artifacts)
    assert played.outcome == "refused" and job.values() == before
    assert f"{toy_directory / folder} " in played.ending.problem and ":rw" in played.ending.problem


def test_storage_that_takes_no_file_fails_the_pre_flight(job, toy_directory):
    (toy_directory / "journals").write_text("in the way")
    assert "journals" in handed_on(job)["roce_change_window_result"]["refusals"][0]


def test_without_a_pre_flight_the_storage_is_unknown(job):
    played = job.play("change_window")
    assert played.outcome == "confirmed" and played.gate("durable_storage")["status"] == "unknown"


@pytest.mark.parametrize(
    ("hours", "more", "refusal"),
    [
        (0, {}, None),
        (2, {}, None),
        (-3, {}, "is closed"),
        (2, {"roce_oob_confirmed": "no"}, "roce_oob_confirmed"),
        (0, {"roce_plan_digest": "0" * 64}, "the plan differs"),
    ],
)
def test_a_pre_flight_hands_on_the_refusals_that_waiting_will_not_end(job, hours, more, refusal):
    start, end = (datetime.fromtimestamp(job.time + 3600 * its, timezone.utc) for its in (hours, hours + 1))
    window = {"roce_window_start": start.isoformat(), "roce_window_end": end.isoformat()}
    played = job.play("change_window", check=True, **window, **more)
    refusals = played.ending.artifacts["roce_change_window_result"]["refusals"]
    assert [refusal in text for text in refusals] == ([True] if refusal else [])
    assert ("would be refused" in played.text) == bool(refusal)
    assert ("must wait until the window opens" in played.text) == (hours > 0)


@pytest.mark.parametrize("runner", [True, False])
def test_ansible_runner_gets_events_that_awx_shows_whole(monkeypatch, runner):
    events, lines = [], [*(f"  line {number}" for number in range(500)), "", "x" * 3000, "the last"]
    monkeypatch.setenv("AWX_ISOLATED_DATA_DIR", "/runner/artifacts" if runner else "")
    monkeypatch.setattr(action.Display(), "display", events.append)
    action.say(lines)
    if runner:
        assert max(len(text.replace("\n", "\r\n")) for text in events) <= EVENT_CHARACTERS and len(events) < 20
        assert (
            "".join(events).replace("\n", "") == "".join(lines) and "\n".join(events).split("\n")[:501] == lines[:501]
        )
    else:
        assert events == ["\n".join(lines)]


def test_a_whole_plan_leaves_out_no_node_write_or_loss():
    lines = {f"host{number}": [f"    write {line} of kind {number % 9}" for line in range(50)] for number in range(90)}
    steps = {name: [{"irreversible": True, "reason": f"loss on {name}."}] for name in lines}
    plan = {"change_id": "C", "nodes": steps, "not_applied": {}, "batches": [[name] for name in lines], "digest": "d"}
    text = "\n".join(listing.plan_lines(plan, 90, lines, whole=True))
    assert " more" not in text and "write 49 of kind 8" in text and "loss on host89." in text and "| host89" in text
    assert "host[8,17,26,35,44,53,62,71,80,89]:" in text


def test_the_undo_command_names_nothing_that_vanishes_with_the_job(monkeypatch, tmp_path):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("AWX_PRIVATE_DATA_DIR", str(tmp_path))
    given = {
        "awx_job_id": 7,
        "tower_user_name": "operator",
        "roce_change_window_result": {},
        "site_secret": "hush",
        "roce_journal_dir": "/srv/journals",
        "roce_switch_password": "hush",
        "roce_hooks": {"always": "chat.yml"},
        "roce_switch_ca_file": f"{tmp_path}/env/authority",
    }
    (tmp_path / "extravars").write_text(json.dumps(given))
    options = {"subset": "rack1", "extra_vars": [f"@{tmp_path}/extravars"], "private_key_file": f"{tmp_path}/key"}
    monkeypatch.setattr(context, "CLIARGS", options)
    task_vars = {"awx_job_id": 7, "ansible_inventory_sources": [f"{tmp_path}/inventory/hosts"]}
    run = Inquiry(purpose="status", check_mode=False, started_at=0, members={})
    run.invocation = read_invocation({}, task_vars, DataLoader())
    run.hooks = {"always": f"{tmp_path}/project/chat.yml"}
    command, omitted = undo_command(run, "CHG1")
    assert shlex.split(command)[2:] == [
        *("--limit", "rack1", "-e", "roce_change_id=CHG1", "-e", "roce_journal_dir=/srv/journals"),
        *("-e", '{"roce_hooks": {"always": "chat.yml"}}', "-e", "roce_allow_disruption=true"),
    ]
    assert "inventory" in omitted[0]
    assert omitted[1:] == ["-e site_secret", "-e roce_switch_password", "-e roce_switch_ca_file"]
