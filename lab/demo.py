"""`make demo`: the change window on the simulated fabric, starting from an RDMA-CM default left at RoCE v1."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
from pathlib import Path

from lab.kernel.lab import open_window
from lab.sim.fabric import Fabric

DIRECTORY = Path(__file__).resolve().parents[1] / "build" / "demo"
CHANGE_ID = "CHG0042"


def cm_defaults(fabric: Fabric) -> str:
    ports = (
        f"  {host.name} {name}: {port['cm_mode']}, ToS {port['cm_tos']}"
        for host in fabric.hosts
        for name, device in host.model["rdma"].items()
        for port in device["ports"].values()
    )
    return "\n".join(ports)


def main() -> int:
    shutil.rmtree(DIRECTORY, ignore_errors=True)
    fabric = Fabric.create(DIRECTORY, hosts=4, leaves=2, spines=1)
    print(f"A simulated fabric: 4 hosts, 2 leaves, 1 spine. RDMA-CM defaults:\n{cm_defaults(fabric)}", flush=True)
    variables = open_window(CHANGE_ID)
    status = subprocess.call(
        ["ansible-playbook", "rdmaops.fabric.change_window", "--extra-vars", json.dumps(variables)],
        cwd=DIRECTORY,
        env={**fabric.env, "ANSIBLE_DISPLAY_SKIPPED_HOSTS": "false", "ANSIBLE_DISPLAY_OK_HOSTS": "false"},
        stdin=subprocess.DEVNULL,
    )
    if status != 0:
        return status
    evidence = DIRECTORY / "evidence" / CHANGE_ID
    window = json.loads((evidence / "window.json").read_text())
    print(f"RDMA-CM defaults now:\n{cm_defaults(fabric)}\nWhat changed:")
    for name, node in window["nodes"].items():
        print(f"  {name}: {len(node['plan'])} writes of the plan above, {node['state']}")
    print(f"{window['proof']['statement']}\n`make lab` proves it with real packets.")
    print(f"Evidence: {evidence}\nReport: {evidence / 'report.html'}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
