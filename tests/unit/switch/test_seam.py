"""A system's names stay in its folder."""

import ast
import re
from pathlib import Path

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._switch.registry import SYSTEMS

PLUGINS = Path(__file__).resolve().parents[3] / "plugins"
SWITCH = PLUGINS / "module_utils/_switch"
NATIVE = re.compile(r"nvue|qos/|swp|cumulus|\bnv set", re.IGNORECASE)


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            yield from (f"{getattr(node, 'module', '')}.{alias.name}" for alias in node.names)


def test_the_rules_and_the_neutral_interfaces_hold_no_native_name():
    rules = sorted((PLUGINS / "plugin_utils/audit/rules").glob("*.py"))
    paths = [*rules, SWITCH / "driver.py", SWITCH / "dialect.py"]
    found = [(path.name, line) for path in paths for line in path.read_text().splitlines() if NATIVE.search(line)]
    assert rules and found == []


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_controller_reaches_a_system_only_through_the_registry(system):
    paths = [path for folder in ("plugin_utils", "action", "filter") for path in (PLUGINS / folder).rglob("*.py")]
    found = [path for path in paths if any(f"_switch.{system}" in name for name in imported_names(path))]
    assert paths and found == []
