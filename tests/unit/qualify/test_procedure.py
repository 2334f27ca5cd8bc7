"""What qualify tries, refuses, puts back and says."""

import re

import pytest

from lab.sim.fabric import Fabric
from tests.support.bundles import replay
from tests.support.qualify import Qualifier
from tests.support.window import Killed

PFC = "nic.flow_control on eth1 (PFC)"
BACK = "Every node is back as it was"


@pytest.fixture
def fabric(directory):
    return Fabric.create(directory, driver="unknown")


def held(site, node):
    return {name for (its, name), verdict in site.verdicts.items() if its == node and verdict == "held"}


@pytest.mark.parametrize(("drivers", "count"), [(("mlx5", "ice_4tc"), 3), (("bnxt_thor", "mlx5_ofed"), 2)])
def test_each_write_is_tried_on_fresh_nodes_and_again_on_nodes_that_have_the_profile(directory, drivers, count):
    fabric = Fabric.create(directory, driver=drivers)
    site, tried = Qualifier(fabric), []
    limit = list(site.nodes)[:count]
    for _round in range(2):
        before = fabric.state()
        played = site.qualify(*limit)
        assert played.ok and played.lines[-1].startswith("Qualification passed"), played.text
        assert fabric.state() == before
        assert ("except for the irreversible writes on host1" in played.lines[-1]) == (not tried)
        tried.append({node: held(site, node) for node in site.nodes})
        if len(tried) == 1:
            assert replay(site.bundle) == 4 * count and site.play("change_window").ok
    for node in ("host1", "host2"):
        writes = {PFC, "nic.ets on eth1", "nic.dscp on eth1", "nic.mtu on eth1", "dead-man timer", "rollback"}
        assert writes <= tried[0][node] <= tried[1][node] and "nic.dscp on eth1 (trust)" in tried[1][node]
    for switch in limit[2:]:
        assert {"ECN thresholds", "MTU on swp1", "dead-man timer"} <= tried[0][switch] <= tried[1][switch]
    assert site.verdicts["the pair", "traffic proves the profile"] == "unknown"


def test_a_nic_that_ignores_pfc_is_named_and_the_rest_is_still_tried(fabric):
    fabric.host("host2").ignore("prio-pfc")
    before, site = fabric.state(), Qualifier(fabric)
    played = site.qualify("host1", "host2")
    assert played.lines[-1] == f"Qualification FAILED on host2: {PFC}, the profile. {BACK}"
    assert list(played.ending.faults) == ["host2"] and fabric.state() == before
    assert PFC in held(site, "host1") and "cm.tos on acme_0/1" in held(site, "host2")
    assert replay(site.bundle) == 8


def test_a_feature_that_the_release_lacks_does_not_cost_the_others(directory):
    fabric = Fabric.create(directory, hosts=1, driver="unknown", release="5.4.0")
    before, site = fabric.state(), Qualifier(fabric)
    assert site.qualify().ok and fabric.state() == before
    assert site.verdicts["leaf1", "PFC watchdog on swp1"] == "not applicable" and "MTU on swp1" in held(site, "leaf1")


def test_nothing_else_is_written_to_a_node_whose_timer_does_not_fire(fabric):
    host = fabric.host("host1")
    host.ignore("systemd-run")
    before, site = fabric.state(), Qualifier(fabric)
    played = site.qualify("host1")
    assert played.lines[-1] == f"Qualification FAILED on host1: dead-man timer. {BACK}" and fabric.state() == before
    assert not any("dcb " in line for line in host.writes())


def test_a_value_that_does_not_come_back_is_never_called_back(fabric):
    fabric.host("host1").ignore("mtu 9000")
    site = Qualifier(fabric)
    played = site.qualify("host1")
    assert not played.ok and played.lines[-1].endswith("NOT known to be as they were: host1")
    assert site.verdicts["host1", "nic.mtu on eth1"] == "failed" and ("host1", "the profile") not in site.verdicts


def test_a_lost_host_is_left_to_its_timer_and_the_others_are_put_back(fabric):
    before, site = fabric.state(), Qualifier(fabric)
    site.before["put_back", "host2"] = lambda: site.lost.add("host2")
    played = site.qualify("host1", "host2")
    assert played.lines[-1].endswith("NOT known to be as they were: host2") and "Its timer" in played.text
    assert [node for node, state in fabric.state().items() if state != before[node]] == ["host2"]
    fabric.advance(3601)
    assert fabric.state() == before


@pytest.mark.parametrize(("node", "words"), [("host1", "buffer set"), ("leaf1", "--confirm")])
def test_a_step_that_is_killed_among_its_writes_is_undone_by_the_timer(fabric, monkeypatch, node, words):
    before, site, system_type = fabric.state(), Qualifier(fabric), type(fabric.host(node).system())
    run = system_type.run

    def dying(system, argv, *rest, **options):
        done = run(system, argv, *rest, **options)
        if words in " ".join(argv) and site.played.steps[-1] == ("try", node):
            raise Killed
        return done

    with monkeypatch.context() as patch:
        patch.setattr(system_type, "run", dying)
        assert site.qualify("host1", "leaf1", roce_hosts_drained=True).ending is None
    assert fabric.state() != before
    fabric.advance(4000)
    assert fabric.state() == before


@pytest.mark.parametrize(
    ("limit", "variables", "words"),
    [
        ((), {}, "takes a spare pair"),
        (("leaf1",), {}, "takes a spare pair"),
        (("host1", "leaf1", "leaf2"), {"roce_hosts_drained": True}, "a cable from the pair to leaf2"),
        (("host1", "leaf1"), {}, "may also serve"),
        (("host1",), {"roce_oob_confirmed": False}, "roce_oob_confirmed"),
        (("host1",), {"roce_window_end": None}, "no change window"),
        (("host1",), {"roce_allow_disruption": False}, "set roce_allow_disruption"),
        (("host1",), {"roce_allow_irreversible": False}, "set roce_allow_irreversible"),
        (("host1",), {"roce_devices": ["nothing"]}, "nothing"),
        (("host4",), {}, "roce_allow_production"),
    ],
)
def test_a_refusal_writes_nothing(directory, limit, variables, words):
    fabric = Fabric.create(directory, hosts=4, leaves=2)
    site = Qualifier(fabric)
    site.groups["production"] = ["host4"]
    played = site.qualify(*limit, **variables)
    assert words in played.ending.problem and played.lines[-1] == "Qualification was refused; no node was changed"
    assert not any(node.writes() for node in (*fabric.hosts, *fabric.switches))


def test_check_mode_lists_the_trials_and_writes_nothing(fabric):
    played = Qualifier(fabric).play("qualify", check=True, roce_oob_confirmed=False)
    assert played.ok and "host1: to be tried: nic.dscp on eth1" in played.text and "gates: out_of_band" in played.text
    assert "only planned" in played.lines[-1] and not any(node.writes() for node in (*fabric.hosts, *fabric.switches))


def test_what_the_settings_keep_is_not_written(fabric):
    site = Qualifier(fabric)
    assert site.qualify("host1", roce_host_settings={"qos": {"ets": "keep"}, "cm": "keep"}).ok
    assert site.verdicts["host1", "nic.ets on eth1"] == site.verdicts["host1", "cm.tos on acme_0/1"] == "unknown"
    assert not any("ets set" in line or "default_roce" in line for line in fabric.host("host1").writes())


@pytest.mark.parametrize(("level", "verdict"), [("auto", "held"), ("wire", "failed")])
def test_traffic_is_judged_at_the_level_that_a_window_would_need(directory, level, verdict):
    fabric = Fabric.create(directory, driver="bnxt_en")
    site = Qualifier(fabric)
    played = site.qualify("host1", "host2", roce_proof=level)
    assert played.ok == (verdict == "held") and BACK in played.lines[-1], played.text
    assert site.verdicts["the pair", "traffic proves the profile"] == verdict
    assert site.verdicts["the pair", "the NICs count bytes by priority"] == ("held" if played.ok else "unknown")
    assert site.verdicts["the pair", "a capture on the RDMA device"] == "unknown"
    assert "ib_write_bw" in site.bundle.read_text() and not re.search(
        r"host[12]|leaf1|192\.0\.2\.", site.bundle.read_text()
    )
