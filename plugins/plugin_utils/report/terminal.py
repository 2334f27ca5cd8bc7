"""The audit in a few lines, for the end of a run."""

from __future__ import annotations

from ..audit.rule import INFO
from .text import Document, counted, one_line
from .verdict import extent, status_of, tally

MOST_FINDINGS = 5


def summary(result: Document) -> list[str]:
    """The likeliest causes, each with its fix. Notes and waived findings are only counted."""
    size = extent(result)
    lines = [f"Audit{' of ' + size if size else ''}: {tally(result)}"]
    pressing = [finding for finding in result["findings"] if status_of(finding) not in (INFO, "waived")]
    for finding in pressing[:MOST_FINDINGS]:
        place = " ".join(one_line(part, 60) for part in (finding["node"], finding["target"]) if part)
        lines.append(
            f"  {finding['severity'].upper()} {place}: {one_line(finding['summary'], 240)} [{finding['rule']}]"
        )
        if finding["fix"]:
            lines.append(f"    fix: {one_line(finding['fix'], 320)}")
    if len(pressing) > MOST_FINDINGS:
        lines.append(f"  and {counted(len(pressing) - MOST_FINDINGS, 'more finding')} in report.html")
    return lines
