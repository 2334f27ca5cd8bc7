"""InfiniBand subnets and their managers."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Callable

from ....module_utils._opensm.config_file import number
from ....module_utils._opensm.log import RECENT_SECONDS
from ....module_utils._values import some
from ..fabric import Fabric
from ..infiniband import checks
from ..infiniband.subnets import Installation, Snapshot, SubnetView, join_subnets
from ..model import Node
from ..rule import ERROR, FABRIC, NODE, UNKNOWN, WARNING, Hit, RuleSet

RULES = RuleSet()
_KIND = "subnet_manager"
_RUN_PLAYBOOK = "and run the subnet_manager playbook."
# Of the last ten.
_RESTLESS_MINUTES = 5
_NO_LID = (0, 0xFFFF)


def _snapshot(node: Node) -> Snapshot | None:
    return node.file[_KIND] if _KIND in node.kinds and _KIND not in node.problems else None


def _subnets(fabric: Fabric) -> list[SubnetView]:
    return join_subnets({name: found for name, node in fabric.nodes.items() if (found := _snapshot(node))})


def _running(node: Node) -> list[Installation]:
    return [Installation(node.name, facts) for facts in (_snapshot(node) or {}).get("instances", [])]


def _add_subnet_rule(
    name: str, severity: str, check: Callable[[SubnetView], Iterator[Hit]], title: str, fix: str, *caused_by: str
) -> None:
    def on_each_subnet(fabric: Fabric) -> Iterator[Hit]:
        for hit in (hit for view in _subnets(fabric) for hit in check(view)):
            yield dataclasses.replace(hit, summary=hit.summary[0].upper() + hit.summary[1:])

    on_each_subnet.__doc__ = check.__doc__
    RULES.add(name, severity, FABRIC, title, fix, caused_by=caused_by)(on_each_subnet)


_add_subnet_rule(
    "ib-no-master",
    ERROR,
    checks.no_master,
    "An InfiniBand subnet has no master",
    "Start opensm, as the subnet_manager playbook does. A standby takes about a minute to take over.",
)
_add_subnet_rule(
    "ib-two-masters",
    ERROR,
    checks.two_masters,
    "An InfiniBand subnet has two masters",
    f"Give all subnet managers one `sm_key` in `opensm_keys`, {_RUN_PLAYBOOK}",
)
_add_subnet_rule(
    "ib-fabric-open",
    ERROR,
    checks.fallen_open,
    "An InfiniBand fabric has fallen open",
    f"State the partitions in `opensm_partitions`, {_RUN_PLAYBOOK}",
)


@RULES.add(
    "ib-partitions-rejected",
    ERROR,
    NODE,
    "opensm rejects a partition file",
    f"Correct that line, or state the partitions in `opensm_partitions` {_RUN_PLAYBOOK}",
    caused_by=["ib-fabric-open"],
)
def partitions_rejected(node: Node) -> Iterator[Hit]:
    """The fabric opens, if it has not yet, at this manager's next heavy sweep as master. Any cable event starts one."""
    for item in _running(node):
        if error := (item.facts["partitions"] or {}).get("error"):
            yield Hit("The partition file has an error", {"error": error}, detail=error)


_add_subnet_rule(
    "ib-partitions-differ",
    ERROR,
    checks.partitions_differ,
    "Subnet managers have different partitions",
    f"Set `opensm_partitions` once for all of them, {_RUN_PLAYBOOK}",
    "ib-partitions-rejected",
)
_add_subnet_rule(
    "ib-tables-differ",
    ERROR,
    checks.tables_differ,
    "Ports do not hold the pkeys that the master's file gives them",
    "Look for ERR 0512 (table full) in the master's log. Otherwise the subnet_manager playbook makes it sweep.",
    "ib-fabric-open",
    "ib-partitions-rejected",
)


@RULES.add(
    "ib-manager-on-vf",
    ERROR,
    NODE,
    "A subnet manager is placed on a virtual function",
    "Move it to a host that owns the physical function, and set `guid` or Debian's `PORTS` to that port.",
)
def manager_on_vf(node: Node) -> Iterator[Hit]:
    """opensm is bound to an SR-IOV virtual function, or the host has no other InfiniBand port. A virtual function
    cannot send subnet management packets."""
    ports = (_snapshot(node) or {}).get("ports", [])
    bound = {item.facts["guid"] for item in _running(node)}
    virtual = [port for port in ports if port["virtual_function"]]
    misplaced = [f"{port['device']}/{port['port']}" for port in virtual if port["guid"] in bound or virtual == ports]
    if misplaced:
        yield Hit("The subnet manager's port is a virtual function", {"ports": misplaced}, detail=some(misplaced))


_add_subnet_rule(
    "ib-wrong-master",
    WARNING,
    checks.wrong_master,
    "The master is not the subnet manager that should win",
    "Repeat the audit, since a handover takes a moment. If it stays, read both logs and restart the standby.",
)


@RULES.add(
    "ib-manager-down",
    WARNING,
    NODE,
    "A subnet manager does not serve",
    "Check its cable, then run the subnet_manager playbook; or take it out of `ib_subnet_managers`.",
    caused_by=["ib-no-master", "ib-manager-on-vf"],
)
def manager_down(node: Node) -> Iterator[Hit]:
    """A host in `ib_subnet_managers` runs no opensm, or none on a port with a link. Parts of its snapshot that
    could not be read are listed here as unknown."""
    snapshot = _snapshot(node)
    if snapshot is None:
        return
    for part, reason in snapshot["errors"].items():
        detail = f"{part}: {reason}"
        fix = "Install infiniband-diags, use `become`, and repeat the audit."
        yield Hit("Part of the subnet manager could not be read", {part: reason}, None, detail, fix, UNKNOWN)
    linked = {port["guid"] for port in snapshot["ports"] if port["link_up"]}
    if not snapshot["errors"] and not any(item.facts["guid"] in linked for item in _running(node)):
        yield Hit("opensm runs on a port without a link" if snapshot["instances"] else "opensm does not run")


_add_subnet_rule(
    "ib-no-standby",
    WARNING,
    checks.no_standby,
    "An InfiniBand subnet has no standby",
    f"Add a second host to `ib_subnet_managers`, {_RUN_PLAYBOOK}",
)


@RULES.add(
    "ib-vf-without-lid",
    WARNING,
    FABRIC,
    "InfiniBand virtual functions have no LID",
    "Run NVIDIA's opensm with `opensm_virt_enabled: 2`. Each function also needs its GUIDs, and the policy Follow.",
)
def vf_without_lid(fabric: Fabric) -> Iterator[Hit]:
    """They are down beside an active physical port. The distributions' opensm cannot serve them, and ignores
    `virt_enabled`. An active one that shows LID 65535 shares its physical port's, and is fine."""
    leaders = [view.leader for view in _subnets(fabric) if view.leader]
    unserved = bool(leaders) and all(number(leader.options, "virt_enabled") != 2 for leader in leaders)
    cause = "; the master subnet manager does not have virt_enabled 2" if unserved else ""
    for name, node in fabric.nodes.items():
        ports = list((_snapshot(node) or {}).get("ports", []))
        if name in fabric.hosts:
            ports = [
                {**port, "virtual_function": port.get("vf"), "lid": int(str(port.get("lid") or 0), 0)}
                for port in fabric.hosts[name].all_ports
                if port["link_layer"] == "InfiniBand"
            ]
        if any(port["state"] == "ACTIVE" and not port["virtual_function"] for port in ports):
            down = (port for port in ports if port["virtual_function"] and port["state"] != "ACTIVE")
            targets = [f"{port['device']}/{port['port']}" for port in down if port["lid"] in _NO_LID]
            if targets:
                yield Hit(f"Virtual functions are down and have no LID{cause}", node=name, targets=targets)


_add_subnet_rule(
    "ib-routing-fallback",
    WARNING,
    checks.routing_fallback,
    "The routing engine in effect is not the configured one",
    "The master's log says why it declined. Choose one that suits the topology, and restart opensm.",
)


@RULES.add(
    "ib-constant-sweeping",
    WARNING,
    NODE,
    "The master sweeps all the time",
    "Find the flapping link or failing port in the log's traps and errors; set `force_heavy_sweep` to FALSE.",
)
def constant_sweeping(node: Node) -> Iterator[Hit]:
    """Its log has heavy sweeps in five or more of the last ten minutes, where a quiet subnet has none. A subnet with
    no switch is exempt, since every sweep is heavy there."""
    for item in _running(node):
        subnets = (seen for seen in node.file[_KIND]["subnets"] if seen["via"] == item.facts["guid"])
        switched = any(port["type"] == "switch" for seen in subnets for port in seen["ports"])
        log = item.facts["log"]
        if switched and log is None:
            yield Hit("opensm's log could not be read", detail=item.facts["log_file"], severity=UNKNOWN)
        elif switched and log["minutes_with_sweeps"] >= _RESTLESS_MINUTES:
            detail = f"{log['recent_sweeps']} in the last {RECENT_SECONDS // 60} minutes"
            yield Hit("opensm keeps making heavy sweeps", log, detail=detail)


@RULES.add(
    "ib-log-uncapped",
    WARNING,
    NODE,
    "opensm's log has no size limit",
    f"Set `opensm_log_max_size`, such as 512M, {_RUN_PLAYBOOK}",
    setting="log_max_size",
)
def log_uncapped(node: Node) -> Iterator[Hit]:
    """`log_max_size` is 0, which is the default and also what opensm makes of `100M`. One failing port can then fill
    the disk between two log rotations."""
    for item in _running(node):
        if item.options and not number(item.options, "log_max_size"):
            evidence = {"log_file": item.facts["log_file"], "size": (item.facts["log"] or {}).get("size")}
            yield Hit("opensm's log can grow without limit", evidence)


@RULES.add(
    "ib-file-misread",
    WARNING,
    NODE,
    "opensm reads a file differently than it looks",
    "Correct the lines named, or let the subnet_manager playbook write them.",
)
def file_misread(node: Node) -> Iterator[Hit]:
    """It skips a line of opensm.conf, such as `virt_enabled` on a build without it, or gives a line of
    partitions.conf a surprising meaning, such as `=Full`, which means limited."""
    for item in _running(node):
        warnings = (item.facts["partitions"] or {}).get("warnings")
        for name, lines in (("opensm.conf", item.facts["complaints"]), ("partitions.conf", warnings)):
            if lines:
                yield Hit(f"opensm ignores or misreads lines of {name}", {"lines": lines}, detail=some(lines, 2))
