"""From options to what is wished of each profile, pool and interface, in NVUE's own keys. Pure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..._errors import InvalidInput
from ..._values import to_list, to_mapping
from .defaults import GLOBAL, MODES
from .model import FEATURES, INTERFACES, QUEUE_MAPPING, Feature, Field, parse_name, parse_pool
from .ranges import parse_interfaces, parse_numbers
from .release import Release
from .tree import Path, Tree, branch, get, leaves, merge, put

ROCE_PATH = ("qos", "roce")


@dataclass
class Wishes:
    # By the path of one resource. Under ROCE_PATH, `enabled` stands for the release's own spelling.
    resources: dict[Path, Tree] = field(default_factory=dict)
    # What was asked for, with the first and last release that has it.
    needs: dict[str, tuple[int, int | None]] = field(default_factory=dict)

    def add(self, path: Path, body: Tree, where: str) -> None:
        _combine(self.resources.setdefault(path, {}), body, f"{where} ({path[-1]})")

    def require(self, release: Release) -> None:
        for what, (since, until) in self.needs.items():
            release.require(what, since, until)
        if release.minor == 0 and (get(self.resources.get(ROCE_PATH), "cable-length") or 0) > 2000:
            release.require("roce.cable_length above 2000", 1)


def parse_wishes(options: Mapping[str, Any], prefix: str = "", deleting: bool = False) -> Wishes:
    wishes = Wishes()
    for feature in FEATURES:
        given = options.get(feature.option)
        if given is None:
            continue
        where = prefix + feature.option
        for position, entry in enumerate(to_list(given) if feature.named_by else [given]):
            _add_entry(wishes, feature, entry, f"{where}[{position}]" if feature.named_by else where)
            wishes.needs[where] = (feature.since, None)
    if options.get(QUEUE_MAPPING.option) is not None:
        where = prefix + QUEUE_MAPPING.option
        rows = QUEUE_MAPPING.parse(options[QUEUE_MAPPING.option], where)
        wishes.add(("qos", "egress-queue-mapping", GLOBAL), {"switch-priority": rows} if rows else {}, where)
        wishes.needs[where] = (3, None)
    mode = branch(wishes.resources.get(ROCE_PATH)).get("mode")
    if mode:
        wishes.needs[f"{prefix}roce.mode {mode}"] = (MODES[mode], None)
    for path, body in wishes.resources.items():
        empty = [inner for inner, value in leaves(body) if value == {}]
        if empty and not deleting:
            raise InvalidInput(f"{' '.join((*path, *empty[0]))} is named without a value; give one or leave it out")
    return wishes


def _add_entry(wishes: Wishes, feature: Feature, entry: object, where: str) -> None:
    naming = list(dict.fromkeys([feature.named_by, "name"])) if feature.named_by else []
    extra = naming + (["traffic_classes"] if feature.rows else [])
    given = to_mapping(entry, where, [*extra, *_option_names(feature.fields)])
    body = _body(wishes, feature.fields, given, where)
    for position, item in enumerate(to_list(given.get("traffic_classes"))):
        inner = f"{where}.traffic_classes[{position}]"
        row = to_mapping(item, inner, ["traffic_class", *_option_names(feature.rows)])
        values = _body(wishes, feature.rows, row, inner)
        for number in parse_numbers(row.get("traffic_class"), f"{inner}.traffic_class", 7):
            _combine(body, {"traffic-class": {str(number): values}}, inner)

    paths: list[Path]
    if feature is INTERFACES:
        paths = [("interface", name) for name in parse_interfaces(given.get("name"), f"{where}.name")]
    elif feature.named_by == "name":
        paths = [("qos", feature.key, parse_pool(given.get("name"), f"{where}.name"))]
    elif feature.named_by:
        profile = next((given[key] for key in reversed(naming) if given.get(key) is not None), GLOBAL)
        paths = [("qos", feature.key, parse_name(profile, f"{where}.profile"))]
    else:
        paths = [("qos", feature.key)]
    for path in paths:
        wishes.add(path, body, where)


def _option_names(fields: tuple[Field, ...]) -> list[str]:
    return [name for item in fields for name in (item.option, *item.aliases)]


def _body(wishes: Wishes, fields: tuple[Field, ...], given: Mapping[str, Any], where: str) -> Tree:
    body: Tree = {}
    for item in fields:
        value = next((given[name] for name in (item.option, *item.aliases) if given.get(name) is not None), None)
        parsed = None if value is None else item.parse(value, f"{where}.{item.option}")
        if parsed is not None and parsed != {}:
            part: Tree = {}
            put(part, item.key, parsed)
            merge(body, part)
            if item.since or item.until is not None:
                wishes.needs[f"{where}.{item.option}"] = (item.since, item.until)
    return body


def _combine(body: Tree, more: Tree, where: str) -> None:
    for path, value in leaves(more):
        earlier = get(body, *path)
        if value != {} and earlier not in (None, value):
            raise InvalidInput(f"{where}: {' '.join(path)} is given as both {earlier} and {value}; keep one")
    merge(body, more)
