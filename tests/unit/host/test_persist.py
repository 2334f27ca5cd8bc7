import subprocess
import sys

import pytest

from lab.sim import models
from lab.sim.host import SimHost
from tests.support.modules import fail, succeed

ARGS = {"devices": ["all"], "profile": {"mtu": 9000}, "allow_disruption": True, "allow_irreversible": True}
COMMAND = "/usr/local/sbin/rdmaops"


def provision(host, **args):
    return [succeed(host.system(), name, {**ARGS, **args}) for name in ("roce_host_profile", "roce_persist")]


def drift(host, **args):
    return succeed(host.system(), "roce_host_profile", {**ARGS, **args}, check=True)["plan"]


def tos(host):
    return [device["ports"]["1"]["cm_tos"] for device in host.model["rdma"].values()]


def failures(host):
    return {name: unit["output"] for name, unit in host.model["units"].items() if unit["rc"]}


@pytest.mark.parametrize("driver", models.DRIVERS)
def test_the_profile_returns_after_a_reboot_and_a_driver_reload(tmp_path, driver):
    host = SimHost.create(tmp_path, driver=driver, nics=2)
    provision(host)
    host.clear_writes()
    assert [result["changed"] for result in provision(host)] == [False, False] and host.writes() == []
    host.remove_rdma_cm(installed=True)
    for event in (host.reboot, host.recreate_device, host.recreate_device):
        event()
        assert (failures(host), drift(host)) == ({}, [])


def test_values_that_were_already_right_are_persisted(host):
    with host.edit() as model:
        model["netdevs"]["eth1"]["mtu"] = 9000
        model["rdma"]["mlx5_0"]["ports"]["1"]["cm_tos"] = 106
    provision(host)
    host.reboot()
    assert (tos(host), host.model["netdevs"]["eth1"]["mtu"]) == ([106, 106], 9000)


def test_only_what_runs_is_persisted(host):
    assert succeed(host.system(), "roce_persist", ARGS, check=True)["changed"]
    assert "roce_host_profile first" in fail(host.system(), "roce_persist", ARGS)["msg"]
    assert "no confirmed change" in fail(host.system(), "roce_persist")["msg"]
    assert host.writes() == []


def test_without_a_profile_the_confirmed_changes_are_persisted(host):
    system = host.system()
    succeed(system, "cma_roce_tos", {"devices": "mlx5_0", "tos": 96})
    succeed(system, "cma_roce_tos", {"devices": "mlx5_0", "tos": 104})
    undone = succeed(system, "cma_roce_tos", {"devices": "mlx5_1", "tos": 200})
    succeed(system, "roce_rollback", {"change_id": undone["change_id"]})
    succeed(system, "roce_app_env", {"tos": 104})
    assert succeed(system, "roce_persist")["persisted"] == [{"setting": "cm.tos", "target": "mlx5_0/1", "value": 104}]
    host.reboot()
    assert tos(host) == [104, 0]


def test_rollback_restores_the_earlier_boot_state(host):
    factory = host.state()
    provision(host, change_id="FIRST")
    succeed(host.system(), "roce_change", {"change_id": "FIRST", "state": "confirmed"})
    provision(host, change_id="SECOND", profile={"dscp": 24})
    succeed(host.system(), "roce_rollback", {"change_id": "SECOND"})
    host.reboot()
    assert drift(host) == []
    succeed(host.system(), "roce_rollback", {"change_id": "FIRST", "allow_disruption": True})
    assert host.state() == factory and not host.file(COMMAND).exists()


def test_an_open_change_outranks_the_intent_until_its_timer_undoes_it(host):
    provision(host)
    succeed(host.system(), "cma_roce_tos", {"devices": "all", "tos": 96, "change_id": "CHG1", "confirm_timeout": 600})
    host.recreate_device()
    assert tos(host) == [96, 96]
    host.advance(600)
    assert tos(host) == [106, 106]


def test_an_unconfirmed_intent_does_not_survive_a_power_cut(host):
    provision(host)
    provision(host, profile={"dscp": 24}, change_id="CHG1", confirm_timeout=600)
    host.reboot()
    assert (failures(host), drift(host)) == ({}, [])


def test_a_refused_value_fails_the_unit_and_spares_the_rest(host):
    provision(host)
    host.refuse("mlx5_0/ports/1/default_roce_tos")
    host.reboot()
    assert set(failures(host)) == {"rdmaops-apply@mlx5_0.service", "rdmaops-apply.service"}
    assert "cm.tos on mlx5_0/1" in failures(host)["rdmaops-apply.service"]
    assert [step["target"] for step in drift(host)] == ["mlx5_0/1"]
    persisted = succeed(host.system(), "roce_facts")["ansible_facts"]["roce_snapshot"]["persisted"]
    assert [(row["value"], row["running"]) for row in persisted["values"] if not row["same"]] == [(106, 0)]
    assert set(persisted["failed_units"]) == set(failures(host))


def test_a_renumbered_device_is_followed_and_a_stranger_is_not_touched(tmp_path):
    host = SimHost.create(tmp_path, nics=3)
    provision(host, devices=["eth1", "eth2"])
    with host.edit() as model:
        del model["netdevs"]["eth1"]
        model["rdma"] = {"mlx5_0": model["rdma"]["mlx5_1"], "mlx5_1": model["rdma"]["mlx5_2"]}
    host.reboot()
    assert tos(host) == [106, 0]
    assert list(failures(host)) == ["rdmaops-apply.service"]
    assert "eth1 did not appear" in failures(host)["rdmaops-apply.service"]


def test_a_device_that_udev_renamed_after_asking_for_the_unit(host):
    provision(host)
    with host.edit() as model:
        model["rdma"]["mlx5_1"]["ports"]["1"]["cm_tos"] = 0
    assert host.rdmaops("apply", "mlx5_0")[0] == 0 and tos(host) == [106, 0]
    assert host.rdmaops("apply", "rocep3s0")[0] == 0 and tos(host) == [106, 106]


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1, "values": [3]}', '{"format": 2, "values": []}'])
def test_a_damaged_intent_fails_clearly_and_can_be_replaced(host, text):
    provision(host)
    host.put("/etc/rdmaops/intent.json", text)
    rc, output = host.rdmaops("apply")
    assert rc == 1 and "/etc/rdmaops/intent.json" in output
    provision(host)
    assert host.rdmaops("apply")[0] == 0


def test_absent_removes_every_trace_and_can_be_undone(host):
    succeed(host.system(), "roce_host_profile", ARGS)
    bare = host.state()
    succeed(host.system(), "roce_persist", ARGS)
    installed = host.state()
    removal = succeed(host.system(), "roce_persist", {"state": "absent"})
    assert host.state() == bare and not host.file(COMMAND).exists() and not host.file("/etc/rdmaops").exists()
    assert not succeed(host.system(), "roce_persist", {"state": "absent"})["changed"]
    succeed(host.system(), "roce_rollback", {"records": removal["rollback"]})
    assert host.state() == installed and host.file(COMMAND).exists()


def test_absent_spares_the_command_that_a_timer_needs(host):
    provision(host)
    installed = host.state()
    result = succeed(host.system(), "roce_persist", {"state": "absent", "change_id": "CHG1", "confirm_timeout": 60})
    assert "timer" in result["warnings"][0]
    host.advance(61)
    assert host.state() == installed


def test_the_installed_command_carries_what_apply_imports(host):
    provision(host)
    program = "import sys; sys.path[:0] = sys.argv[1:]; import rdmaops._console.boot, rdmaops._host.nic.settings"
    subprocess.run([sys.executable, "-I", "-S", "-c", program, host.file(COMMAND)], check=True)


def test_a_nic_that_took_a_fabric_netdevs_name_is_left_alone(tmp_path):
    host = SimHost.create(tmp_path, nics=2)
    provision(host, devices=["eth1"])
    with host.edit() as model:
        links = model["netdevs"]
        links["eth1"], links["eth2"] = links["eth2"], links["eth1"]
        for device, netdev in (("mlx5_0", "eth2"), ("mlx5_1", "eth1")):
            model["rdma"][device]["ports"]["1"]["netdev"] = netdev
    host.clear_writes()
    host.reboot()
    assert not [line for line in host.writes() if "eth1" in line] and tos(host) == [106, 0]
    assert "eth1 is now another NIC than 0000:10:00.0" in failures(host)["rdmaops-apply.service"]


def test_a_tool_that_fails_does_not_drop_pfc_from_the_intent(host):
    provision(host)
    installed = host.state()
    host.refuse("dcb -j")
    assert "the profile depends on" in fail(host.system(), "roce_persist", ARGS)["msg"]
    assert host.state() == installed


def test_only_the_boot_unit_pulls_in_the_network(host):
    provision(host)
    for unit, pulled in (("rdmaops-apply.service", True), ("rdmaops-apply@.service", False)):
        lines = host.file(f"/etc/systemd/system/{unit}").read_text().splitlines()
        assert any(line.startswith("Wants=") and "network-online.target" in line for line in lines) == pulled
