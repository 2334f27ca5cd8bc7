"""Congestion control, the verbs class, devlink and the firmware."""

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._host.nic.firmware import parse_rows
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nic.hardware import congestion, show_roce
from lab.sim import models
from tests.support.modules import fail
from tests.unit.nic.support import CONSENT, DISRUPT, ETS, by_hand, hardware, hw, refused, roll_back, run, stack


def edit_hw(host, **values):
    with host.edit() as model:
        model["netdevs"]["eth1"]["hw"].update(values)


def edit_model(host, **values):
    with host.edit() as model:
        model.update(values)


@pytest.mark.parametrize(
    ("module", "args", "words"),
    [
        ("nic_ecn", {"cnp_dscp": 64}, "64"),
        ("nic_ecn", {"cnp_dscp": "junk"}, "not a whole number"),
        ("nic_ecn", {"cnp_priority": 8}, "0 to 7"),
        ("nic_ecn", {"priorities": [9]}, "0 to 7"),
        ("nic_ecn", {"dcqcn": {"rp_clamp_tgt_rate": 2}}, "0 to 1"),
        ("nic_ecn", {"dcqcn": {"rpg_ai_rate": 5}}, "did you mean rp_ai_rate"),
        ("nic_ecn", {"roce_accl": {"selective_repeat_forced_en": 1}}, "has no selective_repeat_forced_en"),
        ("roce_traffic_class", {"tos": 256}, "0 to 255"),
        ("roce_traffic_class", {"tos": 106, "dscp": 24}, "make them agree"),
        ("roce_traffic_class", {}, "give tos or dscp"),
        ("nic_firmware", {"values": {"CNP_DSCP": 64}}, "0 to 63"),
        ("nic_firmware", {"values": {"CNP_DSCP": True}}, "not a whole number"),
        ("nic_firmware", {"values": {"CNP_DCSP": 46}}, "did you mean CNP_DSCP"),
        ("nic_firmware", {"values": {"LINK_TYPE": 3}}, "ib, eth"),
        ("nic_firmware", {"values": {"PCI_BUS0_RESTRICT": True}}, "read-only"),
        ("nic_firmware", {"values": {"LLDP_NB_DCBX": True}}, "has no effect unless"),
        ("nic_firmware", {"values": {"A=1 LINK_TYPE_P1": 1}}, "not a firmware name"),
        ("nic_firmware", {"values": {"CNP_DSCP": 46, "CNP_DSCP_P1": 40}}, "given twice"),
        ("nic_firmware", {"values": {"CNP_DSCP": 46}, "devices": "01:00.0"}, "no mlx5 function"),
    ],
)
def test_bad_values_are_refused_before_any_write(make_host, module, args, words):
    assert words in refused(make_host("mlx5_ofed"), module, **args)


def test_the_mode_that_debugfs_zeroes_is_journalled(make_host):
    host = make_host()
    result = run(host, "nic_ecn", cnp_priority=5)
    assert congestion(hw(host), "np_cnp_prio_mode") == 0
    assert {record["setting"] for record in result["rollback"]} == {"nic.ecn.cnp_priority", "nic.ecn.cnp_priority_mode"}


def test_what_blocks_ecn_on_mlx5_is_named(make_host):
    inbox, ofed = make_host(), make_host("mlx5_ofed")
    assert "ROCE_CC_PRIO_MASK" in refused(inbox, "nic_ecn", priorities=[3], cnp_dscp=46)
    edit_model(inbox, lockdown=True)
    assert "Secure Boot" in refused(inbox, "nic_ecn", cnp_dscp=46)
    inbox.set_root(False)
    assert "become" in refused(inbox, "nic_ecn", cnp_dscp=46)
    edit_model(ofed, firmware_queries_fail=True)
    assert "the firmware did not answer" in refused(ofed, "nic_ecn", priorities=[3])


def test_broadcom_takes_hexadecimal_and_a_refused_apply_leaves_nothing_staged(make_host):
    host = make_host("bnxt_en")
    before = hardware(host)
    assert fail(host.system(), "nic_ecn", {"devices": "all", "cnp_dscp": 46})["outcome"] == "restored"
    assert hardware(host) == before
    by_hand(host, "add_app", 46, 6)
    run(host, "nic_ecn", cnp_dscp=46)
    assert (hw(host)["cc"]["cnp_dscp"], hw(host)["directories"]) == (46, [])


def test_a_broadcom_value_that_is_only_staged_does_not_count(make_host):
    host = make_host("bnxt_en")
    edit_hw(host, staged={**hw(host)["cc"], "cnp_prio": 6}, directories=["bnxt_re0"])
    assert run(host, "nic_ecn", cnp_priority=6)["changed"]
    assert (hw(host)["cc"]["cnp_prio"], hw(host)["directories"]) == (6, ["bnxt_re0"])


def test_a_stale_staged_value_does_not_go_out_with_another_write(make_host):
    host = make_host("bnxt_en")
    edit_hw(host, staged={**hw(host)["cc"], "cnp_prio": 6})
    run(host, "nic_ecn", roce_priority=4)
    assert (hw(host)["cc"]["roce_prio"], hw(host)["cc"]["cnp_prio"]) == (4, 7)


def test_broadcoms_debugfs_is_decimal_and_its_silence_is_caught(make_host):
    host = make_host("bnxt_en")
    edit_hw(host, interface="debugfs")
    run(host, "nic_ecn", cnp_dscp=46)
    assert hw(host)["cc"]["cnp_dscp"] == 46
    host.ignore("alt_vlan_pcp")
    assert "reads back 7" in fail(host.system(), "nic_ecn", {"devices": "all", "cnp_priority": 6})["msg"]


def test_class_0_is_not_the_same_as_no_class_and_address_rules_are_not_the_class(make_host):
    host = make_host("mlx5_ofed")
    edit_hw(host, traffic_class_rules=["dst_ip=192.0.2.1,tclass=8"])
    assert run(host, "roce_traffic_class", tos=0)["plan"][0]["before"] is None
    assert hw(host)["traffic_class"] == 0
    assert "give dscp: 26" in run(host, "roce_traffic_class", tos="26")["warnings"][0]
    run(host, "roce_traffic_class", state="absent")
    assert hw(host)["traffic_class"] is None


def test_a_staged_enable_roce_is_not_taken_for_a_working_one(make_host):
    host = make_host()
    run(host, "roce_enable", enabled=False, **DISRUPT)
    edit_hw(host, roce_staged=True)
    before = hardware(host)
    result = run(host, "roce_enable", **DISRUPT)
    assert hw(host)["roce"]
    roll_back(host, result)
    assert hardware(host) == before


def test_a_reload_keeps_qos_and_its_rollback_brings_back_the_rdma_defaults(make_host):
    host = make_host("mlx5_ofed")
    run(host, "nic_qos", trust="dscp", pfc=[3], ets=ETS, cable_length=30, mtu=9000, **CONSENT)
    run(host, "roce_traffic_class", dscp=26)
    run(host, "nic_ecn", cnp_dscp=46)
    with host.edit() as model:
        model["rdma"]["mlx5_0"]["ports"]["1"]["cm_tos"] = 106
    before = hardware(host)
    result = run(host, "roce_enable", enabled=False, **DISRUPT)
    kept = ("pfc", "ets", "delay", "mtu", "app")
    assert [hardware(host)["eth1"][key] for key in kept] == [before["eth1"][key] for key in kept]
    roll_back(host, result)
    assert hardware(host) == before


def test_a_reload_is_irreversible_for_a_partly_listed_map_and_impossible_in_a_bond(make_host):
    host = make_host()
    by_hand(host, "add_app", 26, 3)
    assert "allow_irreversible" in refused(host, "roce_enable", enabled=False, **DISRUPT)
    result = run(host, "roce_enable", enabled=False, **CONSENT)
    assert hw(host)["map"][48] == "6"
    roll_back(host, result)
    stack(host, "bond0", "bond", ["eth1"])
    assert "member of bond0" in refused(host, "roce_enable", enabled=False, **CONSENT)


@pytest.mark.parametrize("devices", ["eth1", "eth*", "all"])
def test_ice_without_an_rdma_device_is_found_by_its_netdev(make_host, devices):
    host = make_host("ice")
    run(host, "roce_enable", enabled=False, **DISRUPT)
    assert not host.machine.devices
    assert "eth9" in refused(host, "roce_enable", devices=[devices, "eth9"], **DISRUPT)
    run(host, "roce_enable", devices=devices, **DISRUPT)
    assert list(host.machine.devices) == ["irdma0"]


def test_ice_leaves_iwarp_first_and_returns_to_it(make_host):
    host = make_host("ice")
    edit_hw(host, roce=False, iwarp=True)
    result = run(host, "roce_enable", **DISRUPT)
    assert (hw(host)["roce"], hw(host)["iwarp"]) == (True, False)
    roll_back(host, result)
    assert (hw(host)["roce"], hw(host)["iwarp"]) == (False, True)


def test_a_reboot_is_required_until_it_has_happened(make_host):
    host = make_host()
    args = {"values": {"cnp_dscp": "46"}}
    assert run(host, "nic_firmware", check=True, **args)["reboot_required"]
    assert run(host, "nic_firmware", **args)["pending"] == ["0000:10:00.0/CNP_DSCP_P1"]
    again = run(host, "nic_firmware", **args)
    assert (again["changed"], again["reboot_required"], host.model["boots"]) == (False, True, 1)
    host.reboot()
    # The row still has its star, since the value is not the default.
    assert not run(host, "nic_firmware", **args)["reboot_required"]


def test_firmware_that_knows_only_the_next_boot_works_through_mlxconfig(make_host):
    host = make_host()
    host.remove_tools("mstconfig")
    edit_model(host, old_firmware=True)
    assert run(host, "nic_firmware", values={"CNP_DSCP": 46})["reboot_required"]
    assert host.writes() == ["mlxconfig -d 0000:10:00.0 -y set CNP_DSCP_P1=46"]
    host.remove_tools("mlxconfig")
    assert "install mstflint" in refused(host, "nic_firmware", values={"CNP_DSCP": 46})


def test_true_enables_roce_control_although_1_disables_it(make_host):
    host = make_host()
    values = {"ROCE_CONTROL": True, "DCBX_WILLING": "no", "LLDP_NB_RX_MODE": "ALL(2)", "LLDP_NB_TX_MODE": False}
    run(host, "nic_firmware", values=values)
    assert hw(host)["nv"]["next"] == {"ROCE_CONTROL": 2, "DCBX_WILLING_P1": 0, "LLDP_NB_RX_MODE_P1": 2}


def test_a_cards_two_ports_get_their_own_suffixes_in_one_write(make_host):
    host = make_host()
    with host.edit() as model:
        model["netdevs"]["ib0"] = models.netdev(driver="mlx5_core", pci="0000:10:00.1")
        model["rdma"]["mlx5_1"] = models.rdma_device("0000:10:00.1", models.rdma_port("ib0", link_layer="InfiniBand"))
    assert len(run(host, "nic_firmware", check=True, values={"CNP_DSCP": 46})["plan"]) == 1
    run(host, "nic_firmware", devices=["mlx5_0", "10:00.1"], values={"CNP_DSCP": 46, "NUM_OF_VFS": 4})
    assert host.writes() == ["mstconfig -d 0000:10:00.0 -y set CNP_DSCP_P2=46 NUM_OF_VFS=4 CNP_DSCP_P1=46"]


def test_rows_that_overflow_their_columns():
    rows = parse_rows(
        "Configurations:      Default  Current  Next Boot\n"
        "*       A_MODE       A_VERY_LONG_LABEL(1)OTHER(0)A_VERY_LONG_LABEL(1)\r\n"
        "*RO     B_SIZE       1  N/A  0x10\n"
        "\tC_LIST   Array[0..7]  Array[0..7]  Array[0..7]\n"
    )
    found = {name: (row.current, row.next_boot, row.read_only) for name, row in rows.items()}
    assert found == {"A_MODE": (0, 1, False), "B_SIZE": (None, 16, True), "C_LIST": ("Array[0..7]",) * 2 + (False,)}


def test_published_mlxconfig_output(reference):
    samples = {
        name: (reference / f"host-samples/mlxconfig-{name}.txt").read_text()
        for name in ("e-query-head", "e-query-rows", "query-dcqcn-rows")
    }
    rows = {name: parse_rows(text) for name, text in samples.items()}
    assert [len(found) for found in rows.values()] == [10, 10, 21]
    assert rows["e-query-head"]["MEMIC_SIZE_LIMIT"][:2] == (1, 1)
    assert rows["e-query-rows"]["CRYPTO_POLICY"][:2] == (0, 1)
    assert rows["query-dcqcn-rows"]["CNP_DSCP_P1"][:2] == (None, 48)


@pytest.mark.parametrize(
    ("driver", "args", "hint"),
    [("mlx5_ofed", {"enabled": True}, "give priorities instead"), ("bnxt_en", {"priorities": [3]}, "give enabled")],
)
def test_the_other_vendors_way_of_turning_ecn_on_is_pointed_out(make_host, driver, args, hint):
    assert hint in refused(make_host(driver), "nic_ecn", **args)


def test_a_profile_takes_an_e810_out_of_iwarp_only_when_told_to(make_host):
    host = make_host("ice")
    with host.edit() as model:
        hw(host).update(roce=False, iwarp=True)
        show_roce(host.machine, model["netdevs"]["eth1"])
    assert "until roce_enable switches it" in refused(host, "roce_host_profile", **CONSENT)
    assert run(host, "roce_enable", check=True, devices="irdma0")["changed"]
    run(host, "roce_host_profile", settings={"roce_enable": True}, **CONSENT)
    assert (hw(host)["roce"], hw(host)["iwarp"], hw(host)["pfc"]) == (True, False, [3])
