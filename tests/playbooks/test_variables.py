"""What only Ansible can show of variables: precedence, templates, vaults, time limits and callbacks."""

import json

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret

from lab.kernel.lab import open_window
from lab.sim.fabric import Fabric
from tests.support.snapshots import healthy_fabric

PEEK = """
import json
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.action import FabricAction

class ActionModule(FabricAction):
    ARGUMENTS = {"names": {"type": "list"}, "to": {"type": "str"}}

    def act(self, args):
        nodes = self.members("all")
        values = {name: [self.variables_of(node)[name] for node in nodes] for name in args["names"]}
        definitions = {name: len({self.definition_of(name, node) for node in nodes}) for name in args["names"]}
        with open(args["to"], "w") as stream:
            json.dump({"values": values, "definitions": definitions}, stream)
        return {}
"""
HANG = """
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.action import FabricAction

class ActionModule(FabricAction):
    _requires_connection = True

    def act(self, args):
        return self.run_module("roce_facts", {}, timeout=self.variables["roce_task_timeout"])
"""
JSON_CALLBACK = """
import json
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "stdout", "jsonl"

    def v2_runner_on_ok(self, result):
        self._display.display(json.dumps(list(result._result.get("output", []))))
"""
# Gives another value at each evaluation, as a time stamp may.
STAMP = "{{ 1000000000000 | random }}"
PASSWORD = "hunter{%2-tail"


@pytest.fixture
def fabric(tmp_path):
    return Fabric.create(tmp_path, hosts=2)


def write(fabric, name, content):
    path = fabric.directory / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else yaml.safe_dump(content))
    return path


def peek(fabric, *names, **task):
    write(fabric, "action_plugins/peek.py", PEEK)
    return {"peek": {"names": list(names), "to": str(fabric.directory / "seen.json")}, "run_once": True, **task}


def seen(fabric, run):
    assert run.returncode == 0, run.stdout
    return json.loads((fabric.directory / "seen.json").read_text())


def site(fabric, *tasks, hosts="all", name="site.yml", **play):
    return write(fabric, name, [{"hosts": hosts, "gather_facts": False, "tasks": list(tasks), **play}])


def test_every_node_has_ansibles_precedence_and_its_own_templates(fabric):
    flags = ["roce_allow_production", "roce_allow_disruption", "roce_allow_irreversible", "roce_rollback_force"]
    write(fabric, "host_vars/host2.yml", {**dict.fromkeys([*flags, "roce_allow_active_qps"], True), "rack": "b"})
    names = [*flags, "roce_allow_active_qps", "roce_redundancy_group", "roce_hook_host"]
    write(fabric, "roles/look/tasks/main.yml", [peek(fabric, *names)])
    own = {
        flags[1]: False,
        "roce_redundancy_group": "{{ rack | default('a') }}",
        "roce_hook_host": "{{ no | default(omit) }}",
    }
    site(fabric, vars=own, roles=[{"role": "look", flags[2]: False}])
    wrapper = write(fabric, "wrapper.yml", [{"import_playbook": "site.yml", "vars": {flags[0]: False}}])

    values = seen(fabric, fabric.playbook(wrapper, "--limit", "host1", **{flags[3]: False}))["values"]
    assert [values[name] for name in flags] == [[False] * 3] * 4
    assert values["roce_allow_active_qps"] == [False, True, False]
    assert values["roce_redundancy_group"] == ["a", "b", "a"] and values["roce_hook_host"] == [None] * 3


def test_definitions_of_stamps_and_vaulted_values_are_the_same_on_every_node(fabric):
    vaulted = VaultLib().encrypt(PASSWORD, VaultSecret(b"key")).decode().replace("\n", "\n  ")
    write(fabric, "key", "key")
    write(fabric, "group_vars/all.yml", f"roce_switch_password: !vault |\n  {vaulted}")
    own = {"roce_change_id": STAMP, "roce_audit_dir": "{{ helper }}", "helper": "{{ inventory_hostname }}"}
    play = site(fabric, peek(fabric, "roce_switch_password", "roce_change_id", "roce_audit_dir"), vars=own)

    found = seen(fabric, fabric.playbook(play, "--vault-password-file", "key"))
    assert found["definitions"] == {"roce_switch_password": 1, "roce_change_id": 1, "roce_audit_dir": 3}
    assert found["values"]["roce_switch_password"] == [PASSWORD] * 3


def test_recorded_values_are_not_evaluated_again(fabric):
    record = {"run": {"roce_change_id": "A", "roce_verify_peers": ["old"]}, "nodes": {"host1": {"roce_devices": ["x"]}}}
    own = {
        "__roce_recorded": str(write(fabric, "record.json", json.dumps(record))),
        **dict.fromkeys(["roce_change_id", "roce_proof"], "{{ undefined_by_now }}"),
        "roce_verify_peers": "host2",
        "roce_switch_token": "t",
    }
    names = ["roce_change_id", "roce_proof", "roce_devices", "roce_verify_peers", "roce_switch_token"]
    values = seen(fabric, fabric.playbook(site(fabric, peek(fabric, *names, vars=own))))["values"]
    assert [values[name] for name in names] == [
        ["A"] * 3,
        ["auto"] * 3,
        [["x"], ["all"], []],
        [["host2"]] * 3,
        ["t"] * 3,
    ]


@pytest.mark.parametrize(
    "variables",
    [
        {"roce_switch_password": PASSWORD},
        {"roce_switch_token": "{{ kept }}", "kept": PASSWORD},
        {"roce_switch_username": "{{ api.user }}", "roce_switch_password": "{{ api.word }}",
         "api": {"user": "admin", "word": PASSWORD}},
    ],
)  # fmt: skip
def test_a_secret_that_is_no_template_is_quoted_nowhere(fabric, variables):
    write(fabric, "host_vars/leaf1.yml", {"roce_switch_transport": "rest", "ansible_host": "127.0.0.1", **variables})
    run = fabric.playbook("audit", "--limit", "leaf1")
    reports = "".join(path.read_text() for path in (fabric.directory / "evidence/audit").glob("*.*"))
    assert "cannot be evaluated" in reports and "!unsafe" in reports, run.stdout
    assert "hunter" not in run.stdout + reports and "-tail" not in run.stdout + reports


def test_the_opensm_role_does_not_quote_its_keys(fabric):
    write(fabric, "host_vars/host1.yml", {"opensm_keys": {"sm_key": PASSWORD}})
    run = fabric.playbook(site(fabric, hosts="host1", roles=["rdmaops.fabric.opensm"]))
    assert "Validating arguments" in run.stdout and run.returncode != 0 and "hunter" not in run.stdout, run.stdout


def test_a_module_that_hangs_is_given_up(fabric):
    write(fabric, "action_plugins/hang.py", HANG)
    python = write(fabric, "stuck", "#!/bin/sh\nexec sleep 20\n")
    python.chmod(0o755)
    task = {"hang": {}, "timeout": 600, "register": "hung", "failed_when": "not hung.lost"}
    play = site(fabric, task, {"debug": {"var": "hung.msg"}}, hosts="host1")
    run = fabric.playbook(
        play, "-c", "local", ansible_connection="local", ansible_python_interpreter=python, roce_task_timeout="1s"
    )
    assert run.returncode == 0 and "host1: roce_facts gave no answer within 1 s" in run.stdout, run.stdout
    assert "roce_task_timeout" in run.stdout


def test_a_json_callback_gets_the_lines_in_the_result(fabric, monkeypatch):
    plugin = write(fabric, "ansible_collections/site/tools/plugins/callback/jsonl.py", JSON_CALLBACK)
    environment = {**fabric.env, "ANSIBLE_STDOUT_CALLBACK": "site.tools.jsonl", "ANSIBLE_DEPRECATION_WARNINGS": "false"}
    environment["ANSIBLE_COLLECTIONS_PATH"] += f":{plugin.parents[5]}"
    monkeypatch.setattr(Fabric, "env", environment)
    run = fabric.playbook("audit", "--limit", "host1", roce_audit_fail_on="never")
    said = [line for text in run.stdout.splitlines() for line in json.loads(text)]
    assert said[-1].startswith("Report: ")


@pytest.mark.parametrize(
    ("playbook", "name", "value"),
    [
        ("audit", "roce_audit_fail_on", "never"),
        ("verify", "roce_exclude", "host2"),
        ("cm_mode_drill", "roce_oob_confirmed", True),
    ],
)
def test_a_run_wide_variable_on_one_host_is_refused(fabric, playbook, name, value):
    write(fabric, "host_vars/host2.yml", {name: value})
    run = fabric.playbook(playbook)
    assert run.returncode != 0 and f"{name} is unset on host1 but" in run.stdout and "on host2" in run.stdout, (
        run.stdout
    )


def test_a_stamped_directory_of_the_hosts_group_is_evaluated_once(tmp_path):
    fabric = healthy_fabric(tmp_path)
    stamped = {"roce_evidence_dir": f"runs/{STAMP}", "roce_change_id": STAMP, "roce_task_timeout": "15m"}
    write(fabric, "group_vars/roce_hosts.yml", stamped)
    write(fabric, "group_vars/roce_switches.yml", {"roce_task_timeout": ""})
    for playbook in ("audit", "verify"):
        run = fabric.playbook(playbook)
        assert run.returncode == 0, run.stdout
    (audit,), (proof,) = tmp_path.glob("runs/*/*/audit"), tmp_path.glob("runs/*/verify")
    assert len(list(tmp_path.glob("runs/*"))) == 2
    assert json.loads((audit / "findings.json").read_text())["verdict"] == "pass"
    assert list(json.loads((proof / "verify.json").read_text())["readback"]) == ["host1", "host2", "leaf1"]


def test_verify_and_the_drill_take_a_host_name_with_a_colon(fabric):
    for host in fabric.hosts:
        host.remove_tools("ib_write_bw")
    inventory = json.loads(fabric.inventory.read_text())
    hosts = inventory["all"]["children"]["roce_hosts"]["hosts"]
    hosts["dc1:gpu02"] = hosts.pop("host2")
    fabric.inventory.write_text(json.dumps(inventory))
    pair = ["dc1:gpu02:mlx5_0", "host1"]

    run = fabric.playbook("verify", roce_proof="traffic", roce_verify_pairs=[pair])
    proof = json.loads((fabric.directory / "evidence/verify/verify.json").read_text())
    assert "dc1:gpu02: ib_write_bw is not installed" in run.stdout, run.stdout
    assert proof["readback"]["dc1:gpu02"]["verdict"] == "fail"

    run = fabric.playbook("cm_mode_drill", roce_proof="traffic", roce_drill_pair=",".join(pair), **open_window())
    assert "dc1:gpu02: ib_write_bw is not installed" in run.stdout and "nothing was changed" in run.stdout, run.stdout


def test_audit_and_preflight_take_a_host_name_with_a_colon(fabric):
    inventory = json.loads(fabric.inventory.read_text())
    hosts = inventory["all"]["children"]["roce_hosts"]["hosts"]
    hosts["dc1:gpu02"] = hosts.pop("host2")
    fabric.inventory.write_text(json.dumps(inventory))

    for playbook, folder in (("audit", "audit/snapshots"), ("preflight", "before")):
        run = fabric.playbook(playbook, roce_change_id="CHG1", roce_audit_fail_on="never")
        assert run.returncode == 0, run.stdout
        saved = [json.loads(path.read_text()) for path in (fabric.directory / "evidence/CHG1" / folder).iterdir()]
        assert sorted(node["node"] for node in saved if node.get("host")) == ["dc1:gpu02", "host1"]


@pytest.mark.parametrize("playbook", ["audit", "verify"])
def test_a_wrappers_variables_outrank_the_inventory_on_every_host(tmp_path, playbook):
    fabric = healthy_fabric(tmp_path)
    write(fabric, "host_vars/host2.yml", {"roce_profile_overrides": {"priority": 5}, "roce_devices": ["absent0"]})
    own = {"roce_profile_overrides": {}, "roce_devices": ["all"]}
    wrapper = write(fabric, "wrapper.yml", [{"import_playbook": f"rdmaops.fabric.{playbook}", "vars": own}])

    run = fabric.playbook(wrapper, roce_audit_fail_on="unknown")
    assert run.returncode == 0, run.stdout
    assert fabric.playbook(playbook, roce_audit_fail_on="unknown").returncode == 2
