"""Judgements of one subnet, for the audit and the role's verification. Docstrings go into the rule reference."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._opensm.access import compare_access
from ....module_utils._opensm.model import Partition, open_fabric
from ....module_utils._opensm.subnet import FabricPort, Mismatch, intended_master, mismatches
from ....module_utils._values import some
from ..rule import INFO, UNKNOWN, Hit
from .subnets import SubnetView

_OPEN_TABLE = ["0xffff"]


def no_master(view: SubnetView) -> Iterator[Hit]:
    """No subnet manager answers as master. Ports stay active meanwhile, so `ibstat` looks healthy, but no new
    connection or port can be set up."""
    if not view.masters:
        states = {view.label(guid): manager["state"] for guid, manager in view.managers.items()}
        yield Hit("the InfiniBand subnet has no master subnet manager", {"managers": states}, node=view.node_of())


def two_masters(view: SubnetView) -> Iterator[Hit]:
    """More than one subnet manager of a subnet answers as master, and each reprograms it. The usual cause is a
    different `sm_key`, and a plain `sminfo` shows only one of them."""
    if len(view.masters) > 1:
        logs = (item.facts["log"] or {} for item in view.installations.values())
        proven = any("ERR 2F18" in log.get("recent_errors", {}) for log in logs)
        cause = "their sm_key values differ" if proven else "their sm_key values may differ"
        masters = [view.label(guid) for guid in view.masters]
        yield Hit(
            f"the InfiniBand subnet has {len(masters)} master subnet managers; {cause}",
            {"masters": masters},
            detail=some(masters),
            node=view.node_of(view.masters[0]),
        )


def no_standby(view: SubnetView) -> Iterator[Hit]:
    """The master has no standby, so nothing takes over when it fails."""
    if len(view.masters) == 1 and not view.standbys:
        if view.managers_listed:
            yield Hit("the master subnet manager has no standby", node=view.node_of())
        else:
            yield Hit("the master did not list the subnet's managers", severity=UNKNOWN, node=view.node_of())


def wrong_master(view: SubnetView) -> Iterator[Hit]:
    """The master is not the subnet manager with the highest priority and then the lowest GUID: a handover has
    stalled."""
    if len(view.masters) == 1:
        priorities = {guid: view.managers[guid]["priority"] for guid in (*view.masters, *view.standbys)}
        best = intended_master(priorities)
        if best != view.masters[0]:
            yield Hit(
                "a standby outranks the master subnet manager and has not taken over",
                {"priorities": priorities},
                detail=f"{view.label(view.masters[0])} is master, and {view.label(best)} should be",
                node=view.node_of(best),
            )


def partitions_differ(view: SubnetView) -> Iterator[Hit]:
    """Each subnet manager programs its own partition file, so a failover would change who reaches whom. Files are
    compared by meaning, and a missing or broken one means an open fabric."""
    readable = [item for item in view.installations.values() if item.partitions]
    reference = view.leader if view.leader in readable else next(iter(readable), None)
    labels = {guid: port.label for guid, port in view.ports.items()}
    if reference is None:
        return
    for other in readable:
        lines = compare_access(reference.partitions or [], other.partitions or [], labels=labels).lines
        if lines:
            yield Hit(
                "a subnet manager has other partitions than its peers, so a failover to it would change access",
                {"compared_with": reference.node, "on_failover": lines[:20]},
                detail=f"against {reference.node}: {'; '.join(line[2:] for line in lines[:3])}",
                node=other.node,
                targets=[other.facts["partitions_file"]],
            )


def _read_ports(view: SubnetView) -> list[FabricPort]:
    return [port for port in view.ports.values() if port.pkeys is not None]


def _is_open(view: SubnetView) -> bool:
    return bool(_read_ports(view)) and all(port.pkeys == _OPEN_TABLE for port in _read_ports(view))


def _against(view: SubnetView, guid: str, partitions: list[Partition]) -> list[Mismatch]:
    return mismatches(view.installations[guid].policy(partitions), view.ports.values(), guid)


def fallen_open(view: SubnetView) -> Iterator[Hit]:
    """Every port is a full member of the default partition and of no other, although a subnet manager's file says
    otherwise or has an error. opensm does this after one typing error, and still logs SUBNET UP. A subnet on which
    no manager has a partition file is only noted."""
    if not _is_open(view) or not view.installations:
        return
    files = {guid: item.facts["partitions"] for guid, item in view.installations.items() if item.facts["partitions"]}
    error = files[view.masters[0]]["error"] if len(view.masters) == 1 and view.masters[0] in files else None
    closed = [
        view.installations[guid].node
        for guid in files
        if _against(view, guid, view.installations[guid].partitions or open_fabric())
    ]
    if error or closed:
        why = f"the master's file: {error}" if error else f"the partitions of {some(closed)} are not in effect"
        summary = "the InfiniBand fabric has fallen open: every port reaches every other"
        yield Hit(summary, {"cause": why}, detail=why, node=view.node_of())
    elif files and not any(file["exists"] for file in files.values()):
        summary = "the InfiniBand subnet has no partition file, so every port reaches every other"
        yield Hit(summary, severity=INFO, node=view.node_of(), fix="If it should be divided, set opensm_partitions.")


def tables_differ(view: SubnetView, intent: list[Partition] | None = None, unread_allowed: int = 0) -> Iterator[Hit]:
    """A port's pkey table, read from the port, is not what the master's partition file says: the table is full, or
    opensm has not swept since the file changed."""
    partitions = view.leader and (intent or view.leader.partitions)
    if not partitions:
        if len(view.masters) == 1:
            summary = "the master subnet manager's partition file could not be read, so the pkey tables are unchecked"
            yield Hit(summary, detail=view.label(view.masters[0]), severity=UNKNOWN, node=view.node_of())
        return
    wrong = [str(mismatch) for mismatch in _against(view, view.masters[0], partitions)]
    if wrong:
        summary = "pkey tables differ from the partitions"
        yield Hit(summary, {"ports": wrong[:50]}, detail=some(wrong, 3), node=view.node_of())
    unread = [port.label for port in view.ports.values() if port.pkeys is None]
    if len(unread) > unread_allowed:
        summary = "pkey tables could not be read"
        yield Hit(summary, {"ports": unread[:50]}, detail=some(unread), severity=UNKNOWN, node=view.node_of())


def routing_fallback(view: SubnetView) -> Iterator[Hit]:
    """The master's log names a routing engine that is not among those configured. opensm falls back to minhop when
    an engine is unknown or does not suit the topology."""
    leader = view.leader
    wanted = leader.options.get("routing_engine", "(null)") if leader else "(null)"
    if not leader or wanted == "(null)" or not any(port.type == "switch" for port in view.ports.values()):
        return
    found = (leader.facts["log"] or {}).get("routing_engine")
    if found is None:
        summary = "the log does not yet say which routing engine is in effect"
        yield Hit(summary, severity=UNKNOWN, node=leader.node, fix="Set force_log_flush to TRUE in opensm.conf.")
    elif found not in wanted.replace(",", " ").split():
        summary = f"the subnet is routed by {found}, not by {wanted}"
        yield Hit(summary, {"configured": wanted, "in_effect": found}, node=leader.node)


def describe_hit(hit: Hit) -> str:
    return f"{hit.node}: {hit.summary}" + (f" ({hit.detail})" if hit.detail else "")
