"""Fabrics that are not plain, and snapshots that are not whole."""

import json
import random

import pytest
import yaml

from ansible_collections.rdmaops.fabric.plugins.module_utils._errors import InvalidInput
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.saved import load_saved
from lab.sim import models
from lab.sim.fabric import Fabric
from tests.support.discovery import Discovered, node_files
from tests.support.snapshots import CONSENT, configure, healthy_fabric, run

OTHER = {"dscp": 40, "priority": 5}
HOSTS = ["host1", "host2", "host3", "host4"]


def port(nodes, name):
    return nodes[name]["host"]["ports"][0]


def mark(nodes, name, tos):
    port(nodes, name)["cm"]["tos"] = tos
    for application in nodes[name]["host"]["applications"].values():
        application["values"] = {}


def writes(discovered, fabric):
    plans = {node.name: discovered.plan(node) for node in (*fabric.hosts, *fabric.switches)}
    return {name: [step["target"] for step in plan] for name, plan in plans.items() if plan}


def test_a_fabric_that_the_profile_alone_made_needs_no_settings(nodes):
    profile = {"mode": "lossless", "version": 2, **OTHER, "cnp_dscp": 48, "cnp_priority": 6, "mtu": 9000}
    assert Discovered(nodes).variables("host1") == {"roce_profile": profile, "roce_devices": ["mlx5_0"]}


def test_a_fresh_fabric_is_said_to_be_one(tmp_path):
    fabric = Fabric.create(tmp_path, hosts=5, leaves=2, driver=["mlx5", "mlx5_ofed", "bnxt_en", "ice", "unknown"])
    discovered = Discovered(node_files(fabric))
    assert [found.fresh for found in discovered.found.fabrics] == [True] and "factory-fresh" in discovered.text
    assert discovered.variables("host1") == {"roce_devices": ["eth1"]}


@pytest.mark.parametrize(
    ("marks", "words"),
    [
        ([162, 162, 166, 166], "no majority on the DSCP: 40 on host[1-2]; 41 on host[3-4]"),
        ([0, 0, 0, 162], "most hosts set no DSCP"),
        ([40, 40, 40, 40], "does not lead to a priority with PFC"),
    ],
)
def test_without_a_majority_nothing_is_guessed(nodes, marks, words):
    for name, tos in zip(HOSTS, marks):
        mark(nodes, name, tos)
        port(nodes, name)["nic"]["dscp"]["map"]["40"] = 5
    discovered = Discovered(nodes)
    assert words in discovered.text and not discovered.outliers
    assert list(discovered.variables("host1")) == ["roce_devices"] and not discovered.variables("leaf1", "switch")


def test_a_stated_dscp_stands_in_where_jobs_mark_by_themselves(nodes):
    for name in HOSTS:
        mark(nodes, name, 0)
        nodes[name]["intent"].update(profile={"dscp": 41}, profile_given=True)
    variables = Discovered(nodes).variables("host1")
    assert (variables["roce_profile"]["dscp"], variables["roce_profile"]["priority"]) == (41, 5)
    assert variables["roce_host_settings"] == {"app_env": "keep", "cm": {"tos": 0}}


def test_split_mtus_leave_only_the_mtu_out(nodes):
    for name in HOSTS[:2]:
        port(nodes, name)["nic"]["mtu"] = 4200
    discovered = Discovered(nodes)
    assert "mtu" not in discovered.variables("host1")["roce_profile"] and "no majority on the MTU" in discovered.text


def test_tuning_that_departs_is_an_outlier_and_a_tie_is_not(nodes):
    port(nodes, "host1")["nic"]["ecn"]["rp_ai_rate"] = 50
    discovered = Discovered(nodes)
    assert list(discovered.outliers) == ["host1"] and "roce_host_settings" not in discovered.variables("host1")
    port(nodes, "host2")["nic"]["ecn"]["rp_ai_rate"] = 50
    discovered = Discovered(nodes)
    assert not discovered.outliers and "no majority on ecn.dcqcn.rp_ai_rate" in discovered.text
    assert discovered.variables("host2")["roce_host_settings"] == {"ecn": {"dcqcn": {"rp_ai_rate": 50}}}
    assert not discovered.variables("host3")["roce_host_settings"]


def test_a_switchs_tuning_rebuilds_it_from_the_factory_state(tmp_path):
    fabric = healthy_fabric(tmp_path / "tuned", OTHER)
    tuning = {
        "mappings": [{"dscp": {10: 1}}, {"profile": "edge", "trust": "l3", "dscp": {40: 5, 48: 6}}],
        "pfc": [{"cable_length": 30}],
        "pfc_watchdog": {"robustness": 5},
        "traffic_pools": [
            {"name": "roce-lossless", "memory_percent": 80},
            {"name": "default-lossy", "memory_percent": 20},
        ],
        "congestion_control": [{"traffic_classes": [{"traffic_class": 3, "min_threshold": 64000}]}],
        "remarks": [{"profile": "wan", "rewrite": "l3", "dscp": {1: 8}}],
        "interfaces": [{"name": "swp5-7", "mapping": "edge"}, {"name": "swp8", "mtu": 1500, "remark": "wan"}],
    }
    run(fabric.switches[0], "nvue_qos", **tuning, **CONSENT)
    tuned = node_files(fabric)
    discovered = Discovered(tuned)
    variables = discovered.variables("leaf1", "switch")
    assert not writes(discovered, fabric) and variables["roce_switch_settings"]["interfaces"] == tuning["interfaces"]

    spare = Fabric.create(tmp_path / "spare")
    options = {"profile": variables["roce_profile"], "settings": variables["roce_switch_settings"]}
    run(spare.switches[0], "nvue_roce_profile", **options, **CONSENT)
    rebuilt = node_files(spare)["leaf1"]["switch"]
    assert all(rebuilt[part] == tuned["leaf1"]["switch"][part] for part in ("tables", "pools", "pfc_watchdog"))


def test_a_spine_may_differ_from_the_leaves_and_a_leaf_may_not(tmp_path):
    fabric = healthy_fabric(tmp_path, hosts=3, leaves=3, spines=1)
    for name in ("leaf2", "spine1"):
        run(fabric.host(name), "nvue_qos", pfc=[{"cable_length": 30}], **CONSENT)
    discovered = Discovered(node_files(fabric))
    assert list(discovered.outliers) == ["leaf2"] and not discovered.variables("leaf2", "switch").get(
        "roce_switch_settings"
    )
    assert discovered.variables("spine1", "switch")["roce_switch_settings"] == {"pfc": [{"cable_length": 30}]}


@pytest.mark.parametrize("spines", [0, 1])
def test_only_cables_part_two_fabrics(tmp_path, spines):
    fabric = healthy_fabric(tmp_path, hosts=6, leaves=3, spines=spines)
    rack = ["host5", "host6", "leaf3"]
    for name in rack:
        configure(fabric.host(name), OTHER)
    discovered = Discovered(node_files(fabric), {"storage": rack, "all": [*HOSTS, *rack]})
    assert list(discovered.outliers) == (rack if spines else [])
    assert ("group_vars/storage.yml" in discovered.files) == (not spines)


def test_nics_that_take_no_qos_or_trust_the_vlan_tag_are_left_as_they_are(tmp_path):
    fabric = healthy_fabric(tmp_path, hosts=3, nics=2, driver=["mlx5", "mlx5", "ice"])
    for host in fabric.hosts[:2]:
        run(host, "nic_qos", devices=["all"], trust="pcp", **CONSENT)
    with fabric.host("host3").edit() as model:
        model["netdevs"]["bond0"] = models.netdev(kind="bond", lowers=["eth1", "eth2"], mtu=9000)
    discovered = Discovered(node_files(fabric))
    assert not writes(discovered, fabric) and not discovered.outliers and "On host3" in discovered.text


def test_a_hosts_second_fabric_is_left_out_and_a_port_that_lost_its_settings_is_not(tmp_path):
    fabric = Fabric.create(tmp_path, hosts=3, nics=3, fault=False)
    configure(fabric.switches[0])
    for host in fabric.hosts:
        run(host, "roce_host_profile", devices=["eth1"] if host.name == "host3" else ["eth1", "eth2"], **CONSENT)
        run(host, "roce_host_profile", devices=["eth3"], profile=OTHER, settings={"app_env": "keep"}, **CONSENT)
    discovered = Discovered(node_files(fabric))
    assert discovered.variables("host1")["roce_devices"] == ["mlx5_0", "mlx5_1"]
    assert "mlx5_2 on host[1-3], which is in another class" in discovered.text
    assert list(writes(discovered, fabric)) == list(discovered.outliers) == ["host3"]
    assert discovered.outliers["host3"][0].startswith("eth2: ")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda node: node["host"].update(format=2), "has format 2; upgrade the collection"),
        (lambda node: node["host"].update(ports=7), "malformed"),
        (lambda node: node["host"]["ports"][0].update(cm=None), "its cm could not be read"),
        (lambda node: node["host"]["ports"][0]["nic"]["ets"].pop("tsa"), "malformed"),
        (lambda node: node["host"]["ports"][0]["nic"].update(cable_length="far"), "malformed"),
        (lambda node: node.update(host=None, errors={"host": "unreachable"}), "unreachable"),
    ],
)
def test_a_node_that_cannot_be_used_is_named_and_not_counted(nodes, damage, words):
    damage(nodes["host2"])
    discovered = Discovered(nodes)
    assert words in discovered.found.unread["host2"] and "not counted: host2: " in discovered.text
    assert discovered.found.fabrics[0].profile.dscp == 40 and not discovered.outliers


def places(value, path=()):
    inner = value.items() if isinstance(value, dict) else enumerate(value[:1]) if isinstance(value, list) else ()
    yield path
    for key, item in inner:
        if key not in ("counters", "firmware", "gids", "persisted", "operational"):
            yield from places(item, (*path, key))


def test_no_damage_to_one_node_raises_or_moves_the_profile(saved_at_dscp_40):
    rng, whole = random.Random(1), json.loads(saved_at_dscp_40)
    paths = [path for name in ("host2", "leaf1") for path in places(whole[name], (name,))]
    for *parents, key in rng.sample(paths, 80):
        nodes = place = json.loads(saved_at_dscp_40)
        for parent in parents:
            place = place[parent]
        place[key] = rng.choice([None, "x", 7, [], {}, [[1]], {"a": None}])
        discovered = Discovered(nodes)
        assert discovered.variables("host1")["roce_profile"]["dscp"] == 40, (parents, key)


def test_a_directory_of_nothing_but_newer_files_names_the_nodes(tmp_path, nodes):
    (tmp_path / "host1.json").write_text(json.dumps({**nodes["host1"], "format": 2}))
    with pytest.raises(InvalidInput, match=r"host1: .* has format 2; upgrade"):
        load_saved([tmp_path], "roce_snapshots_dir")


@pytest.mark.parametrize(
    "name", ["../../evil", "a\nroce_profile: {}", "{{ 7 * 7 }}", ".hidden", "x" * 300, "h[1:3]", "h:22"]
)
def test_a_name_that_is_no_file_name_gets_no_file(nodes, name):
    nodes[name] = nodes.pop("host4")
    port(nodes, name).update(device="other0", physical=["eth9"])
    port(nodes, name)["nic"]["netdev"] = "eth9"
    discovered = Discovered(nodes)
    assert sorted(discovered.files) == ["group_vars/all.yml", "group_vars/roce_hosts.yml", "groups.yml"]
    assert "set its variables by hand" in discovered.text
    assert list(yaml.safe_load(discovered.files["group_vars/all.yml"])) == ["roce_profile"]
