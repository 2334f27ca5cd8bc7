"""The files that an audit or a change window leaves in its evidence directory."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader

from ..evidence import write_json, write_text

Document = Mapping[str, Any]


def write_reports(
    directory: Path,
    result: Document,
    nodes: Mapping[str, Document],
    window: Document | None = None,
    proof: Document | None = None,
    before: Document | None = None,
) -> None:
    write_json(directory / "findings.json", {"format": 1, "findings": result["findings"]})
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent / "templates"), autoescape=True)
    for name in ("junit.xml", "report.html"):
        write_text(directory / name, templates.get_template(f"{name}.j2").render(result=result, window=window))
