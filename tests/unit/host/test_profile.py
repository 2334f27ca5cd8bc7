"""roce_host_profile: derivation, what a host cannot do, doRoCE adoption and the planned snapshot."""

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._host.projection import planned_snapshot
from lab.sim import models
from lab.sim.host import SimHost
from tests.support.modules import fail, succeed

ARGS = {"devices": ["all"], "allow_disruption": True, "allow_irreversible": True}
HOOK = "#!/bin/sh\nmount -o password=hunter2 /x\nif true; then\n  /usr/bin/doRoCE.sh -l --yes >/dev/null\nfi\n"
NCCL = "NCCL_DEBUG=WARN\n# Added by doRoCE\nNCCL_IB_TC=106\nNCCL_IB_GID_INDEX=3\n"


def apply(host, check=False, **args):
    return succeed(host.system(), "roce_host_profile", {**ARGS, "snapshot": True, **args}, check=check)


def refused(host, **args):
    before = host.state()
    result = fail(host.system(), "roce_host_profile", {**ARGS, **args})
    assert host.state() == before
    return result


@pytest.mark.parametrize("driver", models.DRIVERS)
def test_the_planned_snapshot_is_the_one_that_results(tmp_path, driver):
    host = SimHost.create(tmp_path, driver=driver)
    profile = {"dscp": 24, "priority": 4, "mtu": 9000}
    planned = apply(host, check=True, profile=profile)
    projected = planned_snapshot(planned["snapshot"], planned["plan"] + planned["persist_plan"])
    assert planned["snapshot"]["ports"][0]["cm"]["tos"] == 0

    applied = apply(host, profile=profile)
    persisted = succeed(host.system(), "roce_persist", {"devices": ["all"], "profile": profile})
    assert planned["plan"] == applied["plan"]
    assert planned["persist_plan"] == applied["persist_plan"] == persisted["plan"]
    real = apply(host, check=True, profile=profile)["snapshot"]
    for snapshot in (projected, real):
        del snapshot["taken_at"], snapshot["files"], snapshot["netdevs"]["eth1"]["counters"]
        # The firmware repartitions these as it likes.
        del snapshot["ports"][0]["nic"]["buffers"]
    assert projected == real
    assert (real["ports"][0]["cm"], real["ports"][0]["active_mtu"]) == ({"mode": 2, "tos": 98}, 4096)


def test_only_the_fabrics_ports_are_touched(crowded_host):
    host, before = crowded_host, crowded_host.state()
    result = apply(host, devices=None, profile={"subnets": ["198.51.100.0/24"], "mtu": 9000})
    after = host.state()
    assert [port["physical"] for port in result["ports"]] == [["eth1", "eth2"]]
    assert {name for name, link in after["netdevs"].items() if link != before["netdevs"][name]} == {
        *("eth1", "eth2", "bond0", "bond0.7")
    }
    assert [name for name, device in after["rdma"].items() if device != before["rdma"][name]] == ["mlx5_bond_0"]
    succeed(host.system(), "roce_rollback", {"records": result["rollback"]})
    assert host.state() == before


def test_a_vf_gets_what_a_vf_supports(crowded_host):
    result = apply(crowded_host, devices=["eth4"])
    assert result["snapshot"]["ports"][1]["cm"]["tos"] == 106
    assert "nic.flow_control" in [item["setting"] for item in result["not_applied"]]


def test_lossless_needs_dcb_and_lossy_does_not(host):
    host.remove_tools("dcb")
    result = refused(host, snapshot=True)
    assert "dcb" in result["msg"] and result["snapshot"]["format"] == 1
    assert {"nic.flow_control", "nic.dscp"} == {item["setting"] for item in result["not_applied"] if item["required"]}
    lossy = apply(host, overrides={"mode": "lossy"})
    assert lossy["not_applied"] and lossy["snapshot"]["ports"][0]["cm"]["tos"] == 106


def test_settings_override_and_exempt(host):
    settings = {"cm": {"dscp": 24}, "app_env": "keep", "persist": "no", "qos": {"cable_length": "30"}}
    result = apply(host, settings=settings)
    port = result["snapshot"]["ports"][0]
    assert (port["cm"]["tos"], port["nic"]["cable_length"], result["persist_plan"]) == (98, 30, [])
    assert not succeed(host.system(), "roce_persist", {**ARGS, "settings": settings})["changed"]
    assert host.state()["files"] == {}


def test_firmware_waits_for_a_reboot(host):
    settings = {"firmware": {"CNP_DSCP_P1": 40}}
    assert apply(host, settings=settings)["reboot_required"]
    host.reboot()
    assert not apply(host, settings=settings)["reboot_required"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"profile": {"tos": 26}}, "marks DSCP 6"),
        ({"settings": {"presist": False}}, "did you mean persist?"),
        ({"settings": {"cm": {"dscp": 106}}}, "roce_host_settings.cm.dscp: 106 is a ToS"),
        ({"settings": {"app_env": "perhaps"}}, "roce_host_settings.app_env"),
        ({"settings": {"qos": {"cable_length": 1000}}}, "1000"),
        ({"expected_ports": 8}, "expected 8"),
        ({"allow_disruption": False}, "allow_disruption"),
    ],
)
def test_refusals_come_before_any_write(host, args, message):
    assert message in refused(host, **args)["msg"]
    assert host.writes() == []


def test_a_host_without_systemd_is_refused_before_the_window_writes(host):
    host.remove_tools("systemctl")
    assert "persist: false" in refused(host)["msg"]


def test_live_queue_pairs_need_their_own_consent(host):
    with host.edit() as model:
        model["rdma"]["mlx5_1"]["queue_pairs"] = [{"type": "RC", "state": "RTS", "pid": 77, "comm": "python"}]
    assert "python, pid 77" in refused(host)["msg"]
    assert apply(host, settings={"allow_active_qps": True})["changed"]


def test_a_failure_on_the_last_write_restores_the_first(host):
    host.refuse("/etc/ucx/ucx.conf")
    assert refused(host)["outcome"] == "restored"


@pytest.fixture
def doroce_host(host):
    host.put("/etc/rc.d/rc.local", HOOK, 0o755)
    host.file("/etc/rc.local").symlink_to("rc.d/rc.local")
    host.put("/etc/nccl.conf", NCCL)
    host.reboot()
    return host


def test_doroce_is_only_warned_about_unless_adopted(doroce_host):
    assert "adopt_doroce" in apply(doroce_host)["warnings"][0]
    assert doroce_host.file("/etc/rc.local").read_text() == HOOK
    assert doroce_host.file("/etc/nccl.conf").read_text() == NCCL


def test_adoption_retires_doroce_keeps_its_options_and_rolls_back(doroce_host):
    host, before = doroce_host, doroce_host.state()
    args = {"settings": {"adopt_doroce": True}, "change_id": "CHG1"}
    found = apply(host, check=True, **args)
    result = apply(host, **args)
    succeed(host.system(), "roce_persist", {**ARGS, **args})
    retired = {"hooks": [], "gid_pin": None}
    assert result["snapshot"]["doroce"] == planned_snapshot(found["snapshot"], found["plan"])["doroce"] == retired
    assert host.file("/etc/nccl.conf").read_text() == NCCL.replace("NCCL_IB_GID_INDEX=3\n", "")
    assert "then\n: # retired by rdmaops:   /usr/bin/doRoCE.sh" in host.file("/etc/rc.local").read_text()
    assert "hunter2" not in str(result) + host.file("/var/lib/rdmaops/changes/CHG1.journal").read_text()
    succeed(host.system(), "roce_rollback", {"change_id": "CHG1"})
    after = host.state()
    for link in ("eth1", "eth2"):
        # The irreversible part: trust had been set behind the driver, whose table now lists the hardware's map.
        assert after["netdevs"][link]["hw"].pop("app") in ([], [[dscp, dscp // 8] for dscp in range(64)])
        assert before["netdevs"][link]["hw"].pop("app") == []
    assert after == before

    apply(host, settings=args["settings"])
    succeed(host.system(), "roce_persist", {**ARGS, "settings": args["settings"]})
    host.reboot()
    later = apply(host, check=True, settings=args["settings"])
    assert (later["plan"], later["persist_plan"]) == ([], [])
    assert later["snapshot"]["ports"][0]["nic"]["roce_accl"] == found["snapshot"]["ports"][0]["nic"]["roce_accl"]


def test_a_hook_that_does_more_is_not_edited(host):
    host.put("/etc/rc.local", "#!/bin/sh\nifup eth1 && doRoCE.sh\n")
    assert "line 2 of /etc/rc.local" in refused(host, settings={"adopt_doroce": True})["msg"]


@pytest.mark.parametrize(
    ("options", "profile", "lost"),
    [("-m 9000 -l", {}, ["give mtu: 9000"]), ("-m 9000", {"mtu": 9000}, []), ("-c", {}, ["RTTCC"])],
)
def test_adoption_names_what_the_hook_set_and_the_profile_does_not(host, options, profile, lost):
    host.put("/etc/rc.local", f"#!/bin/sh\n/usr/bin/doRoCE.sh {options} --yes >/dev/null\n")
    warnings = apply(host, check=True, profile=profile, settings={"adopt_doroce": True})["warnings"]
    assert len(warnings) == len(lost) and all(words in text for words, text in zip(lost, warnings))
