from lab.kernel.lab import open_window
from lab.sim.fabric import Fabric
from tests.support.bundles import replay


def test_qualify_fails_for_the_host_that_ignores_a_write_and_puts_everything_back(tmp_path):
    fabric = Fabric.create(tmp_path, driver="unknown")
    fabric.host("host2").ignore("prio-pfc")
    before = fabric.state()

    run = fabric.playbook("qualify", **open_window())

    assert run.returncode == 2 and "Qualification FAILED on host2: nic.flow_control on eth1 (PFC)" in run.stdout
    assert [line.split()[0] for line in run.stdout.splitlines() if "failed=1" in line] == ["host2"], run.stdout
    assert fabric.state() == before
    assert replay(next(tmp_path.glob("evidence/qualify-*/bundle.json"))) == 12
