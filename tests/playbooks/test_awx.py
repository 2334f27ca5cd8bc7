"""The example's workflows and templates, through ansible-runner."""

import json
import shutil

import pytest

from lab.kernel.lab import open_window
from lab.nvue.server import serve
from lab.sim.fabric import Fabric
from tests.support.awx import Awx
from tests.support.awx_launch import DATA

WINDOW = "RoCE change window"
UNDO = {"roce_change_id": "CHG0042", "roce_allow_disruption": "yes"}


@pytest.fixture
def awx(tmp_path):
    return Awx(Fabric.create(tmp_path / "fabric"), tmp_path / "storage")


def survey(**more):
    consents = ("roce_oob_confirmed", "roce_allow_disruption", "roce_allow_irreversible")
    return {**open_window(), **dict.fromkeys(consents, "yes"), **more}


def statuses(jobs):
    return {node: job.status for node, job in jobs.items()}


def reach_over_rest(awx, server):
    inventory = json.loads(awx.fabric.inventory.read_text())
    inventory["all"]["children"]["roce_switches"]["hosts"]["leaf1"] = {
        "ansible_connection": "local",
        "ansible_host": server.host,
        "ansible_python_interpreter": "{{ ansible_playbook_python }}",
        "roce_switch_transport": "rest",
        "roce_switch_port": server.port,
        "roce_switch_ca_file": str(server.ca_file),
    }
    awx.fabric.inventory.write_text(json.dumps(inventory))
    credential = {"{{ username }}": server.username, "{{ password }}": server.password, "{{ token }}": ""}
    injected = DATA["controller_credential_types"][0]["injectors"]["extra_vars"]
    awx.variables.update({name: credential[text] for name, text in injected.items()})


def test_a_change_over_rest_outlives_a_cancelled_relaunch_and_a_rehearsed_rollback(awx):
    fabric = awx.fabric
    before = fabric.state()
    with serve(fabric.directory / "nodes/leaf1/nvue") as server:
        reach_over_rest(awx, server)
        jobs = awx.workflow(WINDOW, survey(roce_batches=[2], roce_hosts_drained=True))
        assert statuses(jobs) == dict.fromkeys(("preflight", "approval", "change"), "successful"), awx.jobs[-1].shown
        assert set(jobs["change"].artifacts["roce_change_window_result"]["nodes"].values()) == {"confirmed"}
        evidence, digest = awx.storage / "evidence/CHG0042", jobs["preflight"].artifacts["roce_plan_digest"]
        record, changed = json.loads((evidence / "window.json").read_text()), fabric.state()
        assert record["digest"] == digest and ["host1", "host2"] in record["batches"]
        assert (evidence / "report.html").exists() and changed["leaf1"] != before["leaf1"]

        for text in ("\n  leaf1:\n", "\nIrreversible: ", f"\nPlan digest: {digest}\n", "gate consent: passed"):
            assert text in jobs["preflight"].shown
        undoing = jobs["change"].shown.partition("To undo")[2].partition("Change CHG0042 is confirmed")[0]
        assert f"roce_journal_dir={awx.storage}/journals" in undoing and "roce_switch_password" in undoing
        assert "awx_" not in undoing + record["rollback_command"]

        jobs = awx.workflow(WINDOW, survey(), instead={"change": lambda workflow: "canceled"})
        assert jobs["recover"].status == "failed" and fabric.state() == changed
        assert jobs["recover"].artifacts["roce_rollback_result"]["outcome"] == "unchanged"

        rehearsal = awx.job("RoCE rollback", UNDO, job_type="check")
        assert "Rollback of CHG0042: " in rehearsal.shown and fabric.state() == changed
        assert awx.job("RoCE rollback", UNDO).status == "successful"
        stored = [path.read_text() for path in awx.storage.rglob("*") if path.is_file()]
        assert not any(server.password in text for text in (*stored, *(json.dumps(job.events) for job in awx.jobs)))
    assert fabric.state() == before


def test_a_node_that_changes_or_storage_that_forgets_after_approval_stops_the_change(awx):
    def meanwhile(workflow):
        awx.fabric.host("host2").run_module("cma_roce_tos", {"devices": "all", "tos": 160})
        return "successful"

    jobs = awx.workflow(WINDOW, survey(), instead={"approval": meanwhile})
    assert [jobs[node].status for node in ("preflight", "change", "recover")] == ["successful", "failed", "failed"]
    assert "the plan differs on host2" in jobs["change"].artifacts["roce_change_window_result"]["reasons"][0]
    assert "roce_rollback_result" not in jobs["recover"].artifacts

    shutil.rmtree(awx.storage)
    refused = awx.job("RoCE change", survey(**jobs["preflight"].artifacts))
    assert "gate durable_storage: FAILED" in refused.shown and awx.fabric.host("host1").writes() == []


def test_no_approval_is_offered_for_a_run_that_would_be_refused(awx):
    jobs = awx.workflow(WINDOW, survey(roce_allow_irreversible="no"))
    assert statuses(jobs) == {"preflight": "failed"}
    assert "roce_allow_irreversible" in jobs["preflight"].shown.partition("There is nothing to approve")[2]


def test_recover_undoes_a_job_that_confirmed_its_switch_and_whose_hosts_went_back(awx):
    before = awx.fabric.state()

    def die_while_confirming(workflow):
        change = {"change_id": "CHG0042", "claim": {"run": "killed", "workflow": workflow}}
        for name, module in (("host1", "roce_change"), ("leaf1", "nvue_change")):
            assert awx.fabric.host(name).run_module(module, {**change, "state": "open"})["changed"]
        leaf = awx.fabric.host("leaf1")
        assert leaf.run_module("nvue_roce_profile", {**change, "profile": {}, "allow_disruption": True})["changed"]
        assert leaf.run_module("nvue_change", {**change, "state": "confirmed"})["changed"]
        assert awx.fabric.host("host1").run_module("roce_rollback", {"change_id": "CHG0042"})["state"] == "rolled_back"
        return "failed"

    instead = {"preflight": lambda workflow: "successful", "change": die_while_confirming}
    recover = awx.workflow(WINDOW, survey(roce_exclude="host2"), instead)["recover"]
    assert recover.artifacts["roce_rollback_result"]["outcome"] == "rolled_back", recover.shown
    assert recover.status == "failed" and awx.fabric.state() == before


def test_sliced_snapshots_are_audited_together(awx):
    jobs = awx.workflow("RoCE audit of a large fleet", {"roce_snapshots_dir": f"{awx.storage}/tonight"})
    assert statuses(jobs) == {"gather": "successful", "audit": "failed"}
    findings = json.loads(next(awx.storage.rglob("findings.json")).read_text())["findings"]
    assert any("v1" in finding["summary"] and finding["nodes"] == ["host1", "host2"] for finding in findings)
