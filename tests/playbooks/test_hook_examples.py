"""The shipped hooks, against stand-ins for Slurm's commands, kubectl and a chat server."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.hooks import ROOT, temporary_project

RUN = {
    "change_id": "CHG1",
    "outcome": None,
    "batch": ["gpu1", "gpu2"],
    "nodes": ["gpu1", "gpu2", "leaf1"],
    "reasons": [],
    "report": None,
    "check_mode": False,
}


@pytest.fixture
def project(tmp_path):
    with temporary_project(tmp_path) as project:
        yield project


def example(name, **run):
    return {"path": str(ROOT / "examples/hooks" / name), "run": {**RUN, **run}}


@pytest.mark.slow
def test_slurm_drains_waits_and_resumes_only_its_own_nodes(project):
    here = project.directory
    # A node is listed once for each of its partitions.
    project.write("nodes", "gpu1 none\ngpu1 none\ngpu2 rdmaops CHG12\nbusy1 bad disk\n")
    project.script(
        "bin/sinfo", f'case "$*" in *busy1*draining) echo busy1 ;; *draining) ;; *) cat {here}/nodes ;; esac'
    )
    project.script("bin/scontrol", f'echo "$*" >> {here}/log; sed -i "s/gpu1 none/gpu1 rdmaops CHG1/" {here}/nodes')
    calls = [
        example("slurm/drain.yml"),
        example("slurm/resume.yml"),
        example("slurm/drain.yml", batch=["busy1"]),
        example("slurm/drain.yml", batch=["gpu9"]),
    ]
    drained, resumed, busy, unknown = (
        result["failure"] for result in project.run(calls, "-e", "slurm_drain_seconds=1")
    )
    assert (drained, resumed) == (None, None)
    assert (here / "log").read_text().splitlines() == [
        "update NodeName=gpu1 State=DRAIN Reason=rdmaops CHG1",
        "update NodeName=gpu1 State=RESUME",
    ]
    assert "jobs are still running on busy1" in busy
    assert "Slurm does not list gpu9" in unknown


@pytest.mark.slow
def test_kubernetes_drains_and_uncordons_only_its_own_nodes(project):
    here = project.directory
    theirs = {"metadata": {"name": "gpu2"}, "spec": {"unschedulable": True}}
    project.write("nodes", json.dumps({"items": [{"metadata": {"name": "gpu1"}, "spec": {}}, theirs]}))
    marked = {"metadata": {"name": "gpu1", "annotations": {"rdmaops-cordoned-for": "CHG1"}}, "spec": theirs["spec"]}
    project.write("cordoned", json.dumps({"items": [marked, theirs]}))
    project.write("alone", json.dumps(theirs))
    project.script(
        "bin/kubectl",
        f'cd {here}; case "$*" in get*"-- gpu2") cat alone ;; get*) cat nodes ;; *) echo "$*" >> log ;; esac\n'
        '[ "$1" != cordon ] || cp cordoned nodes',
    )
    calls = [example("kubernetes/drain.yml"), example("kubernetes/uncordon.yml")]
    results = project.run([*calls, example("kubernetes/uncordon.yml", batch=["gpu2"])])
    assert [result["failure"] for result in results] == [None] * 3
    assert (here / "log").read_text().splitlines() == [
        "annotate --overwrite nodes -- gpu1 rdmaops-cordoned-for=CHG1",
        "cordon -- gpu1",
        "drain --timeout=600s --ignore-daemonsets -- gpu1 gpu2",
        "uncordon -- gpu1",
        "annotate nodes -- gpu1 rdmaops-cordoned-for-",
    ]


def test_the_chat_gets_the_outcome_and_its_url_stays_secret(project):
    texts = []

    class Chat(BaseHTTPRequestHandler):
        def do_POST(self):
            texts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
            self.send_response(200 if len(texts) == 1 else 503)
            self.end_headers()

    project.environment["no_proxy"] = "127.0.0.1"
    ended = example("chat/notify.yml", outcome="rolled_back", reasons=['leaf1 said "{{ x }}".'], report="/r.html")
    with HTTPServer(("127.0.0.1", 0), Chat) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/s3cret"
        delivered, lost = project.run([ended, example("chat/notify.yml")], "-e", f"chat_webhook_url={url}")
        server.shutdown()
    assert texts == [
        'Change CHG1 on 3 nodes: rolled back\nleaf1 said "{{ x }}".\nReport: /r.html',
        "Change CHG1 on 3 nodes: starting",
    ]
    assert delivered == {"failure": None, "output": []}
    assert lost["failure"] is None and "HTTP status 503" in lost["output"][-1] and "s3cret" not in str(lost)
