"""The installed opensm, which is asked what it knows and where it looks."""

from __future__ import annotations

import functools
import posixpath
import re
from typing import NamedTuple

from .._errors import FabricError
from .._io import System
from .config_file import SECRET_OPTIONS, encode, read_options

_USUAL_PARTITIONS_FILE = "/etc/opensm/partitions.conf"
_COMPLAINT = re.compile(r"Unrecognized token|Invalid Cached Option|-E- Parsing error")
_SECRET_VALUE = re.compile(rf"(\b(?:{'|'.join(SECRET_OPTIONS)})\b).*")


class Loaded(NamedTuple):
    options: dict[str, str]
    complaints: list[str]
    version: str


class Build:
    def __init__(self, system: System) -> None:
        self._system = system
        self.installed = system.which("opensm") is not None

    def load(self, config: str) -> Loaded:
        """Every option as opensm would hold it after reading `config`. This needs no adapter and starts no SM."""
        # Through pipes, so that check mode writes no file and keys reach no disk.
        argv = ["opensm", "-F", "/proc/self/fd/0", "-c", "/proc/self/fd/2"]
        done = self._system.run(argv, encode(config).decode("utf-8", "replace") + "\n", timeout=20)
        options = read_options(done.stderr)
        if "sm_priority" not in options:
            raise FabricError(f"`opensm -c` did not print its options (exit status {done.rc}); check the installation")
        lines = (" ".join(line.split()) for line in done.stdout.split("\n") if _COMPLAINT.search(line))
        # A blank line of a CRLF file is an unknown option to opensm, and harmless.
        complaints = [_SECRET_VALUE.sub(r"\1", line) for line in lines if not line.rstrip('" ').endswith("token:")]
        version = re.search(r"^OpenSM (\S+)", done.stdout, re.MULTILINE)
        return Loaded(options, complaints, version[1] if version else "")

    @functools.cached_property
    def _bare(self) -> Loaded:
        return self.load("") if self.installed else Loaded({}, [], "")

    @property
    def version(self) -> str:
        return self._bare.version

    @property
    def defaults(self) -> dict[str, str]:
        return self._bare.options

    @property
    def is_nvidia(self) -> bool:
        return "virt_enabled" in self.defaults

    @property
    def partitions_file(self) -> str:
        return self.defaults.get("partition_config_file", _USUAL_PARTITIONS_FILE)

    @property
    def config_file(self) -> str:
        """Both files are compiled into one directory: /etc/rdma on RHEL, /etc/opensm elsewhere."""
        return posixpath.join(posixpath.dirname(self.partitions_file), "opensm.conf")
