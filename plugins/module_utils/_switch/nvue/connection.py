"""The connection options that every NVUE module takes. doc_fragments/nvue.py documents them."""

from __future__ import annotations

import ipaddress
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from ..._change.store import STATE_DIR
from ..._errors import InvalidInput
from ..._io import System
from ..._values import Choices, clean, to_bool, to_choice, to_int, to_seconds
from .transport import Transport

CONNECTION_SPEC: dict[str, dict[str, Any]] = {
    "transport": {"type": "str", "choices": Choices(["cli", "rest"])},
    "host": {"type": "str"},
    "port": {"type": "raw"},
    "username": {"type": "str"},
    "password": {"type": "str", "no_log": True},
    "token": {"type": "str", "no_log": True},
    "validate_certs": {"type": "raw"},
    "ca_file": {"type": "path", "aliases": ["ca_path"]},
    "timeout": {"type": "raw"},
    "node": {"type": "str"},
}
APPLY_SPEC: dict[str, dict[str, Any]] = {
    "apply_timeout": {"type": "raw"},
    "accept_warnings": {"type": "bool"},
    "save": {"type": "str", "choices": Choices(["auto", "always", "never"])},
}
_DEFAULT_PORT = 8765
_ADDRESS = re.compile(
    r"(?:https://)?(?:\[([0-9a-fA-F:.]+)\]|([\w-]{1,63}(?:\.[\w-]{1,63})*\.?))(?::([0-9]+))?(?:/nvue_v1)?/?", re.ASCII
)


@dataclass(frozen=True)
class Connection:
    transport: Transport
    node: str
    journal_dir: str
    # Whether this code runs on the switch itself.
    local: bool
    apply_timeout: int


def _given(params: Mapping[str, Any], name: str, default: Any = None) -> Any:
    value = params.get(name)
    return default if value is None or clean(value) == "" else value


def apply_choices(params: Mapping[str, Any]) -> tuple[bool, str | None]:
    """`accept_warnings` and `save`."""
    save = _given(params, "save")
    accept_warnings = to_bool(_given(params, "accept_warnings", False), "accept_warnings")
    return accept_warnings, None if save is None else to_choice(save, "save", ("auto", "always", "never"))


def node_name(params: Mapping[str, Any]) -> str | None:
    """For messages. None leaves it to the host name."""
    host = _given(params, "host") if clean(params.get("transport")).lower() == "rest" else None
    name = _given(params, "node", host and clean(host).rpartition("@")[2])
    return None if name is None else clean(name)


def connect(system: System, params: Mapping[str, Any]) -> Connection:
    timeout = to_seconds(_given(params, "timeout", 30), "timeout", 1, 3600)
    apply_timeout = to_seconds(_given(params, "apply_timeout", 5 * timeout), "apply_timeout", 1, 5 * 3600)
    journal_dir = _given(params, "journal_dir")
    if to_choice(_given(params, "transport", "cli"), "transport", ("cli", "rest")) == "cli":
        from .cli import Cli

        directory = (journal_dir or STATE_DIR).rstrip("/")
        name = node_name(params) or system.hostname()
        return Connection(Cli(system, directory, timeout, apply_timeout), name, directory, True, apply_timeout)

    from .rest import Endpoint, Rest

    host, port = _address(params)
    token, username = _given(params, "token"), _given(params, "username")
    password = (params.get("password") or "").rstrip("\r\n") or None
    if not token and not (username and password):
        raise InvalidInput("transport rest needs credentials; give username and password, or token")
    if token and not re.fullmatch(r"[!-~]+", clean(token)):
        raise InvalidInput("token holds spaces or other characters that no token has; give the token alone")
    verified = to_bool(_given(params, "validate_certs", True), "validate_certs")
    login = (username and clean(username), password, token and clean(token))
    endpoint = Endpoint(host, port, *login, verified, _given(params, "ca_file"), timeout)
    name = clean(_given(params, "node", host if port == _DEFAULT_PORT else f"{host}:{port}"))
    parent = (journal_dir or os.path.expanduser("~/.local/state/rdmaops")).rstrip("/")
    folder = re.sub(r"^\.", "%2E", quote(name, safe=""))
    return Connection(Rest(system, endpoint), name, f"{parent}/{folder}", False, apply_timeout)


def _address(params: Mapping[str, Any]) -> tuple[str, int]:
    text = clean(_given(params, "host", ""))
    if not text:
        raise InvalidInput("transport rest needs host; give the switch's name or address")
    match = _ADDRESS.fullmatch(text)
    try:
        host = (match[1] or match[2]) if match else str(ipaddress.IPv6Address(text))
    except ValueError:
        # What comes before an @ would be a password.
        shown = text.rpartition("@")[2]
        raise InvalidInput(
            f"host: {shown!r} is not a name, an address or an https:// URL without a login; give one"
        ) from None
    return host, to_int((match and match[3]) or _given(params, "port", _DEFAULT_PORT), "port", 1, 65535)
