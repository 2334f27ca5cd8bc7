"""The lab itself: what the other tests take for granted."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from lab.kernel.guests import Guests
from lab.kernel.support import CHECKOUT, cache_dir, wait_until
from lab.kernel.turns import my_turn


def pfc_priorities(lab):
    enabled = json.loads(lab.ssh("host1", "dcb -j pfc show dev eth1"))["prio_pfc"]
    return [priority for priority, on in enumerate(enabled) if on]


def test_the_nic_has_both_roce_versions_and_stores_refuses_or_ignores_dcb(lab):
    types = lab.ssh("host1", "cat /sys/class/infiniband/rxe0/ports/1/gid_attrs/types/[0-3]")
    assert types.splitlines() == ["IB/RoCE v1", "RoCE v2"] * 2
    assert lab.cm("host1") == (1, 0)
    lab.recreate_device("host1")
    assert lab.cm("host1") == (2, 0)

    lab.ssh("host1", "dcb pfc set dev eth1 prio-pfc 3:on")
    lab.set_nic_fault("host1", ignore="pfc")
    lab.ssh("host1", "dcb pfc set dev eth1 prio-pfc 4:on")
    lab.set_nic_fault("host1", refuse="all")
    lab.run("host1", "dcb pfc set dev eth1 prio-pfc 5:on")  # iproute2 6.1 hides the driver's refusal of this one.
    assert "Invalid argument" in lab.run("host1", "dcb app add dev eth1 dscp-prio 26:3").stderr
    assert pfc_priorities(lab) == [3]
    assert lab.nic_writes("host1") == 4

    neighbours = lab.ssh("leaf1", "lldpctl -f keyvalue")
    assert "lldp.swp1.chassis.name=host1" in neighbours
    assert "lldp.swp2.chassis.name=host2" in neighbours


@pytest.mark.slow
def test_a_host_regains_its_device_and_cable_after_a_reboot(lab):
    lab.reboot("host1")
    assert lab.cm("host1") == (2, 0)
    assert lab.perftest("-R").passed


@pytest.fixture
def command(monkeypatch):
    """`python -m lab.kernel` for a lab that is not the user's."""
    base = [sys.executable, "-m", "lab.kernel", "--name", f"test{os.getpid()}"]
    with my_turn(), tempfile.TemporaryDirectory() as scratch:
        monkeypatch.setenv("TMPDIR", scratch)
        yield base
        subprocess.run([*base, "down"], cwd=CHECKOUT, check=True)


@pytest.mark.slow
def test_up_keeps_a_running_lab_reset_renews_it_and_down_ends_it(command):
    def run(*arguments):
        return subprocess.run([*command, *arguments], cwd=CHECKOUT, capture_output=True, text=True)

    link = cache_dir() / f"up-{command[-1]}"
    assert str(link / "inventory.yml") in run("up").stdout
    assert run("ssh", "host2", "touch /root/mine").returncode == 0
    assert "already up" in run("up").stdout
    assert run("ssh", "host2", "test -e /root/mine").returncode == 0
    assert run("reset").returncode == 0
    assert run("ssh", "host2", "test -e /root/mine").returncode == 1

    pids = [guest.pid() for guest in Guests(link.resolve()).guests.values()]
    assert all(map(alive, pids))
    assert run("down").returncode == 0
    assert not any(map(alive, pids))
    assert "make lab-up" in run("ssh", "host2").stderr


def alive(pid):
    try:
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    except OSError:
        return False


@pytest.mark.slow
@pytest.mark.parametrize(
    ("action", "ending"), [("up", signal.SIGINT), ("up", signal.SIGTERM), ("demo", signal.SIGKILL)]
)
def test_an_interrupted_command_leaves_no_guest(command, action, ending):
    def guests():
        found = subprocess.run(["pgrep", "--parent", str(process.pid), "qemu"], capture_output=True, text=True)
        return found.stdout.split()

    with subprocess.Popen([*command, action], cwd=CHECKOUT, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: len(guests()) == 3, "three guests", timeout=900, interval=0.05)
        pids = guests()
        process.send_signal(ending)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    wait_until(lambda: not any(map(alive, pids)), "the guests to end", timeout=10)
