"""The lab's directory, which all of its processes share."""

from __future__ import annotations

import json
import os
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

SEARCH_PATH = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"])
# Each packaging's unit and configuration directory.
FLAVOURS = {
    "debian": ("opensm.service", "/etc/opensm"),
    "rhel": ("opensm.service", "/etc/rdma"),
    "nvidia": ("opensmd.service", "/etc/opensm"),
}


class LabError(Exception):
    pass


def wait_for(condition: Callable[[], object], what: str, seconds: float = 60) -> None:
    give_up = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > give_up:
            raise LabError(f"waited {seconds:g} s in vain for {what}")
        time.sleep(0.02)


class Site:
    def __init__(self, directory: str | Path) -> None:
        self.directory = Path(directory).absolute()
        self.requests = self.directory / "requests"
        # There while the supervisor serves.
        self.running = self.directory / "running"
        settings = json.loads((self.directory / "lab.json").read_text())
        self.socket_name: str = settings["socket_name"]
        self.hosts: dict[str, int] = settings["hosts"]
        self.flavour: str = settings["flavour"]
        self.unit, self.config_directory = FLAVOURS[self.flavour]

    def disk(self, host: str) -> Path:
        return self.directory / "nodes" / host / "disk"

    def environment(self, host: str) -> dict[str, str]:
        cache = str(self.disk(host) / "var/cache/opensm")
        names = {"IBSIM_SOCKNAME": self.socket_name, "SIM_HOST": host}
        return {"PATH": SEARCH_PATH, "LC_ALL": "C", "OSM_CACHE_DIR": cache, "OSM_TMP_DIR": cache, **names}

    def run(self, host: str, argv: Sequence[str], stdin: str = "", timeout: float = 30) -> tuple[int, str, str]:
        """A real tool, attached to the host's adapter."""
        # A client waits for ever for a simulator that has gone.
        done = subprocess.run(
            ["timeout", "--foreground", "-k", "1", f"{timeout:g}", "ibsim-run", *argv],
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            env=self.environment(host),
            cwd=self.directory / "scratch",
            check=False,
        )
        return done.returncode, done.stdout, done.stderr

    def request(self, action: str, **arguments: Any) -> None:
        """Have the supervisor do something, and wait until it has."""
        path = self.requests / f"{time.monotonic_ns()}-{os.getpid()}"
        path.write_text(json.dumps({"action": action, **arguments}))
        path = path.rename(path.with_suffix(".json"))
        wait_for(lambda: not path.exists() or not self.running.exists(), f"the lab to {action}")
