"""Deriving a switch's configuration from roce_profile."""

import itertools

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._switch.nvue.projection import planned_snapshot
from tests.unit.nvue.rig import LOSSLESS

MOVED = {"dscp": 42, "priority": 5}


def assert_carries(rig, dscp=26, priority=3, cnp_dscp=48, cnp_priority=6, mode="lossless"):
    queues = {
        int(sp): row["traffic-class"] for sp, row in rig.effective("egress-queue-mapping")["switch-priority"].items()
    }
    marks = rig.effective("mapping")["dscp"]
    assert (marks[str(dscp)]["switch-priority"], marks[str(cnp_dscp)]["switch-priority"]) == (priority, cnp_priority)
    assert [sp for sp, number in queues.items() if number == queues[priority]] == [priority]
    assert rig.effective("congestion-control")["traffic-class"][str(queues[priority])]["ecn"] == "enable"
    scheduler = rig.effective("egress-scheduler")["traffic-class"]
    assert scheduler[str(queues[priority])]["bw-percent"] > 0
    assert scheduler[str(queues[cnp_priority])] == {"mode": "strict"}
    reserved = rig.effective("pfc") if mode == "lossless" else rig.effective("traffic-pool", "roce-lossy")
    assert list(reserved["switch-priority"]) == [str(priority)]


def test_the_default_profile_is_only_roce(make):
    rig = make()
    rig.profile()
    assert rig.live() == LOSSLESS


def test_any_profile_can_follow_any_other(build):
    profiles = [
        {},
        MOVED,
        {"priority": 6, "cnp_priority": 7},
        {"mode": "lossy"},
        {"mode": "lossy", **MOVED},
        {"priority": 0, "cnp_priority": 3},
    ]
    rig = build()
    for first, second in itertools.permutations(profiles, 2):
        rig.reset()
        rig.profile(first)
        before = rig.facts(gather_subset="min")
        result = rig.profile(second, snapshot=True)
        assert_carries(rig, **second)
        assert result["warnings"] == result["snapshot"]["disagreements"] == []
        planned = planned_snapshot(before, result["plan"])
        for part in ("roce", "tables", "pools", "config"):
            assert planned[part] == result["snapshot"][part]
        assert not rig.profile(second)["changed"]


def test_a_sites_tuning_is_kept_and_follows_the_priority(build):
    rig = build(release="5.18.3")
    rig.qos(
        roce={"mode": "lossless-single-ipool"},
        traffic_pools=[
            {"name": "default-lossy", "memory_percent": 10},
            {"name": "roce-lossless", "memory_percent": 90},
        ],
        pfc=[{"priorities": [3, 4], "cable_length": 7}, {"profile": "long", "priorities": 3, "cable_length": 900}],
        congestion_control=[{"traffic_classes": [{"traffic_class": 3, "min_threshold": 300000}]}],
        mappings=[{"profile": "border", "trust": "port"}],
        interfaces=[{"name": "swp1", "pfc": "long"}, {"name": "swp2", "mapping": "border"}],
    )
    tuned = rig.live()["qos"]
    assert not rig.profile()["changed"]
    assert "border on swp2" in rig.profile(MOVED)["warnings"][0]
    moved = rig.live()["qos"]
    assert moved["pfc"] == {
        "default-global": {"switch-priority": {"4": {}, "5": {}}, "cable-length": 7},
        "long": {"switch-priority": {"5": {}}, "cable-length": 900},
    }
    assert all(moved[part] == tuned[part] for part in ("roce", "traffic-pool", "congestion-control"))
    assert moved["mapping"]["border"] == {"trust": "port"}


def test_what_breaks_roce_is_repaired(build):
    broken = {
        "mapping": {"default-global": {"trust": "l2"}},
        "pfc": {"default-global": {"switch-priority": {"3": {}}, "rx": "disable"}},
        "egress-queue-mapping": {"default-global": {"switch-priority": {"3": {"traffic-class": 0}}}},
        "egress-scheduler": {"default-global": {"traffic-class": {"0": {"mode": "dwrr", "bw-percent": 30}}}},
        "congestion-control": {"default-global": {"traffic-class": {"0": {"ecn": "enable"}}}},
    }
    rig = build(config={"qos": {**LOSSLESS["qos"], **broken}})
    rig.profile()
    assert_carries(rig)
    assert rig.effective("pfc")["rx"] == "enable"
    assert rig.effective("egress-scheduler")["traffic-class"]["0"]["bw-percent"] == 30


def test_settings_win_and_can_stage_a_move(build):
    rig = build(config=LOSSLESS)
    for profile, paused in (({}, [3, 5]), (MOVED, [3, 5]), (MOVED, [5])):
        settings = {
            "pfc": {"priorities": paused},
            "schedulers": [{"traffic_classes": [{"traffic_class": 6, "bw_percent": 0}]}],
        }
        assert rig.profile(profile, settings=settings)["changed"]
        assert not rig.profile(profile, settings=settings)["changed"]
        assert list(map(int, rig.effective("pfc")["switch-priority"])) == paused
    assert rig.effective("egress-scheduler")["traffic-class"]["6"] == {"mode": "dwrr", "bw-percent": 0}
    assert "did you mean mappings" in rig.profile(settings={"mapping": []}, fails=True)["msg"]


def test_mtus_are_raised_and_never_lowered(build):
    small = {"link": {"mtu": 1500}}
    rig = build(config={**LOSSLESS, "interface": {"swp1-2": small, "eth0": small}})
    before = rig.facts()
    result = rig.profile(overrides={"mtu": 9000}, settings={"interfaces": [{"name": "swp2", "mtu": 1500}]})
    assert [(step["target"], step["after"]) for step in result["plan"]] == [("interface/swp1/link/mtu", 9000)]
    assert planned_snapshot(before, result["plan"])["ports"] == rig.facts()["ports"] != before["ports"]


@pytest.mark.parametrize("mode", ["lossless", "lossy"])
def test_before_5_3_only_the_default_numbers_work(build, mode):
    rig = build(release="5.2.1")
    result = rig.profile({"mode": mode, **MOVED}, snapshot=True, fails=True)
    assert "priority 5" in result["msg"]
    assert "5.3" in result["msg"]
    assert result["snapshot"]["roce"]["enabled"] is False
    assert rig.profile({"mode": mode})["changed"]
