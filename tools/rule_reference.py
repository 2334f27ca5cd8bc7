"""Write docs/reference/audit-rules.md from the rules themselves: python -m tools.rule_reference"""

from __future__ import annotations

from pathlib import Path

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.catalogue import SECTIONS
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.rule import Rule

PAGE = Path(__file__).resolve().parents[1] / "docs/reference/audit-rules.md"
_INTRODUCTION = """\
# The audit's rules

`python -m tools.rule_reference` generates this page from the rules. [The audit](../audit.md) says how to use them.

Findings of one severity rank in the order of this page. A rule that names causes is listed under a finding of one of
those in the same place, not on its own.
"""


def _row(rule: Rule) -> str:
    causes = f" Causes: {', '.join(f'`{name}`' for name in rule.caused_by)}." if rule.caused_by else ""
    cells = (f"`{rule.name}`", rule.severity, f"**{rule.title}.** {rule.description}{causes}", rule.fix)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"


def render() -> str:
    heading = "| Rule | Severity | Finds | Fix |\n|---|---|---|---|\n"
    sections = (f"\n## {title}\n\n{heading}{''.join(map(_row, rules))}" for title, rules in SECTIONS.items())
    return _INTRODUCTION + "".join(sections)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
