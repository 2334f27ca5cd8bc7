"""The table of links that do not pass."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._switch.model import natural
from ..audit.names import fold
from ..audit.rule import PASS
from .text import Document, grouped, rank

ROWS = 24
_LEAST_ROWS_PER_FAULT = 3


@dataclass
class LinkRow:
    status: str
    rules: Sequence[str]
    count: int
    # Nodes and ports, of the lower end and then the upper.
    ends: list[tuple[str, str]]


def bad_links(topology: Document) -> list[LinkRow]:
    """Link by link where there is room, else by switch, else by fault: a common fault must not hide a rare one."""
    bad = [link for link in topology["links"] if link["status"] != PASS]
    faults = grouped(bad, lambda link: (link["status"], *link["rules"]))
    faults.sort(key=lambda links: (rank(links[0]["status"]), len(links)))
    rows: list[LinkRow] = []
    for place, links in enumerate(faults):
        room = ROWS if len(bad) <= ROWS else max(_LEAST_ROWS_PER_FAULT, (ROWS - len(rows)) // (len(faults) - place))
        parts = [[link] for link in links] if len(links) <= room else grouped(links, lambda link: link["b"]["node"])
        parts.sort(key=lambda part: natural(part[0]["b"]["node"]))
        rows += map(_row, parts if len(parts) <= room else [links])
    return rows


def _row(links: Sequence[Document]) -> LinkRow:
    ends = [
        (fold({link[end]["node"] for link in links}), fold({link[end]["port"] or "?" for link in links}))
        for end in "ab"
    ]
    return LinkRow(links[0]["status"], links[0]["rules"], len(links), ends)
