"""What a change window asks of the audit."""

import copy

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.run import audit, planned_nodes
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.window import lossless_hosts, neighbours, new_errors
from lab.sim.fabric import Fabric
from tests.support.snapshots import configure, healthy_fabric, node_files
from tests.unit.audit.editing import GONE, HOSTS, audited, both, each, faults, own_tables, put, silence


def introduced(nodes, before, after):
    results = (audited(copy.deepcopy(nodes), edit) for edit in (before, after))
    return [(item["rule"], item["node"]) for item in new_errors(*results)]


def test_no_stage_of_a_repair_has_a_new_error_and_the_plan_foretells_the_end(tmp_path):
    drivers = ["mlx5", "mlx5_ofed", "bnxt_en", "ice"]
    fabric = Fabric.create(tmp_path / "fabric", hosts=4, driver=drivers, leaves=2, spines=1)
    nodes = node_files(fabric, plan=True)
    untouched, before = copy.deepcopy(nodes), audit(nodes)
    for done in (["leaf1"], ["leaf1", "leaf2", "spine1"], ["host1", "host3"], ["leaf1", "host1"], None):
        assert new_errors(before, audit(planned_nodes(nodes, done))) == []
    assert nodes == untouched and lossless_hosts(nodes) == set()
    for node in (*fabric.switches, *fabric.hosts):
        configure(node)
    foretold, real = audit(planned_nodes(nodes)), audit(node_files(fabric))
    assert faults(foretold) == [] and (foretold["findings"], foretold["traces"]) == (real["findings"], real["traces"])


def test_moving_the_priority_is_lossy_between_the_switches_and_the_hosts(tmp_path):
    nodes = node_files(healthy_fabric(tmp_path / "fabric"), {"priority": 5}, plan=True)
    assert lossless_hosts(nodes) == lossless_hosts(planned_nodes(nodes)) == {"host1", "host2"}
    assert lossless_hosts(planned_nodes(nodes, ["leaf1"])) == set()
    assert lossless_hosts(planned_nodes(nodes, ["leaf1", "host2"])) == {"host2"}
    assert new_errors(audit(nodes), audit(planned_nodes(nodes))) == []
    silence(nodes, nodes)
    assert lossless_hosts(nodes) and not lossless_hosts(planned_nodes(nodes, ["leaf1"]))


def test_a_host_is_lossless_on_its_own_account_and_the_fabrics(nodes):
    put("nic flow_control pfc", [])(nodes)
    own_tables("leaf1", "swp3", trust="port")(nodes)
    assert lossless_hosts(nodes) == {"host1", "host4"}
    put("spine2 switch tables default-global pfc tx", False)(nodes)
    assert lossless_hosts(nodes) == set()


def test_neighbours_include_those_that_were_not_audited(nodes):
    assert neighbours({"leaf1": nodes["leaf1"], "host9": {}}) == {"leaf1": {*HOSTS, "spine1", "spine2"}, "host9": set()}


def test_only_the_nodes_that_join_a_group_are_new(nodes):
    assert introduced(nodes, put("port cm tos", 0), each(HOSTS, "host ports 0 cm tos", 8)) == [
        ("cm-tos", "host[1,3-4]")
    ]


def test_a_warning_that_becomes_an_error_is_new(nodes):
    assert introduced(nodes, put("nic dscp map 26", GONE), put("nic dscp map 26", 0)) == [("nic-dscp-map", "host2")]


def test_an_uncovered_or_unseen_fault_is_not_new(nodes):
    wrong_map = put("nic dscp map 26", 0)
    for before in (put("nic dscp trust", "pcp"), put("nic dscp", None), put("host", GONE), put("host2", GONE)):
        assert introduced(nodes, before, wrong_map) == []
    off = put("switch roce", {"enabled": False, "mode": None, "lossless": False})
    untrusting = own_tables("leaf1", "swp2", trust="port")
    assert introduced(nodes, both(put("tables trust", "l2"), untrusting, off), untrusting) == []


def test_a_port_whose_link_was_not_known_has_no_new_error(nodes):
    untrusting = own_tables("leaf1", "swp2", trust="port")
    unheard = both(put("host lldp eth1", []), put("switch ports swp2 neighbors", []))
    assert introduced(nodes, both(untrusting, unheard), untrusting) == []
    assert introduced(nodes, both(), untrusting) == [("switch-trust", "leaf1")]


def test_a_plan_that_splits_the_profile_is_new(nodes):
    put("intent devices", ["eth1"])(nodes)
    moved = both(put("intent profile priority", 5), put("nic dscp map 26", 5), put("nic flow_control pfc", [5]))
    assert introduced(nodes, both(), moved) == [("link-priority", "host2"), ("link-pfc", "host2")]


def test_what_is_not_yet_persisted_or_confirmed_or_is_missing_is_no_error(nodes):
    pending = both(put("host persisted values 0 same", False), put("switch awaiting_confirm", "7"), put("host1", GONE))
    assert introduced(nodes, both(), both(pending, put("spine1", GONE))) == []
    result = audited(nodes, pending, each(["host2", "leaf1"], "open_change", "CHG1"))
    assert faults(result) == []
