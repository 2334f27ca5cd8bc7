"""Jobs and workflows as AWX 24.6.1 runs them: transmit, worker, process, and then the job's directory is gone."""

import json
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import yaml

from tests.support.awx_launch import EXAMPLE, TEMPLATES, WORKFLOWS, launch, questions_of

EVENT_CHARACTERS = 1024


class _UntrustedText(yaml.SafeDumper):
    """AWX keeps Ansible from evaluating what a launch gave, names included."""


_UntrustedText.add_representer(str, lambda dumper, text: dumper.represent_scalar("!unsafe", text))


@dataclass
class Job:
    # successful, failed or canceled
    status: str
    artifacts: dict = field(default_factory=dict)
    events: list = field(default_factory=list)

    @property
    def shown(self):
        """The output as the API lists it for the web page."""
        texts = (
            event["stdout"] if event["event"].startswith("playbook_on") else event["stdout"][:EVENT_CHARACTERS]
            for event in self.events
        )
        return "\n".join(filter(None, texts)).replace("\r", "")


class Awx:
    def __init__(self, fabric, storage):
        self.fabric, self.storage = fabric, storage
        # The templates' own, and those that credentials inject.
        self.variables = {"roce_evidence_dir": f"{storage}/evidence", "roce_journal_dir": f"{storage}/journals"}
        self.jobs = []
        self._ids = count(1)

    def job(self, name, variables, **fields):
        accepted = launch(TEMPLATES[name], variables, **fields)
        return self._run(TEMPLATES[name], accepted.fields, accepted.variables)

    def workflow(self, name, variables, instead=None):
        """Gives each node's job, in the order run.

        `instead` maps a node to a function of the workflow job's id, which gives a status in place of running it.
        """
        workflow, workflow_id = WORKFLOWS[name], next(self._ids)
        answers = {**launch(workflow, variables).variables, "awx_workflow_job_id": workflow_id}
        nodes = {node["identifier"]: node for node in workflow["workflow_nodes"]}
        node, ran, artifacts = workflow["workflow_nodes"][0], {}, {}
        while node:
            identifier, template = node["identifier"], node["unified_job_template"]
            if identifier in (instead or {}):
                job = Job(instead[identifier](workflow_id))
            elif template["type"] == "workflow_approval":
                job = Job("successful")
            else:
                job = self._run_node(TEMPLATES[template["name"]], {**artifacts, **answers})
            ran[identifier], artifacts = job, {**artifacts, **job.artifacts}
            # A cancelled job takes the failure path, and hands on only what came before it.
            following = node.get("related", {}).get("success_nodes" if job.status == "successful" else "failure_nodes")
            node = following and nodes[following[0]["identifier"]]
        return ran

    def _run_node(self, template, variables):
        """A workflow's variables pass whatever the template prompts for, and outrank its defaults."""
        accepted = launch(template, {name: variables[name] for name in questions_of(template) if name in variables})
        names = [its.name for its in (*self.fabric.hosts, *self.fabric.switches)]
        slices = min(template.get("job_slice_count", 1), len(names))
        jobs = [
            self._run(template, {**accepted.fields, "limit": limit}, {**accepted.variables, **variables})
            for limit in ([",".join(names[start::slices]) for start in range(slices)] if slices > 1 else [""])
        ]
        return next((job for job in jobs if job.status != "successful"), jobs[-1])

    def _run(self, template, fields, variables):
        options = ["--check"] * (fields["job_type"] == "check") + ["--diff"] * fields["diff_mode"]
        limit = ["--limit", fields["limit"]] if fields["limit"] else []
        with tempfile.TemporaryDirectory(prefix="awx_job_") as scratch:
            private, worker, results = (Path(scratch, name) for name in ("private", "worker", "results"))
            shutil.copytree(EXAMPLE / "project", private / "project")
            for directory in (private / "env", private / "inventory", worker, results):
                directory.mkdir()
            shutil.copy(self.fabric.inventory, private / "inventory")
            extra = {**self.variables, **variables, "awx_job_id": next(self._ids), "awx_user_name": "operator"}
            (private / "env/extravars").write_text(yaml.dump(extra, Dumper=_UntrustedText))
            (private / "env/envvars").write_text(json.dumps({"AWX_PRIVATE_DATA_DIR": str(worker)}))
            (private / "env/cmdline").write_text(" ".join(options))
            stream = b""
            for command in (
                ["transmit", private, "--playbook", template["playbook"], *limit],
                ["worker", "--private-data-dir", worker],
                ["process", results],
            ):
                done = subprocess.run(
                    ["ansible-runner", *command], input=stream, env=self.fabric.env, capture_output=True
                )
                stream = done.stdout
            events = [json.loads(path.read_text()) for path in results.glob("artifacts/**/job_events/*.json")]
        events.sort(key=lambda event: event["counter"])
        stats = next((event["event_data"] for event in events if event["event"] == "playbook_on_stats"), None)
        assert stats, Job("failed", {}, events).shown
        job = Job("failed" if stats["failures"] or stats["dark"] else "successful", stats["artifact_data"], events)
        self.jobs.append(job)
        return job
