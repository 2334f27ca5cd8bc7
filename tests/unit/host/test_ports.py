import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._errors import FabricError
from ansible_collections.rdmaops.fabric.plugins.module_utils._host.ports import list_ports, select_ports
from lab.sim import models
from lab.sim.host import SimHost


def chosen(host, *args, **options):
    return [port.target for port in select_ports(host.system(), *args, **options)]


@pytest.mark.parametrize(
    ("devices", "subnets", "targets"),
    [
        (["all"], None, ["mlx5_2/1", "mlx5_3/1", "mlx5_bond_0/1"]),
        (["mlx5_*"], None, ["mlx5_2/1", "mlx5_3/1", "mlx5_bond_0/1"]),
        (["bond0.7"], None, ["mlx5_bond_0/1"]),
        (["eth2", "bond0"], None, ["mlx5_bond_0/1"]),
        ("\ufeffmlx5_2:1, eth4\r\n", None, ["mlx5_2/1", "mlx5_3/1"]),
        (["bnxt_re*", "mlx5_2"], None, ["mlx5_2/1"]),
        (None, ["198.51.100.0/24", "2001:db8::/32"], ["mlx5_bond_0/1"]),
        (["all"], ["192.0.2.32/28"], ["mlx5_2/1"]),
    ],
)
def test_selection(crowded_host, devices, subnets, targets):
    assert chosen(crowded_host, devices, subnets=subnets) == targets


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"devices": ["mlx5_2", "mlx5_9"]}, "no RDMA device or RDMA netdev 'mlx5_9'; choose among mlx5_2 (eth3)"),
        ({"devices": ["eth0"]}, "'eth0'"),
        ({"devices": ["../mlx5_2"]}, "'../mlx5_2'"),
        ({"devices": ["mlx5_2", "mlx5_4"]}, "link layer InfiniBand"),
        ({"devices": ["mlx5_[4]"]}, "link layer InfiniBand"),
        ({"devices": ["irdma*"]}, "no RoCE port matches irdma*"),
        ({"devices": ["all"], "port": 2}, "is not port 2"),
        ({"devices": ["all"], "port": "first"}, "not a whole number"),
        ({"devices": ["eth3"], "subnets": "198.51.100.0/24"}, "has no address in 198.51.100.0/24"),
        ({"devices": None, "subnets": "203.0.113.0/24"}, "no RoCE port matches 203.0.113.0/24"),
        ({"devices": []}, "give devices"),
        ({"devices": ["all"], "expected": "8"}, "expected 8 RoCE ports but found 3"),
    ],
)
def test_refused_selection(crowded_host, options, message):
    with pytest.raises(FabricError) as refusal:
        chosen(crowded_host, **options)
    assert message in str(refusal.value)


def test_hardware_lag_has_both_members_and_a_vf_is_marked(crowded_host):
    ports = {port.device: port.as_dict() for port in list_ports(crowded_host.system())}
    bond = ports["mlx5_bond_0"]
    assert (bond["netdev"], bond["physical"], bond["uppers"]) == ("bond0", ["eth1", "eth2"], ["bond0", "bond0.7"])
    assert [name for name, port in ports.items() if port["vf"]] == ["mlx5_3"]


def test_bond_members_with_devices_of_their_own_stay_apart(host):
    with host.edit() as model:
        model["netdevs"]["bond0"] = models.netdev(kind="bond", lowers=["eth1", "eth2", "eth0"])
    assert [port.as_dict()["physical"] for port in select_ports(host.system(), ["bond0"])] == [["eth1"], ["eth2"]]


def test_two_ports_of_one_function_and_a_representor(tmp_path):
    model = models.host(nics=2)
    pci = model["netdevs"]["eth1"]["pci"]
    model["netdevs"]["eth2"].update(pci=pci, dev_port=1)
    model["netdevs"]["aux0"] = models.netdev(driver="mlx5_core", pci=pci, phys_port_name="pf0vf0")
    model["rdma"] = {"rocep3s0": models.rdma_device(pci, models.rdma_port("eth1"), models.rdma_port("eth2"))}
    host = SimHost.create(tmp_path, model)
    assert [port.netdev for port in list_ports(host.system())] == ["eth1", "eth2"]
    assert chosen(host, ["rocep3s0"], port="2") == ["rocep3s0/2"]


def test_devices_are_in_natural_order(tmp_path):
    assert chosen(SimHost.create(tmp_path, nics=11), "all")[-2:] == ["mlx5_9/1", "mlx5_10/1"]


@pytest.mark.parametrize(("driver", "enabling"), [("i40e", ["irdma0/1"]), ("ice", ["irdma0/1", "irdma1/1"])])
def test_an_iwarp_port_is_chosen_only_to_be_switched_to_roce(tmp_path, driver, enabling):
    model = models.host(nics=2, driver="ice")
    model["netdevs"]["eth2"]["driver"] = driver
    host = SimHost.create(tmp_path, model)
    with host.edit() as model:
        model["rdma"]["irdma1"]["iwarp"] = True
    assert (chosen(host, "all"), chosen(host, "all", enabling=True)) == (["irdma0/1"], enabling)
    with pytest.raises(FabricError, match="irdma1/1 runs iWARP"):
        chosen(host, "eth2")


def test_the_ports_of_vf_representors_are_not_listed(host):
    with host.edit() as model:
        ports = model["rdma"]["mlx5_0"]["ports"]
        ports.update({"2": models.rdma_port(None, gid_table_size=0), "3": models.rdma_port(None)})
    assert chosen(host, "mlx5_0 mlx5_1") == ["mlx5_0/1", "mlx5_0/3", "mlx5_1/1"]


@pytest.mark.parametrize(
    ("link", "vf"),
    [
        ({"pci_id": "0x101e"}, True),
        ({"driver": "iavf"}, True),
        ({"driver": "mlx5_core.sf"}, True),
        ({"pci_id": "0x101d"}, False),
    ],
)
def test_a_vf_whose_physical_function_is_out_of_sight(host, link, vf):
    with host.edit() as model:
        model["netdevs"]["eth1"].update(link)
    assert [(port.vf, port.nics[0].vf) for port in list_ports(host.system())] == [(vf, vf), (False, False)]
