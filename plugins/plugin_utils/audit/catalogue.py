"""Every rule, in the order of rank: what stops all traffic, then the packet's way, then symptoms."""

from __future__ import annotations

from .rule import RuleSet
from .rules import reading

SECTIONS: dict[str, RuleSet] = {
    "What could not be judged": reading.RULES,
}
RULES = {rule.name: rule for section in SECTIONS.values() for rule in section}
