"""`make demo-ib`: partition a simulated subnet under real opensm, fail over, and roll back."""

from __future__ import annotations

import json
import shutil
import subprocess
from typing import Any

from lab.sim.fabric import ROOT

from . import scenario
from .fabric import Fabric
from .site import LabError

DIRECTORY = ROOT / "build" / "demo-ib"
_QUIET = {"ANSIBLE_DISPLAY_SKIPPED_HOSTS": "false", "ANSIBLE_DISPLAY_OK_HOSTS": "false"}


def _show(text: str) -> None:
    print(f"\n== {text}", flush=True)


def _play(fabric: Fabric, playbook: str, variables: dict[str, Any]) -> None:
    command = ["ansible-playbook", f"rdmaops.fabric.{playbook}", "--extra-vars", json.dumps(variables)]
    if subprocess.call(command, cwd=fabric.directory, env={**fabric.env, **_QUIET}, stdin=subprocess.DEVNULL):
        raise LabError(f"the {playbook} playbook failed; the lab's files are in {fabric.directory}")


def demo() -> None:
    shutil.rmtree(DIRECTORY, ignore_errors=True)
    with Fabric.build(DIRECTORY).running() as fabric:
        fabric.write_inventory(scenario.VARIABLES, **scenario.HOST_VARIABLES)
        fabric.start_managers()
        scenario.require_as_installed(fabric)
        _show(f"Two freshly installed opensm on a simulated subnet. It is open:\n{scenario.describe(fabric)}")

        _play(fabric, "subnet_manager", scenario.window())
        scenario.require_isolated(fabric, "sm1")
        _show(f"The compute nodes reach storage and not each other:\n{scenario.describe(fabric)}")

        _play(fabric, "subnet_manager", scenario.window("CHG0101"))
        second = json.loads((DIRECTORY / "evidence/CHG0101/window.json").read_text())
        scenario.require(second["outcome"] == "unchanged", "a second run changes nothing", fabric)
        _show("A second run changed nothing. Now the master is stopped.")

        scenario.fail_over(fabric)
        _show(f"The standby has taken over, and the isolation holds:\n{scenario.describe(fabric)}")
        scenario.fail_back(fabric)

        _play(fabric, "rollback", scenario.window())
        scenario.require_as_installed(fabric)
        _show(f"The rollback has restored the files and the tables:\n{scenario.describe(fabric)}")
    print(f"\nReport: {DIRECTORY / 'evidence' / scenario.CHANGE_ID / 'report.html'}")
