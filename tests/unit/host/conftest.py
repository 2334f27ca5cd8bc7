import pytest

from lab.sim import models
from lab.sim.host import SimHost


@pytest.fixture
def host(tmp_path):
    """mlx5_0 on eth1 (192.0.2.10/28) and mlx5_1 on eth2 (192.0.2.26/28)."""
    return SimHost.create(tmp_path / "host", nics=2)


@pytest.fixture
def crowded_host(tmp_path):
    """Hardware LAG under a VLAN, a storage NIC outside the fabric, a VF and an InfiniBand port."""
    model = models.host(nics=5)
    netdevs, devices = model["netdevs"], model["rdma"]
    for member in ("eth1", "eth2"):
        netdevs[member]["addresses"] = []
    netdevs["bond0"] = models.netdev(kind="bond", lowers=["eth1", "eth2"])
    netdevs["bond0.7"] = models.netdev(kind="vlan", vlan_id=7, lowers=["bond0"], addresses=["198.51.100.7/24"])
    devices["mlx5_bond_0"] = devices.pop("mlx5_0")
    del devices["mlx5_1"]
    netdevs["eth4"]["vf"] = True
    devices["mlx5_4"]["ports"]["1"]["link_layer"] = "InfiniBand"
    return SimHost.create(tmp_path / "crowded", model)
