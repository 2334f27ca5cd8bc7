"""Where ASIC_DB, which holds what was asked of the chip's driver, differs from CONFIG_DB."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ..._errors import Unsupported
from .chain import Chain, marks
from .config import MAPS, Row, number, table_of
from .database import Databases

# By field: the port's attribute, and the members that hold each entry's key and value.
_MAPS = {
    "dscp_to_tc_map": ("DSCP_TO_TC", "dscp", "tc"),
    "tc_to_queue_map": ("TC_TO_QUEUE", "tc", "qidx"),
    "tc_to_pg_map": ("TC_TO_PRIORITY_GROUP", "tc", "pg"),
    "pfc_to_queue_map": ("PFC_PRIORITY_TO_QUEUE", "prio", "qidx"),
}
# The Ethernet header, a tag and the checksum; and those with MACsec's.
_FRAME_OVERHEADS = (22, 54)


class Difference(NamedTuple):
    setting: str
    configured: str
    # None where the ASIC's object could not be found.
    operational: str | None
    # The tables whose rows bear on it.
    tables: tuple[str, ...]

    def __str__(self) -> str:
        if self.operational is None:
            return f"{self.setting} cannot be found in ASIC_DB; see that `counterpoll show` has queues and groups on"
        return f"{self.setting} is {self.configured} in CONFIG_DB and {self.operational} in ASIC_DB"


class Asic:
    """One reading."""

    def __init__(self, databases: Databases) -> None:
        self._database = databases["ASIC_DB"]
        self._ids = {
            kind: databases["COUNTERS_DB"].row(f"COUNTERS_{kind}_NAME_MAP") for kind in ("PORT", "QUEUE", "PG")
        }
        if not self._ids["PORT"]:
            raise Unsupported("COUNTERS_DB lists no ports, so ASIC_DB cannot be read; see that the service `swss` runs")
        self._objects: dict[str, Row] = {}
        self._entries: dict[str, dict[int, int]] = {}
        for kind, name in (("PORT", "PORT"), ("QUEUE", "QUEUE"), ("PG", "INGRESS_PRIORITY_GROUP")):
            self._objects.update(self._database.rows(_key(name, oid) for oid in self._ids[kind].values()))

    def _object(self, kind: str, oid: str | None) -> Row:
        if oid in (None, "oid:0x0"):
            return {}
        key = _key(kind, oid)
        if key not in self._objects:
            self._objects[key] = self._database.row(key)
        return self._objects[key]

    def differences(self, chain: Chain) -> list[Difference]:
        found = [
            Difference(key, "set", f"not applied, as {reason},", (table_of(key),)) for key, reason in chain.held.items()
        ]
        for port in chain.ports:
            found += self._of_port(chain, port)
        found += self._of_schedulers(chain)
        return [item for item in found if item.configured != item.operational]

    def _of_port(self, chain: Chain, port: str) -> Iterator[Difference]:
        state = self._object("PORT", self._ids["PORT"].get(port))
        if not state:
            yield Difference(f"PORT|{port}", "set", None, ("PORT", "PORT_QOS_MAP"))
            return
        frame = number(state.get("SAI_PORT_ATTR_MTU"))
        if frame and frame - chain.mtu(port) not in _FRAME_OVERHEADS:
            yield Difference(f"PORT|{port}|mtu", str(chain.mtu(port)), str(frame - 22), ("PORT", "PORTCHANNEL"))
        if chain.qos_keys.get(port) not in chain.held:
            yield from self._of_qos_row(chain, port, state)
        for index in range(8):
            yield from self._of_queue(chain, port, index)
            # Some platforms take the buffers of a port that is shut.
            if not chain.is_shut(port):
                yield from self._of_buffers(chain, port, index)

    def _of_qos_row(self, chain: Chain, port: str, state: Row) -> Iterator[Difference]:
        side = "_TX" if chain.config.get(f"PORT|{port}", {}).get("pfc_asym") == "on" else ""
        mask = number(state.get(f"SAI_PORT_ATTR_PRIORITY_FLOW_CONTROL{side}")) or 0
        paused = [priority for priority in range(8) if mask >> priority & 1]
        yield Difference(f"PORT_QOS_MAP|{port}|pfc_enable", str(chain.pfc(port)), str(paused), ("PORT_QOS_MAP",))
        for field, (attribute, key, value) in _MAPS.items():
            oid = state.get(f"SAI_PORT_ATTR_QOS_{attribute}_MAP", "oid:0x0")
            if oid not in self._entries:
                listed = json.loads(self._object("QOS_MAP", oid).get("SAI_QOS_MAP_ATTR_MAP_TO_VALUE_LIST", "{}"))
                self._entries[oid] = {item["key"][key]: item["value"][value] for item in listed.get("list") or ()}
            wanted, found = chain.map(port, field) or {}, self._entries[oid]
            odd = min((index for index in {*wanted, *found} if wanted.get(index) != found.get(index)), default=None)
            if odd is not None:
                configured, running = (f"{odd} to {entries.get(odd, 'nothing')}" for entries in (wanted, found))
                yield Difference(f"PORT_QOS_MAP|{port}|{field}", configured, running, ("PORT_QOS_MAP", MAPS[field]))

    def _of_queue(self, chain: Chain, port: str, index: int) -> Iterator[Difference]:
        wanted, queue = chain.bound("QUEUE", port, index, "wred_profile"), self._queue(port, index)
        wred = self._object("WRED", queue.get("SAI_QUEUE_ATTR_WRED_PROFILE_ID"))
        found = wred and {
            "ecn": wred.get("SAI_WRED_ATTR_ECN_MARK_MODE", "").removeprefix("SAI_ECN_MARK_MODE_"),
            **{name: wred.get(f"SAI_WRED_ATTR_{name.upper()}", "") for name in wanted if name.startswith("green_")},
        }
        if wanted or found:
            target, shown = f"QUEUE|{port}|{index}|wred_profile", _marking(found) if queue else None
            yield Difference(target, _marking(wanted), shown, ("QUEUE", "WRED_PROFILE"))

    def _of_buffers(self, chain: Chain, port: str, index: int) -> Iterator[Difference]:
        group = self._object("INGRESS_PRIORITY_GROUP", self._ids["PG"].get(f"{port}:{index}"))
        profile = self._object("BUFFER_PROFILE", group.get("SAI_INGRESS_PRIORITY_GROUP_ATTR_BUFFER_PROFILE"))
        wanted, found = chain.has_headroom(port, index), bool(number(profile.get("SAI_BUFFER_PROFILE_ATTR_XOFF_TH")))
        if wanted != found:
            words = {True: "with headroom", False: "without headroom"}
            yield Difference(
                f"BUFFER_PG|{port}|{index}", words[wanted], words[found] if group else None, ("BUFFER_PG",)
            )
        queue, row = self._queue(port, index), chain.bound("BUFFER_QUEUE", port, index, "profile")
        profile = self._object("BUFFER_PROFILE", queue.get("SAI_QUEUE_ATTR_BUFFER_PROFILE_ID"))
        kind = "static" if "static_th" in row else "dynamic"
        limit, running = row.get(f"{kind}_th"), profile.get(f"SAI_BUFFER_PROFILE_ATTR_SHARED_{kind.upper()}_TH")
        if limit != running or (profile and not row):
            shown = f"{kind} limit {running}" if running else "another profile" if profile else "no profile"
            configured = f"{kind} limit {limit}" if row else "no profile"
            yield Difference(f"BUFFER_QUEUE|{port}|{index}", configured, shown if queue else None, ("BUFFER_QUEUE",))

    def _queue(self, port: str, index: int) -> Row:
        return self._object("QUEUE", self._ids["QUEUE"].get(f"{port}:{index}"))

    def _of_schedulers(self, chain: Chain) -> Iterator[Difference]:
        """ASIC_DB does not say which scheduler group holds a queue, so the groups of each kind are counted."""
        wanted = Counter(
            _service(row.get("type"), row.get("weight"))
            for port in (*chain.ports, "CPU")
            for index in chain.indexes("QUEUE", port)
            if (row := chain.bound("QUEUE", port, index, "scheduler"))
        )
        groups = self._database.rows(self._database.keys(_key("SCHEDULER_GROUP", "*")))
        found = Counter(
            _service(row.get("SAI_SCHEDULER_ATTR_SCHEDULING_TYPE"), row.get("SAI_SCHEDULER_ATTR_SCHEDULING_WEIGHT"))
            for group in groups.values()
            if (row := self._object("SCHEDULER", group.get("SAI_SCHEDULER_GROUP_ATTR_SCHEDULER_PROFILE_ID")))
        )
        for kind in sorted({*wanted, *found} - {""}):
            if found[kind] != wanted[kind]:
                shown = f"on {found[kind]} queues" if groups else None
                yield Difference(f"SCHEDULER {kind}", f"on {wanted[kind]} queues", shown, ("QUEUE", "SCHEDULER"))


def _key(kind: str, oid: str | None) -> str:
    return f"ASIC_STATE:SAI_OBJECT_TYPE_{kind}:{oid}"


def _service(kind: str | None, weight: str | None) -> str:
    name = (kind or "").removeprefix("SAI_SCHEDULING_TYPE_")
    return f"{name} {weight}" if weight and name not in ("", "STRICT") else name


def _marking(wred: Row) -> str:
    limits = " to ".join(wred[name] for name in ("green_min_threshold", "green_max_threshold") if name in wred)
    return f"{'ECN' if marks(wred) else 'WRED without ECN'} at {limits or 'any depth'}" if wred else "no profile"
