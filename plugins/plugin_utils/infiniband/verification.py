"""Whether the subnets, as read after a change, are what was intended."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ...module_utils._opensm.model import Partition
from ..audit.infiniband import checks
from ..audit.infiniband.subnets import Snapshot, SubnetView, join_subnets
from ..audit.rule import ERROR, UNKNOWN
from .intent import CONFIG, PARTITIONS, Intent, future_master


@dataclass
class Verdict:
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)


def verify(snapshots: Mapping[str, Snapshot], intents: Mapping[str, Intent], unread_allowed: int) -> Verdict:
    verdict = Verdict()
    for node, snapshot in snapshots.items():
        verdict.problems += [f"{node}: {part} could not be read: {why}" for part, why in snapshot["errors"].items()]
        if intents[node].should_run and not (snapshot["instances"] and snapshot["subnets"]):
            verdict.problems.append(f"{node}: opensm does not run on a live InfiniBand port")
    for view in join_subnets(snapshots):
        intent = intents[view.node_of()]
        problems = list(_problems(view, intents, unread_allowed))
        sets_engine = "routing_engine" in {**intent.modules.get(CONFIG, {}), **_further_options(intent)}
        for hit in checks.routing_fallback(view):
            (problems if sets_engine and hit.severity != UNKNOWN else verdict.notes).append(checks.describe_hit(hit))
        verdict.problems += problems
        verdict.notes += map(checks.describe_hit, checks.no_standby(view))
        verdict.notes += [
            f"the standby {view.label(guid)} is not among these hosts, and would bring its own partitions"
            for guid in view.standbys
            if guid not in view.installations
        ]
        if not problems:
            read = sum(port.pkeys is not None for port in view.ports.values())
            tables = f"; the pkey tables of {read} of {len(view.ports)} ports are as intended" if view.leader else ""
            verdict.statements.append(f"{view.label(view.masters[0])} is the only master{tables}.")
    return verdict


def _further_options(intent: Intent) -> Mapping[str, object]:
    options: Mapping[str, object] = intent.modules.get(CONFIG, {}).get("options", {})
    return options


def _problems(view: SubnetView, intents: Mapping[str, Intent], unread_allowed: int) -> Iterator[str]:
    for check in (checks.no_master, checks.two_masters, checks.partitions_differ, checks.fallen_open):
        yield from (checks.describe_hit(hit) for hit in check(view) if hit.severity in (None, ERROR))
    for guid, installation in view.installations.items():
        if installation.runs and guid not in (*view.masters, *view.standbys):
            yield f"{installation.node}: opensm is neither master nor standby"
    if len(view.masters) != 1:
        return
    winner = future_master(view, intents)
    if winner and winner != view.masters[0]:
        yield f"{view.label(view.masters[0])} is master, but {view.label(winner)} should be"
    wanted = intents[view.node_of()].modules.get(PARTITIONS)
    if wanted or view.leader:
        partitions = [Partition.from_dict(item) for item in wanted["partitions"]] if wanted else None
        yield from map(checks.describe_hit, checks.tables_differ(view, partitions, unread_allowed))
