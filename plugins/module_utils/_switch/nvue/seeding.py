"""One row of the global ECN or scheduler table drops the default table, so the other rows are read off the switch."""

from __future__ import annotations

import copy
from collections.abc import Mapping

from ..._errors import FabricError, Refused
from .defaults import GLOBAL, SPECIFIED_MODES, WHOLE_TABLES, default_rows, roce_mode
from .planning import MERGED, fulfil
from .switch import Switch
from .tree import Path, Tree, branch, put, remove
from .views import parse_rows


def seed_tables(switch: Switch, before: Tree, after: Tree, resources: Mapping[Path, Tree]) -> None:
    """Redo in `after` each table that was planned from other default rows than the switch's."""
    mode = roce_mode(before)
    if roce_mode(after) != mode:
        # The switch cannot show the defaults of a mode that it does not run yet.
        return
    for feature in WHOLE_TABLES:
        path = ("qos", feature, GLOBAL)
        if not resources.get(path) or branch(before, *path):
            continue
        rows = _running_rows(switch, feature, mode)
        if rows != default_rows(feature, mode):
            seeded = copy.deepcopy(before)
            put(seeded, (*path, "traffic-class"), rows)
            table = branch(fulfil(seeded, {path: resources[path]}, MERGED, switch.release), *path)
            remove(after, path)
            if table != branch(seeded, *path):
                put(after, path, table)


def _running_rows(switch: Switch, feature: str, mode: str | None) -> Tree:
    problem = ""
    try:
        rows = parse_rows(feature, switch.transport.show("qos", feature, GLOBAL))
    except FabricError as error:
        rows, problem = {}, f" ({error})"
    if not rows and mode not in SPECIFIED_MODES:
        raise Refused(
            f"the switch does not show the other rows of {feature} {GLOBAL} in RoCE mode {mode}{problem}, and one row "
            "would replace them all; write the whole table with `nv set` first. Nothing was changed"
        )
    return rows or default_rows(feature, mode)
