"""The example's workflows, each job run as AWX runs it: transmit, worker, process, and then its directory is gone."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from ansible.parsing.dataloader import DataLoader

from lab.kernel.lab import open_window
from lab.nvue.server import serve
from lab.sim.fabric import Fabric

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/awx"
DATA = DataLoader().load_from_file(str(EXAMPLE / "controller.yml"))
TEMPLATES = {template["name"]: template for template in DATA["controller_templates"]}
WORKFLOWS = {workflow["name"]: workflow for workflow in DATA["controller_workflows"]}


class Awx:
    def __init__(self, fabric, storage):
        self.fabric = fabric
        self.variables = {"roce_evidence_dir": f"{storage}/evidence", "roce_journal_dir": f"{storage}/journals"}
        self.output = ""

    def job(self, template, variables, limit=None):
        """Gives whether it succeeded, and its artifacts."""
        with tempfile.TemporaryDirectory() as scratch:
            private, worker, results = (Path(scratch, name) for name in ("private", "worker", "results"))
            shutil.copytree(EXAMPLE / "project", private / "project")
            for directory in (private / "env", private / "inventory", worker, results):
                directory.mkdir()
            shutil.copy(self.fabric.inventory, private / "inventory")
            (private / "env/extravars").write_text(json.dumps({**self.variables, **variables, "awx_job_id": 1}))
            (private / "env/cmdline").write_text("--check --diff" if template.get("job_type") == "check" else "")
            stream = b""
            for command in (
                ["transmit", private, "--playbook", template["playbook"], *(["--limit", limit] if limit else [])],
                ["worker", "--private-data-dir", worker],
                ["process", results],
            ):
                done = subprocess.run(
                    ["ansible-runner", *command], input=stream, env=self.fabric.env, capture_output=True
                )
                stream = done.stdout
            events = [json.loads(path.read_text()) for path in results.glob("artifacts/**/job_events/*.json")]
        self.output += json.dumps(events)
        stats = next(event["event_data"] for event in events if event["event"] == "playbook_on_stats")
        return not stats["failures"] and not stats["dark"], stats["artifact_data"]

    def workflow(self, name, answers, at_approval=lambda: None):
        """Gives each node's success in the order run, and the artifacts."""
        workflow = WORKFLOWS[name]
        questions = {question["variable"]: question for question in workflow["survey_spec"]["spec"]}
        answers = {str(name): answers.get(name, question.get("default", "")) for name, question in questions.items()}
        nodes = {node["identifier"]: node for node in workflow["workflow_nodes"]}
        node, ran, artifacts = workflow["workflow_nodes"][0], {}, {}
        while node:
            job, ok = node["unified_job_template"], True
            if job["type"] == "workflow_approval":
                at_approval()
            else:
                template = TEMPLATES[job["name"]]
                names = [its.name for its in (*self.fabric.hosts, *self.fabric.switches)]
                count = min(template.get("job_slice_count", 1), len(names))
                for limit in [",".join(names[start::count]) for start in range(count)] if count > 1 else [None]:
                    succeeded, more = self.job(template, {**artifacts, **answers}, limit)
                    ok, artifacts = ok and succeeded, {**artifacts, **more}
            ran[node["identifier"]] = ok
            following = node.get("related", {}).get("success_nodes" if ok else "failure_nodes")
            node = following and nodes[following[0]["identifier"]]
        return ran, artifacts


@pytest.fixture
def awx(tmp_path):
    return Awx(Fabric.create(tmp_path / "fabric"), tmp_path / "storage")


def survey():
    return {
        **open_window(),
        "roce_oob_confirmed": "yes",
        "roce_allow_disruption": "yes",
        "roce_allow_irreversible": "yes",
    }


def test_the_window_and_a_later_rollback_over_rest(awx, tmp_path):
    fabric = awx.fabric
    before = fabric.state()
    with serve(fabric.directory / "nodes/leaf1/nvue") as server:
        inventory = json.loads(fabric.inventory.read_text())
        inventory["all"]["children"]["roce_switches"]["hosts"]["leaf1"] = {
            "ansible_connection": "local",
            "ansible_host": server.host,
            "ansible_python_interpreter": "{{ ansible_playbook_python }}",
            "roce_switch_transport": "rest",
            "roce_switch_port": server.port,
            "roce_switch_ca_file": str(server.ca_file),
        }
        fabric.inventory.write_text(json.dumps(inventory))
        credential = {"{{ username }}": server.username, "{{ password }}": server.password, "{{ token }}": ""}
        injected = DATA["controller_credential_types"][0]["injectors"]["extra_vars"]
        awx.variables.update({name: credential[text] for name, text in injected.items()})

        ran, artifacts = awx.workflow("RoCE change window", survey())
        assert ran == {"preflight": True, "approval": True, "change": True}, awx.output[-3000:]
        assert set(artifacts["roce_change_window_result"]["nodes"].values()) == {"confirmed"}
        evidence = tmp_path / "storage/evidence/CHG0042"
        assert json.loads((evidence / "window.json").read_text())["digest"] == artifacts["roce_plan_digest"]
        assert (evidence / "report.html").exists() and fabric.state()["leaf1"] != before["leaf1"]

        assert awx.job(TEMPLATES["RoCE rollback"], {"roce_change_id": "CHG0042", "roce_allow_disruption": "yes"})[0]
        stored = [path.read_text() for path in (tmp_path / "storage").rglob("*") if path.is_file()]
        assert not any(server.password in text for text in (*stored, awx.output))
    assert fabric.state() == before


def test_a_node_that_changes_after_approval_fails_the_workflow(awx):
    def someone_else():
        awx.fabric.host("host2").run_module("cma_roce_tos", {"devices": "all", "tos": 160})

    ran, artifacts = awx.workflow("RoCE change window", survey(), someone_else)
    assert ran == {"preflight": True, "approval": True, "change": False, "recover": False}
    assert "the plan differs on host2" in artifacts["roce_change_window_result"]["reasons"][0]
    assert "roce_rollback_result" not in artifacts and awx.fabric.host("host1").writes() == []


def test_recover_undoes_what_a_killed_job_left(awx):
    before = awx.fabric.state()
    for node in awx.fabric.hosts:
        node.run_module("cma_roce_mode", {"devices": "all", "mode": 2, "change_id": "CHG0042", "confirm_timeout": 900})
    awx.fabric.host("leaf1").run_module("nvue_change", {"change_id": "CHG0042", "state": "open"})
    ok, artifacts = awx.job(
        TEMPLATES["RoCE recover"], {**survey(), "roce_change_window_result": {"outcome": "planned"}}
    )
    assert not ok and artifacts["roce_rollback_result"]["outcome"] == "rolled_back" and awx.fabric.state() == before


def test_sliced_snapshots_are_audited_together(awx, tmp_path):
    ran, _artifacts = awx.workflow("RoCE audit of a large fleet", {"roce_snapshots_dir": f"{tmp_path}/storage/tonight"})
    assert ran == {"gather": True, "audit": False}
    findings = json.loads(next((tmp_path / "storage").rglob("findings.json")).read_text())["findings"]
    assert any("v1" in finding["summary"] and finding["nodes"] == ["host1", "host2"] for finding in findings)
