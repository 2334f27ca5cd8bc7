"""Writes partitions.conf in the subset of its syntax that has no surprises."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._errors import FabricError
from .model import FLAG_DEFAULTS, GROUP_FLAGS, Partition, pkey_text
from .partitions_reader import read_partitions

_BANNER = "# Written by rdmaops.fabric.opensm_partitions, which replaces any edit made here.\n"


def render_partitions(partitions: Sequence[Partition]) -> str:
    """The file, after checking that opensm would read the same partitions back from it."""
    text = _BANNER + "".join(statement for partition in partitions for statement in _statements(partition))
    read_back = read_partitions(text.encode(), virtual=True).partitions
    for wanted, found in itertools.zip_longest(partitions, read_back):
        if not wanted or not found or (wanted.pkey, wanted.members) != (found.pkey, found.members):
            raise FabricError(
                f"opensm would misread the file written for {(wanted or found).label}. Nothing was changed. "
                "This is a defect in rdmaops.fabric; please report it"
            )
    return text


def _statements(partition: Partition) -> Iterator[str]:
    # `indx0` belongs to a statement, and statements with one pkey are merged.
    runs = [(indx0, list(run)) for indx0, run in itertools.groupby(partition.members, lambda member: member.indx0)]
    # A flagless mgid makes opensm read beyond its line, so each repeats the MTU that it would inherit.
    inherited = {"mtu": partition.flags.get("mtu", FLAG_DEFAULTS["mtu"])}
    groups = [", ".join([f"mgid={group['mgid']}", *_flags({**inherited, **group})]) for group in partition.mgids]
    for indx0, members in runs or [(False, [])]:
        switches = [name for name, on in (("ipoib", partition.ipoib), ("indx0", indx0)) if on]
        header = ", ".join([f"{partition.name}={pkey_text(partition.pkey)}", *switches, *_flags(partition.flags)])
        listed = ",\n    ".join(f"{member.member}={member.membership}" for member in members) or "NONE"
        yield f"\n{header} :\n" + "".join(f"    {line}\n" for line in [*groups, f"{listed} ;"])
        groups = []


def _flags(flags: Mapping[str, Any]) -> Iterator[str]:
    for ours, theirs in GROUP_FLAGS.items():
        if ours == "scope":
            yield from (f"scope={scope}" for scope in flags.get(ours, []))
        elif ours in flags:
            yield f"{theirs}={flags[ours]:#x}" if ours == "q_key" else f"{theirs}={flags[ours]}"
