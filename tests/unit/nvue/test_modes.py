"""The RoCE modes beyond lossless and lossy. The figures are those of NVIDIA's RoCE pages for 5.14 to 5.18."""

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._switch.nvue.projection import planned_snapshot
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.qos import Tables
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nvue import defaults as simulated
from tests.unit.nvue.rig import LOSSLESS

MULTI_TC = {"qos": {"roce": {"mode": "lossy-multi-tc"}}}
LATER_MARKING = [{"traffic_classes": [{"traffic_class": 3, "min_threshold": 200000}]}]
HOST_REMARK = [{"name": "swp1", "remark": "lossy-multi-tc-host-group"}]


def marking(rig):
    rows = rig.effective("congestion-control")["traffic-class"]
    return {tc: (row["min-threshold"], row["max-threshold"], row["probability"]) for tc, row in rows.items()}


@pytest.mark.parametrize("at_once", [False, True])
def test_one_threshold_leaves_the_other_rows_of_multi_tc(make, at_once):
    rig = make(config=None if at_once else MULTI_TC)
    assert rig.qos(roce={"mode": "lossy-multi-tc"}, congestion_control=LATER_MARKING)["warnings"] == []
    assert marking(rig) == {"1": (166912, 239616, 5), "2": (166912, 239616, 5), "3": (200000, 239616, 5)}


@pytest.mark.parametrize("state", ["merged", "replaced"])
def test_the_other_rows_come_from_the_switch(make, monkeypatch, state):
    monkeypatch.setitem(simulated.MULTI_TC_ECN, "probability", 9)
    rig = make(config=MULTI_TC)
    assert rig.facts(gather_subset="min")["disagreements"] == [
        {"setting": "ECN probability", "configured": 5, "operational": 9}
    ]
    as_it_is = [{"traffic_classes": [{"traffic_class": 3, "probability": 9}]}]
    assert not rig.qos(congestion_control=as_it_is, state=state)["changed"]
    rig.qos(congestion_control=LATER_MARKING, state=state)
    assert marking(rig) == {"1": (166912, 239616, 9), "2": (166912, 239616, 9), "3": (200000, 239616, 9)}


def test_a_row_is_refused_where_its_neighbours_are_unknown(make):
    rig = make(config=MULTI_TC)
    rig.switch.inject("forbidden", path="congestion-control", times=None)
    assert "does not show the other rows" in rig.qos(congestion_control=LATER_MARKING, fails=True)["msg"]
    assert rig.switch.revisions_created() == 0


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"min_threshold": 200000}, "ECN min_threshold is 150000, not 200000"),
        ({"probability": 20}, "ECN probability is 100, not 20"),
        ({"ecn": False}, "ECN classes is [0, 3], not [0]"),
    ],
)
def test_ecn_is_read_back(build, row, words):
    rig = build(config=LOSSLESS)
    rig.switch.inject("silent_noop", asic_only=True)
    assert words in rig.qos(congestion_control=[{"traffic_classes": [{"traffic_class": 3, **row}]}])["warnings"][0]


@pytest.mark.parametrize(("release", "priority"), [("5.14.0", 0), ("5.15.0", 5)])
def test_a_lossy_profile_keeps_multi_tc_and_gives_cnps_a_strict_class(build, release, priority):
    rig = build(release=release, config=MULTI_TC)
    before, ecn = rig.facts(gather_subset="min"), marking(rig)
    assert (before["tables"]["default-global"]["dscp"][48], before["disagreements"]) == (priority, [])
    result = rig.profile({"mode": "lossy"}, snapshot=True)
    rows = rig.effective("egress-scheduler")["traffic-class"]
    assert [rows[str(tc)].get("bw-percent", "strict") for tc in range(8)] == [4, 8, 18, 22, 22, 22, "strict", 0]
    assert (marking(rig), result["warnings"], result["snapshot"]["roce"]["mode"]) == (ecn, [], "lossy-multi-tc")
    assert planned_snapshot(before, result["plan"])["tables"] == result["snapshot"]["tables"]
    rig.profile({"mode": "lossy", "dscp": 4, "priority": 2})
    assert "traffic-pool" not in rig.live()["qos"]


def test_built_in_remark_profiles_exist_only_in_their_mode(build):
    assert "would not exist" in build(config=LOSSLESS).qos(interfaces=HOST_REMARK, fails=True)["msg"]
    rig = build(config=MULTI_TC)
    rig.qos(interfaces=HOST_REMARK)
    bound, snapshot = rig.live(), rig.facts(gather_subset="min")
    assert snapshot["tables"][snapshot["ports"]["swp1"]["tables"]]["remark"]["dscp"] == {"4": 21}
    plan = rig.profile(change_id="CHG1")["plan"]
    assert [step["target"] for step in plan if "ends packet trimming" in step["reason"]] == ["qos/roce/mode"]
    assert "qos" not in rig.live()["interface"]["swp1"]
    rig.rollback()
    assert rig.live() == bound
    assert "ends packet trimming" in rig.qos(roce={"enabled": False}, check=True)["plan"][0]["reason"]


@pytest.mark.parametrize(
    ("mode", "size", "lossless"),
    [("lossless-single-ipool", 100, True), ("dci-1", 99, True), ("lossy-multi-tc", 100, False)],
)
def test_a_mode_with_one_pool(build, mode, size, lossless):
    split = {"default-lossy": {"memory-percent": 10}, "roce-lossless": {"memory-percent": 90}}
    rig = build(release="5.18.3", config={"qos": {**LOSSLESS["qos"], "traffic-pool": split}})
    before = rig.facts(gather_subset="min")
    plan = rig.qos(roce={"mode": mode})["plan"]
    after = rig.facts(gather_subset="min")
    one = {"default-lossy": {"memory_percent": size, "lossless": lossless, "priorities": list(range(8))}}
    assert after["pools"] == planned_snapshot(before, plan)["pools"] == one
    assert Tables.of(after["tables"]["default-global"], after["pools"]).has_lossless_pool(3) == lossless
    for share in (50, 80):
        assert rig.qos(traffic_pools=[{"name": "default-lossy", "memory_percent": share}])["changed"]
    rig.qos(roce={"mode": "lossless"})
    assert "traffic-pool" not in rig.live()["qos"]


def test_the_pools_of_an_undocumented_mode_are_the_switchs_own(build, monkeypatch):
    monkeypatch.setitem(simulated.SHARED_POOL, "dci-custom", 97)
    pools = build(release="5.18.3", config={"qos": {"roce": {"mode": "dci-custom"}}}).facts()["pools"]
    assert [pool["memory_percent"] for pool in pools.values()] == [97]
