"""The YAML that NVUE files use: JSON, or block style with plain and quoted scalars. Guests have no PyYAML."""

from __future__ import annotations

import json
import re
from typing import Any

from .errors import Refusal

QUOTED = r"""'(?:[^']|'')*'|"(?:[^"\\]|\\.)*\""""
ENTRY = re.compile(rf"""({QUOTED}|[^'"{{\[].*?):(?:\s+(.*))?""")
CONTENT = re.compile(rf"(?:(?<!\S)(?:{QUOTED})|(?<=\S)#|[^#])*")
# YAML 1.1: an unquoted `on` is a boolean, which no NVUE key accepts.
WORDS = {"": None, "~": None, "null": None, "on": True, "off": False, "true": True, "false": False}
WORDS.update(yes=True, no=False)
Line = tuple[int, str]


def load(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        lines = []
    for raw in text.splitlines():
        found = CONTENT.match(raw)
        content = found[0].rstrip() if found else raw
        if content.strip() not in ("", "---"):
            lines.append((len(content) - len(content.lstrip(" ")), content.strip()))
    lines.reverse()
    document = _block(lines) if lines else None
    if lines:
        raise _unreadable(lines[-1][1])
    return document


def _unreadable(text: str) -> Refusal:
    return Refusal(f"Failed to parse YAML near {text!r}")


def _block(lines: list[Line]) -> Any:
    """Consume one list or mapping from the end of lines."""
    indent = lines[-1][0]
    items: list[Any] = []
    while lines and lines[-1][0] == indent and lines[-1][1].startswith("- "):
        text = lines.pop()[1]
        item = text[1:].lstrip()
        lines.append((indent + len(text) - len(item), item))
        items.append(_block(lines) if ENTRY.fullmatch(item) else _scalar(lines.pop()[1]))
    if items:
        return items
    mapping = {}
    while lines and lines[-1][0] == indent:
        text = lines.pop()[1]
        found = ENTRY.fullmatch(text)
        if not found:
            raise _unreadable(text)
        key = _scalar(found[1]) if found[1][0] in "'\"" else found[1]
        nested = not found[2] and lines and lines[-1][0] > indent
        mapping[key] = _block(lines) if nested else _scalar(found[2] or "")
    return mapping


def _scalar(text: str) -> Any:
    if text.startswith("'") and re.fullmatch(QUOTED, text):
        return text[1:-1].replace("''", "'")
    if text[:1] in tuple("\"'{[|>&*!"):
        try:
            return json.loads(text)
        except ValueError:
            raise _unreadable(text) from None
    return int(text) if re.fullmatch("-?[0-9]{1,30}", text) else WORDS.get(text.lower(), text)


def _written(value: Any) -> str:
    plain = isinstance(value, str) and re.fullmatch(r"[A-Za-z][\w.,/-]*", value) and value.lower() not in WORDS
    return str(value) if plain else json.dumps(value)


def dump(value: Any) -> str:
    if isinstance(value, list):
        return "".join("- " + _indented(dump(item))[2:] for item in value)
    if not isinstance(value, dict) or not value:
        return _written(value) + "\n"
    return "".join(
        f"{_written(key)}:"
        + ("\n" + _indented(dump(child)) if child and isinstance(child, dict) else f" {dump(child)}")
        for key, child in value.items()
    )


def _indented(text: str) -> str:
    return "".join(f"  {line}" for line in text.splitlines(keepends=True))
