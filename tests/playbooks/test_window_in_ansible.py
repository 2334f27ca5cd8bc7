"""What only Ansible itself can show of the window: its variables, names, output, hooks and processes."""

import json
import re
import shlex
import subprocess
import time

import pytest
import yaml

from lab.kernel.lab import open_window
from lab.sim.fabric import Fabric
from tests.playbooks.windows import CHANGE, evidence, play, states, window

ANSIBLES_OWN = re.compile(r"$|PLAY |TASK |ok: |skipping: ")


@pytest.fixture
def fabric(tmp_path):
    return Fabric.create(tmp_path / "fabric")


def edit_inventory(fabric, change):
    inventory = json.loads(fabric.inventory.read_text())
    change(inventory["all"]["children"])
    fabric.inventory.write_text(json.dumps(inventory))


def set_environment(monkeypatch, fabric, **settings):
    monkeypatch.setattr(Fabric, "env", {**fabric.env, **settings})


def failed_in_recap(output):
    return re.findall(r"^(\S+) +: ok=.* failed=[1-9]", output, re.MULTILINE)


def test_a_stamped_id_an_odd_name_and_a_free_strategy(fabric, monkeypatch):
    def rename(groups):
        groups["roce_hosts"]["hosts"]["dc1:gpu 02,a"] = groups["roce_hosts"]["hosts"].pop("host2")

    edit_inventory(fabric, rename)
    set_environment(monkeypatch, fabric, ANSIBLE_STRATEGY="free", ANSIBLE_ANY_ERRORS_FATAL="true")
    window(fabric, roce_change_id="CHG-{{ now().strftime('%H%M%S%f') }}", roce_task_timeout="15m")
    (directory,) = (fabric.directory / "evidence").iterdir()
    nodes = evidence(fabric, "window.json", directory.name)["nodes"]
    assert {name: node["state"] for name, node in nodes.items()} == dict.fromkeys(
        ["host1", "dc1:gpu 02,a", "leaf1"], "confirmed"
    )
    assert play(fabric, "status", roce_task_timeout="").count(f"change {directory.name}, ") == 3


def test_a_wrappers_variable_outranks_the_inventorys_on_every_node(fabric):
    edit_inventory(
        fabric, lambda groups: groups.update(production={"hosts": {"host2": {"roce_allow_production": True}}})
    )
    site = [{"import_playbook": "rdmaops.fabric.change_window", "vars": {"roce_allow_production": False}}]
    after = {"hosts": "all", "gather_facts": False, "tasks": [{"debug": {"msg": "went on"}}]}
    (fabric.directory / "site.yml").write_text(yaml.safe_dump([*site, after]))
    output = play(fabric, "site.yml", ok=False, **open_window(CHANGE))
    assert "in the group production: host2" in output and "went on" not in output
    assert failed_in_recap(output) == ["localhost"] and not fabric.host("host2").writes()


def test_a_switch_outside_the_limit_is_read_and_the_json_callback_gets_only_json(fabric, monkeypatch):
    for node, module in (("leaf1", "nvue_roce_profile"), ("host2", "roce_host_profile")):
        options = {
            "allow_disruption": True,
            "allow_irreversible": True,
            **({"devices": "all"} if "host" in node else {}),
        }
        assert fabric.host(node).run_module(module, options)["changed"]
    before = fabric.state()
    (fabric.directory / "callback_plugins").mkdir()
    (fabric.directory / "callback_plugins/json.py").write_text(
        "import json\nfrom ansible.plugins.callback import CallbackBase\n"
        "class CallbackModule(CallbackBase):\n"
        "    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME, lines = 2.0, 'stdout', 'json', []\n"
        "    def v2_runner_on_ok(self, result): self.lines += result._result.get('output', [])\n"
        "    def v2_playbook_on_stats(self, stats): self._display.display(json.dumps(self.lines))\n"
    )
    callbacks = {"ANSIBLE_CALLBACK_PLUGINS": "callback_plugins", "ANSIBLE_DEPRECATION_WARNINGS": "false"}
    set_environment(monkeypatch, fabric, ANSIBLE_STDOUT_CALLBACK="json", **callbacks)
    lines = json.loads(window(fabric, "--limit", "host2", ok=False, roce_profile={"priority": 5}))
    assert any("gate neighbours: FAILED" in line and "leaf1" in line for line in lines) and "was refused" in lines[-1]
    assert fabric.state() == before


def test_hooks_that_hang_or_lose_their_host_skip_no_rollback_and_only_the_faulty_node_fails(fabric):
    before = fabric.state()
    fabric.host("host2").refuse("default_roce_tos")
    tasks = {
        "on_rollback": [{"ping": {}, "delegate_to": "host1", "vars": {"ansible_python_interpreter": "/gone/python"}}],
        "always": [{"copy": {"content": "{{ roce_run | to_json }}", "dest": str(fabric.directory / "seen")}}],
    }
    for event, its in tasks.items():
        (fabric.directory / f"{event}.yml").write_text(yaml.safe_dump(its))
    edit_inventory(fabric, lambda groups: groups["roce_hosts"]["hosts"]["host2"].update(roce_hook_timeout=1))
    hanging = ["sh", "-c", '[ "$1" = host1 ] || sleep 300', "resume"]
    hooks = {event: f"{event}.yml" for event in tasks}
    output = window(fabric, ok=False, roce_hooks=hooks, roce_resume_command=hanging)
    seen = json.loads((fabric.directory / "seen").read_text())
    assert fabric.state() == before and seen["outcome"] == "rolled_back" and seen["report"].endswith("report.html")
    assert "roce_resume_command failed for host2" in output and "the hook on_rollback failed" in output
    assert failed_in_recap(output) == ["host2"] and evidence(fabric, "window.json")["drained"] == ["host2"]


def test_the_printed_undo_command_works_even_when_the_local_tmp_cannot_be_written(fabric, monkeypatch):
    before, log = fabric.state(), fabric.directory / "log"
    drain = [
        "sh",
        "-c",
        f'echo "$1" >> {log}; for d in {fabric.directory}/local/*/; do rm -r "$d"; touch "${{d%/}}"; done',
        "-",
    ]
    (fabric.directory / "password").write_text("words")
    script = fabric.directory / "drain"
    script.write_text("#!/bin/sh\n")
    script.chmod(0o755)
    given = {"roce_drain_command": [str(script)], "roce_batches": "100%", "site_token": "hunter2"}
    output = window(fabric, "--vault-password-file", "password", **given)
    assert "not shown here: your vault options, -e site_token" in output and "hunter2" not in output

    # The drain puts a file in the place of Ansible's local tmp, and nothing can be made below that.
    script.write_text(f'#!/bin/sh\nexec {shlex.join(drain)} "$*"\n')
    command = shlex.split(re.search("To undo: (.*)", output)[1])
    environment = {**fabric.env, "ANSIBLE_LOCAL_TEMP": str(fabric.directory / "local")}
    done = subprocess.run(
        command, cwd=fabric.directory, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert fabric.state() == before and log.read_text() == "host1 host2\n"


def test_a_second_operator_is_refused_while_the_first_lives_and_resumes_once_it_is_killed(fabric):
    held = fabric.directory / "held"
    variables = {**open_window(CHANGE), "roce_drain_command": ["sh", "-c", f"touch {held}; sleep 300"]}
    command = ["ansible-playbook", "rdmaops.fabric.change_window", "-e", json.dumps(variables, default=str)]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    first = subprocess.Popen(command, cwd=fabric.directory, env=fabric.env, **quiet)
    try:
        while not held.exists():
            assert first.poll() is None
            time.sleep(0.1)
        output = window(fabric, ok=False, roce_evidence_dir="second")
        assert f"held by process {first.pid} on" in output and "roce_take_over" in output
    finally:
        first.kill()
        first.wait()
    window(fabric)
    assert set(states(fabric).values()) == {"confirmed"}


@pytest.mark.parametrize("hosts", [8, pytest.param(64, marks=pytest.mark.slow)])
def test_a_check_of_like_hosts_prints_their_plan_once_and_its_outcome_last(tmp_path, hosts):
    fabric = Fabric.create(tmp_path, hosts=hosts, nics=4)
    output = play(fabric, "change_window", "--check", "--diff", roce_change_id=CHANGE)
    # Ansible itself prints two lines for each host, so this leaves room for 64.
    assert len(output.splitlines()) <= 250 - 2 * (64 - hosts) and output.count("cm.tos on") == 1
    own = [line for line in output.partition("PLAY RECAP")[0].splitlines() if not ANSIBLES_OWN.match(line)]
    assert own[-1].endswith("no node was changed")
