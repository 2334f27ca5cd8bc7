"""Neither the command line nor ansible.cfg can make a playbook do part of its work. Only a wrapper can skip it."""

import json
import re
from pathlib import Path

import pytest
import yaml

from lab.sim.fabric import Fabric
from tests.support.snapshots import healthy_fabric

PLAYBOOKS = Path(__file__).resolve().parents[2] / "playbooks"
NAMES = sorted(path.stem for path in PLAYBOOKS.glob("*.yml"))
REFUSAL = "runs only as a whole"


@pytest.fixture
def fabric(tmp_path):
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/all.yml").write_text("roce_change_id: CHG1")
    return Fabric.create(tmp_path, hosts=2)


def wrapper(fabric, *imports):
    path = fabric.directory / "site.yml"
    path.write_text(yaml.safe_dump([{"import_playbook": f"rdmaops.fabric.{name}", **rest} for name, rest in imports]))
    return path


def saved(fabric):
    return sorted(path.stem for path in (fabric.directory / "evidence").rglob("*.json"))


def assert_refused(fabric, run, words=REFUSAL):
    assert run.returncode != 0 and words in " ".join(run.stdout.split()), run.stdout
    assert run.stdout.count("PLAY [") <= 1 and saved(fabric) == [], run.stdout


@pytest.mark.parametrize("name", NAMES)
def test_every_playbook_refuses_tags(fabric, name):
    assert_refused(fabric, fabric.playbook(name, "--tags", "hosts"))


@pytest.mark.parametrize(
    "options",
    [
        "--start-at-task Save*",
        "--start-at-task nothing",
        "--skip-tags untagged",
        "--skip-tags all",
        "--tags x --skip-tags always",
        "--tags x --skip-tags tagged",
        "--tags always --check",
        "--tags x --limit leaf1",
    ],
)
def test_each_way_to_leave_tasks_out_is_refused(fabric, options):
    assert_refused(fabric, fabric.playbook("preflight", *options.split()))


@pytest.mark.parametrize(("options", "words"), [("--tags x", REFUSAL), ("--limit host1", "inventory is empty")])
def test_an_empty_inventory_does_not_skip_the_refusal(fabric, options, words):
    fabric.inventory.write_text('{"all": {}}')
    assert_refused(fabric, fabric.playbook("audit", *options.split()), words)


def test_options_that_leave_nothing_out_cost_no_task(fabric):
    run = fabric.playbook("preflight", "--skip-tags", "slow", "--tags", "all,x", "--limit", "host2")
    assert run.returncode == 0 and saved(fabric) == ["host2"], run.stdout
    assert "TASK" not in run.stdout.split("PLAY [")[1] and "[WARNING]" not in run.stdout


def test_a_listing_is_not_refused(fabric):
    run = fabric.playbook("preflight", "--list-tasks", "--skip-tags", "always")
    assert run.returncode == 0 and "Save the node's snapshot" in run.stdout, run.stdout


def test_a_tagged_import_runs_whole_with_its_included_tasks(fabric):
    for host in fabric.hosts:
        host.remove_tools("ib_write_bw")
    site = wrapper(fabric, ("verify", {"tags": ["roce"]}), ("audit", {"tags": ["audit"]}))
    run = fabric.playbook(site, "--tags", "roce", "--skip-tags", "audit,untagged", roce_proof="traffic")
    proof = json.loads(next(fabric.directory.glob("evidence/**/verify.json")).read_text())
    assert REFUSAL not in run.stdout and list(proof["readback"]) == ["host1", "host2", "leaf1"], run.stdout
    assert "ib_write_bw is not installed" in json.dumps(proof["rows"])


@pytest.mark.parametrize("tags", [{"tags": ["roce"]}, {}], ids=["tagged", "untagged"])
def test_a_wrapper_run_for_its_other_tags_skips_every_playbook_whole(fabric, tags):
    site = wrapper(fabric, *((name, tags) for name in NAMES))
    own = {"hosts": "host1", "gather_facts": False, "tasks": [{"name": "Set the time", "debug": {}, "tags": ["ntp"]}]}
    site.write_text(site.read_text() + yaml.safe_dump([own]))
    run = fabric.playbook(site, "--tags", "ntp")
    # Ansible tags a role's argument check `always`. It contacts no node.
    tasks = [name for name in re.findall(r"TASK \[(.*)\]", run.stdout) if "Validating arguments" not in name]
    assert run.returncode == 0 and tasks == ["Set the time"] and saved(fabric) == [], run.stdout


def test_a_skipped_import_does_not_report_on_the_one_that_ran(fabric):
    site = wrapper(fabric, ("status", {"tags": ["status"]}), ("rollback", {}))
    run = fabric.playbook(site, "--tags", "status", "--limit", "host1")
    assert run.returncode == 0 and "no_journal" in run.stdout and run.stdout.count("TASK [Sum up]") == 1, run.stdout


def test_a_playbook_that_is_named_by_its_path_refuses_tags(fabric):
    assert_refused(fabric, fabric.playbook(PLAYBOOKS / "rollback.yml", "--tags", "x"))


def plays_of(path):
    for entry in yaml.safe_load(path.read_text()):
        imported = entry.get("ansible.builtin.import_playbook")
        yield from plays_of(path.parent / imported) if imported else [entry]


@pytest.mark.parametrize("name", NAMES)
def test_every_play_pins_what_ansible_cfg_could_change(name):
    plays = list(plays_of(PLAYBOOKS / f"{name}.yml"))
    assert "roce_whole_run" in plays[0]["hosts"]
    assert {(play.get("strategy"), play.get("any_errors_fatal")) for play in plays} == {
        ("ansible.builtin.linear", False)
    }


def test_a_free_strategy_and_fatal_errors_in_the_configuration_change_nothing(tmp_path, monkeypatch):
    fabric = healthy_fabric(tmp_path)
    fabric.host("host1").set_unreachable()
    monkeypatch.setattr(Fabric, "env", {**fabric.env, "ANSIBLE_STRATEGY": "free", "ANSIBLE_ANY_ERRORS_FATAL": "true"})
    run = fabric.playbook("audit", roce_audit_fail_on="never")
    findings = json.loads((fabric.directory / "evidence/audit/findings.json").read_text())["findings"]
    assert run.returncode == 0 and run.stdout.count("Report: ") == 1 and "[WARNING]" not in run.stdout, run.stdout
    assert [item["node"] for item in findings if item["rule"] == "node-unreadable"] == ["host1"]
