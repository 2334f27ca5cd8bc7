"""Running the window's playbooks on a simulated fabric."""

import json
import re

from lab.kernel.lab import open_window

CHANGE = "CHG0042"


def play(fabric, name, *arguments, ok=True, **variables):
    run = fabric.playbook(name, *arguments, **variables)
    assert (run.returncode == 0) == ok, run.stdout[-6000:]
    assert "Traceback" not in run.stdout and "DEPRECATION" not in run.stdout, run.stdout
    return run.stdout


def window(fabric, *arguments, ok=True, **variables):
    return play(fabric, "change_window", *arguments, ok=ok, **{**open_window(CHANGE), **variables})


def evidence(fabric, name, change=CHANGE):
    return json.loads((fabric.directory / "evidence" / change / name).read_text())


def states(fabric, name="window.json"):
    return {node: its["state"] for node, its in evidence(fabric, name)["nodes"].items()}


def changed_tasks(output):
    return sum(map(int, re.findall(r"changed=(\d+)", output)))
