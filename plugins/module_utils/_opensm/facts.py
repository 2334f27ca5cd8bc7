"""What opensm_facts gathers. docs/reference/infiniband.md gives the format."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from .._errors import FabricError, describe
from .._io import System
from . import activation
from .build import Build
from .config_file import SECRET_OPTIONS, decode, read_options
from .instances import Instance, idle_instance, read_if_present, running_instances
from .log import read_log
from .manage_service import installed_units
from .partitions_reader import Rejected, read_partitions
from .ports import LocalPort, local_ports
from .subnet import MASTER, STANDBY, Manager, Subnet, await_tables, intended_master

FORMAT = 1
_SHOWN_OPTIONS = (
    "sm_priority",
    "master_sm_priority",
    "routing_engine",
    "virt_enabled",
    "log_max_size",
    "force_log_flush",
    "force_heavy_sweep",
    "sweep_interval",
    "sminfo_polling_timeout",
    "polling_retry_number",
    "allow_both_pkeys",
    "part_enforce",
    "subnet_prefix",
    "qos",
    "lmc",
)
_MOST_WARNINGS = 20


def gather(system: System, expected: Sequence[str] = (), tables: bool = True, settle: float = 0) -> dict[str, Any]:
    return _Collector(system, expected, tables, settle).snapshot()


class _Collector:
    def __init__(self, system: System, expected: Sequence[str], tables: bool, settle: float) -> None:
        self._system = system
        self._build = Build(system)
        self._expected = expected
        self._tables = tables
        self._give_up = system.monotonic() + settle
        self._errors: dict[str, str] = {}

    @contextlib.contextmanager
    def _part(self, name: str) -> Iterator[None]:
        try:
            yield
        except (FabricError, OSError) as error:
            self._errors[name] = describe(error)

    def snapshot(self) -> dict[str, Any]:
        system, build = self._system, self._build
        snapshot: dict[str, Any] = {"format": FORMAT, "build": None, "idle": None, "ports": [], "subnets": []}
        ports: list[LocalPort] = []
        instances: list[Instance] = []
        with self._part("ports"):
            ports = local_ports(system)
            snapshot["ports"] = [port._asdict() for port in ports]
        with self._part("instances"):
            instances = running_instances(system, build)
        seen: set[str] = set()
        for port in [item.port for item in instances if item.port] if instances else ports:
            if port.can_host_sm and port.guid not in seen:
                with self._part(f"subnet of {port.label}"):
                    snapshot["subnets"].append(self._subnet(Subnet(system, port), instances))
                    seen.update(item["guid"] for item in snapshot["subnets"][-1]["ports"])
        # After the subnets, which may have waited for a sweep.
        snapshot["instances"] = [self._instance(instance) for instance in instances]
        with self._part("build"):
            if build.installed:
                snapshot["build"] = {
                    "version": build.version,
                    "nvidia": build.is_nvidia,
                    "units": installed_units(system),
                    "config_file": build.config_file,
                }
            if build.installed and not instances:
                snapshot["idle"] = self._instance(idle_instance(system, build))
        return {**snapshot, "errors": self._errors}

    def _instance(self, instance: Instance) -> dict[str, Any]:
        described: dict[str, Any] = {
            "pid": instance.pid or None,
            "unit": instance.unit,
            "guid": instance.port.guid if instance.port else None,
            "config_file": instance.config_file,
            "partitions_file": instance.partitions_file,
            "log_file": instance.log_file,
            "overridden": sorted(instance.overrides),
            **dict.fromkeys(("options", "complaints", "partitions", "log")),
        }
        with self._part(instance.config_file):
            text = decode(read_if_present(self._system, instance.config_file))
            loaded = self._build.load(text)
            options = {**loaded.options, **instance.overrides}
            shown = (name for name in (*_SHOWN_OPTIONS, *read_options(text)) if name in options)
            described["options"] = {name: options[name] for name in shown if name not in SECRET_OPTIONS}
            described["complaints"] = loaded.complaints[:_MOST_WARNINGS]
        with self._part(instance.partitions_file):
            described["partitions"] = self._partitions(instance.partitions_file)
        with self._part(instance.log_file):
            # With `log_file stdout` and the like there is no file to read.
            if instance.pid and self._system.exists(instance.log_file):
                described["log"] = read_log(self._system, instance.log_file)
        return described

    def _partitions(self, path: str) -> dict[str, Any]:
        data = read_if_present(self._system, path)
        described: dict[str, Any] = {"exists": data is not None, "error": None, "warnings": [], "partitions": []}
        try:
            if data is not None:
                reading = read_partitions(data, self._build.is_nvidia)
                described["partitions"] = [partition.as_dict() for partition in reading.partitions]
                described["warnings"] = [str(surprise) for surprise in reading.surprises[:_MOST_WARNINGS]]
        except Rejected as error:
            described["error"] = str(error)
        return described

    def _subnet(self, subnet: Subnet, instances: Sequence[Instance]) -> dict[str, Any]:
        system = self._system
        while True:
            ports = subnet.discover()
            managers, listed = subnet.managers(ports, self._expected)
            if self._seconds_left <= 0 or (_elected(managers) and all(port.lid for port in ports)):
                break
            system.sleep(1)
        masters = [manager.guid for manager in managers if manager.state == MASTER]
        own = next((item for item in instances if item.port and [item.port.guid] == masters), None)
        if own and self._tables and self._seconds_left > 0:
            policy = activation.policy_of(system, self._build, own)
            await_tables(system, subnet, policy, ports, masters[0], self._seconds_left)
        elif self._tables:
            for port in ports:
                subnet.read_table(port)
        lids = {port.guid: port.lid for port in ports}
        return {
            "via": subnet.via.guid,
            "managers": [{**manager._asdict(), "lid": lids.get(manager.guid)} for manager in managers],
            "managers_listed": listed,
            "tables_read": self._tables,
            "ports": [asdict(port) for port in ports],
        }

    @property
    def _seconds_left(self) -> float:
        return self._give_up - self._system.monotonic()


def _elected(managers: Sequence[Manager]) -> bool:
    best = intended_master({manager.guid: manager.priority for manager in managers}) if managers else None
    return bool(managers) and all(item.state == (MASTER if item.guid == best else STANDBY) for item in managers)
