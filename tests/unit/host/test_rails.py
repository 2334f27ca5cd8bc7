"""A host that is changed one rail at a time."""

import pytest

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.run import audit, planned_nodes
from lab.sim import models
from lab.sim.host import SimHost
from tests.support.modules import succeed
from tests.support.snapshots import CONSENT, node_file


def plan(host, *devices, **args):
    return succeed(host.system(), "roce_host_profile", {"devices": devices, **args}, check=True)


def change(host, *devices, **args):
    """What the window does, with its rule that the plan is what is written and that nothing is left to write."""
    planned = plan(host, *devices, **args)["persist_plan"]
    options = {"devices": devices, **CONSENT, **args}
    succeed(host.system(), "roce_host_profile", options)
    result = succeed(host.system(), "roce_persist", {**options, "keep_other_ports": True})
    assert result["plan"] == planned and plan(host, *devices, **args)["persist_plan"] == []
    if "change_id" in args:
        succeed(host.system(), "roce_change", {"change_id": args["change_id"], "state": "confirmed"})
    return result


def tos(host):
    return [device["ports"]["1"]["cm_tos"] for device in host.model["rdma"].values()]


def targets(result):
    return {row["target"] for row in result["persisted"]}


def boot_findings(nodes):
    return [item["target"] for item in audit(nodes)["findings"] if item["rule"] == "host-boot-differs"]


@pytest.mark.parametrize("driver", models.DRIVERS)
def test_both_rails_return_after_a_reboot(tmp_path, driver):
    host = SimHost.create(tmp_path, driver=driver, nics=2)
    change(host, "eth1")
    change(host, "eth2")
    assert not any(change(host, *devices)["changed"] for devices in (["eth1"], ["eth2"]))
    host.reboot()
    assert tos(host) == [106, 106] and plan(host, "all")["plan"] == []
    assert boot_findings({host.name: node_file(host)}) == []


def test_undoing_the_second_rail_leaves_the_first(host):
    change(host, "mlx5_0")
    first = host.state()
    change(host, "mlx5_1", change_id="SECOND")
    succeed(host.system(), "roce_rollback", {"change_id": "SECOND", "allow_disruption": True})
    assert host.state() == first
    host.reboot()
    assert tos(host) == [106, 0] and plan(host, "mlx5_0")["plan"] == []
    assert host.file("/etc/nccl.conf").read_text() == "NCCL_IB_TC=106\n"
    assert host.file("/etc/ucx/ucx.conf").read_text() == "UCX_IB_TRAFFIC_CLASS=106\n"


def test_a_chosen_port_loses_what_its_profile_no_longer_states(host):
    change(host, "all", profile={"mtu": 9000})
    rows = change(host, "mlx5_1", profile={"dscp": 24})["persisted"]
    assert [row["target"] for row in rows if row["setting"].endswith("mtu")] == ["eth1"]
    host.reboot()
    assert tos(host) == [106, 98]


def test_roce_persist_alone_replaces_the_intent(host):
    change(host, "all")
    assert targets(succeed(host.system(), "roce_persist", {"devices": ["mlx5_1"]})) == {"mlx5_1/1", "eth2"}


def test_a_renumbered_device_keeps_its_own_values(host):
    change(host, "mlx5_0", profile={"dscp": 24})
    with host.edit() as model:
        model["rdma"] = {"mlx5_0": model["rdma"]["mlx5_1"], "mlx5_1": model["rdma"]["mlx5_0"]}
    change(host, "mlx5_0")
    host.reboot()
    assert tos(host) == [106, 98]


def test_a_missing_device_is_kept_until_the_whole_host_is_chosen(host):
    change(host, "all")
    with host.edit() as model:
        del model["rdma"]["mlx5_1"], model["netdevs"]["eth2"]
    result = change(host, "mlx5_0")
    assert "eth2" in targets(result) and "mlx5_1 is missing" in result["warnings"][0]
    assert targets(change(host, "all")) == {"mlx5_0/1", "eth1"}


def test_a_damaged_intent_is_replaced_with_a_warning(host):
    change(host, "all")
    host.put("/etc/rdmaops/intent.json", "{")
    assert "only the chosen ports are persisted" in change(host, "mlx5_0")["warnings"][0]


def test_a_plan_for_one_rail_does_not_hide_the_drift_of_another(host):
    change(host, "mlx5_0")
    with host.edit() as model:
        model["rdma"]["mlx5_0"]["ports"]["1"]["cm_tos"] = 96
    planned = plan(host, "mlx5_1")
    before = {**node_file(host), "plan": planned["plan"], "persist_plan": planned["persist_plan"]}
    change(host, "mlx5_1")
    assert boot_findings(planned_nodes({host.name: before})) == ["mlx5_0/1"]
    assert boot_findings({host.name: node_file(host)}) == ["mlx5_0/1"]
