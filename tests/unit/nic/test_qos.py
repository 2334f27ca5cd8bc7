"""nic_qos against the ways in which drivers and tools mislead."""

import pytest

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nic.hardware import (
    DSCP,
    FACTORY_DSCP_MAP,
    PCP,
    run_doroce,
)
from lab.sim import models
from tests.support.modules import fail
from tests.unit.nic.support import (
    CONSENT,
    DISRUPT,
    DRIVERS,
    ETS,
    apply_profile,
    by_hand,
    ets_for,
    excused,
    hardware,
    hw,
    marked,
    profile_wants,
    refused,
    roll_back,
    run,
    stack,
)

BUFFERS = {"prio_buffer": {3: 1}, "sizes": {0: 100000, 1: 131000}}


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ({"dscp_map": {64: 3}}, "64"),
        ({"dscp_map": {106: 3}}, "is a ToS: DSCP 26"),
        ({"dscp_map": {26: 8}}, "8 is out of range"),
        ({"dscp_map": {"26": 3, "0x1a": 4}}, "given twice"),
        ({"dscp_map": "26:3; reboot"}, "not a mapping"),
        ({"dscp_map": {26: 3}, "trust": "pcp"}, "turns DSCP trust on"),
        ({"trust": "both"}, "dscp, pcp"),
        ({"cable_length": 1000}, "from 1 to 999"),
        ({"cable_length": 0}, "would ignore 0"),
        ({"pfc": [8]}, "8 is out of range"),
        ({"pfc": ""}, "or [] for none"),
        ({"pfc": {}}, "or [] for none"),
        ({"pfc": {3: False}}, "or [] for none"),
        ({"dscp_map": "26:3,26:4"}, "given twice"),
        ({"dscp_map": [26, 3]}, "not a mapping"),
        ({"ets": {"tsa": {0: "ets"}, "tc_tsa": {0: "strict"}}}, "the same array"),
        ({"pfc": True}, "not a whole number"),
        ({"pfc": [3], "pause": True}, "exclude each other"),
        ({"ets": {**ETS, "bandwidth": [20, 60] + [0] * 6}}, "total 80"),
        ({"ets": {"tsa": {0: "ets"}, "bandwidth": {0: 90}}}, "total 90"),
        ({"ets": {"bandwidth": {3: 100}}}, "would be ignored"),
        ({"ets": {"tsa": {0: "cbs"}}}, "rejects tsa cbs"),
        ({"ets": {"prio_tc": [0, 1]}}, "has 2 items"),
        ({"ets": {"bandwith": {}}}, "did you mean bandwidth"),
        ({"buffers": {"sizes": {1: 131072}}}, "has 262016"),
        ({"buffers": {"prio_buffer": {3: 1}, "sizes": {0: 1000, 1: 40000}}, "pfc": [3]}, "has 39936 bytes"),
        ({"buffers": {"prio_buffer": {3: 1}}, "pfc": [3]}, "has 0 bytes"),
        ({"dcbx": "switch"}, "not known"),
        ({"mtu": 90000}, "out of range"),
    ],
)
def test_what_a_driver_would_mask_or_ignore_is_refused_before_any_write(make_host, args, words):
    message = refused(make_host(), "nic_qos", **{"mtu": 9000, **args}, **CONSENT)
    assert words in message
    assert message.startswith("host1: ")


def test_no_option_is_an_error(make_host):
    assert "nothing to set" in refused(make_host(), "nic_qos")


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        *(
            ({"dscp_map": table}, {"dscp_map": {26: 4, 48: 5}})
            for table in (
                "26:4,48:5",
                "26=4 48: 5",
                '{"26": 4, 48: 5}',
                [[26, 4], "48:5"],
                [{"dscp": 26, "priority": 4}, {48: 5}],
            )
        ),
        *(
            ({"pfc": pfc}, {"pfc": [3, 4]})
            for pfc in ("3 4", "[3, 4]", "all:off 3:on 4:on", {3: True, "4": "on"}, [n in (3, 4) for n in range(8)])
        ),
        ({"ets": {"prio-tc": "0 0 0 1 0 0 2 0", "tc_tsa": ETS["tsa"], "tc_bw": "0:20 1:80"}}, {"ets": ETS}),
        ({"buffers": {"prio2buffer": "3:1", "buffer_size": BUFFERS["sizes"]}}, {"buffers": BUFFERS}),
        ({"cable_length": "30 m"}, {"cable_length": 30}),
    ],
)
def test_the_forms_of_dcb_mlnx_qos_and_the_command_line_mean_the_same(make_host, typed, plain):
    host = make_host()
    plan = run(host, "nic_qos", check=True, **plain)["plan"]
    assert plan and run(host, "nic_qos", check=True, **typed)["plan"] == plan


@pytest.mark.parametrize("pfc", [3, "3", [3], ["3"], "0,0,0,1,0,0,0,0", [0, 0, 0, 1, 0, 0, 0, 0], " 3\r\n"])
def test_spellings_of_pfc(make_host, pfc):
    host = make_host()
    run(host, "nic_qos", pfc=pfc, pause="off", **DISRUPT)
    assert hw(host)["pfc"] == [3]


def test_only_writes_that_interrupt_need_consent(make_host):
    host = make_host()
    assert "allow_disruption" in refused(host, "nic_qos", pfc=[3])
    run(host, "nic_qos", trust="DSCP", pfc=[3], **CONSENT)
    run(host, "nic_qos", pfc=[3], cable_length="30", ets=ETS, dscp_map={"26": "4"})
    assert (hw(host)["delay"], hw(host)["map"][26], host.model["netdevs"]["eth1"]["bounces"]) == (30, "4", 1)


def test_one_entry_after_trust_pcp_does_not_leave_cnps_on_priority_0(make_host):
    host = make_host()
    run(host, "nic_qos", trust="dscp", **CONSENT)
    run(host, "nic_qos", trust="pcp", **DISRUPT)
    assert (hw(host)["trust"], hw(host)["map"][48]) == (PCP, "0")
    run(host, "nic_qos", dscp_map={26: 3}, **CONSENT)
    assert hw(host)["map"] == FACTORY_DSCP_MAP


def test_listing_a_dscp_that_mlx5_hides_is_irreversible_but_remapping_a_listed_one_is_not(make_host):
    host = make_host()
    by_hand(host, "add_app", 26, 3)
    before = hardware(host)
    roll_back(host, run(host, "nic_qos", dscp_map={26: 4, 5: 1}))
    assert hardware(host) == before
    assert "unlisted DSCP 48" in refused(host, "nic_qos", dscp_map={48: 6}, **DISRUPT)
    result = run(host, "nic_qos", trust="dscp", **CONSENT)
    assert (len(hw(host)["app"]), marked(result, "irreversible")) == (64, ["nic.dscp"])


def test_the_irreversible_mark_does_not_excuse_a_table_that_could_not_be_emptied(make_host):
    host = make_host()
    records = run(host, "nic_qos", trust="dscp", **CONSENT)["rollback"]
    host.refuse("dcb app del")
    assert fail(host.system(), "roce_rollback", {"records": records})["outcome"] == "not restored"


def test_null_removes_an_entry_and_a_dscp_listed_twice_comes_back_twice(make_host):
    host = make_host("bnxt_en")
    by_hand(host, "add_app", 26, 5)
    before = hardware(host)
    result = run(host, "nic_qos", dscp_map={26: 4, 48: None})
    assert hw(host)["app"] == [[26, 4]]
    roll_back(host, result)
    assert hardware(host) == before


def test_pfc_and_pause_are_one_setting(make_host):
    host = make_host()
    by_hand(host, "set_pause", True, False)
    result = run(host, "nic_qos", pfc=[3], **DISRUPT)
    assert result["plan"][0]["after"] == {"pfc": [3], "pause": {"rx": False, "tx": False}}
    assert "give pfc: []" in refused(host, "nic_qos", pause=True, **DISRUPT)
    roll_back(host, result)
    assert (hw(host)["pfc"], hw(host)["pause"]) == ([], [True, False])


def test_pfc_is_refused_when_the_pause_that_it_clears_cannot_be_read(make_host):
    host = make_host()
    host.remove_tools("ethtool")
    assert "ethtool is not installed" in refused(host, "nic_qos", pfc=[3], **DISRUPT)


def test_ofeds_shares_of_100_are_not_a_difference_and_do_not_block_a_bare_prio_tc(make_host):
    host = make_host("mlx5_ofed")
    assert not run(host, "nic_qos", ets={"tsa": ["vendor"] * 8})["changed"]
    run(host, "nic_qos", ets={"prio_tc": {0: 0, 1: 1}})
    assert hw(host)["ets"]["prio_tc"] == list(range(8))


def test_the_firmwares_repartition_is_not_drift_and_set_buffers_round_down(make_host):
    host = make_host()
    result = run(host, "nic_qos", pfc=[3], **DISRUPT)
    assert hw(host)["buffers"]["size"][:2] == [130944, 130944]
    assert [record["setting"] for record in result["rollback"]] == ["nic.flow_control"]
    assert "stops partitioning" in refused(host, "nic_qos", buffers=BUFFERS)
    run(host, "nic_qos", buffers=BUFFERS, allow_irreversible=True)
    assert hw(host)["buffers"]["size"][:2] == [99968, 130944]
    assert not run(host, "nic_qos", buffers=BUFFERS)["changed"]


def test_a_buffer_error_that_arrives_with_pfc_already_changed_is_undone(make_host):
    host = make_host("mlx5_ofed")
    by_hand(host, "set_buffers", {"prio": [0] * 8, "size": [20480] + [0] * 7})
    before = hardware(host)
    result = fail(host.system(), "nic_qos", {"devices": "all", "pfc": [3], **DISRUPT})
    assert ("Cannot allocate memory" in result["msg"], result["outcome"]) == (True, "restored")
    assert hardware(host) == before


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("fault", ["refuse", "ignore"])
def test_a_failure_on_the_second_nic_restores_both(make_host, driver, fault):
    host = make_host(driver, nics=2)
    before = hardware(host)
    getattr(host, fault)("dcb pfc set dev eth2 prio-pfc 0:off 1:off 2:off 3:on")
    args = {"devices": "all", "dscp_map": {26: 4}, "ets": ets_for(driver), "pfc": [3], "mtu": 9000, **CONSENT}
    planned = run(host, "nic_qos", check=True, **args)
    result = fail(host.system(), "nic_qos", args)
    assert ("nic.flow_control on eth2" in result["msg"], result["outcome"]) == (True, "restored")
    assert excused(hardware(host), planned) == excused(before, planned)


def test_leaving_firmware_dcbx_is_irreversible_only_without_mlnx_qos(make_host):
    host = make_host()
    run(host, "nic_qos", dcbx="fw")
    assert "firmware owns DCBX" in run(host, "nic_qos", cable_length=9)["warnings"][0]
    roll_back(host, run(host, "nic_qos", dcbx="host"))
    assert "host" not in hw(host)["dcbx"]
    host.remove_tools("mlnx_qos")
    assert "allow_irreversible" in refused(host, "nic_qos", dcbx="host")
    result = run(host, "nic_qos", dcbx="host", **CONSENT)
    assert roll_back(host, result)["records"][0]["outcome"] == "irreversible"
    assert "install mlnx_qos" in refused(host, "nic_qos", dcbx="firmware")


def test_lldpad_is_named_as_a_rival(make_host):
    host = make_host()
    with host.edit() as model:
        model["processes"].append("lldpad")
    assert "lldpad is running" in run(host, "nic_qos", ets=ETS)["warnings"][0]


def test_bnxt_gets_ets_before_pfc_and_refuses_what_it_would_skip(make_host):
    host = make_host("bnxt_en")
    run(host, "nic_qos", pfc=[3], **CONSENT)
    assert hw(host)["pfc"] == [3]
    assert "no buffers" in refused(host, "nic_qos", buffers=BUFFERS)
    assert "rejects tsa vendor" in refused(host, "nic_qos", ets={"tsa": {7: "vendor"}})
    assert "takes 2 lossless classes" in refused(host, "nic_qos", ets=ETS, pfc=[0, 3, 6], **DISRUPT)


def test_bnxt_is_given_pfc_again_after_its_classes_have_moved(make_host):
    host = make_host("bnxt_en")
    run(host, "nic_qos", pfc=[3], **CONSENT)
    host.clear_writes()
    run(host, "nic_qos", ets=ETS, **DISRUPT)
    assert [line.split()[1] for line in host.writes()] == ["ets", "pfc"]


def test_pause_that_was_unreadable_when_it_was_recorded_does_not_block_a_rollback(make_host):
    host = make_host("unknown")
    by_hand(host, "set_pfc", [5], 0)
    host.remove_tools("ethtool")
    result = run(host, "nic_qos", pfc=[], **DISRUPT)
    with host.edit() as model:
        model["missing_tools"] = []
    roll_back(host, result)
    assert hw(host)["pfc"] == [5]


def test_bnxts_firmware_agent_blocks_a_lossless_profile(make_host):
    host = make_host("bnxt_en")
    with host.edit() as model:
        model["netdevs"]["eth1"]["hw"]["nvram_agent"] = True
    host.reboot()
    required = [gap for gap in profile_wants(host)[1] if gap["required"]]
    assert [gap["setting"] for gap in required] == ["nic.dscp", "nic.flow_control"]
    assert "NVRAM" in required[0]["reason"]


def test_ice_needs_its_firmware_agent_off_and_no_bond(make_host):
    host = make_host("ice")
    by_hand(host, "set_agent", True)
    assert "add dcbx: host" in refused(host, "nic_qos", pfc=[3], **DISRUPT)
    run(host, "nic_qos", pfc=[3], dcbx="host", **DISRUPT)
    assert hw(host)["pfc"] == [3]
    stack(host, "bond0", "bond", ["eth1"])
    assert "while it is in bond0" in refused(host, "nic_qos", pfc=[4], **DISRUPT)


def doroce_host(make_host, hook=True):
    host = make_host("mlx5_ofed")
    with host.edit() as model:
        run_doroce(model["netdevs"]["eth1"])
    if hook:
        path = host.file("/etc/infiniband/post-start-hook.sh")
        path.parent.mkdir()
        path.write_text("/usr/bin/doRoCE.sh --yes >/dev/null\n")
    return host


def test_a_doroce_host_goes_back_to_dscp_trust_with_its_map_intact(make_host):
    host = doroce_host(make_host)
    result = apply_profile(host, {"priority": 4}, {"roce_accl": "current"})
    assert result["plan"][0]["before"] == {"trust": "dscp", "map": {}}
    assert hw(host)["map"][26] == "4"
    roll_back(host, result)
    assert (hw(host)["trust"], hw(host)["map"], hw(host)["pfc"]) == (DSCP, FACTORY_DSCP_MAP, [3])


def test_trust_that_doroce_may_have_set_is_irreversible_when_the_register_cannot_be_read(make_host):
    host = doroce_host(make_host)
    host.remove_tools("mstreg")
    assert "a rollback keeps it" in refused(host, "nic_qos", trust="dscp", **DISRUPT)
    host.remove_tools("mlxreg")
    assert "doRoCE may have set trust" in refused(host, "nic_qos", trust="dscp", **DISRUPT)


def test_trust_set_by_hand_behind_the_driver_hides_a_map_that_is_in_force(make_host):
    assert "behind the driver" in refused(doroce_host(make_host, hook=False), "nic_qos", trust="dscp", **DISRUPT)


@pytest.mark.parametrize(("listed", "register", "wanted"), [(True, PCP, "dscp"), (False, DSCP, "pcp")])
def test_the_register_is_corrected_when_dcb_already_shows_what_is_wanted(make_host, listed, register, wanted):
    host = make_host()
    if listed:
        run(host, "nic_qos", trust="dscp", **CONSENT)
    with host.edit() as model:
        model["netdevs"]["eth1"]["hw"]["trust"] = register
    assert "allow_disruption" in refused(host, "nic_qos", trust=wanted, allow_irreversible=True)
    result = run(host, "nic_qos", trust=wanted, **CONSENT)
    assert hw(host)["trust"] == {"dscp": DSCP, "pcp": PCP}[wanted]
    roll_back(host, result)
    assert (hw(host)["trust"], hw(host)["map"]) == (register, FACTORY_DSCP_MAP)


def test_a_vf_gets_its_mtu_and_nothing_that_belongs_to_its_pf(make_host):
    host = make_host("mlx5_ofed")
    with host.edit() as model:
        model["netdevs"]["eth1v0"] = models.netdev(driver="mlx5_core", pci="0000:10:00.2", vf=True)
        model["rdma"]["mlx5_9"] = models.rdma_device("0000:10:00.2", models.rdma_port("eth1v0"))
    assert "virtual function" in refused(host, "nic_qos", devices="mlx5_9", pfc=[3], **DISRUPT)
    result = run(host, "nic_qos", pfc=[3], mtu=9000, **DISRUPT)
    assert [(gap["target"], gap["setting"]) for gap in result["not_applied"]] == [("eth1v0", "nic.flow_control")]
    assert (host.model["netdevs"]["eth1v0"]["mtu"], hw(host)["pfc"]) == (9000, [3])
    wants, gaps = profile_wants(host, devices="mlx5_9")
    assert [want.setting for want in wants] == ["nic.traffic_class"]
    assert gaps and not any(gap["required"] for gap in gaps)


def mtus(host):
    return {name: link["mtu"] for name, link in host.model["netdevs"].items() if name != "eth0"}


def bonded_host(make_host):
    host = make_host(nics=2)
    with host.edit() as model:
        del model["rdma"]["mlx5_1"]
    stack(host, "bond0", "bond", ["eth1", "eth2"])
    stack(host, "roce", "vlan", ["bond0"], vlan_id=10, addresses=["198.51.100.10/24"])
    stack(host, "admin", "vlan", ["bond0"], vlan_id=20)
    return host


def test_qos_goes_to_a_bonds_members_and_the_mtu_to_the_bond_and_the_named_vlan(make_host):
    host = bonded_host(make_host)
    before = hardware(host)
    result = run(host, "nic_qos", devices="roce", mtu=9000, pfc=[3], **DISRUPT)
    assert mtus(host) == {"eth1": 9000, "eth2": 9000, "bond0": 9000, "roce": 9000, "admin": 1500}
    assert hw(host, "eth1")["pfc"] == hw(host, "eth2")["pfc"] == [3]
    roll_back(host, result)
    assert hardware(host) == before


def test_the_vlans_that_a_smaller_mtu_drags_down_are_restored(make_host):
    host = bonded_host(make_host)
    apply_profile(host, {"mtu": 9000, "subnets": ["198.51.100.0/24"]})
    before = mtus(host)
    assert (before["roce"], before["admin"]) == (9000, 1500)
    result = run(host, "nic_qos", mtu=1400, **DISRUPT)
    assert set(mtus(host).values()) == {1400}
    roll_back(host, result)
    assert mtus(host) == before


def test_a_hostile_target_in_a_record_stays_out_of_commands_and_paths(make_host):
    host = make_host()
    record = run(host, "nic_qos", cable_length=9)["rollback"][0]
    host.clear_writes()
    for target in ("../eth1", "--help", "eth1 eth2"):
        result = fail(host.system(), "roce_rollback", {"records": [{**record, "target": target, "change_id": "X"}]})
        assert "not the name of a network interface" in result["msg"]
    assert host.writes() == []
