"""The window and the roce_host role keep what another rail has persisted."""

import pytest

from lab.sim.fabric import Fabric
from tests.playbooks.windows import play, window

ROLE = "- {hosts: roce_hosts, gather_facts: false, roles: [rdmaops.fabric.roce_host]}\n"


def tos_after_reboot(host):
    host.reboot()
    return [device["ports"]["1"]["cm_tos"] for device in host.model["rdma"].values()]


@pytest.mark.slow
def test_one_rail_per_run(tmp_path):
    fabric = Fabric.create(tmp_path / "fabric", hosts=1, nics=3, fault=False)
    host, role = fabric.host("host1"), tmp_path / "role.yml"
    role.write_text(ROLE)
    window(fabric, roce_change_id="FIRST", roce_devices=["mlx5_0"])
    window(fabric, roce_change_id="SECOND", roce_devices=["mlx5_1"])
    assert tos_after_reboot(host) == [106, 106, 0]
    play(fabric, "rollback", roce_change_id="SECOND", roce_allow_disruption=True)
    assert tos_after_reboot(host) == [106, 0, 0]
    play(fabric, role, roce_devices=["mlx5_2"], roce_allow_disruption=True, roce_allow_irreversible=True)
    assert tos_after_reboot(host) == [106, 0, 106]
