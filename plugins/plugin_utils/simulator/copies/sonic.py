"""A SONiC switch's model from its snapshot."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..sonic.store import Memory, Rows
from ..sonic.switch import SonicSwitch
from .node import Snapshot

_PORT_ID_TYPES = {"ifalias": "1", "mac": "3", "ifname": "5", "local": "7"}


class SonicCopy:
    def __init__(self, directory: str, snapshot: Snapshot) -> None:
        running = dict(snapshot["config"])
        self._switch = SonicSwitch(
            Path(directory), Memory(), _rows(running), str(snapshot["release"]), snapshot["asic"], booting=False
        )
        unsaved = (snapshot["startup"] or {}).get("differences", ())
        self._switch.save(_rows({**running, **{item["target"]: item["startup"] for item in unsaved}}))
        for name, port in snapshot["ports"].items():
            link = {"oper_status": {True: "up", False: "down"}.get(port["up"]), "speed": port["speed_mbps"]}
            rows = {f"PORT_TABLE:{name}": link, **{f"LLDP_ENTRY_TABLE:{name}": _lldp(its) for its in port["neighbors"]}}
            texts = {key: {field: str(value) for field, value in row.items() if value} for key, row in rows.items()}
            self._switch.put("APPL_DB", texts)
        self.assumptions = ["its ASIC takes every setting, and any number of lossless priorities"]

    def run_module(self, name: str, options: Mapping[str, Any], check_mode: bool = False) -> dict[str, Any]:
        return self._switch.run_module(name, options, check_mode)


def _rows(values: Mapping[str, str | None]) -> Rows:
    rows: Rows = {}
    for target, value in values.items():
        if value is not None:
            key, _bar, field = target.rpartition("|")
            rows.setdefault(key, {})[field] = str(value)
    return rows


def _lldp(neighbor: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "lldp_rem_sys_name": neighbor["system"],
        "lldp_rem_chassis_id": neighbor["chassis_id"],
        "lldp_rem_port_id": neighbor["port"],
        "lldp_rem_port_id_subtype": _PORT_ID_TYPES.get(neighbor["port_type"]),
        "lldp_rem_port_desc": neighbor["port_description"],
    }
