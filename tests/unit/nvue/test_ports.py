"""Ports that are broken out, and the cost of reading many."""

import pytest

from tests.unit.nvue.rig import LOSSLESS

SPLIT = {
    **LOSSLESS,
    "interface": {
        "swp4": {"link": {"breakout": {"4x": {}}, "mtu": 1500}},
        "swp5": {"link": {"breakout": {"disabled": {}}}},
        "swp6": {"link": {"breakout": {"1x": {}}}},
        "swp4s0": {"link": {"mtu": 1500}},
    },
}


@pytest.mark.parametrize(
    ("wish", "words"),
    [
        ({"name": "swp4", "mtu": 9000}, "swp4 is broken out into swp4s0-3"),
        ({"name": "swp1-4", "pfc_watchdog": True}, "swp4 is broken out into swp4s0-3"),
        ({"name": "swp5", "mtu": 9216}, "swp5 is disabled"),
    ],
)
def test_a_broken_out_port_is_refused(make, wish, words):
    rig = make(config=SPLIT)
    assert words in rig.qos(interfaces=[wish], fails=True, check=True)["msg"]
    assert words in rig.profile(settings={"interfaces": [wish]}, fails=True)["msg"]
    assert rig.switch.revisions_created() == 0


def test_only_the_lanes_of_a_broken_out_port_are_ports(make):
    rig = make(config=SPLIT)
    assert {"swp4", "swp4s3", "swp5", "swp6"} & rig.facts(gather_subset="min")["ports"].keys() == {"swp4s3", "swp6"}
    assert "swp4s0-3" in rig.run("nvue_qos_facts", interfaces="swp4", fails=True)["msg"]
    assert [step["target"] for step in rig.profile({"mtu": 9000})["plan"]] == ["interface/swp4s0/link/mtu"]
    assert rig.qos(interfaces=[{"name": "swp4s0-3,swp6", "pfc_watchdog": True}])["changed"]
    assert rig.qos(interfaces=[{"name": "swp4"}], state="deleted")["changed"]


def asked(rig):
    return [request.get("path") or " ".join(request["argv"]) for request in rig.switch.requests()]


def test_64_ports_cost_one_request_each_and_none_is_unfiltered(make):
    rig = make(config=LOSSLESS, ports=["swp1-64"])
    snapshot = rig.facts()
    assert snapshot["errors"] == {}
    assert all(snapshot["ports"]["swp64"][part] for part in ("up", "counters", "status", "roce_counters"))
    assert len(asked(rig)) <= 64 + 12
    assert not {"show interface -o json", "/nvue_v1/interface"} & set(asked(rig))


@pytest.mark.parametrize("release", ["5.13.0", "5.16.0", "5.16.4"])
def test_the_status_of_all_ports_is_not_asked_where_it_is_missing_or_loads_the_cpu(build, release):
    rig = build(release=release, config={"qos": {"roce": {"mode": "lossless"}}})
    assert rig.facts()["ports"]["swp8"]["status"]["mode"] == "lossless"
    assert not [request for request in asked(rig) if "qos-roce-status" in request]


def test_a_switch_that_refuses_views_is_read_without(make):
    rig = make(config=LOSSLESS, neighbors={"swp1": ("host1", "eth1")})
    expected = rig.facts()
    rig.switch.inject("forbidden", path="view", times=None)
    assert rig.facts() == expected
    rig.switch.set_neighbors("swp1")
    assert list(rig.facts(gather_subset="min")["errors"]) == ["neighbors"]
