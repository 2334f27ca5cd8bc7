"""The proof as plain lines: the table that an engineer shows a customer, then each fault in words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...module_utils._probe.request import CM, GID
from ...module_utils._wire.verdict import FAIL, PASS, UNKNOWN
from ..variable_table import GID_V1
from .documents import DscpSeen, ProofRow, SwitchCounters

HEADINGS = ("PAIR", "PATH", "INDEX/MODE", "ENCAPSULATION", "DSCP OUT", "DSCP BACK", "Gb/s", "VERDICT", "EVIDENCE")
_PATHS = {GID: "-x", GID_V1: "-x v1", CM: "-R"}
_TROUBLE = ("discard", "drop", "error")


def proof_lines(proof: Mapping[str, Any], most: int | None = None) -> list[str]:
    """Beyond `most` rows, those that passed are left out, and then the rest is cut."""
    rows: list[ProofRow] = proof["rows"]
    shown = rows
    if most is not None and len(rows) > most:
        shown = [row for verdict in (FAIL, UNKNOWN) for row in rows if row["verdict"] == verdict][:most]
    lines = aligned([HEADINGS, *map(cells, shown)]) if shown else []
    if len(shown) < len(rows):
        lines.append(f"{len(rows) - len(shown)} more rows are in verify.txt.")
    faults = (f"{row['verdict']} ({row['fault']}): {row['detail']}" for row in shown if row["verdict"] != PASS)
    notes = (f"note: {row['id']}: {'; '.join(row['notes'])}" for row in shown if row["notes"])
    return [*lines, *dict.fromkeys(faults), *notes, *list(_switch_lines(proof["switches"]))[:most], proof["statement"]]


def aligned(table: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(line, widths)).rstrip() for line in table]


def cells(row: ProofRow) -> list[str]:
    verdict = f"{row['verdict']}: {row['fault']}" if row["fault"] else row["verdict"]
    if not (row["ends"] and row["path"] and row["dscp"]):
        return [row["id"], *["-"] * 6, verdict, row["evidence"]]
    client, server = row["ends"]["client"], row["ends"]["server"]
    if row["path"] == CM:
        choice = f"CM v{row['cm_mode']}, ToS {row['cm_tos']}" if row["cm_mode"] else "CM ?"
    else:
        choice = "GID " + " -> ".join(
            "?" if end["gid_index"] is None else str(end["gid_index"]) for end in (client, server)
        )
    return [
        f"{row['client']}:{client['port']} -> {row['server']}:{server['port']}",
        _PATHS[row["path"]],
        choice,
        row["encapsulation"] or "not seen",
        _dscp(row["dscp"]["forward"]),
        _dscp(row["dscp"]["reverse"]),
        "-" if row["gbps"] is None else f"{row['gbps']:.{1 if row['gbps'] >= 10 else 3}f}",
        verdict,
        row["evidence"],
    ]


def _dscp(way: DscpSeen) -> str:
    """One value if it arrived as it was sent."""
    sent, arrived = (",".join(map(str, values)) or "?" for values in (way["sent"], way["arrived"]))
    return sent if sent == arrived else f"{sent} -> {arrived}"


def _switch_lines(switches: Mapping[str, SwitchCounters]) -> Iterator[str]:
    for name, switch in switches.items():
        if switch["problem"]:
            yield f"note: queue counters of {name}: {switch['problem']}"
        for port, counters in (switch["ports"] or {}).items():
            lost = [f"{key} +{count}" for key, count in counters.items() if any(word in key for word in _TROUBLE)]
            if lost:
                yield f"note: {name} {port}: {', '.join(lost)}"
