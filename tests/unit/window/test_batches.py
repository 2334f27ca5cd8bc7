import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._errors import InvalidInput
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.variables import Variables
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.window.batches import (
    batch_sizes,
    declared_peers,
    host_batches,
    make_batches,
    redundant_switches,
)


def sizes(value, total):
    return batch_sizes(Variables({"roce_batches": value}.get)["roce_batches"], total)


def test_the_default_is_a_canary_and_quarters():
    hosts = [f"h{number}" for number in range(20)]
    batches = make_batches(hosts, sizes(None, len(hosts)))
    assert [len(batch) for batch in batches] == [1, 5, 5, 5, 4]
    assert [host for batch in batches for host in batch] == hosts


@pytest.mark.parametrize("value", [[1, "10%"], "1,10%", "[1, '10%']", "1\r\n10%\r\n"])
def test_spellings(value):
    assert sizes(value, 50) == [1, 5]


@pytest.mark.parametrize("value", [0, "0%", "150%", "half", []])
def test_refusals(value):
    with pytest.raises(InvalidInput, match="roce_batches"):
        sizes(value, 50)


def test_declared_peers_are_kept_apart():
    groups = {"a1": {"roce_redundancy_group": "a"}, "a2": {"roce_redundancy_group": "a"}, "x": {}, "y": {}}
    clash = declared_peers(list(groups), lambda node: Variables(groups[node].get))
    assert make_batches(list(groups), [10], clash) == [["a1", "x", "y"], ["a2"]]


def test_switches_that_stand_in_for_each_other_are_kept_apart():
    spines = {"spine1", "spine2"}
    links = {"leaf1": {"h1", *spines}, "leaf2": {"h1", *spines}, "leaf3": {"h2", *spines}, "mystery": set()}
    links.update({spine: {"leaf1", "leaf2", "leaf3"} for spine in sorted(spines)})
    batches = make_batches(list(links), [10], redundant_switches(links, list(links), lambda one, other: False))
    assert batches == [["leaf1", "leaf3"], ["leaf2"], ["mystery"], ["spine1"], ["spine2"]]


def test_hosts_with_different_hooks_are_kept_apart():
    hosts = {"store": {}, "gpu1": {"roce_drain_command": "drain now"}, "gpu2": {"roce_drain_command": ["drain", "now"]}}
    assert host_batches(list(hosts), ["100%"], lambda host: Variables(hosts[host].get)) == [["store"], ["gpu1", "gpu2"]]
