"""opensm.conf's options as users give them, in the one spelling that this build reads as meant."""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping
from typing import Any

from .._errors import InvalidInput, Unsupported
from .._values import clean, to_bool, to_int, to_list, to_mapping
from .build import Build
from .config_file import SECRET_OPTIONS
from .line_buffer import c_number

# The module's own options, and their names in the file.
NAMED_OPTIONS = {
    "priority": "sm_priority",
    "routing_engine": "routing_engine",
    "virt_enabled": "virt_enabled",
    "log_max_size": "log_max_size",
    "sweep_interval": "sweep_interval",
    "polling_timeout": "sminfo_polling_timeout",
    "polling_retries": "polling_retry_number",
}
_ENGINES = ("minhop", "updn", "dnup", "file", "ftree", "lash", "dor", "torus-2QoS", "nue", "dfsssp", "sssp")
_RANGES = {"sm_priority": (0, 15), "lmc": (0, 7), "sm_sl": (0, 15), "virt_enabled": (0, 2)}
_VIRTUALIZATION = {"ignore": 0, "false": 1, "disable": 1, "disabled": 1, "true": 2, "enable": 2, "enabled": 2}
_MIB_PER = {"m": 1, "g": 1024}
_LONGEST_VALUE = 900


def parse_options(params: Mapping[str, Any], build: Build) -> dict[str, str | None]:
    """By name in the file. None stands for the build's default."""
    if not build.installed:
        raise Unsupported("opensm is not installed, so its options cannot be checked; install it")
    if not isinstance(params.get("options") or {}, Mapping):
        raise InvalidInput("options is not a mapping; write it like {lmc: 0}")
    given = [(clean(name), value) for name, value in (params.get("options") or {}).items()]
    given += [(name, params[option]) for option, name in NAMED_OPTIONS.items() if params.get(option) is not None]
    given += to_mapping(params.get("keys"), "keys", SECRET_OPTIONS).items()
    options: dict[str, str | None] = {}
    for name, value in given:
        _require_known(name, build)
        text = None if value is None else _text(name, value, build)
        if options.setdefault(name, text) != text:
            raise InvalidInput(f"{name} is given twice, with different values; remove one")
    return options


def _require_known(name: str, build: Build) -> None:
    if name == "virt_enabled" and not build.is_nvidia:
        raise InvalidInput(
            f"virt_enabled: opensm {build.version} would ignore it, and virtual functions would stay down; "
            "SR-IOV needs NVIDIA's build of opensm"
        )
    if name not in build.defaults:
        near = difflib.get_close_matches(name.lower(), list(build.defaults), 1)
        hint = f"did you mean {near[0]}?" if near else "`opensm -c FILE` writes out those that it knows"
        raise InvalidInput(f"opensm {build.version} has no option {name[:80]!r} and would ignore it; {hint}")
    if re.fullmatch(r"\d+ \d+", build.defaults[name]):
        raise InvalidInput(f"{name} has one line for each service level, which cannot be set here; edit the file")


def _text(name: str, value: object, build: Build) -> str:
    default = build.defaults[name]
    if name in SECRET_OPTIONS:
        try:
            return f"0x{to_int(value, name, 0, 2**64 - 1):016x}"
        except InvalidInput:
            raise InvalidInput(f"{name} is not a 64-bit number; give one such as 0x1a2b3c4d5e6f7081") from None
    if name == "routing_engine":
        return _engines(value, build)
    if default in ("TRUE", "FALSE"):
        return "TRUE" if to_bool(value, name) else "FALSE"
    if c_number(default)[1] and not name.endswith("_mask"):
        return _number(name, value, hexadecimal=default.startswith("0x"))
    # YAML reads a bare `off` as false.
    text = "off" if value is False else ",".join(map(clean, value)) if isinstance(value, list) else clean(value)
    if isinstance(value, Mapping) or value is True or not re.fullmatch(rf"[^#\"']{{1,{_LONGEST_VALUE}}}", text):
        raise InvalidInput(
            f"{name}: opensm would misread {text[:80]!r}; give 1 to {_LONGEST_VALUE} characters with no # or quote"
        )
    if not text.isprintable() or len(text.encode()) > _LONGEST_VALUE:
        raise InvalidInput(f"{name}: {text[:80]!r} is not one line of up to {_LONGEST_VALUE} bytes; shorten it")
    return text


def _number(name: str, value: object, hexadecimal: bool) -> str:
    text = clean(value).lower()
    size = re.fullmatch(r"([0-9]{1,9}) ?([mg])(i?b)?", text)
    if name == "log_max_size" and size:
        value = int(size[1]) * _MIB_PER[size[2]]
    elif name == "virt_enabled":
        value = _VIRTUALIZATION.get(text, value)
    # Other limits are the build's to say, when it reads the result.
    number = to_int(value, name, *_RANGES.get(name, (-1 if name.endswith("high_limit") else 0, 2**64 - 1)))
    return f"{number:#x}" if hexadecimal else str(number)


def _engines(value: object, build: Build) -> str:
    known = {engine.lower(): engine for engine in (*_ENGINES, "no_fallback")}
    engines = [known.get(clean(item).lower(), clean(item)) for item in to_list(value)]
    for engine in engines or [""]:
        # NVIDIA adds engines with each release and has no way to list them; the role checks the log instead.
        if engine not in known.values() and not (build.is_nvidia and re.fullmatch(r"[\w-]{1,40}", engine, re.ASCII)):
            raise InvalidInput(
                f"routing_engine: opensm {build.version} has no engine {engine[:80]!r} and would fall back to minhop; "
                f"give some of {', '.join(_ENGINES)}"
            )
    return ",".join(engines)
