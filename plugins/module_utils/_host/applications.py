"""What NCCL, UCX and libfabric would read on this host."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Any

from .._io import System
from .app_files import NCCL_CONF, UCX_CONF, read_values
from .sysfs import attribute, link_name

_PREFIXES = {"nccl": "NCCL_", "ucx": "UCX_", "libfabric": "FI_VERBS_"}


def nccl_version(system: System) -> str | None:
    """Of the library that the dynamic linker would load, from the name of the file behind its link."""
    with contextlib.suppress(OSError):
        for path in re.findall(rb"(/[^\0]*/libnccl\.so\.[0-9]+)\0", system.read_bytes("/etc/ld.so.cache")):
            match = re.fullmatch(r"libnccl\.so\.([0-9]+\.[0-9.]+)", link_name(system, os.fsdecode(path)) or "")
            if match:
                return match[1]
    return None


def read_applications(system: System) -> dict[str, Any]:
    # Under become, the files that count are those of the user who logged in.
    user = system.getenv("SUDO_USER")
    home = os.path.expanduser(f"~{user}") if user else system.getenv("HOME") or "/root"
    files = {
        "nccl": [system.getenv("NCCL_CONF_FILE") or f"{home}/.nccl.conf", NCCL_CONF],
        "ucx": [f"{home}/ucx.conf", UCX_CONF],
        "libfabric": [],
    }
    environments = [("environment", _session_environment(system)), ("/etc/environment", _login_environment(system))]
    applications: dict[str, Any] = {}
    for application, paths in files.items():
        sources = [*environments, *((path, read_values(application, _text(system, path))) for path in paths)]
        values = {
            name: {"value": value, "source": source}
            for source, variables in reversed(sources)
            for name, value in variables.items()
            if name.startswith(_PREFIXES[application])
        }
        applications[application] = {"values": values}
    applications["nccl"]["version"] = nccl_version(system)
    return applications


def _text(system: System, path: str) -> str:
    try:
        return system.read_text(path)
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError:
        # A home directory on NFS may be closed to root, or stale.
        if path.startswith("/etc/"):
            raise
        return ""


def _session_environment(system: System) -> dict[str, str]:
    pairs = (item.partition("=") for item in (attribute(system, "/proc/self/environ") or "").split("\0"))
    return {name: value for name, _equals, value in pairs}


def _login_environment(system: System) -> dict[str, str]:
    pairs = re.findall(r"^[ \t]*(?:export +)?(\w+)=(.*)", _text(system, "/etc/environment"), re.MULTILINE)
    return {name: value.strip().strip("\"'") for name, value in pairs}
