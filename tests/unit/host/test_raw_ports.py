"""mlx5 ports without a GID table, which RDMA-CM never adopts: in switchdev mode, or with RoCE off."""

import pytest

from lab.sim import models
from lab.sim.fabric import Fabric
from tests.support.modules import fail, succeed
from tests.support.window import controller_of
from tests.unit.host.test_persist import ARGS, drift, failures, provision, tos

ENABLING = {"settings": {"roce_enable": True}}


def to_switchdev(host):
    """eth1 becomes an uplink, and hands its address to a VF."""
    with host.edit() as model:
        uplink = model["netdevs"]["eth1"]
        vf = models.netdev(driver="mlx5_core", pci="0000:10:00.2", vf=True, addresses=uplink["addresses"])
        uplink.update(addresses=[], phys_port_name="p0")
        model["netdevs"]["eth1v0"] = vf
        model["rdma"]["mlx5_9"] = models.rdma_device(vf["pci"], models.rdma_port("eth1v0"))
        model["rdma"]["mlx5_0"]["ports"] = {
            "1": models.rdma_port("eth1", gid_table_size=0),
            "2": models.rdma_port(None, gid_table_size=0),
        }


def turn_roce_off(host):
    succeed(host.system(), "roce_enable", {"devices": "eth1", "enabled": False, "allow_disruption": True})


def pfc(host, netdev):
    return host.model["netdevs"][netdev]["hw"]["pfc"]


def test_a_switchdev_uplink_gets_pfc_and_its_vf_the_defaults(host):
    to_switchdev(host)
    skipped = [item for item in provision(host)[0]["not_applied"] if item["setting"].startswith("cm.")]
    assert [(item["setting"], item["target"]) for item in skipped] == [("cm.mode", "mlx5_0/1"), ("cm.tos", "mlx5_0/1")]
    assert "switchdev" in skipped[0]["reason"]
    host.reboot()
    assert (pfc(host, "eth1"), tos(host), failures(host), drift(host)) == ([3], [0, 106, 106], {}, [])


def test_choosing_only_the_vf_names_its_uplink(host):
    to_switchdev(host)
    warnings = succeed(host.system(), "roce_host_profile", {**ARGS, "devices": "eth1v0"}, check=True)["warnings"]
    assert any("eth1 is not among the chosen ports" in text for text in warnings)


@pytest.mark.parametrize(("module", "value"), [("cma_roce_tos", {"tos": 106}), ("cma_roce_mode", {"mode": 1})])
def test_the_single_writers_pass_over_such_a_port_unless_it_is_named(host, module, value):
    to_switchdev(host)
    assert "mlx5_0/1 has no GID table" in fail(host.system(), module, {"devices": "eth1 eth2", **value})["msg"]
    plan = succeed(host.system(), module, {"devices": "all", **value})["plan"]
    assert [step["target"] for step in plan] == ["mlx5_1/1", "mlx5_9/1"]


def test_the_second_uplink_of_a_multiport_eswitch_is_a_port(host):
    to_switchdev(host)
    with host.edit() as model:
        del model["rdma"]["mlx5_1"]
        model["netdevs"]["eth2"]["phys_port_name"] = "p1"
        model["netdevs"]["rep0"] = models.netdev(driver="mlx5_core", pci="0000:11:00.0", phys_port_name="pf1vf0")
        for number, netdev in (("3", "eth2"), ("4", "rep0")):
            model["rdma"]["mlx5_0"]["ports"][number] = models.rdma_port(netdev, gid_table_size=0)
    succeed(host.system(), "nic_qos", {"devices": "eth2", "pfc": [5], "allow_disruption": True})
    assert (pfc(host, "eth1"), pfc(host, "eth2")) == ([], [5])
    ports = provision(host)[0]["ports"]
    assert [port["netdev"] for port in ports] == ["eth1", "eth2", "eth1v0"]
    host.reboot()
    assert (3 in pfc(host, "eth2"), failures(host), drift(host)) == (True, {}, [])


@pytest.mark.parametrize("ending", ["rollback", "failure"])
def test_turning_roce_on_sets_the_defaults_afterwards_and_can_be_undone(host, ending):
    turn_roce_off(host)
    before, args = host.state(), {**ARGS, **ENABLING, "change_id": "CHG1"}
    planned = {(step["setting"], step["target"]): step for step in drift(host, **ENABLING)}
    assert [planned["cm.tos", "mlx5_0/1"][side] for side in ("before", "after")] == [None, 106]
    if ending == "failure":
        host.refuse("mlx5_1/ports/1/default_roce_tos")
        assert fail(host.system(), "roce_host_profile", args)["outcome"] == "restored"
    else:
        succeed(host.system(), "roce_host_profile", args)
        assert (tos(host), drift(host, **ENABLING)) == ([106, 106], [])
        succeed(host.system(), "roce_rollback", {"change_id": "CHG1"})
    assert host.state() == before


@pytest.mark.parametrize("profile", [{"cnp_priority": 7}, {"cnp_dscp": 40}])
def test_cnp_marks_that_cannot_be_planned_with_roce_off_stop_it_before_any_write(host, profile):
    turn_roce_off(host)
    host.clear_writes()
    message = fail(host.system(), "roce_host_profile", {**ARGS, **ENABLING, "profile": profile})["msg"]
    assert "run the roce_enable module first" in message and host.writes() == []


@pytest.mark.parametrize(("prepare", "settings"), [(to_switchdev, {}), (turn_roce_off, ENABLING["settings"])])
def test_a_window_confirms_and_rolls_back(tmp_path, prepare, settings):
    fabric = Fabric.create(tmp_path)
    prepare(fabric.host("host1"))
    site = controller_of(fabric)
    played = site.play("change_window", roce_host_settings=settings)
    assert played.outcome == "confirmed", played.text
    assert tos(fabric.host("host1"))[-1] == 106
    assert site.play("rollback").outcome == "rolled_back"
