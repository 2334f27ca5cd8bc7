"""What the role decides before it writes."""

from types import SimpleNamespace

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._errors import InvalidInput
from ansible_collections.rdmaops.fabric.plugins.module_utils._opensm.subnet import FabricPort
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.infiniband.members import Members
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.infiniband.verification import verify
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.variables import Variables
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.window.kinds import subnet_manager
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.window.orders import Step
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.window.run import Member, Window
from lab.ib.fabric import Fabric
from tests.support.infiniband import GUID, STORAGE, needs_opensm, snapshots

GROUPS = {
    "all": ["gpu1.example.org", "gpu2", "nas", "off", "gpu2.other.org"],
    "gpu": ["gpu1.example.org", "gpu2"],
    "rack": ["gpu2", "nas"],
    "cluster": ["gpu1.example.org", "gpu2", "nas"],
}
G1, G1B, G2, NAS, OFF = (f"{number:#018x}" for number in range(1, 6))
PORTS = [
    FabricPort(guid, "adapter", 1, description)
    for guid, description in ((G1, "gpu1 mlx5_0"), (G1B, "gpu1 mlx5_1"), (G2, "GPU2 HCA-1"), (NAS, "nas"))
]


def lookup(everyone=None, **by_host):
    return lambda host: Variables({**(everyone or {}), **by_host.get(host, {})}.get)


def members(variables=None, **partition):
    return Members(GROUPS, variables or lookup(), PORTS).resolve([{"name": "p", **partition}])[0]


def test_hosts_groups_guids_and_keywords():
    resolved = members(lookup(off={"opensm_port_guids": OFF}), full=["nas", "off", "self"], limited="gpu, ALL")
    assert (resolved["full"], resolved["limited"]) == ([NAS, OFF, "SELF"], [G1, G1B, G2, "ALL"])


def test_names_can_be_added_to_an_adopted_partition():
    resolved = members(members=["ALL", {"member": "gpu", "membership": "full"}, {"member": G1B}])["members"]
    full = [{"member": guid, "membership": "full"} for guid in (G1, G1B, G2)]
    assert resolved == [{"member": "ALL"}, *full, {"member": G1B}]


@pytest.mark.parametrize(("full", "expected"), [("nas", [NAS]), ("gpu", [G1, G1B, G2]), (G1B, [G1B])])
def test_the_more_particular_mention_wins(full, expected):
    assert members(full=[full], limited=["cluster"])["full"] == expected


@pytest.mark.parametrize(
    ("partition", "message"),
    [
        ({"full": ["gpu"], "limited": ["rack"]}, "limited through rack and full through gpu"),
        ({"full": ["off"]}, "no adapter on the subnet is described as off"),
        ({"full": ["gpus"]}, "'gpus' is not a port GUID, a keyword, or a host or group"),
        ({"full": ["gpu2", "gpu2.other.org"]}, "belong to both"),
    ],
)
def test_names_that_cannot_be_resolved(partition, message):
    with pytest.raises(InvalidInput, match=message):
        members(**partition)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    with Fabric.build(tmp_path_factory.mktemp("ib")).running() as fabric:
        fabric.start_managers()
        return snapshots(fabric, settle=30)


def resolved(facts, variables_of):
    read = {
        node: Member("subnet_manager", outcomes={Step.READ: {"ok": True, "snapshot": its}})
        for node, its in facts.items()
    }
    run = Window(purpose="subnet_manager", check_mode=False, started_at=0, members=read, claim={})
    subnet_manager.resolve(run, SimpleNamespace(groups={"all": list(facts)}, variables_of=variables_of))
    return run


@needs_opensm
def test_standbys_get_partitions_first_and_the_winner_its_priority(installed):
    run = resolved(installed, lookup({"opensm_partitions": [STORAGE]}, sm2={"opensm_priority": "1"}))
    assert not run.halts
    assert list(run.subnet.turns.values()) == [[], ["sm2"], ["sm1"], ["sm2"], ["sm1"]]
    assert f"sm2 ({GUID['sm2']}) should be" in " ".join(verify(installed, run.subnet.intents, 0).problems)
    run = resolved(installed, lookup({"opensm_partitions": [STORAGE]}))
    assert "pkey tables differ" in " ".join(verify(installed, run.subnet.intents, 0).problems)
    assert not verify(installed, resolved(installed, lookup()).subnet.intents, 0).problems


@needs_opensm
@pytest.mark.parametrize(
    ("hosts", "variables_of", "message"),
    [
        (["sm1", "sm2"], lookup(sm1={"opensm_partitions": []}), "opensm_partitions differs between sm1 and sm2"),
        (["sm1", "sm2"], lookup(sm1={"opensm_keys": {"sm_key": 77}}), "each would be master"),
        (["sm1", "sm2"], lookup({"opensm_master": "sm2"}), "not sm2 as opensm_master says"),
        (["sm2"], lookup({"opensm_partitions": []}), "wins the election and is not among these hosts"),
        (["sm1"], lookup({"opensm_partitions": [], "opensm_partitions_file": "/etc/p.conf"}), "and not /etc/p.conf"),
        (["sm1"], lookup({"opensm_partitions": [{"name": "a;"}]}), "sm1: partitions[0].name"),
    ],
)
def test_objections(installed, hosts, variables_of, message):
    assert message in " ".join(resolved({host: installed[host] for host in hosts}, variables_of).halts)


@needs_opensm
def test_a_host_without_a_port_is_refused_unless_opensm_is_to_be_stopped(installed):
    facts = {**installed, "sm2": {**installed["sm2"], "ports": [], "subnets": []}}
    assert "opensm_stop_without_port" in resolved(facts, lookup()).halts[0]
    run = resolved(facts, lookup({"opensm_stop_without_port": "yes", "opensm_partitions": []}))
    assert not run.halts and run.subnet.intents["sm2"].modules == {"opensm_service": {"state": "stopped_without_port"}}
