"""The discover playbook, and its files as Ansible reads them."""

import json

import pytest

from lab.sim.brownfield import brownfield
from tests.support.discovery import node_files
from tests.support.snapshots import healthy_fabric

TWO_FABRICS = 24


@pytest.mark.slow
def test_a_live_discovery_of_two_fabrics_serves_as_a_second_inventory(tmp_path):
    made = brownfield(tmp_path, TWO_FABRICS)
    fabric, before = made.fabric, made.fabric.state()
    run = fabric.playbook("discover")
    assert run.returncode == 0 and "WARNING" not in run.stdout and fabric.state() == before, run.stdout
    assert "a profile for 2 of 2 fabrics; 1 outlier" in run.stdout

    nodes = ["host1", "leaf1", "host5", "leaf2", *made.outliers]
    sources = ("-i", str(fabric.inventory), "-i", "evidence/discover", "--limit", ",".join(nodes))
    play = tmp_path / "plan.yml"
    task = {"rdmaops.fabric.roce_snapshot": {"directory": "plans", "plan": True}}
    play.write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": [task]}]))
    run = fabric.playbook(play, *sources)
    assert run.returncode == 0 and "WARNING" not in run.stdout, run.stdout
    plans = {name: json.loads((tmp_path / f"plans/{name}.json").read_text()) for name in nodes}
    assert not any(saved["plan_error"] for saved in plans.values())
    assert {name for name, saved in plans.items() if saved["plan"]} == made.outliers.keys()


def test_saved_snapshots_with_damage_and_hostile_text(tmp_path):
    fabric = healthy_fabric(tmp_path, {"dscp": 40, "priority": 5}, hosts=5)
    saved, hostile = tmp_path / "saved", "{{7*7}}"
    saved.mkdir()
    for name, node in node_files(fabric).items():
        (saved / f"{name}.json").write_text(json.dumps(node).replace("mlx5_0", hostile))
    (saved / "host3.json").write_text('{"format": 1, "no')
    (saved / "host4.json").write_text(json.dumps({"format": 2, "node": "host4", "kinds": ["host"]}))
    (saved / "host5.json").unlink()
    run = fabric.playbook("discover", roce_snapshots_dir=saved)
    assert run.returncode == 0 and "3 nodes not read (host[3-5])" in run.stdout, run.stdout
    for name, words in {"host3": "not valid JSON", "host4": "upgrade", "host5": "no snapshot of it"}.items():
        assert any(f"not counted: {name}: " in line and words in line for line in run.stdout.splitlines())

    play = tmp_path / "show.yml"
    play.write_text("- {hosts: host1, gather_facts: false, tasks: [debug: {var: roce_devices}]}\n")
    shown = fabric.playbook(play, "-i", str(fabric.inventory), "-i", "evidence/discover").stdout
    assert '"{{7[*]7}}"' in shown, shown

    audit = fabric.playbook("audit", roce_snapshots_dir=saved)
    first = audit.stdout.partition("Audit of")[2].splitlines()[1]
    assert audit.returncode == 2 and first.endswith("[profile-unstated]"), audit.stdout
