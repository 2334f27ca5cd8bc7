"""What opensm_partitions does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

from .._change.apply import Options, apply_change
from .._change.files import file_value
from .._change.node import Node
from .._change.plan import Plan
from .._change.setting import Want
from .._errors import Refused, Unsupported
from .._io import System
from .._values import some
from . import activation
from .instances import (
    Instance,
    choose_file,
    idle_instance,
    read_if_present,
    refuse_unless_restartable,
    reload,
    running_instances,
)
from .model import SWITCH, Partition, Policy, Port
from .partitions_input import parse_partitions
from .partitions_reader import Rejected, read_partitions
from .partitions_writer import render_partitions
from .settings import Partitions
from .subnet import MASTER, FabricPort, mismatches


class _Fabric:
    """What this host's instances see before the write."""

    def __init__(self, system: System, users: Sequence[Instance]) -> None:
        self.ports: list[FabricPort] = []
        # Each instance that is master, with its GUID and its subnet's ports, their tables read.
        self.led: list[tuple[Instance, str, list[FabricPort]]] = []
        for instance in users:
            subnet, state = activation.subnet_of(system, instance), activation.own_state(system, instance)
            if not subnet:
                continue
            ports = subnet.discover()
            self.ports += ports
            if state and state.state == MASTER:
                self.led.append((instance, state.guid, ports))
                for port in ports:
                    subnet.read_table(port)

    def refuse_overflow(self, partitions: Sequence[Partition]) -> None:
        for instance, master, ports in self.led:
            policy = Policy(partitions, instance.allows_both)
            for port in ports:
                needed = len(policy.table(Port(port.guid, port.type, port.guid == master)))
                if port.type != SWITCH and needed > (port.capacity or needed):
                    raise Refused(
                        f"{port.label} would be in {needed} partitions but has room for {port.capacity}, and opensm "
                        "would drop the rest; take it out of some. Nothing was changed"
                    )


def manage_partitions(node: Node, given: object, path: str | None, options: Options) -> dict[str, Any]:
    system, setting = node.system, cast(Partitions, node.settings(Partitions.name))
    build = setting.build
    partitions = parse_partitions(given, build.is_nvidia)
    text = render_partitions(partitions)
    if not path and not build.installed:
        raise Unsupported("opensm is not installed; install it, or give `path`")
    instances = running_instances(system, build)
    usual = build.partitions_file if instances else idle_instance(system, build).partitions_file
    path = choose_file(system, path, [instance.partitions_file for instance in instances], usual)
    users = [instance for instance in instances if instance.partitions_file == path]

    fabric = _Fabric(system, users)
    fabric.refuse_overflow(partitions)
    masters = {master for _instance, master, _ports in fabric.led}
    setting.known_ports = [Port(port.guid, port.type, port.guid in masters) for port in fabric.ports]
    setting.labels = {port.guid: port.label for port in fabric.ports}
    before = read_if_present(system, path)
    access = setting.access(before, text.encode())

    def review(plan: Plan) -> None:
        if access.needs_restart:
            refuse_unless_restartable(users, access.disturbances[-1])

    result = apply_change(node, [Want(setting.name, path, file_value(text))], options, review).as_result()
    warnings = result["warnings"] + _warnings(setting, path, before, partitions, users, fabric)
    drift = [] if result["changed"] else _repair_drift(setting, partitions, fabric, options, warnings)
    unread = setting.unread_ports or [p.label for *_sm, ports in fabric.led for p in ports if p.pkeys is None]
    if unread:
        warnings.append(f"the pkey tables of {some(unread)} could not be read, so they are not verified")
    texts = {"before": (before or b"").decode("utf-8", "replace"), "after": text}
    return {
        **result,
        "changed": result["changed"] or bool(drift),
        "path": path,
        "access": {"gains": access.gains, "losses": access.losses, "summary": access.lines},
        "drift": drift,
        "diff": [{**texts, "before_header": path, "after_header": path}, {"prepared": "\n".join(access.lines)}],
        "warnings": warnings,
    }


def _warnings(
    setting: Partitions,
    path: str,
    before: bytes | None,
    partitions: Sequence[Partition],
    users: Sequence[Instance],
    fabric: _Fabric,
) -> list[str]:
    warnings = []
    absent = sorted(Policy(partitions).guids.difference(setting.labels))
    if absent and fabric.ports:
        warnings.append(f"no port on the fabric has the GUID {some(absent)}; a node GUID is ignored, so check which")
    if not users:
        warnings.append(f"no running opensm uses {path}; it takes effect when one starts")
    if any(partition.flags.get("sl") for partition in partitions) and any(
        instance.options.get("qos") != "TRUE" for instance in users
    ):
        warnings.append("opensm takes every sl for 0 until opensm.conf has qos TRUE")
    try:
        if before is not None:
            read_partitions(before, setting.build.is_nvidia)
    except Rejected as error:
        warnings.append(f"the file that is replaced had an error: {error}")
    return warnings


def _repair_drift(
    setting: Partitions, partitions: Sequence[Partition], fabric: _Fabric, options: Options, warnings: list[str]
) -> list[str]:
    """The file is right, but the master has not swept since someone put it there. Any heavy sweep would do the same
    as this reload, so there is nothing to journal."""
    drift = []
    for instance, master, ports in fabric.led:
        wrong = mismatches(Policy(partitions, instance.allows_both), ports, master)
        drift += [str(mismatch) for mismatch in wrong]
        if any(mismatch.extra for mismatch in wrong) and not options.allow_disruption:
            lack = (
                f"the file is right but {some(map(str, wrong), 3)}; correcting that may take access away and needs "
                "consent: set allow_disruption"
            )
            if not options.check_mode:
                raise Refused(f"{lack}. Nothing was changed")
            warnings.append(lack)
        if wrong and not options.check_mode:
            reload(setting.system, [instance])
            activation.require_tables(setting.system, setting.build, instance)
    return drift
