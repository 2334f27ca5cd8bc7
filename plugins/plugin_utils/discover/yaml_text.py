"""YAML as a person writes it, in which text from a device stays text."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from ..report.text import one_line

_WIDTH = 118
_TEMPLATE = re.compile(r"\{[{%#]|^#jinja2:")


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    if _TEMPLATE.search(text):
        return dumper.represent_scalar("!unsafe", text, style='"')
    return dumper.represent_str(text)


_Dumper.add_representer(str, _represent_text)


def comment(text: str) -> list[str]:
    return textwrap.wrap(one_line(text, 600), _WIDTH, initial_indent="# ", subsequent_indent="#   ")


def variable(name: str, value: Any, remarks: Mapping[str, str] | None = None) -> list[str]:
    """`remarks` go beside the mapping's own keys."""
    flow = False if remarks is not None or not isinstance(value, (list, dict)) else None
    lines = yaml.dump(
        {name: value}, Dumper=_Dumper, default_flow_style=flow, sort_keys=False, width=_WIDTH
    ).splitlines()
    beside = {f"  {key}": f"  # {remark}" for key, remark in (remarks or {}).items()}
    return [line + beside.get(line.partition(":")[0], "") for line in lines]


def document(paragraphs: Iterable[list[str]]) -> str:
    return "---\n" + "\n".join("".join(f"{line}\n" for line in lines) for lines in paragraphs if lines)
