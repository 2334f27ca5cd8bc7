import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._switch.registry import SYSTEMS
from tests.unit.nvue.conftest import build  # noqa: F401
from tests.unit.sonic.conftest import SonicBench, make_switch, redis  # noqa: F401


class NvueBench:
    """What the contract needs of a system's simulator. The switch starts without RoCE, and with one small MTU."""

    def __init__(self, request, transport):
        self._rig = request.getfixturevalue("build")(transport, config={"interface": {"swp1": {"link": {"mtu": 1500}}}})
        self.run, self.configuration, self.wait = self._rig.run, self._rig.live, self._rig.system.sleep

    def fail_halfway(self):
        self._rig.switch.inject("step_fails")


# By system: its bench and its transports. A system without one stops the collection of these tests.
BENCHES = {"nvue": (NvueBench, ("cli", "rest")), "sonic": (SonicBench, ("local",))}


@pytest.fixture(params=[(name, transport) for name in SYSTEMS for transport in BENCHES[name][1]], ids="-".join)
def bench(request):
    name, transport = request.param
    made = BENCHES[name][0](request, transport)
    made.name, made.system = name, SYSTEMS[name]
    return made
