"""Released snapshots and evidence, in the hands of today's playbooks."""

import json
import shutil

import pytest

from lab.sim.fabric import Fabric
from tests.playbooks.windows import evidence, play, states, window
from tests.unit.released.nodes import FIXTURES, load, put_journal, replay_on_host, replay_on_switch


@pytest.fixture
def fabric(tmp_path):
    return Fabric.create(tmp_path / "fabric", hosts=2, driver=["mlx5", "bnxt_en"])


def fields(document, depth):
    """The path of each field, down to that depth."""
    items = document.items() if isinstance(document, dict) and depth else ()
    return {path for key, value in items for path in [(key,), *((key, *rest) for rest in fields(value, depth - 1))]}


@pytest.mark.parametrize("name", ["ethernet", "infiniband"])
def test_snapshots_give_the_released_findings(fabric, name):
    fabric.inventory.write_text('{"all": {"hosts": {}}}')
    output = fabric.playbook("audit", roce_snapshots_dir=FIXTURES / name / "snapshots").stdout
    path = fabric.directory / "evidence/audit/findings.json"
    assert path.exists(), output
    released, current = load(f"{name}/findings.json"), json.loads(path.read_text())
    rules = [line[5:] for line in (FIXTURES / "public-names.txt").read_text().splitlines() if line.startswith("rule ")]

    def found(result):
        return {(item["rule"], item["node"], item["severity"]) for item in result["findings"] if item["rule"] in rules}

    assert found(released) and found(current) == found(released)
    assert all(node["readable"] for node in current["topology"]["nodes"].values() if node["kind"] != "foreign")
    assert fields(released, 1) <= fields(current, 1) and released["findings"][0].keys() <= current["findings"][0].keys()


def test_a_released_window_is_rolled_back_beside_its_evidence(fabric):
    hosts, switch = {host.name: host.state() for host in fabric.hosts}, fabric.switch().applied()
    for host in fabric.hosts:
        replay_on_host(host, f"window/{host.name}.journal")
    replay_on_switch(fabric.switch(), "window/leaf1.journal")
    for node in (*fabric.hosts, *fabric.switches):
        put_journal(node.system(), f"window/{node.name}.journal")
    shutil.copytree(FIXTURES / "window", fabric.directory / "evidence/CHG1", ignore=shutil.ignore_patterns("*.journal"))
    play(fabric, "rollback", roce_change_id="CHG1", roce_allow_disruption=True)
    assert {host.name: host.state() for host in fabric.hosts} == hosts and fabric.switch().applied() == switch
    assert {node["state"] for node in evidence(fabric, "rollback/rollback.json", "CHG1")["nodes"].values()} == {
        "rolled_back"
    }
    assert evidence(fabric, "window.json", "CHG1") == load("window/window.json")


def test_todays_plan_and_window_have_the_released_fields(fabric):
    window(fabric)
    assert states(fabric) == {name: node["state"] for name, node in load("window/window.json")["nodes"].items()}
    for name in ("plan.json", "window.json"):
        released, current = load(f"window/{name}"), evidence(fabric, name)
        assert fields(released, 3) - fields(current, 3) == set() and current["format"] == released["format"]
