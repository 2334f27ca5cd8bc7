"""What is wrong with a NIC's scheduler or PFC. Shared by the audit and the planner. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ..._profile import Profile


def scheduler_faults(ets: Mapping[str, Any], profile: Profile) -> Iterator[str]:
    data, cnp = (int(ets["prio_tc"][priority]) for priority in (profile.priority, profile.cnp_priority))
    if ets["tsa"][data] == "ets" and not int(ets["bandwidth"][data]):
        yield f"RoCE's ETS class {data} has no share of the link"
    if profile.cnp_priority != profile.priority and (ets["tsa"][cnp] == "ets" or cnp == data):
        yield f"CNPs are in ETS class {cnp}, which is not a strict class of their own"


def pfc_fault(priorities: Collection[int], profile: Profile) -> str | None:
    if profile.lossless and profile.priority not in priorities:
        instead = f", and on for {', '.join(map(str, priorities))}" if priorities else ""
        return f"PFC is off for priority {profile.priority} at the NIC{instead}"
    if not profile.lossless and profile.priority in priorities:
        return f"PFC is on for priority {profile.priority}, and the profile is lossy"
    if profile.cnp_priority in priorities and profile.cnp_priority != profile.priority:
        return f"PFC is on for priority {profile.cnp_priority}, so CNPs can be paused"
    return None
