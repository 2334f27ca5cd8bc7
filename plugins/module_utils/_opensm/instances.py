"""The opensm processes of this host, and the files that each really uses."""

from __future__ import annotations

import contextlib
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .._errors import FabricError, InvalidInput, Refused
from .._io import System
from .build import Build
from .config_file import decode, number, read_options
from .model import guid_text
from .ports import LocalPort, local_ports

# Command-line flags, which override the file: short form, long form and the option's name in the file.
_VALUE_FLAGS = (
    ("F", "config", "config"),
    ("P", "Pconfig", "partition_config_file"),
    ("g", "guid", "guid"),
    ("f", "log_file", "log_file"),
    ("p", "priority", "sm_priority"),
    ("R", "routing_engine", "routing_engine"),
    ("L", "log_limit", "log_max_size"),
    ("s", "sweep", "sweep_interval"),
    ("l", "lmc", "lmc"),
    ("k", "smkey", "sm_key"),
    ("D", "D", "log_flags"),
    ("Z", "part_enforce", "part_enforce"),
    ("a", "root_guid_file", "root_guid_file"),
    ("Y", "qos_policy_file", "qos_policy_file"),
    ("t", "timeout", "transaction_timeout"),
    ("n", "maxsmps", "max_wire_smps"),
    ("subnet_prefix", "subnet_prefix", "subnet_prefix"),
)
_SWITCHES = (
    ("W", "allow_both_pkeys", "allow_both_pkeys"),
    ("Q", "qos", "qos"),
    ("N", "no_part_enforce", "no_partition_enforcement"),
    ("A", "ucast_cache", "use_ucast_cache"),
)
_UNIT = re.compile(r"/(opensmd?(?:@[^/\s]+)?\.service)")


@dataclass
class Instance:
    pid: int
    # None for one that was started by hand.
    unit: str | None
    config_file: str
    partitions_file: str
    log_file: str
    overrides: dict[str, str]
    # The build's defaults, then the file as it is now, then the command line.
    options: dict[str, str]
    port: LocalPort | None

    @property
    def allows_both(self) -> bool:
        return self.options.get("allow_both_pkeys") == "TRUE"


class _Process(NamedTuple):
    pid: int
    argv: list[str]
    directory: str
    cgroups: str

    def absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.directory, path))


def read_if_present(system: System, path: str) -> bytes | None:
    try:
        return system.read_bytes(path)
    except FileNotFoundError:
        return None


def running_instances(system: System, build: Build) -> list[Instance]:
    processes = list(_processes(system))
    ports = local_ports(system) if processes else []
    return [_instance(system, build, ports, process) for process in processes]


def idle_instance(system: System, build: Build) -> Instance:
    """What a plain `opensm` would use if it were started now."""
    return _instance(system, build, local_ports(system), _Process(0, [], "/", ""))


def _instance(system: System, build: Build, ports: Sequence[LocalPort], process: _Process) -> Instance:
    overrides, unit = _overrides(process.argv), _UNIT.search(process.cgroups)
    config_file = process.absolute(overrides.pop("config", build.config_file))
    options = {**build.defaults, **read_options(decode(read_if_present(system, config_file))), **overrides}
    return Instance(
        process.pid,
        unit[1] if unit else None,
        config_file,
        process.absolute(options.get("partition_config_file", build.partitions_file)),
        process.absolute(options.get("log_file", "/var/log/opensm.log")),
        overrides,
        options,
        _bound_port(ports, number(options, "guid")),
    )


def _processes(system: System) -> Iterator[_Process]:
    for pid in sorted(int(name) for name in system.listdir("/proc") if name.isdigit()):
        # It may end while it is read.
        with contextlib.suppress(OSError):
            if system.read_attribute(f"/proc/{pid}/comm") != "opensm":
                continue
            argv = system.read_text(f"/proc/{pid}/cmdline").split("\0")[1:]
            if not argv or {"-c", "--create-config"}.intersection(argv):
                continue
            # Anyone can name a process opensm, and must not choose the files that root then writes.
            if _owner(system, str(pid)) not in ("0", _owner(system, "self")):
                continue
            directory = "/"
            with contextlib.suppress(PermissionError):
                directory = system.readlink(f"/proc/{pid}/cwd")
            yield _Process(pid, argv, directory, system.read_text(f"/proc/{pid}/cgroup"))


def _owner(system: System, pid: str) -> str:
    return system.read_text(f"/proc/{pid}/status").partition("\nUid:")[2].split()[0]


def _overrides(argv: Sequence[str]) -> dict[str, str]:
    valued = {flag: option for *flags, option in _VALUE_FLAGS for flag in flags}
    switches = {flag: option for *flags, option in _SWITCHES for flag in flags}
    overrides, words = {}, iter(argv)
    for word in (word for word in words if word.startswith("-")):
        flag, equals, value = word.lstrip("-").partition("=")
        if flag in switches:
            overrides[switches[flag]] = "TRUE"
        elif flag in valued:
            overrides[valued[flag]] = value if equals else next(words, "")
        elif word[1:2] in valued and re.match(r"[0-9/.]", word[2:]):
            overrides[valued[word[1]]] = word[2:]
    return overrides


def _bound_port(ports: Sequence[LocalPort], guid: int) -> LocalPort | None:
    if guid:
        return next((port for port in ports if port.guid == guid_text(guid)), None)
    return max(ports, key=lambda port: (port.has_sm, port.state == "ACTIVE", port.link_up), default=None)


def choose_file(system: System, given: str | None, in_use: Sequence[str], usual: str) -> str:
    """The file to manage: the one given, else the one that opensm runs with, else the one that it would read."""
    choices = sorted(set(in_use))
    if not given and len(choices) > 1:
        raise InvalidInput(f"the opensm instances here use different files ({', '.join(choices)}); choose with `path`")
    path = posixpath.normpath(given or (choices[0] if choices else usual))
    if not path.startswith("/") or system.is_dir(path):
        raise InvalidInput(f"path: {path!r} is not the absolute path of a file; give one such as {usual}")
    if path.startswith("/opt/ufm/") or (not given and not choices and system.is_dir("/opt/ufm/files/conf/opensm")):
        raise Refused("UFM manages opensm on this host and would overwrite its files; make the change in UFM")
    if not system.is_dir(posixpath.dirname(path)):
        raise InvalidInput(f"{posixpath.dirname(path)} does not exist; install opensm, or check `path`")
    return path


def reload(system: System, instances: Sequence[Instance]) -> None:
    """Start a heavy sweep, which reads both files again. No unit has a reload action, and RHEL's main process is a
    wrapper, so the signal goes to opensm itself."""
    for instance in instances:
        done = system.run(["sh", "-c", 'kill -HUP "$0"', str(instance.pid)])
        if done.rc and system.exists(f"/proc/{instance.pid}"):
            raise FabricError(f"cannot signal opensm (pid {instance.pid}): {done.complaint}; run this with become")


def refuse_unless_restartable(instances: Sequence[Instance], why: str) -> None:
    for instance in instances:
        if not instance.unit:
            raise Refused(
                f"{why}, but opensm (pid {instance.pid}) was not started by its systemd unit; "
                "stop it, run this again and start it. Nothing was changed"
            )
