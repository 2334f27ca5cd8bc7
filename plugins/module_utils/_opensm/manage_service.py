"""What opensm_service does."""

from __future__ import annotations

from typing import Any

from .._change.apply import Options, apply_change
from .._change.node import Node
from .._change.setting import Want
from .._errors import Refused, Unsupported
from .._io import System
from . import activation
from .build import Build
from .instances import running_instances
from .ports import local_ports
from .settings import UnitActive, UnitEnabled

_TEMPLATE = "opensm@.service"
# NVIDIA's unit comes first: installing that build can leave the distribution's behind.
_UNITS = ("opensmd.service", "opensm.service")


def installed_units(system: System) -> list[str]:
    if not system.which("systemctl"):
        return []
    listing = system.run(["systemctl", "list-unit-files", "--no-legend", "--no-pager", "opensm*"]).stdout
    usable = {fields[0] for fields in map(str.split, listing.splitlines()) if fields[1:2] not in ([], ["masked"])}
    return [unit for unit in (*_UNITS, _TEMPLATE) if unit in usable]


def manage_service(node: Node, state: str, options: Options) -> dict[str, Any]:
    system = node.system
    build, installed = Build(system), installed_units(system)
    instances = running_instances(system, build)
    running = [instance.unit for instance in instances if instance.unit]
    units = [unit for unit in _UNITS if unit in installed]
    live = [port for port in local_ports(system) if port.can_host_sm]
    unit = next((unit for unit in units if unit in running), units[0] if units else None)
    wants: list[Want] = []
    starting = state == "started" and not instances

    if state == "stopped" or (state == "stopped_without_port" and not live):
        for instance in instances:
            if not instance.unit:
                raise Refused(f"opensm (pid {instance.pid}) was not started by its systemd unit; end it by hand")
        wants += [Want(UnitActive.name, name, False) for name in dict.fromkeys(running + units)]
        wants += [Want(UnitEnabled.name, name, False) for name in units]
    elif state == "started":
        if not live:
            raise Refused("no physical InfiniBand port has a link, so opensm has nothing to manage; check the cables")
        if starting:
            activation.require_diagnostics(system)
        if unit is None and starting:
            raise Unsupported(f"there is no unit {' or '.join(_UNITS)}, or it is masked; install or unmask opensm")
        if unit and (starting or running):
            wants.append(Want(UnitEnabled.name, unit, True))
        if unit and starting:
            # Debian's unit stays active after the instances that it started have gone.
            hollow = _TEMPLATE in installed and node.settings(UnitActive.name).read(unit)
            wants.append(Want(UnitActive.name, f"opensm@{live[0].guid}.service" if hollow else unit, True))

    def verify() -> None:
        if starting:
            activation.await_start(system, build, [])

    result = apply_change(node, wants, options, verify=verify).as_result()
    if starting and not result["changed"]:
        verify()
    return {**result, "unit": unit}
