"""What applications get and the GID tables, folded where hosts are alike."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from ..audit.model import MALFORMED
from ..audit.names import ordered
from .text import Document, grouped, rank, worst_of


@dataclass
class Applications:
    nodes: list[str]
    targets: list[str]
    programs: list[Document]
    status: str


@dataclass
class GidTable:
    """The rows are the first host's. A row without `index` says why a port has none."""

    nodes: list[str]
    rows: list[Document]


def application_groups(result: Document) -> list[Applications]:
    """The audit folds hosts; this also folds the ports of those hosts."""

    def behaviour(entry: Document) -> str:
        programs = [{**program, "addresses": None} for program in entry["programs"]]
        return repr((entry["node"], programs))

    groups = [
        Applications(
            entries[0]["nodes"],
            [entry["target"] for entry in entries],
            entries[0]["programs"],
            worst_of(program["verdict"] for program in entries[0]["programs"]),
        )
        for entries in grouped(result["applications"], behaviour)
    ]
    return sorted(groups, key=lambda group: rank(group.status))


def gid_tables(nodes: Mapping[str, Document], result: Document) -> list[GidTable]:
    """Hosts are alike when the same kind of address sits at each index. The commonest first, then the rarest."""
    layouts = {}
    for name in ordered(nodes):
        # The audit reports a snapshot that is missing or damaged.
        with suppress(*MALFORMED):
            layouts[name] = _layout(nodes[name]["host"])
    groups = sorted(grouped(layouts, layouts.get), key=len)
    groups = groups[-1:] + groups[:-1]
    users = _users(result, {names[0] for names in groups})
    return [GidTable(names, list(_rows(names[0], nodes[names[0]]["host"], users))) for names in groups]


def _layout(host: Document) -> str:
    ports = (
        (
            port["device"],
            port["port"],
            port.get("gids") is None,
            *((gid["index"], gid["version"], gid["netdev"], _kind(gid["address"])) for gid in port.get("gids") or ()),
        )
        for port in host.get("ports") or ()
    )
    return repr(list(ports))


def _kind(address: str) -> str:
    return "link-local" if address.startswith("fe80:") else "IPv6" if ":" in address else "IPv4"


def _users(result: Document, hosts: set[str]) -> dict[tuple[str, str, str], list[str]]:
    users = defaultdict(list)
    for entry in result["applications"]:
        for host in hosts.intersection(entry["nodes"]):
            for program in entry["programs"]:
                users[host, entry["target"], str(program["gid_index"])].append(program["program"])
    return users


def _rows(name: str, host: Document, users: Mapping[tuple[str, str, str], list[str]]) -> Iterator[Document]:
    for port in host.get("ports") or ():
        target = f"{port['device']}/{port['port']}"
        if port.get("gids") is None:
            yield {"target": target, "problem": "The table was not read"}
        elif not port["gids"]:
            yield {"target": target, "problem": "The table is empty"}
        for gid in port.get("gids") or ():
            yield {**gid, "target": target, "users": users.get((name, target, str(gid["index"])), [])}
