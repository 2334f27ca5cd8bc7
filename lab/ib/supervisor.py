"""The parent of every long-lived process of the lab. It ends them all when it is told to, or its owner is gone."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .relay import Relay
from .site import SEARCH_PATH, Site

_LONGEST_LIFE_SECONDS = 4 * 3600


def _alive(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


class Supervisor:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._managers: dict[str, subprocess.Popen[bytes]] = {}
        self._others: list[subprocess.Popen[bytes]] = []
        self._timers: dict[str, tuple[float, str, list[str]]] = {}

    def serve(self, owner: int | None) -> None:
        site, back = self._site, f"{self._site.socket_name}-sim"
        signal.signal(signal.SIGTERM, lambda *_ignored: sys.exit(0))
        give_up = time.monotonic() + _LONGEST_LIFE_SECONDS
        try:
            command = ["ibsim", "-s", "-n", str(site.directory / "fabric.net")]
            self._others.append(self._spawn(command, {"PATH": SEARCH_PATH, "IBSIM_SOCKNAME": back}))
            threading.Thread(target=Relay(site.socket_name, back).serve_forever, daemon=True).start()
            site.running.touch()
            while site.running.exists() and time.monotonic() < give_up and (owner is None or _alive(owner)):
                self._step()
                time.sleep(0.02)
        finally:
            for process in (*self._managers.values(), *self._others):
                process.kill()
                process.wait()
            site.running.unlink(missing_ok=True)

    def _step(self) -> None:
        for path in sorted(self._site.requests.glob("*.json")):
            request: dict[str, Any] = json.loads(path.read_text())
            getattr(self, f"_{request.pop('action')}")(**request)
            path.unlink()
        for host in [host for host, process in self._managers.items() if process.poll() is not None]:
            self._stop(host)
        for unit in [unit for unit, timer in self._timers.items() if timer[0] <= time.monotonic()]:
            _due, host, argv = self._timers.pop(unit)
            command = [sys.executable, "-m", "lab.ib", "rdmaops", str(self._site.directory), host, *argv[1:]]
            self._others.append(self._spawn(command, dict(os.environ)))

    def _spawn(self, command: Sequence[str], environment: dict[str, str]) -> subprocess.Popen[bytes]:
        with (self._site.directory / "lab.log").open("ab") as log:
            # The kernel ends the child even if this process is killed outright.
            return subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
                cwd=self._site.directory / "scratch",
            )

    def _start(self, host: str, arguments: Sequence[str] = ()) -> None:
        """Run the real opensm on the host's disk, and show it in the host's /proc as its packaging would."""
        if host in self._managers:
            return
        site, disk = self._site, self._site.disk(host)
        guid, unit, log, shown = f"{site.hosts[host]:#018x}", site.unit, "/var/log/opensm.log", list(arguments)
        if site.flavour == "debian":
            unit, log = f"opensm@{guid}.service", f"/var/log/opensm.{guid}.log"
            shown += ["--guid", guid, "--log_file", log]
        config = disk / site.config_directory.lstrip("/") / "opensm.conf"
        words = [line.split() for line in config.read_text(errors="replace").splitlines()] if config.exists() else []
        named = [line[1] for line in words if line[:1] == ["partition_config_file"]]
        partitions = named[-1] if named else f"{site.config_directory}/partitions.conf"
        command = ["ibsim-run", "opensm", "-F", str(config), "-P", f"{disk}{partitions}", "-f", f"{disk}{log}"]
        process = self._managers[host] = self._spawn([*command, *arguments], site.environment(host))
        entry = disk / f"proc/.{process.pid}"
        entry.mkdir()
        (entry / "comm").write_text("opensm\n")
        (entry / "cmdline").write_text("".join(f"{word}\0" for word in ["/usr/sbin/opensm", *shown]))
        (entry / "cgroup").write_text(f"0::/system.slice/{unit}\n")
        (entry / "cwd").symlink_to("/")
        shutil.copy(disk / "proc/self/status", entry)
        entry.rename(disk / f"proc/{process.pid}")

    def _stop(self, host: str) -> None:
        process = self._managers.pop(host, None)
        if process:
            shutil.rmtree(self._site.disk(host) / f"proc/{process.pid}")
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def _arm(self, unit: str, seconds: float, host: str, argv: list[str]) -> None:
        self._timers[unit] = (time.monotonic() + seconds, host, argv)

    def _disarm(self, unit: str) -> None:
        self._timers.pop(unit, None)


if __name__ == "__main__":
    Supervisor(Site(sys.argv[1])).serve(int(sys.argv[2]) if sys.argv[2:] else None)
