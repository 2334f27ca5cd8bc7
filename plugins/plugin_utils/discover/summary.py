"""A discovery in words, for the terminal and for README.md, and as data for later tasks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ...module_utils._profile import Profile
from ..audit.names import fold
from ..report.text import counted, one_line
from .layout import GROUPS_FILE, Layout
from .run import Described, Discovery
from .votes import camps


def profile_text(profile: Profile) -> str:
    mtu = f", MTU {profile.mtu}" if profile.mtu else ""
    return (
        f"{profile.mode} RoCE at DSCP {profile.dscp} on priority {profile.priority}, "
        f"CNPs at DSCP {profile.cnp_dscp} on priority {profile.cnp_priority}{mtu}"
    )


def summary(discovery: Discovery, layout: Layout, most: int | None = None) -> list[str]:
    """`most` limits each list."""
    lines = []
    for fabric, group in zip(discovery.fabrics, layout.groups):
        lines.append(_headline(fabric, group))
        outliers = [f"Outlier {fold(names)}: {'; '.join(texts)}" for texts, names in camps(fabric.outliers)]
        lines += _listed(outliers, most) + _listed(fabric.notes, most)
    for items in (_unread(discovery), _left_out(discovery), _caveats(discovery, layout)):
        lines += _listed(list(items), most)
    return lines


def _listed(items: list[str], most: int | None) -> list[str]:
    lines = [f"  {one_line(item, 600)}" for item in items[:most]]
    return lines + ([f"  and {len(items) - len(lines)} more in README.md"] if len(lines) < len(items) else [])


def _headline(fabric: Described, group: str) -> str:
    size = f"{counted(len(fabric.hosts), 'host')}, {counted(len(fabric.switches), 'switch', 'switches')}"
    subject = f"The fabric ({size})" if group == "all" else f"The fabric {group} ({size}: {fold(fabric.nodes)})"
    if fabric.profile:
        return one_line(f"{subject} runs {profile_text(fabric.profile)}.", 600)
    advice = "The defaults suit a new fabric" if fabric.fresh else "Nothing was guessed; state roce_profile yourself"
    return one_line(f"{subject} has no profile, as {fabric.reason}. {advice}.", 900)


def _unread(discovery: Discovery) -> Iterator[str]:
    for reason, names in camps(discovery.unread):
        yield f"Not read, and not counted: {fold(names)}: {reason}"


def _left_out(discovery: Discovery) -> Iterator[str]:
    hosts = defaultdict(list)
    for host, ports in discovery.left_out.items():
        for reason, devices in camps(ports):
            hosts[fold(devices), reason].append(host)
    for (names, reason), owners in hosts.items():
        yield f"Not a fabric port: {names} on {fold(owners)}, which is {reason}."


def _caveats(discovery: Discovery, layout: Layout) -> Iterator[str]:
    if discovery.unplaced:
        yield f"In no group: {fold(discovery.unplaced)}. No cable shows which fabric it is in; give roce_links."
    if layout.unnameable:
        yield f"Ansible cannot take {fold(layout.unnameable)} from a file's name or a group; set its variables by hand."
    if layout.new_groups:
        yield f"The inventory needs the groups in {GROUPS_FILE}, or their variables apply to no node."


def conclusion(discovery: Discovery) -> str:
    """The run's last line."""
    described = sum(fabric.profile is not None for fabric in discovery.fabrics)
    parts = [f"Discovered a profile for {described} of {counted(len(discovery.fabrics), 'fabric')}"]
    if described:
        parts.append(counted(sum(len(fabric.outliers) for fabric in discovery.fabrics), "outlier"))
    if discovery.unread:
        parts.append(f"{counted(len(discovery.unread), 'node')} not read ({one_line(fold(discovery.unread), 120)})")
    return "; ".join(parts)


def readme(discovery: Discovery, layout: Layout) -> str:
    """As an indented block, so that no name is taken for markup."""
    head = [
        "# What rdmaops.fabric.discover found",
        "",
        "Give this directory with a second `-i`, or merge it into your inventory. The next discovery replaces it.",
        "",
    ]
    return "\n".join([*head, *(f"    {line}" for line in summary(discovery, layout)), ""])


def as_data(discovery: Discovery, layout: Layout) -> dict[str, Any]:
    fabrics = [
        {
            "group": group,
            "nodes": fabric.nodes,
            "profile": fabric.profile and fabric.profile.as_dict(),
            "fresh": fabric.fresh,
            "reason": fabric.reason or None,
            "outliers": fabric.outliers,
            "notes": fabric.notes,
        }
        for fabric, group in zip(discovery.fabrics, layout.groups)
    ]
    return {"fabrics": fabrics, "unread": discovery.unread, "unplaced": discovery.unplaced}
