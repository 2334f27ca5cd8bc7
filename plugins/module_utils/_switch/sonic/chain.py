"""What CONFIG_DB binds to each port, with lists and ranges expanded and references followed. Pure."""

from __future__ import annotations

from collections import defaultdict

from ..model import natural
from .config import (
    DEFAULT_MTU,
    GLOBAL,
    INDEXED,
    MAPS,
    METADATA,
    REFERENCES,
    Config,
    Row,
    bare,
    held_rows,
    names,
    number,
    numbers,
    places,
    table_of,
)


def marks(wred: Row) -> bool:
    """RoCE packets are green, as no policer colours them."""
    mode = wred.get("ecn", "").lower()
    return ("all" in mode or "green" in mode) and wred.get("green_drop_probability") != "0"


class Chain:
    """Rows that SONiC does not apply count as absent."""

    def __init__(self, config: Config) -> None:
        self.config, self.held = config, held_rows(config)
        self.dynamic = config.get(METADATA, {}).get("buffer_model") == "dynamic"
        # By port, the key of its PORT_QOS_MAP row.
        self.qos_keys = {
            port: f"PORT_QOS_MAP|{listed}"
            for listed in names(config, "PORT_QOS_MAP")
            for port in listed.split(",")
            if port.startswith("Eth")
        }
        self.ports = sorted(names(config, "PORT") or self.qos_keys, key=natural)
        self.bonds = {name.partition("|")[2]: name.partition("|")[0] for name in names(config, "PORTCHANNEL_MEMBER")}
        self._indexed: dict[tuple[str, str], dict[int, Row]] = defaultdict(dict)
        for key, row in config.items():
            if table_of(key) in INDEXED and key not in self.held:
                for port, index in places(key):
                    self._indexed[table_of(key), port].setdefault(index, {}).update(row)

    def _applied(self, key: str) -> Row:
        return {} if key in self.held else self.config.get(key, {})

    def qos(self, port: str) -> Row:
        """The port `global` is the switch as a whole."""
        return self._applied(GLOBAL if port == "global" else self.qos_keys.get(port, ""))

    def map_name(self, port: str, field: str) -> str:
        return bare(self.qos(port).get(field, ""))

    def map(self, port: str, field: str) -> dict[int, int] | None:
        if not self.map_name(port, field):
            return None
        row = self.config.get(f"{MAPS[field]}|{self.map_name(port, field)}", {})
        return {int(key): int(value) for key, value in row.items() if None not in (number(key), number(value))}

    def pfc(self, port: str) -> list[int]:
        return [priority for priority in numbers(self.qos(port).get("pfc_enable", "")) if priority < 8]

    def indexes(self, table: str, port: str) -> list[int]:
        return sorted(self._indexed[table, port])

    def bound_name(self, table: str, port: str, index: int, field: str) -> str:
        return bare(self._indexed[table, port].get(index, {}).get(field, ""))

    def bound(self, table: str, port: str, index: int, field: str) -> Row:
        return self.config.get(f"{REFERENCES[table][field]}|{self.bound_name(table, port, index, field)}", {})

    def scheduler(self, port: str, queue: int) -> Row:
        # Enterprise SONiC binds a policy to the port, with a row for each queue.
        of_policy = self.config.get(f"SCHEDULER|{bare(self.qos(port).get('scheduler', ''))}@{queue}", {})
        return self.bound("QUEUE", port, queue, "scheduler") or of_policy

    def has_headroom(self, port: str, group: int) -> bool:
        name, profile = (
            self.bound_name("BUFFER_PG", port, group, "profile"),
            self.bound("BUFFER_PG", port, group, "profile"),
        )
        if self.dynamic and (name == "NULL" or profile.get("headroom_type") == "dynamic"):
            return self.cable(port) != "0m"
        return bool(number(profile.get("xoff")))

    def cable(self, port: str) -> str | None:
        rows = (row for key, row in self.config.items() if key.startswith("CABLE_LENGTH|"))
        return next((row[port] for row in rows if port in row), None)

    def is_shut(self, port: str) -> bool:
        return f"PORT|{port}" in self.config and self.config[f"PORT|{port}"].get("admin_status") != "up"

    def mtu(self, name: str) -> int:
        """A LAG gives its members its own."""
        rows = (self.config.get(f"{table}|{self.bonds.get(name, name)}") for table in ("PORTCHANNEL", "VLAN", "PORT"))
        return number(next(filter(None, rows), {}).get("mtu")) or DEFAULT_MTU

    def watched(self, port: str) -> list[int]:
        """The queues that the PFC watchdog guards."""
        return numbers(self.qos(port).get("pfcwd_sw_enable", "")) if f"PFC_WD|{port}" in self.config else []
