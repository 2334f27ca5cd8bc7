"""One port's chain in the snapshot's terms: SONiC's traffic class is a priority, and its queue a class. Pure."""

from __future__ import annotations

from typing import Any

from .chain import Chain, marks
from .config import MAPS, Row, number

_EIGHT = range(8)


def hset(key: str, field: object, value: object) -> str:
    """The command that sets one field with the port up. Names come from the switch, so they are quoted."""
    words = (str(word).replace("'", "'\\''") for word in (key, field, value))
    return "sonic-db-cli CONFIG_DB HSET " + " ".join(
        word if word.replace("_", "").isalnum() else f"'{word}'" for word in words
    )


def set_entry(profiles: dict[str, str], field: str, index: object, value: object) -> str:
    """Sets an entry of the map that the ports use; where they have none, makes and binds one."""
    name = profiles.get(field)
    entry = hset(f"{MAPS[field]}|{name or 'ROCE'}", index, value)
    return entry if name else f"{entry} && {hset('PORT_QOS_MAP|<port>', field, 'ROCE')}"


def port_tables(chain: Chain, port: str, running: bool) -> dict[str, Any]:
    """Beyond model.PortTables: `pools`, as headroom differs by port, and `doubts` and `mends`, for the dialect."""
    profiles = {field: chain.map_name(port, field) for field in MAPS if chain.map_name(port, field)}
    if "dscp_to_tc_map" not in profiles and chain.map_name("global", "dscp_to_tc_map"):
        profiles["dscp_to_tc_map"] = chain.map_name("global", "dscp_to_tc_map")
    queues = chain.map(port, "tc_to_queue_map") or {}
    dscp, pcp, doubts = _classification(chain, port)
    wred = {queue: row for queue in _EIGHT if (row := chain.bound("QUEUE", port, queue, "wred_profile"))}
    profiles.update({f"wred_{queue}": chain.bound_name("QUEUE", port, queue, "wred_profile") for queue in wred})
    scheduler, pfc = _scheduler(chain, port), chain.pfc(port)
    for queue in _EIGHT:
        if chain.qos(port) and str(queue) not in scheduler:
            doubts[f"weight/{queue}"] = "the queue has no scheduler, and the ASIC's default is not documented"
        if marks(wred.get(queue, {})) and wred[queue].get("wred_green_enable") != "true":
            doubts[f"ecn/{queue}"] = "its profile has ECN on and WRED off, and not every ASIC is known to mark then"
    mends = {str(priority): mend for priority in pfc if (mend := _missing_link(chain, port, priority, profiles))}
    for priority in pfc:
        if not (running or chain.dynamic or chain.cable(port) in (None, "0m") or chain.has_headroom(port, priority)):
            doubts[f"pools/{priority}"] = "the switch looks headroom up as it starts, in a file that was not read"
        if not running and "SWITCH|switch" in chain.config and not chain.has_headroom(port, priority):
            doubts[f"pools/{priority}"] = "Enterprise SONiC's saved configuration does not show its buffers"
    lossless = [priority for priority in pfc if str(priority) not in mends]
    remarks = chain.map(port, "tc_to_dscp_map") or {}
    return {
        "profiles": profiles,
        "trust": ("both" if pcp else "l3") if dscp else "l2" if pcp else "port",
        "port_default_priority": 0,
        "dscp": dscp,
        "pcp": pcp,
        "traffic_class": [min(queues.get(priority, 0), 7) for priority in _EIGHT],
        "scheduler": scheduler,
        "congestion_control": {str(queue): _congestion(row) for queue, row in wred.items()},
        # The cable's length would only set alike ports apart; its effect is in `pools`.
        "pfc": {"priorities": pfc, "rx": bool(pfc), "tx": bool(pfc), "cable_length": None},
        "link_pause": {"rx": False, "tx": False},
        "remark": {
            "rewrite": "l3" if remarks else None,
            "dscp": {str(priority): value for priority, value in remarks.items() if priority < 8},
            "pcp": {},
        },
        "pools": {
            "lossless": {"memory_percent": None, "lossless": True, "priorities": lossless},
            "lossy": {"memory_percent": None, "lossless": False, "priorities": sorted({*_EIGHT} - {*lossless})},
        },
        "doubts": doubts,
        "mends": mends,
    }


def _classification(chain: Chain, port: str) -> tuple[list[int] | None, list[int] | None, dict[str, str]]:
    own, shared = chain.map(port, "dscp_to_tc_map"), chain.map("global", "dscp_to_tc_map")
    dscp, pcp, doubts = shared if own is None else own, chain.map(port, "dot1p_to_tc_map"), {}
    for code in range(64) if dscp is not None else ():
        found = (dscp or {}).get(code)
        if found is None:
            doubts[f"dscp/{code}"] = "the map does not list it, and that it then gets class 0 is not verified"
        elif shared is not None and shared.get(code, found) != found:
            doubts[f"dscp/{code}"] = "the port's map and the global one differ, and which wins is not verified"
        elif pcp is not None:
            doubts[f"dscp/{code}"] = "a PCP map is bound too, and which wins in a tagged frame is not verified"
        elif found > 7:
            doubts[f"dscp/{code}"] = f"it gets class {found}, which is no priority, and is shown as 0"
    return _listed(dscp, 64), _listed(pcp, 8), doubts


def _listed(classes: dict[int, int] | None, length: int) -> list[int] | None:
    return None if classes is None else [classes[code] if classes.get(code, 8) < 8 else 0 for code in range(length)]


def _scheduler(chain: Chain, port: str) -> dict[str, dict[str, Any]]:
    """SONiC's weights are relative, and the snapshot's are shares."""
    rows = {queue: row for queue in _EIGHT if (row := chain.scheduler(port, queue))}
    weights = {queue: number(row.get("weight")) or 1 for queue, row in rows.items() if row.get("type") != "STRICT"}
    return {
        str(queue): {"mode": "dwrr", "bw_percent": max(1, round(100 * weights[queue] / sum(weights.values())))}
        if queue in weights
        else {"mode": "strict", "bw_percent": None}
        for queue in rows
    }


def _congestion(wred: Row) -> dict[str, Any]:
    return {
        "ecn": marks(wred),
        "red": wred.get("wred_green_enable") == "true" and not marks(wred),
        "min_threshold": number(wred.get("green_min_threshold")),
        "max_threshold": number(wred.get("green_max_threshold")),
        "probability": number(wred.get("green_drop_probability", "100")),
        "mode": "absolute",
        "min_threshold_percent": None,
        "max_threshold_percent": None,
    }


def _missing_link(chain: Chain, port: str, priority: int, profiles: dict[str, str]) -> str | None:
    """Why a priority with PFC is not lossless all the same, and how to mend that."""
    group = (chain.map(port, "tc_to_pg_map") or {}).get(priority, 0)
    pausing = (chain.map(port, "pfc_to_pg_map") or {}).get(priority, priority)
    queue = (chain.map(port, "tc_to_queue_map") or {}).get(priority, 0)
    if group != pausing:
        command = set_entry(profiles, "tc_to_pg_map", priority, pausing)
        return f"It fills priority group {group}, but group {pausing} sends its pauses. Run `{command}`."
    if not chain.has_headroom(port, group):
        command = "sudo config interface cable-length <port> 5m"
        if chain.dynamic and chain.cable(port) != "0m":
            command = f"sudo config interface buffer priority-group lossless add <port> {group}"
        elif not chain.dynamic:
            lengths = next((key for key in chain.config if key.startswith("CABLE_LENGTH|")), "CABLE_LENGTH|AZURE")
            return (
                f"Priority group {group} has no headroom. Set a length that pg_profile_lookup.ini lists for the port's "
                f"speed: `{hset(lengths, '<port>', '5m')}`."
            )
        return f"Priority group {group} has no headroom. Run `{command}`."
    if (chain.map(port, "pfc_to_queue_map") or {}).get(priority) != queue:
        return f"A pause does not stop queue {queue}. Run `{set_entry(profiles, 'pfc_to_queue_map', priority, queue)}`."
    egress = chain.bound_name("BUFFER_QUEUE", port, queue, "profile")
    if "lossy" in egress:
        return f"Queue {queue} drops at the limit of {egress}. Give it a BUFFER_QUEUE row with the lossless profile."
    return None
