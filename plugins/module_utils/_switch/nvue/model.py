"""The QoS options as one table: their names, NVUE's keys, their values and the releases that have them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Callable

from ..._errors import InvalidInput
from ..._profile import parse_dscp, parse_priority
from ..._values import Choices, clean, to_bool, to_choice, to_int
from .defaults import MODES, POOLS, TRUSTED_TABLES
from .ranges import parse_numbers
from .tree import Path, Tree

Parser = Callable[[Any, str], Any]
_INT32 = 2**31 - 1
_TRUST_SPELLINGS = {"pcp": "l2", "dscp": "l3", "pcp,dscp": "both"}


@dataclass(frozen=True)
class Field:
    option: str
    key: Path
    parse: Parser
    since: int = 0
    until: int | None = None
    aliases: tuple[str, ...] = ()
    # Its type in the argument spec. `parse` is the real check, since the roles pass these options unchecked.
    kind: str = "raw"
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Feature:
    option: str
    key: str
    since: int
    fields: tuple[Field, ...] = ()
    # The fields of each row under `traffic_classes`.
    rows: tuple[Field, ...] = ()
    # The option that names one entry of a list; None where the feature is a single mapping.
    named_by: str | None = "profile"


def parse_name(value: object, name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", clean(value)):
        raise InvalidInput(f"{name}: {value!r} is not a profile name; give up to 64 letters, digits and . _ -")
    return clean(value)


def parse_pool(value: object, name: str) -> str:
    return to_choice(clean(value).replace("_", "-"), name, POOLS)


def _trust(value: object, name: str) -> str:
    return to_choice(_TRUST_SPELLINGS.get(clean(value).lower(), value), name, TRUSTED_TABLES)


def _toggle(value: object, name: str) -> str:
    # Without a final "d" in every release, unlike RoCE's own switch.
    return "enable" if to_bool(value, name) else "disable"


def _number(option: str, low: int, high: int, since: int = 0, until: int | None = None) -> Field:
    def parse(value: object, name: str) -> int:
        return to_int(clean(value).rstrip("% ") if high == 100 else value, name, low, high)

    return Field(option, (option.replace("_", "-"),), parse, since, until)


def _choice(option: str, choices: tuple[str, ...], since: int = 0) -> Field:
    def parse(value: object, name: str) -> str:
        return to_choice(clean(value).replace("_", "-"), name, choices)

    return Field(option, (option,), parse, since, kind="str", choices=choices)


def _table(option: str, key: str, high: int, column: str, parse_value: Parser) -> Field:
    def parse(value: object, name: str) -> Tree:
        if not isinstance(value, Mapping):
            raise InvalidInput(f"{name}: {value!r} is not a mapping; write it like {{3: 3, 4-5: 0}}")
        rows: Tree = {}
        for indexes, item in value.items():
            if key == "dscp" and clean(indexes).isdigit():
                parse_dscp(indexes, name)
            row = {} if item is None else {column: parse_value(item, f"{name}[{indexes}]")}
            for index in parse_numbers(indexes, name, high):
                if rows.setdefault(str(index), row) != row:
                    raise InvalidInput(f"{name}: {index} is given twice, with different values; keep one")
        return rows

    return Field(option, (key,), parse, kind="dict")


def _binding(option: str, feature: str, since: int) -> Field:
    return Field(option, ("qos", feature, "profile"), parse_name, since, kind="str")


_PRIORITIES = Field(
    "priorities", ("switch-priority",), lambda value, name: parse_numbers(value, name, 7), aliases=("switch_priority",)
)
_PAUSE = (
    Field("tx", ("tx",), _toggle),
    Field("rx", ("rx",), _toggle),
    _number("cable_length", 1, 100000),
    _number("xoff_threshold", 1, _INT32),
    _number("xon_threshold", 1, _INT32),
    _number("port_buffer", 1, _INT32),
)

ROCE = Feature(
    "roce",
    "roce",
    0,
    (
        Field("enabled", ("enabled",), to_bool, aliases=("enable", "state")),
        _choice("mode", tuple(MODES)),
        _number("cable_length", 1, 100000, until=2),
    ),
    named_by=None,
)
QUEUE_MAPPING = _table("egress_queue_mapping", "switch-priority", 7, "traffic-class", parse_priority)
INTERFACES = Feature(
    "interfaces",
    "interface",
    0,
    (
        Field("mtu", ("link", "mtu"), lambda value, name: to_int(value, name, 552, 9216)),
        _binding("mapping", "mapping", 3),
        _binding("pfc", "pfc", 3),
        _binding("congestion_control", "congestion-control", 3),
        _binding("scheduler", "egress-scheduler", 3),
        _binding("link_pause", "link-pause", 4),
        _binding("remark", "remark", 4),
        _binding("shaper", "egress-shaper", 4),
        Field("pfc_watchdog", ("qos", "pfc-watchdog", "state"), _toggle, 6),
    ),
    named_by="name",
)
FEATURES = (
    ROCE,
    Feature(
        "mappings",
        "mapping",
        3,
        (
            Field("trust", ("trust",), _trust, kind="str", choices=(*TRUSTED_TABLES, *_TRUST_SPELLINGS)),
            Field("port_default_priority", ("port-default-sp",), parse_priority, aliases=("port_default_sp",)),
            _table("dscp", "dscp", 63, "switch-priority", parse_priority),
            _table("pcp", "pcp", 7, "switch-priority", parse_priority),
        ),
    ),
    Feature(
        "schedulers", "egress-scheduler", 3, rows=(_choice("mode", ("dwrr", "strict")), _number("bw_percent", 0, 100))
    ),
    Feature("traffic_pools", "traffic-pool", 3, (_number("memory_percent", 1, 100), _PRIORITIES), named_by="name"),
    Feature("pfc", "pfc", 3, (_PRIORITIES, *_PAUSE, _number("small_packet_probability", 0, 100, 17))),
    Feature(
        "pfc_watchdog",
        "pfc-watchdog",
        6,
        (_number("polling_interval", 100, 5000), _number("robustness", 1, 1000)),
        named_by=None,
    ),
    Feature(
        "congestion_control",
        "congestion-control",
        3,
        rows=(
            Field("ecn", ("ecn",), _toggle),
            Field("red", ("red",), _toggle),
            _number("min_threshold", 1, _INT32),
            _number("max_threshold", 1, _INT32),
            _number("probability", 0, 100),
            _choice("mode", ("absolute", "relative"), 17),
            _number("min_threshold_percent", 0, 100, 17),
            _number("max_threshold_percent", 0, 100, 17),
        ),
    ),
    Feature("link_pause", "link-pause", 4, _PAUSE),
    Feature(
        "remarks",
        "remark",
        4,
        (
            _choice("rewrite", ("l2", "l3", "both")),
            _table("dscp", "switch-priority", 7, "dscp", parse_dscp),
            _table("pcp", "switch-priority", 7, "pcp", parse_priority),
        ),
    ),
    Feature(
        "shapers",
        "egress-shaper",
        4,
        (_number("port_max_rate", 0, _INT32), _choice("mode", ("kbps", "pps"), 16)),
        rows=(_number("min_rate", 0, _INT32), _number("max_rate", 0, _INT32)),
    ),
    INTERFACES,
)
OPTIONS = (*(feature.option for feature in FEATURES), QUEUE_MAPPING.option)
# NVUE's key for each feature that a port can be bound to, with the interface option that binds it.
BINDINGS = {field.key[1]: field.option for field in INTERFACES.fields if field.key[-1] == "profile"}


def qos_spec() -> dict[str, dict[str, Any]]:
    spec: dict[str, dict[str, Any]] = {QUEUE_MAPPING.option: {"type": "dict"}}
    for feature in FEATURES:
        options = _field_spec(feature.fields)
        if feature.rows:
            row = {"traffic_class": {"type": "raw", "required": True}, **_field_spec(feature.rows)}
            options["traffic_classes"] = {"type": "list", "elements": "dict", "options": row}
        if feature.named_by == "profile":
            options["profile"] = {"type": "str", "default": "default-global", "aliases": ["name"]}
        elif feature.named_by:
            options["name"] = {"type": "raw", "required": True}
        shape = {"type": "list", "elements": "dict"} if feature.named_by else {"type": "dict"}
        spec[feature.option] = {**shape, "options": options}
    return spec


def _field_spec(fields: tuple[Field, ...]) -> dict[str, dict[str, Any]]:
    return {
        field.option: {
            "type": field.kind,
            "aliases": list(field.aliases),
            **({"choices": Choices(field.choices)} if field.choices else {}),
        }
        for field in fields
    }
