"""The audit before a change window against the one after it."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from ..audit.rule import INFO
from .text import Document, rank
from .verdict import status_of

NEW, REMAINS, UNCHECKED, GONE = _FATES = ("new", "remains", "not checked again", "gone")


@dataclass
class Difference:
    fate: str
    finding: Document
    nodes: list[str]


def differences(before: Document, after: Document) -> list[Difference]:
    """By rule and node, as the wording holds values and the grouping shifts. What was not read again is not gone."""
    earlier, later = _places(before), _places(after)
    readable = {name for name, node in after["topology"]["nodes"].items() if node["readable"]}
    found = []
    for finding in _pressing(after):
        fates = [REMAINS if (finding["rule"], node) in earlier else NEW for node in finding["nodes"]]
        found += _split(finding, fates)
    for finding in _pressing(before):
        checked = readable.difference(after["unchecked"].get(finding["rule"], ()))
        fates = [
            "" if (finding["rule"], node) in later else GONE if node in checked else UNCHECKED
            for node in finding["nodes"]
        ]
        found += _split(finding, fates)
    return sorted(found, key=lambda item: (_FATES.index(item.fate), rank(item.finding["severity"])))


def _pressing(result: Document) -> list[Document]:
    return [finding for finding in result["findings"] if status_of(finding) not in (INFO, "waived")]


def _places(result: Document) -> set[tuple[str, str]]:
    """An effect counts too: it becomes a finding of its own once its cause is cured."""
    return {
        (item["rule"], node)
        for finding in result["findings"]
        for item in (finding, *finding.get("effects", ()))
        if item["severity"] != INFO
        for node in item["nodes"]
    }


def _split(finding: Document, fates: list[str]) -> list[Difference]:
    nodes = defaultdict(list)
    for node, fate in zip(finding["nodes"], fates):
        nodes[fate].append(node)
    return [Difference(fate, finding, names) for fate, names in nodes.items() if fate]
