"""Saving only a change's own fields. `config save` would also save everyone else's unsaved work."""

from __future__ import annotations

import json
from collections.abc import Mapping

from ..._errors import FabricError
from .config import MTU_TABLES, flatten, held_rows, parse_config_db, split_target, table_of, with_values
from .switch import SAVED_FILE, Switch


def save_fields(switch: Switch, values: Mapping[str, str | None], only_over: Mapping[str, str | None] | None) -> None:
    """With `only_over`, just the fields that the file has with those values."""
    system = switch.system
    text = system.read_text(SAVED_FILE)
    saved = parse_config_db(text)
    found = flatten(saved)
    due = {
        target: value
        for target, value in values.items()
        if found.get(target) != value and (only_over is None or found.get(target) == only_over[target])
    }
    if only_over is not None and not any(only_over[target] is not None for target in due):
        # A row that the switch makes at each start was absent from the file all along.
        due = {target: value for target, value in due.items() if "pg_lossless_" not in str(value)}
    if not due:
        return
    after, running = with_values(saved, due), switch.config()
    rows = {split_target(target)[0] for target, value in due.items() if value is not None}
    partial = [key for key in rows - saved.keys() if table_of(key) in MTU_TABLES or after[key] != running.get(key)]
    if unsound := sorted({*partial, *held_rows(after).keys() - held_rows(saved).keys()}):
        raise FabricError(f"{unsound[0]} rests on configuration that is not saved")
    tables = json.loads(text)
    for target, value in due.items():
        key, field = split_target(target)
        table, _bar, name = key.partition("|")
        row = tables.setdefault(table, {}).setdefault(name, {})
        if value is not None:
            row[field] = value
            continue
        del row[field]
        if not row:
            del tables[table][name]
        if not tables[table]:
            del tables[table]
    system.write_file(SAVED_FILE, json.dumps(tables, indent=4).encode() + b"\n", system.file_mode(SAVED_FILE))
