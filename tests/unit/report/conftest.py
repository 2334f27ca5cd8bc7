import copy

import pytest

from lab.sim.fabric import Fabric
from tests.support.snapshots import configure, node_files


@pytest.fixture(scope="session")
def _states(tmp_path_factory):
    fabric = Fabric.create(tmp_path_factory.mktemp("report") / "fabric", hosts=4, leaves=2, spines=1)
    before = node_files(fabric, plan=True)
    for node in (*fabric.switches, *fabric.hosts):
        configure(node)
    return before, node_files(fabric)


@pytest.fixture
def factory(_states):
    """Four hosts, two leaves and a spine, before any change."""
    return copy.deepcopy(_states[0])


@pytest.fixture
def healthy(_states):
    return copy.deepcopy(_states[1])
