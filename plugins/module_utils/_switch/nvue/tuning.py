"""From a configuration back to the settings that state what a profile alone would not give. Pure."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from ..._profile import Profile
from ..dialect import Tuning
from ..model import natural
from . import defaults
from .defaults import GLOBAL, effective
from .derive import derive
from .model import FEATURES, INTERFACES, QUEUE_MAPPING, Feature, Field
from .planning import MERGED, fulfil
from .release import Release
from .tree import Tree, branch, get
from .wishes import Wishes

_TOGGLES = {"enable": True, "disable": False}
# What a row of congestion control has when settings add it.
_NEW_ROW = {**defaults.BUILT_IN_ECN, "mode": "absolute"}


def describe_tuning(config: Tree, profile: Profile, release: Release) -> Tuning:
    mode = defaults.roce_mode(config)
    bare = {"qos": {"roce": {**release.roce_switch(True), "mode": mode}}}
    plain = fulfil(bare, derive(bare, profile, Wishes(), release)[0], MERGED, release)
    roce = {"mode": None if mode == profile.mode else mode, "cable_length": get(config, "qos", "roce", "cable-length")}
    queues = (effective(tree, "egress-queue-mapping") for tree in (config, plain))
    shared: dict[str, Any] = {
        "roce": {option: value for option, value in roce.items() if value is not None},
        QUEUE_MAPPING.option: _changed((QUEUE_MAPPING,), *queues).get(QUEUE_MAPPING.option),
    }
    own: dict[str, Any] = {}
    for feature in FEATURES:
        if feature is INTERFACES:
            own[feature.option] = list(_interfaces(config, profile))
        elif feature.key == "pfc-watchdog":
            shared[feature.option] = _changed(feature.fields, *map(defaults.effective_watchdog, (config, plain)))
        elif feature.named_by == "name":
            pools = ((name, _changed(feature.fields, *_both(config, plain, feature, name))) for name in defaults.POOLS)
            shared[feature.option] = [{"name": name, **body} for name, body in pools if body]
        elif feature.named_by:
            body = _entry(feature, *_both(config, plain, feature, GLOBAL))
            shared[feature.option] = [body] if body else []
            named = {name: tree for name, tree in branch(config, "qos", feature.key).items() if name != GLOBAL}
            own[feature.option] = [{"profile": name, **_entry(feature, tree, None)} for name, tree in named.items()]
    return Tuning(*({option: value for option, value in part.items() if value} for part in (shared, own)))


def _both(config: Tree, plain: Tree, feature: Feature, name: str) -> tuple[Tree, Tree]:
    return effective(config, feature.key, name), effective(plain, feature.key, name)


def _entry(feature: Feature, found: Tree, usual: Tree | None) -> dict[str, Any]:
    """`usual` is None for a named profile, which inherits nothing."""
    entry = _changed(feature.fields, found, usual or {})
    rows, usual_rows = branch(found, "traffic-class"), branch(usual, "traffic-class")
    classes = []
    for number in sorted(rows, key=int) if rows != usual_rows else ():
        # Weights make sense only as a whole table.
        marks = feature.key == "congestion-control" and usual is not None
        row = _changed(feature.rows, rows[number], usual_rows.get(number, {**_NEW_ROW, "ecn": None}) if marks else {})
        classes += [{"traffic_class": int(number), **row}] if row else []
    return {**entry, "traffic_classes": classes} if classes else entry


def _changed(fields: tuple[Field, ...], found: Tree, usual: Tree) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for field in fields:
        value, usual_value = get(found, *field.key), get(usual, *field.key)
        if field.kind == "dict":
            # Only its parser knows what a table calls its column.
            (name,) = field.parse({0: 0}, field.option)["0"]
            column, usual_column = (defaults.column(tree, field.key[0], name) for tree in (found, usual))
            value = {index: item for index, item in sorted(column.items()) if item != usual_column.get(index)} or None
        if value not in (None, {}, usual_value):
            options[field.option] = (
                _TOGGLES.get(value, value) if field.kind == "raw" and isinstance(value, str) else value
            )
    return options


def _interfaces(config: Tree, profile: Profile) -> Iterator[dict[str, Any]]:
    """An MTU is stated only where the profile would raise it."""
    alike = defaultdict(list)
    for name, interface in branch(config, "interface").items():
        options = _changed(INTERFACES.fields, interface, {})
        if options.get("mtu", 0) >= (profile.mtu or 0) or name.startswith(("eth", "lo")):
            options.pop("mtu", None)
        if options:
            alike[tuple(options.items())].append(name)
    for items, names in alike.items():
        yield {"name": ",".join(_spans(names)), **dict(items)}


def _spans(names: list[str]) -> Iterator[str]:
    def run_of(entry: tuple[int, str]) -> tuple[str, int]:
        numbered = re.fullmatch(r"([a-z]+(?:[0-9]+s)?)([1-9][0-9]*|0)", entry[1])
        return (numbered[1], int(numbered[2]) - entry[0]) if numbered else (entry[1], entry[0])

    for (stem, _offset), run in groupby(enumerate(sorted(names, key=natural)), run_of):
        first, *rest = (name for _position, name in run)
        yield f"{first}-{rest[-1].removeprefix(stem)}" if rest else first
