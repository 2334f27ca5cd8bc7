"""One run holds a change, and a node that is not fully rolled back takes no other."""

import pytest

from lab.sim.fabric import Fabric

FIRST = {"run": "first", "members": ["host1", "leaf1"], "controller": "ops1"}
SECOND = {"run": "second", "members": ["host1"]}
CONSENT = {"allow_disruption": True, "allow_irreversible": True}


class Modules:
    def __init__(self, node, prefix, writer, options):
        self.node, self.prefix, self.writer, self.options = node, prefix, writer, options

    def change(self, state, **options):
        return self.node.run_module(f"{self.prefix}_change", {"change_id": "A", "state": state, **options})

    def write(self, **options):
        return self.node.run_module(self.writer, {"change_id": "A", **self.options, **CONSENT, **options})

    def rollback(self, **options):
        return self.node.run_module(f"{self.prefix}_rollback", {"change_id": "A", "allow_disruption": True, **options})


@pytest.fixture(params=["host1", "leaf1"])
def modules(request, tmp_path):
    node = Fabric.create(tmp_path / "fabric", hosts=1).host(request.param)
    if request.param == "leaf1":
        return Modules(node, "nvue", "nvue_roce_profile", {})
    return Modules(node, "roce", "roce_host_profile", {"devices": ["all"]})


def test_another_run_can_neither_open_write_confirm_nor_undo(modules):
    assert modules.change("open", claim=FIRST)["change"]["claim"]["members"] == ["host1", "leaf1"]
    assert "held by another run, from ops1" in modules.write(claim=SECOND)["msg"]
    assert modules.write(claim=FIRST)["changed"]
    changed = modules.node.state()
    refusals = [modules.change(state, claim=SECOND) for state in ("open", "confirmed")]
    assert all("held by another run" in result["msg"] for result in [*refusals, modules.rollback(claim=SECOND)])
    assert modules.node.state() == changed
    assert modules.rollback()["state"] == "rolled_back"


def test_a_run_that_was_taken_over_loses_the_change(modules):
    modules.change("open", claim=FIRST)
    modules.write(claim=FIRST)
    assert not modules.change("open", claim={**SECOND, "replaces": ["first"]}).get("failed")
    assert "held by another run" in modules.rollback(claim=FIRST)["msg"]
    assert modules.change("confirmed", claim=SECOND)["change"]["state"] == "confirmed"


def test_a_run_does_not_write_once_its_journal_is_gone(modules):
    before = modules.node.state()
    assert "the journal of change A is gone" in modules.write(claim=FIRST)["msg"]
    assert modules.node.state() == before


def test_a_node_that_is_not_fully_rolled_back_takes_a_new_change_only_with_consent(tmp_path):
    host = Fabric.create(tmp_path / "fabric", hosts=1).host("host1")

    def set_tos(tos, **options):
        return host.run_module("cma_roce_tos", {"devices": "all", "tos": tos, **options})

    set_tos(106, change_id="A")
    host.refuse("default_roce_tos")
    assert host.run_module("roce_rollback", {"change_id": "A"})["state"] == "rollback_incomplete"
    host.clear_faults()
    opening = host.run_module("roce_change", {"change_id": "B", "state": "open"})
    for result in (set_tos(162), set_tos(162, change_id="B"), opening):
        assert "change A is not fully rolled back here" in result["msg"]
    assert set_tos(162, allow_incomplete_rollback=True)["changed"]
    assert set_tos(98)["changed"]
