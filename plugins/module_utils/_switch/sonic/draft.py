"""Edits to a copy of the configuration that leave the site's other ports and queues as they are. Pure."""

from __future__ import annotations

from itertools import chain, count

from .chain import Chain
from .config import MAPS, Config, Row, names, numbers, places, runs_of


class Draft:
    def __init__(self, config: Config) -> None:
        self.before = Chain(config)
        self.config = {key: dict(row) for key, row in config.items()}

    def name_for(self, table: str, stem: str, row: Row) -> str:
        """Of an object with these fields, made if there is none. The ASIC keeps a field that is taken from an existing
        scheduler or WRED profile, so an edit of one could not be undone."""
        taken = names(self.config, table)
        name = next((name for name in taken if self.config[f"{table}|{name}"] == row), None)
        if name is None:
            name = next(free for free in chain([stem], (f"{stem}_{n}" for n in count(2))) if free not in taken)
            self.config[f"{table}|{name}"] = dict(row)
        return name

    def qos(self, port: str) -> Row:
        return self.config[self.before.qos_keys[port]]

    def set_entries(self, port: str, field: str, entries: dict[int, int], blank: dict[int, int]) -> None:
        """In the port's map. A port without one gets `blank` and the entries."""
        if self.qos(port).get(field):
            self.config[f"{MAPS[field]}|{self.qos(port)[field]}"].update(_text(entries))
        else:
            self.qos(port)[field] = self.name_for(MAPS[field], "RDMAOPS", _text({**blank, **entries}))

    def bind(self, table: str, port: str, index: int, field: str, value: str | None) -> None:
        """A row that covers more than this port and index is split."""
        if self.before.bound_name(table, port, index, field) == (value or ""):
            return
        own: Row = {}
        for key in self.keys(table, port):
            if (port, index) in places(key):
                own.update(self.take(key, port, [index]))
        own = {name: text for name, text in {**own, field: value or ""}.items() if text and name != "NULL"}
        if own:
            self.config[f"{table}|{port}|{index}"] = own

    def keys(self, table: str, port: str) -> list[str]:
        return [key for key in self.config if key.startswith(f"{table}|") and port in key.split("|")[1].split(",")]

    def take(self, key: str, port: str, indexes: list[int]) -> Row:
        """Removes these indexes of this port from a row."""
        row, (table, ports, span) = self.config.pop(key), key.split("|", 2)
        for other in ports.split(","):
            for run in runs_of(index for index in numbers(span) if other != port or index not in indexes):
                self.config.setdefault(f"{table}|{other}|{run}", {}).update(row)
        return row


def _text(entries: dict[int, int]) -> Row:
    return {str(key): str(value) for key, value in entries.items()}
