"""What a profile derives, how settings override it, and what the facts say."""

import json

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._errors import InvalidInput
from ansible_collections.rdmaops.fabric.plugins.module_utils._host.nic.facts import project_nic
from ansible_collections.rdmaops.fabric.plugins.module_utils._io import Completed
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nic.hardware import congestion, set_congestion
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.system import SimSystem
from tests.unit.nic.support import DISRUPT, apply_profile, by_hand, facts_of, hw, profile_wants, run, stack


def required(host, profile=None, settings=None):
    return [gap["setting"] for gap in profile_wants(host, profile, settings)[1] if gap["required"]]


def test_a_port_without_dcb_fails_a_lossless_profile_only(make_host):
    host = make_host()
    host.remove_tools("dcb")
    assert required(host) == ["nic.dscp", "nic.flow_control"]
    assert required(host, {"mode": "lossy"}) == []
    apply_profile(host, {"mode": "lossy"})
    assert hw(host)["pause"] == [False, False]


def test_ecn_is_required_only_for_a_cnp_mark_of_its_own_or_when_stated(make_host):
    host = make_host()
    with host.edit() as model:
        model["lockdown"] = True
    assert required(host) == []
    assert required(host, {"cnp_dscp": 46}) == ["nic.ecn"]
    assert required(host, settings={"ecn": {"cnp_priority": 5}, "traffic_class": 106}) == [
        "nic.ecn",
        "nic.traffic_class",
    ]


def test_the_profile_adds_its_priority_to_those_that_have_ecn(make_host):
    host = make_host("mlx5_ofed")
    with host.edit() as model:
        set_congestion(model["netdevs"]["eth1"]["hw"], "np_enable", 0b1)
    apply_profile(host)
    assert (congestion(hw(host), "np_enable"), congestion(hw(host), "rp_enable")) == (0b1001, 255)


def test_settings_merge_into_the_profile(make_host):
    host = make_host("mlx5_ofed")
    qos = {"pfc": [3, 4], "dscp_map": {32: 3}, "ets": {"bandwidth": {0: 10, 1: 90}}}
    firmware = {"QOS_TRUST_STATE": "dscp"}
    apply_profile(
        host, {"dscp": 40}, {"qos": qos, "traffic_class": "absent", "firmware": firmware, "roce_enable": True}
    )
    state = hw(host)
    assert (state["pfc"], state["map"][32], state["map"][40], state["ets"]["bw"][:2]) == ([3, 4], "3", "3", [10, 90])
    assert (state["traffic_class"], state["nv"]["next"]) == (None, {"QOS_TRUST_STATE_P1": 2})


def test_keep_leaves_a_setting_alone(make_host):
    host = make_host("mlx5_ofed")
    wants = profile_wants(host, settings={"qos": {"ets": "keep"}, "ecn": "Keep", "traffic_class": "keep"})[0]
    assert [want.setting for want in wants] == ["nic.dscp", "nic.flow_control"]


def test_keeping_one_half_of_a_setting_does_not_drop_the_other(make_host):
    host = make_host()
    apply_profile(host, {"mode": "lossy"}, {"qos": {"pause": "keep", "trust": "keep"}})
    assert (hw(host)["pause"], hw(host)["app"]) == ([True, True], [])
    by_hand(host, "set_pfc", [5], 7)
    apply_profile(host, {"mode": "lossy"}, {"qos": {"pause": "keep"}})
    assert hw(host)["pfc"] == []


def test_a_profile_turns_roce_on_before_it_sets_what_the_reload_resets(make_host):
    host = make_host("mlx5_ofed")
    run(host, "roce_enable", enabled=False, **DISRUPT)
    apply_profile(host, {"mtu": 9000}, {"roce_enable": True})
    assert (hw(host)["roce"], hw(host)["pfc"], host.model["netdevs"]["eth1"]["mtu"]) == (True, [3], 9000)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"qos": {"pcf": [3]}}, "roce_host_settings.qos: unknown key 'pcf'"),
        ({"qos": {"pause": True}}, "exclude each other"),
        ({"qos": {"ets": {"bandwidth": {1: 90}}}}, "total 140"),
        ({"ecn": {"cnp_dscp": 99}}, "roce_host_settings.ecn.cnp_dscp"),
        ({"traffic_class": 300}, "0 to 255"),
        ({"firmware": ["CNP_DSCP"]}, "not a mapping"),
        ({"roce_enable": False}, "needs RoCE on"),
    ],
)
def test_bad_settings(make_host, settings, words):
    with pytest.raises(InvalidInput, match=words):
        profile_wants(make_host(), settings=settings)


def test_a_vlan_that_was_not_pointed_at_is_reported_and_left(make_host):
    host = make_host()
    stack(host, "eth1.5", "vlan", ["eth1"], vlan_id=5)
    wants, gaps = profile_wants(host, {"mtu": 9000})
    assert "eth1.5" not in [want.target for want in wants]
    assert [gap["required"] for gap in gaps if gap["target"] == "eth1.5"] == [False]


def test_facts_tell_what_is_absent_from_what_is_unreadable(make_host):
    host = make_host()
    host.set_root(False)
    host.remove_tools("ethtool")
    facts = facts_of(host)
    assert facts["dscp"] == {"trust": "pcp", "map": {}}
    assert set(facts["unsupported"]) == {"traffic_class"}
    assert set(facts["errors"]) == {"ecn", "firmware", "roce_accl", "trust_register", "pause"}
    assert "become" in facts["errors"]["ecn"]
    assert (facts["ecn"], facts["flow_control"], host.writes()) == (None, {"pfc": [], "pause": None}, [])


def test_facts_hold_the_next_boot_and_a_plan_projects_onto_them(make_host):
    host = make_host(nics=2)
    facts = facts_of(host)
    mine, other = run(host, "nic_firmware", values={"CNP_DSCP": 46})["plan"]
    assert project_nic(facts, other) == facts
    assert project_nic(facts, mine) == facts_of(host) == json.loads(json.dumps(facts_of(host)))
    assert facts_of(host)["firmware"]["CNP_DSCP"] == {"name": "CNP_DSCP_P1", "current": 48, "next_boot": 46}


class Replay(SimSystem):
    def __init__(self, host, outputs):
        super().__init__(host.machine)
        self.outputs = outputs

    def run(self, argv, stdin="", timeout=60):
        for start, text in self.outputs.items():
            if " ".join(argv).startswith(start):
                return Completed(0, text, "")
        return super().run(argv, stdin, timeout)


def test_output_that_is_not_dcbs_is_an_error_and_never_a_value(make_host):
    host = make_host()
    facts = facts_of(host, Replay(host, {"dcb -j ets": "{}", "dcb -j app": "Usage: dcb"}))
    assert (facts["ets"], facts["dscp"], set(facts["errors"])) == (None, None, {"ets", "dscp"})


@pytest.mark.parametrize("release", ["6.1", "7.1"])
def test_output_of_the_real_tools(make_host, reference, release):
    files = {f"dcb -j {part}": f"simulated-dcb-{part}.json" for part in ("pfc", "ets", "buffer", "dcbx")}
    files.update({"ethtool -a": "ethtool-a-pfc-on.txt"})
    files["dcb -j app"] = f"simulated-dcb-app-iproute2-{release}.json"
    host = make_host()
    facts = facts_of(
        host, Replay(host, {key: (reference / "host-samples" / name).read_text() for key, name in files.items()})
    )
    assert facts["dscp"]["map"] == {"26": 3, "48": 6}
    assert facts["flow_control"] == {"pfc": [3], "pause": {"rx": False, "tx": False}}
    assert (facts["ets"]["prio_tc"][:2], facts["cable_length"], facts["dcbx"]["owner"]) == ([1, 0], 7, "host")
    assert facts["buffers"]["sizes"][1] == 130944
