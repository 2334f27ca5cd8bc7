"""The work of the five NIC modules."""

from __future__ import annotations

import contextlib
import fnmatch
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..._change.apply import Options, apply_change
from ..._change.node import Node
from ..._change.plan import Plan
from ..._errors import FabricError, InvalidInput, Refused, Unsupported
from ..._io import System
from ..._profile import resolve_tos
from ..._values import to_bool
from ..connections import with_connections
from ..marking import tos_warnings
from ..ports import PCI_ADDRESS, Port, device_patterns, is_plain, list_ports, select_ports
from ..processes import running_programs
from ..sysfs import NET, entries, link_name
from .drivers.registry import driver_for
from .firmware import Firmware, parse_firmware, pending
from .fitting import limit_crossed
from .interlock import INTERLOCK_SPEC, review_disruption
from .names import DCBX, ETS, FIRMWARE, MTU, ROCE_ACCL, ROCE_ENABLE, TRAFFIC_CLASS
from .netdev import Netdev
from .options import ECN_OPTIONS, QOS_OPTIONS, Wishes, parse_accl, parse_ecn, parse_qos
from .registers import doroce_runs_at_boot
from .request import Request, add_upper_mtus, netdevs_of, vendor_script_warnings

Params = Mapping[str, Any]
Result = dict[str, Any]


def _given(params: Params, names: Sequence[str]) -> dict[str, Any]:
    options = {name: params[name] for name in names if params[name] is not None}
    if not options:
        raise InvalidInput(f"there is nothing to set; give one or more of {', '.join(names)}")
    return options


def _ports(system: System, params: Params) -> list[Port]:
    return select_ports(system, params["devices"], params["port"])


def _request(system: System, ports: Sequence[Port], wishes: Wishes) -> Request:
    request = Request(system)
    for port in ports:
        if not port.nics:
            raise Unsupported(f"the netdev of {port.target} is in another network namespace; run this where it lives")
    for nic in netdevs_of(system, ports):
        request.add_netdev(nic, wishes, required=wishes)
    return request


def _apply(node: Node, request: Request, ports: Sequence[Port], params: Params, options: Options) -> Result:
    gaps = request.not_applied
    fatal = [gap for gap in gaps if gap["required"] or not request.wants]
    if fatal:
        reasons = list(dict.fromkeys(gap["reason"] for gap in fatal))
        raise Unsupported(f"{'. '.join(reasons[:3])}. Nothing was changed", not_applied=gaps)
    warnings = list(dict.fromkeys(f"not applied: {gap['reason']}" for gap in gaps))

    def review(plan: Plan) -> None:
        try:
            review_disruption(node.system, ports, plan, **{name: bool(params.get(name)) for name in INTERLOCK_SPEC})
        except Refused as error:
            if not options.check_mode:
                raise
            warnings.append(str(error))

    result = apply_change(node, request.wants, options, review).as_result()
    return {**result, "not_applied": gaps, "warnings": result["warnings"] + warnings}


def write_qos(node: Node, params: Params, options: Options) -> Result:
    wishes = parse_qos(_given(params, list(QOS_OPTIONS)))
    ports = _ports(node.system, params)
    request = _request(node.system, ports, wishes)
    for port in ports if MTU in wishes else ():
        add_upper_mtus(request, port, wishes[MTU], params["devices"])
    result = _apply(node, request, ports, params, options)
    for step in (step for step in result["plan"] if step["setting"] == ETS):
        # The writes are done, so a failed read must not fail the call.
        with contextlib.suppress(FabricError):
            crossing = limit_crossed(Netdev(node.system, step["target"]), step["before"], step["after"])
            result["warnings"] += [crossing] if crossing else []
    result["warnings"] += _rivals(request, netdevs_of(node.system, ports)) if set(wishes) - {MTU, DCBX} else []
    return result


def _rivals(request: Request, nics: Sequence[Netdev]) -> list[str]:
    """What may later overwrite QoS settings that were accepted."""
    system, found = request.system, vendor_script_warnings(nics)
    for nic in nics:
        with contextlib.suppress(FabricError):
            if nic.driver.firmware_overwrites_qos and "host" not in request.settings[DCBX].read(nic.name):
                found.append(f"the firmware owns DCBX on {nic.name}, and may overwrite these settings; set dcbx: host")
    if "lldpad" in running_programs(system):
        found.append("lldpad is running, and may overwrite these settings; stop it, or set its ports to disabled")
    if doroce_runs_at_boot(system):
        found.append("doRoCE runs at boot, and will overwrite trust and PFC; have the host role retire it")
    return found


def write_ecn(node: Node, params: Params, options: Options) -> Result:
    given = _given(params, [*ECN_OPTIONS, "roce_accl"])
    wishes = parse_ecn(given)
    if "roce_accl" in given:
        wishes[ROCE_ACCL] = parse_accl(given["roce_accl"], "roce_accl")
    ports = _ports(node.system, params)
    return _apply(node, _request(node.system, ports, wishes), ports, params, options)


def write_traffic_class(node: Node, params: Params, options: Options) -> Result:
    marked = params["tos"] is not None or params["dscp"] is not None
    if marked == (params["state"] == "absent"):
        raise InvalidInput("give tos or dscp, or else state: absent")
    tos = resolve_tos(params["tos"], params["dscp"]) if marked else None
    ports, request = _ports(node.system, params), Request(node.system)
    for port in ports:
        request.add(TRAFFIC_CLASS, port.target, tos, required=True)
    result = _apply(node, request, ports, params, options)
    result["warnings"] += tos_warnings(params["tos"], params["dscp"])
    return with_connections(node.system, result)


def write_roce_enable(node: Node, params: Params, options: Options) -> Result:
    system, wishes = node.system, {ROCE_ENABLE: {"enabled": to_bool(params["enabled"], "enabled")}}
    request = Request(system)
    for nic in _switchable(system, params):
        request.add_netdev(nic, wishes, required=wishes)
    return _apply(node, request, list_ports(system), params, options)


def _switchable(system: System, params: Params) -> list[Netdev]:
    """A NIC with RoCE off may have no RDMA device, so netdev names and `all` are also tried on those that have none."""
    patterns = device_patterns(params["devices"])
    with_rdma = {nic.netdev for port in list_ports(system) for nic in port.nics}
    names = [
        name for name in entries(system, NET) if name not in with_rdma and link_name(system, f"{NET}/{name}/device")
    ]
    # Representors and the like share their PCI function with a port that has an RDMA device.
    taken = {Netdev(system, name).pci for name in with_rdma}
    bare = [nic for nic in (Netdev(system, name) for name in names) if nic.driver.roce_cmode and nic.pci not in taken]
    chosen = [
        nic
        for nic in bare
        if any(pattern.lower() == "all" or fnmatch.fnmatchcase(nic.name, pattern) for pattern in patterns)
    ]
    rest = [pattern for pattern in patterns if pattern not in [nic.name for nic in chosen]]
    try:
        ports = select_ports(system, rest, params["port"], enabling=True) if rest or not chosen else []
    except Unsupported:
        if not chosen or any(map(is_plain, rest)):
            raise
        ports = []
    return netdevs_of(system, ports) + chosen


def write_firmware(node: Node, params: Params, options: Options) -> Result:
    system, values = node.system, parse_firmware(params["values"], "values")
    if not values:
        raise InvalidInput("values is empty; give names and values, such as CNP_DSCP: 48")
    request = Request(system)
    firmware = node.settings(FIRMWARE)
    # The engine's instance, so that each card is asked once.
    request.settings[FIRMWARE] = firmware
    names = device_patterns(params["devices"])
    addresses = {name: _pci_address(name) for name in names}
    for pci in filter(None, addresses.values()):
        if not driver_for(link_name(system, f"/sys/bus/pci/devices/{pci}/driver")).takes_mstflint:
            raise Unsupported(f"devices: there is no mlx5 function at {pci}; see `lspci -D -d 15b3:`")
        request.add_firmware_at(pci, values)
    others = [name for name in names if not addresses[name]]
    for nic in netdevs_of(system, select_ports(system, others, params["port"]) if others or not names else []):
        request.add_firmware(nic, values)
    result = _apply(node, request, [], params, options)
    waiting = (
        pending(firmware, request.wants, [step["target"] for step in result["plan"]])
        if isinstance(firmware, Firmware)
        else []
    )
    return {**result, "reboot_required": bool(waiting), "pending": waiting}


def _pci_address(name: str) -> str | None:
    return next((text for text in (name.lower(), f"0000:{name.lower()}") if re.fullmatch(PCI_ADDRESS, text)), None)
