"""What nvue_qos makes of its options."""

import pytest

from tests.unit.nvue.rig import LOSSLESS

BONDED = {**LOSSLESS, "interface": {"bond1": {"bond": {"member": {"swp7-8": {}}}}}}
SPLIT = [{"name": "default-lossy", "memory_percent": 60}, {"name": "roce-lossless", "memory_percent": "40%"}]


def rows(**row):
    return [{"traffic_classes": [row]}]


@pytest.mark.parametrize(("release", "switch"), [("5.14.0", {"enable": "on"}), ("5.15.0", {"state": "enabled"})])
def test_check_apply_check_apply_in_each_dialect(make, release, switch):
    rig = make(release=release)
    preview = rig.qos(roce={}, check=True, diff=True, allow_disruption=False)
    assert preview["diff"]["after"]["qos/roce/mode"] == {"nvue_config": "lossless"}
    assert "allow_disruption" in rig.qos(roce={}, allow_disruption=False, fails=True)["msg"]
    assert rig.switch.revisions_created() == 0
    assert rig.qos(roce={})["revision"] == "1"
    assert rig.live() == {"qos": {"roce": {**switch, "mode": "lossless"}}}
    assert not rig.qos(roce={}, check=True)["changed"]
    assert not rig.qos(roce={"state": "enabled", "mode": "Lossless"})["changed"]
    assert rig.switch.revisions_created() == 1


@pytest.mark.parametrize("state", ["merged", "replaced"])
def test_values_that_equal_the_defaults_are_no_change(build, state):
    rig = build(config=LOSSLESS)
    result = rig.qos(
        state=state,
        mappings=[{"trust": "both", "dscp": {"24-31": "3"}, "pcp": {0: 0}, "port_default_sp": 0}],
        egress_queue_mapping={3: 3, "0-2": 0},
        schedulers=rows(traffic_class=3, bw_percent=50),
        congestion_control=rows(traffic_class="0,3", ecn=True, min_threshold=150000),
        traffic_pools=[{"name": "roce_lossless", "memory_percent": 50}],
        pfc=[{"priorities": 3, "tx": "on", "cable_length": 100}],
        pfc_watchdog={"robustness": 3},
        interfaces=[{"name": "swp1-swp8", "mtu": 9216, "mapping": "default-global", "pfc_watchdog": False}],
    )
    assert result["plan"] == []


def test_an_unchanged_run_takes_two_commands(build):
    rig = build(config=LOSSLESS)
    rig.profile()
    assert [request["argv"][1] for request in rig.switch.requests()] == ["show", "revision"]


@pytest.mark.parametrize("state", ["merged", "replaced"])
def test_tuning_one_class_keeps_the_others_and_needs_no_consent(build, state):
    rig = build(config=LOSSLESS)
    marking = rig.effective("congestion-control")["traffic-class"]
    weights = rig.effective("egress-scheduler")["traffic-class"]
    tuning = {
        "congestion_control": rows(traffic_class=3, min_threshold=300000),
        "schedulers": rows(traffic_class=3, bw_percent=40),
    }
    rig.qos(**tuning, state=state, allow_disruption=False)
    marking["3"]["min-threshold"], weights["3"]["bw-percent"] = 300000, 40
    assert rig.effective("congestion-control")["traffic-class"] == marking
    assert rig.effective("egress-scheduler")["traffic-class"] == weights
    rig.qos(state="deleted", congestion_control=rows(traffic_class=3), schedulers=rows(traffic_class=3))
    assert rig.live() == LOSSLESS


def test_zero_is_a_value_and_a_new_row_has_no_red(make):
    rig = make(config=LOSSLESS)
    rig.qos(
        mappings=[{"dscp": {26: 0}}],
        egress_queue_mapping={3: 0},
        congestion_control=rows(traffic_class=5, probability=0),
    )
    assert rig.effective("mapping")["dscp"]["26"] == {"switch-priority": 0}
    assert rig.effective("egress-queue-mapping")["switch-priority"]["3"] == {"traffic-class": 0}
    assert rig.live()["qos"]["congestion-control"]["default-global"]["traffic-class"]["5"] == {
        "ecn": "enable",
        "red": "disable",
        "probability": 0,
    }


def test_a_mode_change_removes_what_it_forbids_in_one_revision(make):
    rig = make()
    rig.qos(
        roce={},
        traffic_pools=SPLIT,
        pfc=[{"profile": "long", "priorities": [3], "cable_length": 500}],
        interfaces=[{"name": "swp1", "pfc": "long", "pfc_watchdog": True}],
    )
    lossless = rig.live()
    change = rig.qos(roce={"mode": "lossy"})
    assert rig.switch.revisions_created() == 2
    assert rig.live() == {
        "interface": {"swp1": {"type": "swp"}},
        "qos": {
            "roce": {"state": "enabled", "mode": "lossy"},
            "traffic-pool": {"default-lossy": {"memory-percent": 60}, "roce-lossy": {"memory-percent": 40}},
        },
    }
    rig.rollback(change["change_id"])
    assert rig.live() == lossless
    rig.qos(roce={}, state="deleted")
    assert "qos" not in rig.live()


def test_merged_replaced_and_deleted(build):
    rig = build(config=LOSSLESS, ports=["swp1-4", "swp32s0-3"])

    def mappings():
        return rig.live()["qos"].get("mapping")

    edge = {"profile": "edge", "trust": "dscp", "dscp": {1: 2}, "port_default_priority": 1}
    rig.qos(mappings=[edge, {"dscp": {9: 3}}], interfaces=[{"name": "swp32s0-3", "mapping": "edge", "mtu": 9000}])
    rig.qos(mappings=[{"profile": "edge", "dscp": {2: 2}}])
    assert set(mappings()["edge"]["dscp"]) == {"1", "2"}
    rig.qos(state="deleted", mappings=[{"profile": "edge", "dscp": {1: None}}])
    assert set(mappings()["edge"]["dscp"]) == {"2"}
    rig.qos(mappings=[{"profile": "edge", "trust": "l2"}])
    assert mappings()["edge"] == {"trust": "l2", "port-default-sp": 1}
    rig.qos(
        state="replaced",
        mappings=[{"profile": "edge", "trust": "port"}],
        interfaces=[{"name": "swp32s0", "mapping": "edge"}],
    )
    assert mappings()["edge"] == {"trust": "port"}
    assert [name for name, port in rig.live()["interface"].items() if "link" not in port] == ["swp32s0"]
    assert "swp32s0, swp32s1" in rig.qos(state="deleted", mappings=[{"profile": "edge"}], fails=True)["msg"]
    rig.qos(state="deleted", mappings=[{"profile": "edge"}], interfaces=[{"name": ["swp32s0-3"]}])
    assert list(mappings()) == ["default-global"]


def test_an_empty_object_comes_back_on_rollback(make):
    rig = make(config={"qos": {"mapping": {"edge": {}}}})
    before = rig.live()
    assert before["qos"] == {"mapping": {"edge": {}}}
    rig.rollback(rig.qos(mappings=[{"profile": "edge", "trust": "l3"}])["change_id"])
    assert rig.live() == before


@pytest.mark.parametrize(
    ("release", "options", "words"),
    [
        ("5.2.0", {"mappings": [{"trust": "l3"}]}, "mappings needs Cumulus Linux 5.3"),
        ("5.3.0", {"link_pause": [{"rx": True}]}, "link_pause needs Cumulus Linux 5.4"),
        ("5.3.0", {"roce": {"cable_length": 5}}, "roce.cable_length exists only in Cumulus Linux 5.0 to 5.2"),
        ("5.0.0", {"roce": {"cable_length": 5000}}, "needs Cumulus Linux 5.1"),
        ("5.5.0", {"interfaces": [{"name": "swp1", "pfc_watchdog": True}]}, "pfc_watchdog needs Cumulus Linux 5.6"),
        ("5.9.0", {"roce": {"mode": "lossless-single-ipool"}}, "lossless-single-ipool needs Cumulus Linux 5.12"),
        ("5.16.5", {"pfc": [{"small_packet_probability": 0}]}, "small_packet_probability needs Cumulus Linux 5.17"),
    ],
)
def test_what_a_release_lacks_is_refused_by_name(build, release, options, words):
    rig = build(release=release)
    message = rig.qos(**options, fails=True)["msg"]
    assert words in message
    assert release in message
    assert rig.switch.revisions_created() == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "nothing is named"),
        ({"state": "deleted"}, "nothing is named"),
        ({"mappings": [{"dscp": {106: 3}}]}, "106 is a ToS: DSCP 26"),
        ({"mappings": [{"dscp": {26: 8}}]}, "8 is out of range"),
        ({"mappings": [{"dscp": {26: None}}]}, "without a value"),
        ({"mappings": [{"dscp": {"24-31": 3, "26": 4}}]}, "26 is given twice"),
        ({"mappings": [{"trust": "l2"}, {"trust": "l3"}]}, "both l2 and l3"),
        ({"mappings": [{"profile": "edge", "dscp": {26: 3}}]}, "set trust to l3 or both"),
        ({"mappings": [{"profile": "a/b; x", "trust": "l3"}]}, "not a profile name"),
        ({"schedulers": rows(traffic_class=3, bw_percent=70)}, "total 120"),
        ({"schedulers": rows(traffic_class=3, mode="strict", bw_percent=1)}, "strict without one"),
        ({"congestion_control": rows(traffic_class=3, min_threshold=2000000)}, "above the maximum"),
        ({"traffic_pools": [{"name": "roce-lossless", "memory_percent": 60}]}, "total 110"),
        ({"traffic_pools": [{"name": "roce-lossless", "priorities": 3}]}, "takes no priorities"),
        ({"traffic_pools": [{"name": "roce-lossy", "memory_percent": 5}]}, "forbids the pool roce-lossy"),
        ({"roce": {"mode": "lossy"}, "pfc": [{"priorities": 3}]}, "needs a lossless pool"),
        ({"pfc": [{"priorities": []}]}, "at least one"),
        ({"pfc": [{"xon_threshold": 5}]}, "go together"),
        ({"link_pause": [{"rx": True}]}, "would both be on"),
        ({"interfaces": [{"name": "swp8-9", "mtu": 9000}]}, "no interface swp9"),
        ({"interfaces": [{"name": "swp4-1", "mtu": 9000}]}, "rising range"),
        ({"interfaces": [{"name": "swp1-999999999", "mtu": 9000}]}, "at most 8192"),
        ({"interfaces": [{"name": "swp1", "mapping": "gone"}]}, "would not exist"),
        (
            {"mappings": [{"profile": "a", "trust": "l3"}], "interfaces": [{"name": "swp7", "mapping": "a"}]},
            "bind it to the bond",
        ),
        ({"interfaces": [{"name": "bond1", "pfc_watchdog": True}]}, "only on physical ports"),
        ({"roce": {}, "save": "maybe"}, "auto, always, never"),
    ],
)
def test_bad_input_is_refused_before_any_write(build, options, words):
    rig = build(config=BONDED)
    message = rig.qos(**options, fails=True)["msg"]
    assert message.startswith("leaf1: ")
    assert words in message
    assert rig.switch.revisions_created() == 0


def test_records_reach_only_qos_and_mtu_on_their_own_switch(build):
    rig = build()
    record = rig.qos(roce={})["rollback"][0]
    stray = {**record, "change_id": "other", "target": "system/hostname"}
    assert "not a QoS or MTU key" in rig.rollback(None, records=[stray], fails=True)["msg"]
    assert "recorded on leaf2" in rig.rollback(None, records=[{**record, "node": "leaf2"}], fails=True)["msg"]
    assert rig.live() == LOSSLESS


def test_a_profile_can_be_given_as_name(build):
    rig = build()
    rig.qos(mappings=[{"name": "edge", "trust": "port"}])
    rig.profile(settings={"mappings": [{"name": "core", "trust": "l3"}]})
    assert rig.live()["qos"]["mapping"] == {"edge": {"trust": "port"}, "core": {"trust": "l3"}}
