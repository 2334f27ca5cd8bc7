"""NCCL's and UCX's configuration files, read and edited as each library reads them. Pure."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

NCCL_CONF = "/etc/nccl.conf"
UCX_CONF = "/etc/ucx/ucx.conf"
NCCL_CLASS = "NCCL_IB_TC"
NCCL_PIN = "NCCL_IB_GID_INDEX"
UCX_CLASS = "UCX_IB_TRAFFIC_CLASS"
_BOM = "\ufeff"
_SECTION = re.compile(r"\ufeff?\s*\[")


class _Assignment(NamedTuple):
    line: int
    name: str
    value: str


def split_lines(text: str) -> list[str]:
    """With their ends. Only a line feed ends a line, as in C."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _nccl_assignments(lines: list[str]) -> list[_Assignment]:
    # No quoting and no trimming: " NCCL_IB_TC=106" sets another variable.
    matches = (re.match(r"(NCCL_\w+)=([^\r\n]*)", line) for line in lines)
    return [_Assignment(number, match[1], match[2]) for number, match in enumerate(matches) if match]


def _ucx_assignments(lines: list[str]) -> list[_Assignment]:
    """Those that always count. A section with a filter, such as `CPU vendor=`, counts only on some machines."""
    sections: list[list[_Assignment]] = [[]]
    for number, line in enumerate(lines):
        match = re.match(r"([^#;=\[][^=]*?)\s*=\s*(.*?)(\s+;.*)?$", line.lstrip(_BOM).strip())
        if sections[-1] and line[0] in " \t":
            continue  # UCX reads an indented line as more of the value above it.
        if _SECTION.match(line):
            sections.append([])
        elif match:
            sections[-1].append(_Assignment(number, match[1], match[2]))
    unfiltered = [section for section in sections[1:] if all(item.name.startswith("UCX_") for item in section)]
    return [item for section in (sections[0], *unfiltered) for item in section if item.name.startswith("UCX_")]


def read_values(application: str, text: str) -> dict[str, str]:
    """NCCL takes a variable's first line, and UCX its last."""
    lines = split_lines(text)
    found = _nccl_assignments(lines)[::-1] if application == "nccl" else _ucx_assignments(lines)
    return {item.name: item.value for item in found}


def edit_values(application: str, text: str, values: Mapping[str, str | None]) -> str:
    """Set these variables, or remove those that are None. Every other line stays as it is."""
    if application == "nccl" and text.startswith(tuple(f"{_BOM}{name}=" for name in values)):
        # NCCL takes the mark for part of the name, so the line that someone meant has never counted.
        text = text.removeprefix(_BOM)
    mark = _BOM if application == "ucx" and text.startswith(_BOM) else ""
    lines = split_lines(text.removeprefix(mark))
    end = "\r\n" if lines and lines[0].endswith("\r\n") else "\n"
    found = _nccl_assignments(lines) if application == "nccl" else _ucx_assignments(lines)
    for item in found:
        if values.get(item.name, item.value) != item.value:
            lines[item.line] = "" if values[item.name] is None else f"{item.name}={values[item.name]}{end}"
    present = {item.name for item in found}
    missing = (name for name, value in values.items() if value is not None and name not in present)
    added = "".join(f"{name}={values[name]}{end}" for name in missing)
    sections = (number for number, line in enumerate(lines) if application == "ucx" and _SECTION.match(line))
    place = next(sections, len(lines))
    head = "".join(lines[:place])
    if added and head and not head.endswith("\n"):
        head += end
    tail = "".join(lines[place:])
    # Indented below a value, a section's heading would be read as more of that value.
    return mark + head + added + (tail.lstrip(" \t") if added else tail)
