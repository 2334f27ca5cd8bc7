"""The subnet_manager playbook when things go wrong. The molecule scenario `infiniband` has the good day."""

import json
from pathlib import Path

import pytest

from lab.ib import scenario
from lab.ib.fabric import Fabric
from tests.support.infiniband import ISOLATED_TABLES, OPEN_TABLES, STORAGE, needs_opensm
from tests.support.modules import succeed

pytestmark = needs_opensm
EXAMPLE = Path(__file__).resolve().parents[2] / "examples/infiniband"
CONFIG = "force_log_flush TRUE\n"


@pytest.fixture
def fabric(tmp_path):
    with Fabric.build(tmp_path).running() as fabric:
        for host in ("sm1", "sm2"):
            fabric.file(host, "opensm.conf").write_text(CONFIG)
        fabric.write_inventory({"opensm_partitions": [STORAGE]})
        yield fabric


def record(fabric):
    return json.loads((fabric.directory / "evidence" / scenario.CHANGE_ID / "window.json").read_text())


def assert_untouched(fabric):
    assert fabric.tables() == OPEN_TABLES
    for host in ("sm1", "sm2"):
        assert {path.name: path.read_text() for path in fabric.file(host, "").iterdir()} == {"opensm.conf": CONFIG}


def test_nothing_is_written_without_gates_consent_or_every_manager(fabric):
    fabric.start_managers()
    assert "leaves out sm2" in fabric.playbook("subnet_manager", "--limit=sm1", **scenario.window()).stdout
    assert fabric.playbook("subnet_manager", roce_change_id=scenario.CHANGE_ID, roce_allow_disruption=True).returncode
    assert "no change window is given" in record(fabric)["reasons"][0]
    fabric.write_inventory({"opensm_partitions": [{**STORAGE, "sl": 1}]})
    done = fabric.playbook("subnet_manager", **{**scenario.window(), "roce_allow_disruption": False})
    assert done.returncode and "[WARNING]: sm1: opensm takes every sl for 0" in done.stdout
    assert record(fabric)["outcome"] == "refused" and "set roce_allow_disruption" in record(fabric)["reasons"][0]
    assert_untouched(fabric)


def test_a_failed_verification_rolls_every_manager_back(fabric):
    fabric.start_managers()
    # Two switches are no fat tree, so opensm falls back to minhop.
    done = fabric.playbook("subnet_manager", **scenario.window(), opensm_routing_engine="ftree")
    assert done.returncode and "routed by minhop, not by ftree" in done.stdout
    assert {node["state"] for node in record(fabric)["nodes"].values()} == {"rolled_back"}
    assert_untouched(fabric)


def test_the_role_alone_reunites_two_masters_and_shows_no_key(fabric):
    fabric.file("sm2", "opensm.conf").write_text(f"{CONFIG}sm_key 0x5ec2e7aa\n")
    fabric.start_rival_masters(last_to_sweep="sm1")
    playbook = fabric.directory / "site.yml"
    playbook.write_text("- {hosts: ib_subnet_managers, gather_facts: false, roles: [rdmaops.fabric.opensm]}")
    refused = fabric.playbook(playbook, roce_allow_disruption=True)
    assert refused.returncode and "2 master subnet managers" in refused.stdout

    fabric.write_inventory({"opensm_partitions": [STORAGE], "opensm_keys": {"sm_key": "0x5ec2e7bb"}})
    done = fabric.playbook(playbook, "--diff", "-vv", roce_allow_disruption=True)
    assert done.returncode == 0, done.stdout
    assert "5ec2e7" not in done.stdout
    assert (fabric.state_of("sm1"), fabric.state_of("sm2"), fabric.tables()) == ("MASTER", "STANDBY", ISOLATED_TABLES)


def test_an_inventory_without_a_manager_is_a_failure(tmp_path):
    done = Fabric.build(tmp_path).playbook("subnet_manager", "--limit=compute", **scenario.window())
    assert done.returncode and "No node of ib_subnet_managers" in done.stdout


@pytest.mark.slow
def test_the_example_inventory_isolates_the_compute_nodes(fabric):
    fabric.start_managers()
    fabric.write_inventory()
    inventories = ("-i", str(EXAMPLE), "-i", str(fabric.inventory))
    done = fabric.playbook("subnet_manager", *inventories, **scenario.window(), ansible_become=False)
    assert done.returncode == 0, done.stdout
    assert fabric.tables() == ISOLATED_TABLES
    assert f"To undo: ansible-playbook rdmaops.fabric.rollback -i {EXAMPLE} -i " in done.stdout


@pytest.mark.slow
def test_a_master_that_is_lost_after_its_write_is_named_and_the_standby_rolled_back(fabric):
    fabric.start_managers()
    fabric.write_inventory({"opensm_partitions": [STORAGE], "opensm_start": False})
    # The survey, the plan, opening the change and the write.
    fabric.lose("sm1", after=4)
    done = fabric.playbook("subnet_manager", **scenario.window())
    nodes = record(fabric)["nodes"]
    assert done.returncode and "is NOT fully rolled back" in done.stdout, done.stdout
    assert (nodes["sm1"]["state"], nodes["sm2"]["state"]) == ("unreachable", "rolled_back")
    assert "Its timer restores it" in nodes["sm1"]["detail"] and fabric.tables() == ISOLATED_TABLES
    succeed(fabric.system("sm1"), "roce_rollback", {"change_id": scenario.CHANGE_ID, "allow_disruption": True})
    assert_untouched(fabric)


@pytest.mark.slow
def test_a_manager_that_hangs_does_not_keep_the_others_from_rolling_back(fabric):
    fabric.start_managers()
    python = fabric.site.disk("sm1").parent / "python"
    python.unlink()
    written = fabric.file("sm2", "partitions.conf")
    # It waits only while the standby has the new file, and then fails.
    python.write_text(
        f'#!/bin/bash\nif [ -e "{written}" ] && mkdir "$0.hung"; then\n'
        f"  timeout 120 sh -c 'while [ -e \"{written}\" ]; do sleep 1; done'; exit 1\nfi\n"
        f'exec "{python.with_name("real")}" "$@"\n'
    )
    python.chmod(0o755)
    python.with_name("real").symlink_to("../../shim")
    done = fabric.playbook("subnet_manager", **scenario.window(), roce_task_timeout=30)
    assert done.returncode and record(fabric)["outcome"] == "rolled_back", done.stdout
    assert_untouched(fabric)
