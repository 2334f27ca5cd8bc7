"""Time the playbooks on a simulated fleet against one ping play: python -m bench.fleet"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from ansible_collections.rdmaops.fabric.plugins.module_utils._host.gids import read_gids
from ansible_collections.rdmaops.fabric.plugins.module_utils._host.ports import list_ports
from ansible_collections.rdmaops.fabric.plugins.module_utils._io import System
from bench.memory import held_megabytes, peak_held_megabytes
from bench.targets import Target, at_most, conclude
from lab.kernel.lab import open_window
from lab.sim.fabric import Fabric

NICS = 8
GID_SLOTS = 1024
SHELL_LOOP = 'for slot in "$1"/gids/*; do gid=$(cat "$slot"); done'


class Timing(NamedTuple):
    seconds: float
    megabytes: float


def make_fleet(directory: Path, hosts: int) -> Fabric:
    """One leaf per rail for every 125 hosts, under two spines."""
    return Fabric.create(directory, hosts=hosts, nics=NICS, leaves=NICS * -(-hosts // 125), spines=2)


def play(fabric: Fabric, label: str, playbook: str, forks: int, **variables: Any) -> Timing:
    log = fabric.directory / "ansible.log"
    command = ["ansible-playbook", playbook, "--forks", str(forks), "--extra-vars", json.dumps(variables)]
    held_before, began = held_megabytes(), time.monotonic()
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, cwd=fabric.directory, env=fabric.env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        together = peak_held_megabytes(process.pid) - held_before
        status, usage = os.wait4(process.pid, 0)[1:]
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{label} failed:\n{log.read_text()[-3000:]}")
    seconds, largest = time.monotonic() - began, usage.ru_maxrss * 1024 / 1e6
    print(f"{label:<44}{seconds:8.1f} s{together:8.0f} MB, {largest:.0f} in the largest process", flush=True)
    # Samples can miss a short peak, which the kernel's own record does not.
    return Timing(seconds, max(together, largest))


def ping(fabric: Fabric, hosts: int, forks: int) -> Timing:
    """The hosts alone, on plain Python over the local connection."""
    playbook = fabric.directory / "ping.yml"
    playbook.write_text("- {hosts: roce_hosts, gather_facts: false, tasks: [ansible.builtin.ping: {}]}\n")
    plain: dict[str, Any] = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
    return play(fabric, f"ping, {hosts} hosts", str(playbook), forks, **plain)


def audit(fabric: Fabric, hosts: int, forks: int) -> Timing:
    return play(fabric, f"audit, {hosts} hosts", "rdmaops.fabric.audit", forks, roce_audit_fail_on="never")


def window(fabric: Fabric, label: str, forks: int, outcome: str) -> Timing:
    change_id = outcome.upper()
    timing = play(fabric, label, "rdmaops.fabric.change_window", forks, **open_window(change_id))
    found = json.loads((fabric.directory / "evidence" / change_id / "window.json").read_text())["outcome"]
    if found != outcome:
        sys.exit(f"{label} ended as {found}, not {outcome}")
    return timing


def gid_speedup(root: Path) -> float:
    """On a table of ordinary files, so that it runs anywhere; both sides read the same ones."""
    port = root / "sys/class/infiniband/mlx5_0/ports/1"
    files = {"link_layer": "Ethernet", **{f"gids/{index}": ":".join(["0000"] * 8) for index in range(GID_SLOTS)}}
    used = [0, 1, 2, GID_SLOTS - 1]
    for index in used:
        files[f"gids/{index}"] = "0000:0000:0000:0000:0000:ffff:c000:0201"
        files.update({f"gid_attrs/types/{index}": "RoCE v2", f"gid_attrs/ndevs/{index}": "eth1"})
    for name, text in files.items():
        (port / name).parent.mkdir(parents=True, exist_ok=True)
        (port / name).write_text(f"{text}\n")
    system = System(lambda argv, stdin: (1, "", "no tool is needed"), str(root))
    began = time.perf_counter()
    found = [gid["index"] for its in list_ports(system) for gid in read_gids(system, its)]
    ours = time.perf_counter() - began
    if found != used:
        sys.exit(f"the GID table was misread: {found}")
    began = time.perf_counter()
    subprocess.run(["bash", "-c", SHELL_LOOP, "bash", str(port)], check=True)
    shell = time.perf_counter() - began
    print(f"{GID_SLOTS} GID slots: {ours * 1000:.1f} ms; the shell loop: {shell * 1000:.0f} ms", flush=True)
    return shell / ours


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=100, help="the targets are set for the default")
    parser.add_argument("--large", type=int, default=1000, help="the size of the second audit; 0 leaves it out")
    parser.add_argument("--forks", type=int, default=10)
    options = parser.parse_args()
    hosts, large, forks = options.hosts, options.large, options.forks

    with tempfile.TemporaryDirectory(prefix="rdmaops-bench-") as folder:
        speedup = gid_speedup(Path(folder, "sysfs"))
        targets = [Target(f"GID table: {speedup:.0f} times a shell loop's speed, target 20", speedup >= 20)]
        fleet = make_fleet(Path(folder, "fleet"), hosts)
        # Every ratio divides by this short play, so one lucky or slow run of it must not decide them.
        pings = [ping(fleet, hosts, forks)]
        audited = audit(fleet, hosts, forks)
        pings.append(ping(fleet, hosts, forks))
        changed = window(fleet, "a full change", forks, "confirmed")
        pings.append(ping(fleet, hosts, forks))
        unit = statistics.median(timing.seconds for timing in pings)
        idle = window(fleet, "a window with nothing to change", forks, "unchanged")
        targets += [
            at_most("audit, in pings", audited.seconds / unit, 3),
            at_most("a window with nothing to change, in pings", idle.seconds / unit, 6),
            at_most("a full change, in pings", changed.seconds / unit, 15),
        ]
        if large:
            big = audit(make_fleet(Path(folder, "large"), large), large, forks)
            growth = (big.seconds / large) / (audited.seconds / hosts)
            targets += [
                at_most(f"audit time per host, {large} against {hosts} hosts", growth, 1.3),
                at_most(f"controller memory at {large} hosts, in GB", big.megabytes / 1000, 2),
            ]
    return conclude(targets)


if __name__ == "__main__":
    sys.exit(main())
