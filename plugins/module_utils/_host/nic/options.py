"""Options as people write them, checked and turned into one wish per setting. Pure."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Callable

from ..._errors import InvalidInput
from ..._profile import parse_dscp, parse_priority
from ..._values import clean, to_bool, to_choice, to_int, to_mapping
from .names import BUFFERS, CABLE_LENGTH, DCBX, DCQCN, DSCP, ECN, ETS, FLOW_CONTROL, MTU, PER_PRIORITY
from .registers import ACCL_FIELDS
from .shapes import items_of, pairs_of, unquoted

Wishes = dict[str, Any]

# The setting that each option belongs to.
QOS_OPTIONS = {
    "trust": DSCP,
    "dscp_map": DSCP,
    "pfc": FLOW_CONTROL,
    "pause": FLOW_CONTROL,
    "ets": ETS,
    "buffers": BUFFERS,
    "cable_length": CABLE_LENGTH,
    "dcbx": DCBX,
    "mtu": MTU,
}
_ECN_VALUES: dict[str, Callable[[object, str], Any]] = {
    "enabled": to_bool,
    "cnp_dscp": parse_dscp,
    "cnp_priority": parse_priority,
    "roce_dscp": parse_dscp,
    "roce_priority": parse_priority,
}
ECN_OPTIONS = ("priorities", *PER_PRIORITY, *_ECN_VALUES, "dcqcn")
_DCBX_OWNERS = {"host": "host", "os": "host", "firmware": "firmware", "fw": "firmware"}
# What dcb and mlnx_qos call the same arrays.
_ARRAY_NAMES = {
    **dict.fromkeys(("prio-tc", "prio2tc"), "prio_tc"),
    **dict.fromkeys(("tc_tsa", "tc-tsa"), "tsa"),
    **dict.fromkeys(("tc_bw", "tc-bw", "tcbw"), "bandwidth"),
    **dict.fromkeys(("prio-buffer", "prio2buffer"), "prio_buffer"),
    **dict.fromkeys(("buffer_size", "buffer-size"), "sizes"),
}
_LARGEST_BUFFER = 2**32 - 1


def given(options: object, name: str, known: Any) -> dict[str, Any]:
    return {key: value for key, value in to_mapping(unquoted(options), name, known).items() if value is not None}


def parse_priorities(value: object, name: str) -> list[int]:
    """From [3], 3, "3,4", none, {3: true}, or mlnx_qos's mask of eight flags."""
    if value is False or clean(value).lower() in ("none", "off", "[]"):
        return []
    if clean(value).lower() == "all":
        return list(range(8))
    items, switches = items_of(value), pairs_of(value)
    if switches:
        # dcb's `all:off 3:on` means the same, as a priority that is not named is off.
        numbers = sorted({parse_priority(key, name) for key, on in switches if to_bool(on, name)})
    elif len(items) == 8 and all(isinstance(item, bool) for item in items):
        numbers = [int(item) for item in items]
    else:
        numbers = [parse_priority(item, name) for item in items if switches is None]
    if not numbers and value not in ([], ()):
        # An empty variable must not turn PFC off.
        raise InvalidInput(f"{name}: {value!r} names no priority to turn on; give some, or [] for none")
    if len(numbers) == 8 and set(numbers) <= {0, 1}:
        return [priority for priority, flag in enumerate(numbers) if flag]
    return sorted(set(numbers))


def _array(value: object, name: str, parse: Callable[[object, str], Any]) -> list[Any]:
    """Eight items, from a list of eight or a mapping by position. None stands for one that is left alone."""
    pairs = pairs_of(value)
    if pairs or isinstance(value, Mapping):
        items = {to_int(position, f"{name} (key)", 0, 7): item for position, item in pairs or ()}
    else:
        items = dict(enumerate(items_of(value)))
        if len(items) != 8:
            raise InvalidInput(f"{name}: {value!r} has {len(items)} items; give 8, or a mapping such as {{3: 1}}")
    return [None if items.get(index) is None else parse(items[index], f"{name}[{index}]") for index in range(8)]


def _arrays(value: object, name: str, parsers: Mapping[str, Callable[[object, str], Any]]) -> dict[str, list[Any]]:
    value = unquoted(value)
    if isinstance(value, Mapping):
        renamed = {_ARRAY_NAMES.get(key, key): items for key, items in value.items()}
        if len(renamed) < len(value):
            raise InvalidInput(f"{name}: two of {', '.join(map(str, value))} name the same array; keep one")
        value = renamed
    return {key: _array(items, f"{name}.{key}", parsers[key]) for key, items in given(value, name, parsers).items()}


def _ets(value: object, name: str) -> dict[str, list[Any]]:
    wish = _arrays(
        value,
        name,
        {
            "prio_tc": parse_priority,
            "tsa": lambda item, where: to_choice(item, where, ("strict", "ets", "vendor", "cbs")),
            "bandwidth": lambda item, where: to_int(clean(item).rstrip("%"), where, 0, 100),
        },
    )
    shares = wish.get("bandwidth", [None])
    if None not in shares and sum(shares) not in (0, 100):
        raise InvalidInput(f"{name}.bandwidth: the shares {shares} total {sum(shares)}; make them total 100")
    return wish


def _dscp(options: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    wish: dict[str, Any] = {"map": {}}
    table = options.get("dscp_map", {})
    pairs = pairs_of(table, ("dscp", "priority"))
    if pairs is None:
        raise InvalidInput(f"{prefix}dscp_map: {table!r} is not a mapping; write it like {{26: 3, 48: 6}}")
    for key, item in pairs:
        dscp = str(parse_dscp(key, f"{prefix}dscp_map"))
        priority = None if item is None else parse_priority(item, f"{prefix}dscp_map[{dscp}]")
        if wish["map"].setdefault(dscp, priority) != priority:
            raise InvalidInput(f"{prefix}dscp_map: DSCP {dscp} is given twice, with different priorities; keep one")
    if "trust" in options:
        wish["trust"] = to_choice(options["trust"], f"{prefix}trust", ("dscp", "pcp"))
        wish["complete"] = True
        if wish["trust"] == "pcp" and any(priority is not None for priority in wish["map"].values()):
            raise InvalidInput(
                f"{prefix}dscp_map: any entry turns DSCP trust on, but trust is pcp; drop one of the two"
            )
    return wish


def _flow_control(options: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    wish: dict[str, Any] = {}
    if "pfc" in options:
        wish["pfc"] = parse_priorities(options["pfc"], f"{prefix}pfc")
    if "pause" in options:
        pause, name = unquoted(options["pause"]), f"{prefix}pause"
        sides = given(pause, name, ("rx", "tx")) if isinstance(pause, Mapping) else {"rx": pause, "tx": pause}
        wish["pause"] = {side: to_bool(on, name) for side, on in sides.items()}
        if wish.get("pfc") and any(wish["pause"].values()):
            raise InvalidInput(f"{name}: global pause and PFC exclude each other; turn pause off, or give pfc: []")
    return wish


def _without_unit(metres: object) -> object:
    return clean(metres).removesuffix("m") if isinstance(metres, str) else metres


def parse_qos(options: Mapping[str, Any], prefix: str = "") -> Wishes:
    """`options` holds only those of QOS_OPTIONS that were given."""
    buffers = {"prio_buffer": parse_priority, "sizes": lambda item, where: to_int(item, where, 0, _LARGEST_BUFFER)}
    parsers: dict[str, Callable[[], Any]] = {
        DSCP: lambda: _dscp(options, prefix),
        FLOW_CONTROL: lambda: _flow_control(options, prefix),
        ETS: lambda: _ets(options["ets"], f"{prefix}ets"),
        BUFFERS: lambda: _arrays(options["buffers"], f"{prefix}buffers", buffers),
        CABLE_LENGTH: lambda: to_int(_without_unit(options["cable_length"]), f"{prefix}cable_length", 0, 65535),
        DCBX: lambda: _DCBX_OWNERS[to_choice(options["dcbx"], f"{prefix}dcbx", _DCBX_OWNERS)],
        MTU: lambda: to_int(options["mtu"], f"{prefix}mtu", 576, 9978),
    }
    return {setting: parsers[setting]() for setting in dict.fromkeys(QOS_OPTIONS[option] for option in options)}


def parse_ecn(options: Mapping[str, Any], prefix: str = "") -> Wishes:
    values = {key: parse(options[key], prefix + key) for key, parse in _ECN_VALUES.items() if key in options}
    for side in PER_PRIORITY:
        key = side if side in options else "priorities"
        if key in options:
            values[side] = parse_priorities(options[key], prefix + key)
    for key, value in given(options.get("dcqcn"), f"{prefix}dcqcn", DCQCN).items():
        number = int(value) if isinstance(value, bool) and DCQCN[key] == 1 else value
        values[key] = to_int(number, f"{prefix}dcqcn.{key}", 0, DCQCN[key])
    return {f"{ECN}.{key}": value for key, value in values.items()}


def parse_accl(value: object, name: str) -> dict[str, int]:
    """`current` pins what the register holds, so that it comes back after a reboot."""
    if clean(value).lower() == "current":
        return {}
    return {field: int(to_bool(on, f"{name}.{field}")) for field, on in given(value, name, ACCL_FIELDS).items()}
