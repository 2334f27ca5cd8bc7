"""What the window and the audit rely on, of every system in the registry."""

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._profile import parse_profile
from ansible_collections.rdmaops.fabric.plugins.module_utils._switch import model
from ansible_collections.rdmaops.fabric.plugins.module_utils._switch.dialect import Aspect

MOVED = {"dscp": 42, "priority": 5, "mtu": 9000}


def read(bench):
    system = bench.system
    return bench.run(system.facts_module, **system.facts_options)["ansible_facts"][system.fact]


def shared_part(snapshot):
    """Without the counters, which no plan foretells."""
    port_keys = model.Port.__annotations__.keys() - {"counters"}
    ports = {name: {key: port[key] for key in port_keys} for name, port in snapshot["ports"].items()}
    return {**{key: snapshot[key] for key in model.Snapshot.__annotations__}, "ports": ports}


def writes(plan):
    return [(step["setting"], step["target"], step["before"], step["after"]) for step in plan]


@pytest.mark.parametrize("first", [None, MOVED], ids=["fresh", "configured"])
@pytest.mark.parametrize("profile", [{}, {"mode": "lossy"}, {"priority": 4, "mtu": 9100}], ids=str)
def test_a_change_from_its_plan_to_its_rollback(bench, first, profile):
    system, dialect = bench.system, bench.system.dialect()

    def apply(change_id, profile=profile, **options):
        return bench.run(system.profile_module, profile=profile, change_id=change_id, allow_disruption=True, **options)

    def state(change_id):
        return bench.run(system.change_info_module, change_id=change_id)["change"]["state"]

    if first:
        apply("FIRST", first)
        bench.run(system.change_module, change_id="FIRST", state="confirmed")
    original, before = bench.configuration(), read(bench)

    checked = apply("CHECK", check=True, snapshot=True)
    assert checked["changed"] and bench.configuration() == original
    assert shared_part(checked["snapshot"]) == shared_part(before)
    assert writes(dialect.plan(before, parse_profile(profile))) == writes(checked["plan"])

    bench.fail_halfway()
    assert apply("FAILS", fails=True)["outcome"] == "restored"
    assert bench.configuration() == original
    bench.run(system.rollback_module, change_id="FAILS", missing_ok=True)

    apply("EXPIRES", confirm_timeout=600)
    assert state("EXPIRES") == "open" and bench.configuration() != original
    bench.wait(601)
    assert state("EXPIRES") == "rolled_back" and bench.configuration() == original
    bench.run(system.change_module, change_id="EXPIRES", state="confirmed", fails=True)

    assert writes(apply("STAYS", confirm_timeout=600)["plan"]) == writes(checked["plan"])
    assert not apply("STAYS", confirm_timeout=600)["changed"]
    bench.run(system.change_module, change_id="STAYS", state="confirmed")
    bench.wait(601)
    assert state("STAYS") == "confirmed"
    assert shared_part(dialect.project(before, checked["plan"])) == shared_part(read(bench)) != shared_part(before)

    assert bench.run(system.rollback_module, change_id="STAYS", allow_disruption=True)["outcome"] == "restored"
    assert state("STAYS") == "rolled_back" and bench.configuration() == original
    assert shared_part(read(bench)) == shared_part(before)


def test_a_snapshot_fills_the_read_model_and_every_aspect_has_a_key(bench):
    snapshot = read(bench)
    assert (snapshot["format"], snapshot["system"]) == (model.FORMAT, bench.name)
    tables = snapshot["tables"][model.DEFAULT_TABLES]
    shapes = [(model.Snapshot, snapshot), (model.Roce, snapshot["roce"]), (model.PortTables, tables)]
    shapes += [(model.Port, port) for port in snapshot["ports"].values()]
    shapes += [(model.Pool, pool) for pool in snapshot["pools"].values()]
    assert [shape.__annotations__.keys() - found.keys() for shape, found in shapes] == [set()] * len(shapes)
    assert any(port["type"] == model.PHYSICAL for port in snapshot["ports"].values())
    dialect = bench.system.dialect()
    assert len({dialect.locate(aspect, tables, 3).key for aspect in Aspect}) == len(Aspect)
    assert dialect.locate(Aspect.TRUST, tables, value="both").command and dialect.save_command
