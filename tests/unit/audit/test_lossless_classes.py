"""What a plan does to lossless classes, beside switches that are only read."""

import copy
import functools

import pytest

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.run import audit, planned_nodes
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.saved import unread_node
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.window import (
    hosts_moving_class,
    hosts_turning_lossy,
    hosts_with_unread_switch,
    new_errors,
    planned_mismatches,
    switches_moving_class,
    switches_to_read,
)
from lab.sim.fabric import Fabric
from tests.support.snapshots import healthy_fabric, node_files
from tests.unit.audit.editing import put, silence

HOSTS, LEAVES = ["host1", "host2"], ["leaf1", "leaf2"]
SWITCHES = [*LEAVES, "spine1"]
SHAPE = {"hosts": 2, "nics": 2, "leaves": 2, "spines": 1}
PROFILES = {
    "usual": {},
    "priority 5": {"priority": 5},
    "dscp 24": {"dscp": 24},
    "dscp 40": {"dscp": 40},
    "lossy": {"mode": "lossy"},
    "jumbo": {"mtu": 9216},
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The node files of a fabric that is fresh or at one profile, with their plans for another."""

    @functools.cache
    def fabric(state):
        directory = tmp_path_factory.mktemp("classes") / "fabric"
        if state == "fresh":
            return Fabric.create(directory, **SHAPE)
        return healthy_fabric(directory, PROFILES[state], **SHAPE)

    planned = functools.cache(lambda state, goal: node_files(fabric(state), PROFILES[goal], plan=True))
    return lambda state, goal: copy.deepcopy(planned(state, goal))


def limited(nodes, in_run, read=SWITCHES):
    only_read = {name: {key: value for key, value in nodes[name].items() if "plan" not in key} for name in read}
    return {**only_read, **{name: nodes[name] for name in in_run}}


def introduced(nodes):
    return [(item["rule"], item["node"]) for item in new_errors(audit(nodes), audit(planned_nodes(nodes)))]


def test_one_host_that_moves_its_priority_disagrees_with_both_leaves(files):
    nodes = limited(files("usual", "priority 5"), ["host2"])
    assert hosts_moving_class(nodes) == ["host2"]
    assert hosts_with_unread_switch(nodes) == switches_moving_class(nodes) == []
    assert planned_mismatches(nodes, ["host2"]) == [
        f"host2 eth{rail} would be lossless for DSCP 26 on priority 5, "
        f"while leaf{rail} gives DSCP 26 priority 3 and keeps PFC on priority 3"
        for rail in (1, 2)
    ]


@pytest.mark.parametrize(
    ("hosts", "switches", "goal", "moves", "mismatch"),
    [
        ("usual", "usual", "lossy", True, "no lossless class for RoCE, while leaf1 keeps PFC on priority 3"),
        ("usual", "usual", "dscp 40", True, "DSCP 40 on priority 3, while leaf1 gives DSCP 40 priority 5"),
        ("usual", "usual", "dscp 24", True, None),
        ("usual", "usual", "jumbo", False, None),
        ("fresh", "fresh", "usual", False, None),
        ("fresh", "fresh", "priority 5", False, None),
        ("fresh", "usual", "usual", False, None),
        ("fresh", "usual", "priority 5", False, "priority 5, while leaf1 gives DSCP 26 priority 3"),
        ("usual", "priority 5", "priority 5", True, None),
        ("usual", "lossy", "lossy", True, None),
    ],
)
def test_a_host_alone_in_the_run(files, hosts, switches, goal, moves, mismatch):
    nodes = limited({**files(switches, goal), "host2": files(hosts, goal)["host2"]}, ["host2"])
    assert nodes["host2"]["plan"] and hosts_moving_class(nodes) == ["host2"] * moves
    found = planned_mismatches(nodes, ["host2"])
    if mismatch:
        assert len(found) == 2 and mismatch in found[0]
    else:
        assert found == [] and introduced(nodes) == []


@pytest.mark.parametrize(
    ("state", "goal", "moves", "disagrees"),
    [
        ("usual", "priority 5", True, True),
        ("usual", "lossy", True, True),
        ("usual", "dscp 40", False, True),
        ("fresh", "priority 5", False, False),
        ("lossy", "usual", False, False),
    ],
)
def test_a_leaf_alone_in_the_run(files, state, goal, moves, disagrees):
    nodes = limited(files(state, goal), ["leaf1"])
    assert nodes["leaf1"]["plan"] and switches_moving_class(nodes) == ["leaf1"] * moves
    found = planned_mismatches(nodes, ["leaf1"])
    assert [text.startswith("leaf1 swp") and "while spine1" in text for text in found] == [True] * disagrees
    assert disagrees or introduced(nodes) == []


@pytest.mark.parametrize(
    ("state", "goal", "lossy"),
    [
        ("usual", "priority 5", (HOSTS, [])),
        ("usual", "lossy", ([], HOSTS)),
        ("usual", "dscp 40", ([], [])),
        ("fresh", "usual", ([], [])),
    ],
)
def test_the_whole_fabric_in_the_run(files, state, goal, lossy):
    nodes = files(state, goal)
    assert hosts_turning_lossy(nodes, SWITCHES) == lossy
    assert hosts_turning_lossy(nodes, []) == ([], [])
    assert planned_mismatches(nodes, list(nodes)) == []


def test_a_switch_that_is_absent_unreadable_or_unheard_is_unread(files):
    nodes = files("usual", "priority 5")
    alone = limited(nodes, HOSTS, read=[])
    assert hosts_with_unread_switch(alone) == hosts_moving_class(alone) == HOSTS
    assert planned_mismatches(alone, HOSTS) == []
    half = {**limited(nodes, ["host2"]), "leaf1": unread_node("leaf1", ["switch"], "no route")}
    assert hosts_with_unread_switch(half) == ["host2"] and len(planned_mismatches(half, ["host2"])) == 1
    silence(nodes, ["host1", *LEAVES])
    assert hosts_with_unread_switch(nodes) == ["host1"]


def test_hosts_cabled_to_each_other_have_no_switch_to_read(files):
    nodes = limited(files("usual", "priority 5"), HOSTS, read=[])
    silence(nodes, HOSTS)
    put("intent links", {"eth1": "host1:eth1", "eth2": "host1:eth2"})(nodes)
    assert hosts_with_unread_switch(nodes) == switches_to_read(nodes, SWITCHES) == []


def test_only_the_neighbours_of_nodes_with_a_plan_are_read(files):
    nodes = files("usual", "priority 5")
    assert switches_to_read({"host2": nodes["host2"]}, SWITCHES) == LEAVES
    assert switches_to_read({"leaf1": nodes["leaf1"]}, ["leaf2", "spine1"]) == ["spine1"]
    assert switches_to_read({"host2": files("usual", "usual")["host2"]}, SWITCHES) == []
    assert switches_to_read({"host2": nodes["host2"]}, []) == []


def test_every_switch_is_read_when_a_peer_cannot_be_named(files):
    nodes = files("usual", "priority 5")
    renamed = ["leaf1", "rack2", "top"]
    assert switches_to_read({"host2": nodes["host2"]}, renamed) == renamed
    assert switches_to_read({"leaf1": nodes["leaf1"]}, ["rack2", "top"]) == ["rack2", "top"]
    aliased = {**unread_node("rack2", ["switch"], "not read"), "intent": {"aliases": ["leaf2"]}}
    assert switches_to_read({"host2": nodes["host2"], "rack2": aliased}, renamed) == ["leaf1", "rack2"]
    silence(nodes, ["host2"])
    assert switches_to_read({"host2": nodes["host2"]}, SWITCHES) == SWITCHES
    put("intent links", {"eth1": "leaf1:swp2", "eth2": "leaf2:swp2"})(nodes)
    assert switches_to_read({"host2": nodes["host2"]}, SWITCHES) == LEAVES


def test_an_unreadable_leaf_does_not_excuse_a_new_error_towards_the_other(files):
    nodes = limited({**files("usual", "usual"), "host2": files("usual", "priority 5")["host2"]}, ["host2"])
    broken = [("link-priority", "host2"), ("link-pfc", "host2")]
    assert introduced(nodes) == broken
    assert introduced({**nodes, "leaf1": unread_node("leaf1", ["switch"], "no route")}) == broken
