"""A fix that names the window is one that the window makes. Each fault is seeded on the simulated node itself."""

import shlex
import shutil

import pytest

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.catalogue import SECTIONS
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.run import audit, planned_nodes
from lab.nvue import cli
from lab.sim import models
from lab.sim.fabric import Fabric
from tests.support.snapshots import CONSENT, configure, healthy_fabric, node_files, run
from tests.unit.audit.editing import GONE, audited, fired, put

JUMBO = {"mtu": 9000}


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    return healthy_fabric(tmp_path_factory.mktemp("fixes") / "fabric", hosts=3, leaves=1, spines=1)


@pytest.fixture
def fabric(healthy, tmp_path):
    return Fabric(shutil.copytree(healthy.directory, tmp_path / "fabric", symlinks=True))


def leaf(**options):
    return lambda fabric: run(fabric.host("leaf1"), "nvue_qos", **options, **CONSENT)


def host(**options):
    return lambda fabric: run(fabric.host("host1"), "nic_qos", devices=["all"], **options, **CONSENT)


def port(name, **options):
    return {"interfaces": [{"name": name, **options}]}


def of_class(number, **values):
    return [{"traffic_classes": [{"traffic_class": number, **values}]}]


def small_hosts(fabric):
    for node in fabric.hosts:
        run(node, "nic_qos", devices=["all"], mtu=1500, **CONSENT)


def finding(fabric, rule, profile):
    return next((item for item in audit(node_files(fabric, profile))["findings"] if item["rule"] == rule), None)


def is_gone(fabric, rule, profile):
    return rule not in fired(audit(node_files(fabric, profile)))


def window(fabric, profile):
    for node in (*fabric.switches, *fabric.hosts):
        configure(node, profile)


# The rule, the fault, the profile, and what the fix asks to add to that.
MENDED = [
    ("switch-roce-mode", leaf(roce={"mode": "lossy"}), {}, {}),
    ("switch-roce-mode", leaf(roce={"enabled": False}), {}, {}),
    ("switch-trust", leaf(mappings=[{"trust": "l2"}]), {}, {}),
    ("switch-dscp-map", leaf(mappings=[{"dscp": {26: 2}}]), {}, {}),
    ("switch-dscp-map", leaf(mappings=[{"dscp": {48: 2}}]), {}, {}),
    ("switch-pfc", leaf(pfc=[{"priorities": [4]}]), {}, {}),
    ("switch-pfc", leaf(pfc=[{"rx": False}]), {}, {}),
    ("switch-class", leaf(egress_queue_mapping={3: 0}), {}, {}),
    ("switch-class", leaf(egress_queue_mapping={3: 6}), {}, {}),
    ("switch-cnp-class", leaf(egress_queue_mapping={6: 0}), {}, {}),
    ("switch-cnp-class", leaf(schedulers=of_class(6, mode="dwrr", bw_percent=0)), {}, {}),
    ("host-mtu", host(mtu=1500), JUMBO, {}),
    ("host-mtu", host(mtu=9100), JUMBO, {}),
    ("host-mtu", host(mtu=1500), {}, JUMBO),
    ("switch-mtu", leaf(**port("swp1", mtu=1500)), JUMBO, {}),
    ("switch-mtu", leaf(**port("swp1", mtu=1500)), {}, JUMBO),
    ("link-mtu", leaf(**port("swp1", mtu=8000)), {}, JUMBO),
    ("rdma-mtu", small_hosts, {}, JUMBO),
]


@pytest.mark.parametrize(("rule", "seed", "profile", "added"), MENDED)
def test_a_window_mends_what_its_fix_says(fabric, rule, seed, profile, added):
    seed(fabric)
    fix = finding(fabric, rule, profile)["fix"]
    assert "change window" in fix and ("Set `mtu` in the profile" in fix) == bool(added)
    window(fabric, {**profile, **added})
    assert is_gone(fabric, rule, {**profile, **added})


def test_a_window_aligns_ends_that_had_different_profiles(fabric):
    configure(fabric.host("host1"), {"priority": 5})
    nodes = {**node_files(fabric), "host1": node_files(fabric, {"priority": 5})["host1"]}
    fixes = {item["rule"]: item["fix"] for item in audit(nodes)["findings"]}
    assert "change window" in fixes["link-priority"] and "change window" in fixes["link-pfc"]
    window(fabric, {})
    assert is_gone(fabric, "link-priority", {}) and is_gone(fabric, "link-pfc", {})


def test_every_switch_mtu_and_link_rule_that_names_the_window_is_tried():
    rules = [rule for section in ("Switches", "MTU", "Agreement") for rule in SECTIONS[section]]
    tried = {"link-priority", "link-pfc", *(case[0] for case in MENDED)}
    assert {rule.name for rule in rules if "window" in rule.fix} == tried


def test_a_nics_further_pfc_priority_outlasts_a_window_and_is_mended_by_the_settings(fabric):
    host(pfc=[3, 4])(fabric)
    window(fabric, {})
    fix = finding(fabric, "link-pfc", {})["fix"]
    assert "window" not in fix and "`roce_host_settings`" in fix
    run(
        fabric.host("host1"),
        "roce_host_profile",
        devices=["all"],
        profile={},
        settings={"qos": {"pfc": [3]}},
        **CONSENT,
    )
    assert is_gone(fabric, "link-pfc", {})


# The rule, the fault, the profile, and the roce_switch_settings that mend it.
KEPT = [
    (
        "switch-ecn",
        leaf(congestion_control=of_class(3, red=True)),
        {},
        {"congestion_control": of_class(3, red=False)},
    ),
    (
        "switch-trust",
        leaf(mappings=[{"profile": "odd", "trust": "port"}], **port("swp1", mapping="odd")),
        {},
        {"mappings": [{"profile": "odd", "trust": "both", "dscp": {26: 3, 48: 6}}]},
    ),
    (
        "switch-dscp-map",
        leaf(mappings=[{"profile": "odd", "trust": "l3", "dscp": {26: 2, 48: 6}}], **port("swp1", mapping="odd")),
        {},
        {"mappings": [{"profile": "odd", "dscp": {26: 3}}]},
    ),
    (
        "switch-pfc",
        leaf(pfc=[{"profile": "odd", "priorities": [4]}], **port("swp1", pfc="odd")),
        {},
        {"pfc": [{"profile": "odd", "priorities": [3]}]},
    ),
    ("switch-pfc", leaf(pfc=[{"priorities": [3, 6]}]), {}, {"pfc": [{"priorities": [3]}]}),
    (
        "switch-cnp-class",
        leaf(
            schedulers=[{"profile": "odd", **of_class(3, mode="dwrr", bw_percent=50)[0]}],
            **port("swp1", scheduler="odd"),
        ),
        {},
        {"schedulers": [{"profile": "odd", **of_class(6, mode="strict")[0]}]},
    ),
    ("link-pfc", leaf(pfc=[{"priorities": [3, 4]}]), {}, {"pfc": [{"priorities": [3]}]}),
    ("link-mtu", leaf(**port("swp4", mtu=9100)), JUMBO, port("swp4", mtu=9216)),
    ("link-mtu", leaf(**port("swp4", mtu=9100)), {}, port("swp4", mtu=9216)),
]


@pytest.mark.parametrize(("rule", "seed", "profile", "settings"), KEPT)
def test_what_a_window_keeps_is_mended_by_the_settings(fabric, rule, seed, profile, settings):
    seed(fabric)
    fix = finding(fabric, rule, profile)["fix"]
    assert "window" not in fix and "`roce_switch_settings`" in fix
    window(fabric, profile)
    assert finding(fabric, rule, profile)["fix"] == fix
    run(fabric.host("leaf1"), "nvue_roce_profile", profile=profile, settings=settings, **CONSENT)
    assert is_gone(fabric, rule, profile)


@pytest.mark.parametrize(("rule", "seed"), [case[:2] for case in (MENDED[0], *MENDED[2:7], KEPT[0], *KEPT[2:4])])
def test_the_command_in_a_fix_mends_it(fabric, rule, seed):
    seed(fabric)
    command = shlex.split(finding(fabric, rule, {})["fix"].partition("on the switch: nv ")[2])
    for words in (command, ["config", "apply", "-y"]):
        assert cli.run(fabric.switch("leaf1").state_dir, words)[0] == 0
    assert is_gone(fabric, rule, {})


def test_a_switch_that_would_refuse_the_profile_says_why(tmp_path):
    fabric = healthy_fabric(tmp_path / "old", release="5.2.1")
    fix = finding(fabric, "switch-pfc", {"priority": 5})["fix"]
    assert "window" not in fix and "needs Cumulus Linux 5.3" in fix


def test_a_small_vlan_is_raised_only_once_the_profile_has_its_subnet(fabric):
    with fabric.host("host1").edit() as model:
        addresses, model["netdevs"]["eth1"]["addresses"] = model["netdevs"]["eth1"]["addresses"], []
        model["netdevs"]["eth1.7"] = models.netdev(kind="vlan", vlan_id=7, lowers=["eth1"], addresses=addresses)
    window(fabric, JUMBO)
    assert finding(fabric, "host-mtu", JUMBO)["fix"].startswith("Set `subnets` in the profile")
    stated = {**JUMBO, "subnets": ["0.0.0.0/0"]}
    assert finding(fabric, "host-mtu", stated)["fix"] == "Run a change window."
    window(fabric, stated)
    assert is_gone(fabric, "host-mtu", stated)


def test_a_snapshot_without_a_system_is_nvue(fabric):
    leaf(mappings=[{"trust": "l2"}])(fabric)
    nodes = node_files(fabric, plan=True)
    top = audited(nodes, put("switch system", GONE))["findings"][0]
    assert top["setting"] == "qos/mapping/default-global/trust"
    assert top["fix"] == "Run a change window, or on the switch: nv set qos mapping default-global trust both"
    assert audit(planned_nodes(nodes))["verdict"] == "pass"


def test_a_snapshot_of_an_unknown_system_is_not_judged(nodes):
    result = audited(nodes, put("switch system", "other"))
    assert result["verdict"] == "unknown" and "'other'; upgrade the collection" in result["findings"][0]["summary"]


def test_the_command_that_saves_a_switch_comes_from_its_dialect(nodes):
    unsaved = put("switch startup differences", [{"target": "qos/roce/mode", "running": "lossless", "startup": None}])
    (found,) = audited(nodes, unsaved)["findings"]
    assert found["rule"] == "switch-boot-differs" and "`nv config save`" in found["fix"]
