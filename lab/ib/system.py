"""The collection's I/O object for one host of the lab: its own disk, real InfiniBand tools, a stand-in for systemd."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ansible_collections.rdmaops.fabric.plugins.module_utils._io import Completed, System

from .site import SEARCH_PATH, Site

_REAL_TOOLS = ("opensm", "ibstat", "ibnetdiscover", "sminfo", "saquery", "smpquery", "sh")
_STAND_INS = ("systemctl", "systemd-run")
_DEVICES = "/sys/class/infiniband"


class LabSystem(System):
    def __init__(self, site: Site, host: str) -> None:
        super().__init__(lambda argv, stdin: site.run(host, argv, stdin), str(site.disk(host)))
        self._site, self._host = site, host

    def hostname(self) -> str:
        return self._host

    def is_root(self) -> bool:
        return True

    def which(self, tool: str) -> str | None:
        if tool in _REAL_TOOLS:
            return shutil.which(tool, path=SEARCH_PATH)
        return tool if tool in _STAND_INS else None

    def listdir(self, path: str) -> list[str]:
        if path == _DEVICES and self.exists(f"{_DEVICES}/ibsim0"):
            self._refresh_sysfs()
        return super().listdir(path)

    def _refresh_sysfs(self) -> None:
        fields = dict(re.findall(r"\t\t(.*?): (.*)", self.check(["ibstat"])))
        state = {"Down": "1: DOWN", "Initializing": "2: INIT", "Armed": "3: ARMED", "Active": "4: ACTIVE"}
        values = {
            "link_layer": "InfiniBand",
            "state": state[fields["State"]],
            "phys_state": "5: LinkUp" if fields["Physical state"] == "LinkUp" else "2: Polling",
            "lid": hex(int(fields["Base lid"])),
            "cap_mask": fields["Capability mask"],
            "gids/0": ":".join(re.findall("....", f"fe80{int(fields['Port GUID'], 16):028x}")),
        }
        for name, value in values.items():
            path = Path(self.path(f"{_DEVICES}/ibsim0/ports/1/{name}"))
            scratch = path.with_name(f".{os.getpid()}")
            scratch.write_text(f"{value}\n")
            scratch.replace(path)

    def run(self, argv: Sequence[str], stdin: str = "", timeout: float = 60) -> Completed:
        if argv[0] == "systemctl":
            verb, *units = (word for word in argv[1:] if not word.startswith("-"))
            return Completed(0, "".join(self._systemctl(verb, unit) for unit in units), "")
        if argv[0] == "systemd-run":
            options = dict(word[2:].partition("=")[::2] for word in argv if word.startswith("--"))
            command = list(argv[next(index for index, word in enumerate(argv) if word.startswith("/")) :])
            seconds = float(options["on-active"])
            self._site.request("arm", unit=f"{options['unit']}.timer", seconds=seconds, host=self._host, argv=command)
            return Completed(0, "", "")
        if argv[0] in ("sh", "opensm"):
            done = subprocess.run(
                argv, input=stdin, capture_output=True, text=True, env={"PATH": SEARCH_PATH}, check=False
            )
            outcome = Completed(done.returncode, done.stdout, done.stderr)
            return self._as_packaged(outcome, stdin) if argv[0] == "opensm" else outcome
        return Completed(*self._site.run(self._host, argv, stdin, timeout))

    def _as_packaged(self, dump: Completed, config: str) -> Completed:
        """Only Debian's build is at hand. The others differ here in their directory and in `virt_enabled`."""
        stdout, options = dump.stdout, dump.stderr
        if "partition_config_file" not in config:
            options = options.replace("/etc/opensm", self._site.config_directory)
        if self._site.flavour == "nvidia":
            stdout = stdout.replace(' Unrecognized token: "virt_enabled"\n', "")
            options += f"virt_enabled {['0', *re.findall(r'(?m)^virt_enabled (.*)', config)][-1]}\n"
        return Completed(dump.rc, stdout, options)

    def _systemctl(self, verb: str, unit: str) -> str:
        site, host = self._site, self._host
        if unit.endswith(".timer"):
            site.request("disarm", unit=unit)
            return ""
        if verb == "list-unit-files":
            return f"{site.unit} enabled enabled\n" + ("opensm@.service static -\n" if site.flavour == "debian" else "")
        enabled, active = (Path(self.path(path)) for path in (f"/etc/systemd/{unit}.enabled", f"/run/{unit}.active"))
        # Debian's own unit only starts the instances, and stays active without them.
        is_parent = site.flavour == "debian" and unit == site.unit
        if verb == "is-enabled":
            return "enabled\n" if enabled.exists() else "disabled\n"
        if verb == "is-active":
            runs = active.exists() if is_parent else any(name.isdigit() for name in self.listdir("/proc"))
            return "active\n" if runs else "inactive\n"
        if verb == "enable":
            enabled.touch()
        if verb == "disable":
            enabled.unlink(missing_ok=True)
        if verb in ("stop", "restart"):
            site.request("stop", host=host)
            active.unlink(missing_ok=True)
        if verb in ("start", "restart") and not (is_parent and active.exists()):
            site.request("start", host=host)
            active.touch()
        return ""
