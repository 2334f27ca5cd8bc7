"""A simulated InfiniBand subnet under real opensm, with an inventory for the real playbooks."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from lab.sim import fabric as simulated

from .cabling import HOSTS, MANAGERS, SWITCHES, net_file
from .site import FLAVOURS, LabError, Site, wait_for
from .system import LabSystem

_DIRECTORIES = ("etc/systemd", "proc/self", "run", "usr/local/sbin", "var/cache/opensm", "var/lib", "var/log")
_PYTHON_PATH = os.pathsep.join(map(str, (simulated.ROOT, simulated.ROOT / "playbooks/collections")))


class Fabric(simulated.Fabric):
    """Of the simulated RoCE fabric it uses `inventory`, `env` and `playbook`."""

    def __init__(self, directory: str | Path) -> None:
        super().__init__(directory)
        self.site = Site(directory)
        self._supervisor: subprocess.Popen[bytes] | None = None

    @classmethod
    def build(cls, directory: str | Path, flavour: str = "debian", hosts: Mapping[str, int] = HOSTS) -> Fabric:
        """Freshly installed hosts, with nothing running yet."""
        directory = Path(directory).absolute()
        for name in ("requests", "scratch"):
            (directory / name).mkdir(parents=True)
        settings = {"socket_name": f"rdmaops-{os.urandom(6).hex()}", "flavour": flavour, "hosts": hosts}
        (directory / "lab.json").write_text(json.dumps(settings))
        (directory / "fabric.net").write_text(net_file(hosts))
        script = simulated._SHIM.format(python=shlex.quote(sys.executable), root=str(simulated.ROOT))
        (directory / "shim").write_text(script.replace("lab.sim.shim", "lab.ib.shim"))
        (directory / "shim").chmod(0o755)
        fabric = cls(directory)
        for host in hosts:
            disk = fabric.site.disk(host)
            for path in (*_DIRECTORIES, FLAVOURS[flavour][1][1:], "sys/class/infiniband/ibsim0/ports/1/gids"):
                (disk / path).mkdir(parents=True)
            (disk / "proc/self/status").write_text("Name:\topensm\nUid:\t0\t0\t0\t0\n")
            (disk / "etc/machine-id").write_text(f"{os.urandom(16).hex()}\n")
            (disk.parent / "python").symlink_to("../../shim")
        fabric.write_inventory()
        return fabric

    def write_inventory(self, variables: Mapping[str, Any] | None = None, **host_variables: Mapping[str, Any]) -> None:
        def group(prefix: str) -> dict[str, Any]:
            names = (name for name in self.site.hosts if name.startswith(prefix))
            python = {name: str(self.site.disk(name).parent / "python") for name in names}
            hosts = {
                name: {"ansible_python_interpreter": python[name], **host_variables.get(name, {})} for name in python
            }
            return {"hosts": hosts}

        groups = {"ib_subnet_managers": group("sm"), "storage": group("storage"), "compute": group("compute")}
        common = {"ansible_connection": "local", "ansible_become": False, **(variables or {})}
        self.inventory.write_text(json.dumps({"all": {"vars": common, "children": groups}}, indent=1))

    def lose(self, host: str, after: int) -> None:
        """Ansible loses a manager after that many more module runs, until the inventory is written again."""
        model = {"name": host, "reachable_for": after, "clock_offset": 0, "uevents": [], "timers": {}}
        (self.site.disk(host).parent / "model.json").write_text(json.dumps(model))
        inventory = json.loads(self.inventory.read_text())
        inventory["all"]["children"]["ib_subnet_managers"]["hosts"][host]["ansible_connection"] = "simulated"
        self.inventory.write_text(json.dumps(inventory, indent=1))

    @property
    def lab_environment(self) -> dict[str, str]:
        """For running `python -m lab.ib` from any directory."""
        return {**os.environ, "PYTHONPATH": _PYTHON_PATH}

    def start(self, owner: int | None) -> None:
        """Start the simulator. It ends, with all else, when the process `owner` does."""
        with (self.directory / "lab.log").open("ab") as log:
            # In its own session, so that Ctrl-C reaches only the owner and the lab is taken down in order.
            supervisor = self._supervisor = subprocess.Popen(
                [sys.executable, "-m", "lab.ib.supervisor", str(self.directory), *([str(owner)] if owner else [])],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self.lab_environment,
                start_new_session=True,
            )
        wait_for(lambda: self.site.running.exists() or supervisor.poll() is not None, "ibsim to start")
        if supervisor.poll() is not None:
            raise LabError(f"ibsim did not start: {(self.directory / 'lab.log').read_text()[-500:]}")

    def stop(self) -> None:
        self.site.running.unlink(missing_ok=True)
        if self._supervisor:
            self._supervisor.terminate()
            self._supervisor.wait()

    @contextlib.contextmanager
    def running(self) -> Iterator[Fabric]:
        try:
            self.start(os.getpid())
            yield self
        finally:
            self.stop()

    def system(self, host: str) -> LabSystem:
        return LabSystem(self.site, host)

    def file(self, host: str, name: str) -> Path:
        """Where a host's file really is; a bare name is one of opensm's."""
        return self.site.disk(host) / os.path.join(self.site.config_directory, name).lstrip("/")

    def start_managers(self, *hosts: str) -> None:
        """As installing the package does, each once the one before has found its place."""
        for host in hosts or MANAGERS:
            self._start_unit(host)
            self.await_state(host, "MASTER", "STANDBY")

    def start_rival_masters(self, last_to_sweep: str) -> None:
        """For managers whose keys differ. Each takes the ports from the other whenever it sweeps."""
        first, second = MANAGERS
        self.start_managers(first)
        self._start_unit(second)
        wait_for(lambda: self.state_of(second) == "MASTER", f"{second} to become MASTER")

        def holds_the_ports() -> bool:
            os.kill(self.pid_of(last_to_sweep), signal.SIGHUP)
            time.sleep(1)
            return [host for host in MANAGERS if self._is_up(host)] == [last_to_sweep]

        wait_for(holds_the_ports, f"{last_to_sweep} to take the ports")

    def _start_unit(self, host: str) -> None:
        for verb in ("enable", "restart"):
            self.system(host).check(["systemctl", verb, self.site.unit])

    def pid_of(self, host: str) -> int:
        (pid,) = (int(name) for name in self.system(host).listdir("/proc") if name.isdigit())
        return pid

    def stop_manager(self, host: str) -> None:
        self.site.request("stop", host=host)

    def await_state(self, host: str, *states: str) -> None:
        """A master counts once it has brought the subnet up."""

        def reached() -> bool:
            state = self.state_of(host)
            return state in states and (state != "MASTER" or self._is_up(host))

        wait_for(reached, f"{host} to become {' or '.join(states)}")

    def _is_up(self, master: str) -> bool:
        own = self.site.run(master, ["ibstat"])[1]
        lids = re.findall(r"(?:Base|SM) lid: (\d+)", own)
        return "State: Active" in own and lids[0] == lids[1] and self.site.run(master, ["saquery", "-s"])[0] == 0

    def state_of(self, host: str) -> str | None:
        match = re.search(r"SMINFO_(\w+)", self.site.run(host, ["sminfo", "-D", "0"])[1])
        return match[1] if match else None

    def tables(self) -> dict[str, set[int]]:
        """Each adapter's and switch's pkeys, read on the spot with no help from the collection."""
        outputs = {
            name: self.site.run(name, ["smpquery", "-D", "pkeys", "0"]) for name in (*self.site.hosts, *SWITCHES)
        }
        if any(rc for rc, _stdout, _stderr in outputs.values()):
            raise LabError(f"a pkey table could not be read: {outputs}")
        found = {name: re.findall(r"0x[0-9a-f]{4}\b", output[1]) for name, output in outputs.items()}
        return {name: {int(pkey, 16) for pkey in pkeys} - {0} for name, pkeys in found.items()}

    def has_path(self, source: str, destination: str) -> bool:
        """Whether the master gives `source` a path record, without which no connection is made."""
        gids = (
            f"fe80::{':'.join(re.findall('....', f'{self.site.hosts[name]:016x}'))}" for name in (source, destination)
        )
        rc, stdout, stderr = self.site.run(source, ["saquery", "--sgid-to-dgid", "-".join(gids)])
        if rc:
            raise LabError(f"{source} got no answer from the master: {stderr.strip()}")
        return "PathRecord" in stdout
