"""Each host module's examples work as printed, one after another, on a factory-fresh host."""

import pytest

from lab.sim.host import SimHost
from tests.support.examples import examples_of
from tests.support.modules import succeed

READERS = ("roce_gid_facts", "roce_facts")
WRITERS = (
    *("cma_roce_mode", "cma_roce_tos", "roce_app_env", "roce_host_profile", "roce_persist"),
    *("nic_qos", "nic_ecn", "nic_firmware", "roce_enable", "roce_traffic_class"),
)


@pytest.mark.parametrize("name", READERS + WRITERS)
def test_examples(tmp_path, name):
    host = SimHost.create(tmp_path, driver="mlx5_ofed")
    system, examples = host.system(), examples_of(name)
    assert examples
    if name == "roce_persist":
        succeed(system, "roce_host_profile", {"devices": "all", "allow_disruption": True, "allow_irreversible": True})
    for args in examples:
        if args.get("profile") == "{{ roce_profile }}":
            args["profile"] = {}
        succeed(system, name, args)
        assert not succeed(system, name, args)["changed"]
