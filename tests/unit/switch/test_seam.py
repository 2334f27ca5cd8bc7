"""A system's names stay in its folder."""

import ast
import re
from dataclasses import replace
from pathlib import Path

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._switch.registry import SYSTEMS
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.variables import Variables
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.verify.steps import read_switch
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.verify.workspace import Workspace

PLUGINS = Path(__file__).resolve().parents[3] / "plugins"
SWITCH = PLUGINS / "module_utils/_switch"
NATIVE = re.compile(r"nvue|qos/|swp|cumulus|\bnv ", re.IGNORECASE)


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            yield from (f"{getattr(node, 'module', '')}.{alias.name}" for alias in node.names)


def test_the_audit_the_proof_and_the_neutral_interfaces_hold_no_native_name():
    patterns = ("plugin_utils/audit/**/*.py", "plugin_utils/verify/*.py", "action/roce_proof_*.py")
    rules = [path for pattern in patterns for path in sorted(PLUGINS.glob(pattern))]
    paths = [
        *rules,
        PLUGINS / "action/roce_audit.py",
        PLUGINS / "action/roce_drill.py",
        SWITCH / "driver.py",
        SWITCH / "dialect.py",
    ]
    found = [(path.name, line) for path in paths for line in path.read_text().splitlines() if NATIVE.search(line)]
    assert rules and found == []


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_controller_reaches_a_system_only_through_the_registry(system):
    paths = [path for folder in ("plugin_utils", "action", "filter") for path in (PLUGINS / folder).rglob("*.py")]
    # A switch's copy is built from that system's own snapshot.
    paths = [path for path in paths if path.parent != PLUGINS / "plugin_utils/simulator/copies"]
    found = [path for path in paths if any(f"_switch.{system}" in name for name in imported_names(path))]
    assert paths and found == []


def test_the_proof_reads_counters_with_the_switchs_own_system(tmp_path, monkeypatch):
    other = replace(SYSTEMS["nvue"], facts_module="other_facts", fact="other", facts_options={})
    monkeypatch.setitem(SYSTEMS, "other", other)
    answers = {"other_facts": {"ansible_facts": {"other": {"ports": {"p1": {"counters": {"drops": 7}}}}}}}
    workspace, variables = Workspace(tmp_path), Variables.recorded({"roce_switch_os": "other"})

    read_switch(workspace, "leaf1", "before", variables, lambda module, options: answers[module])
    assert workspace.get("switch-before", "leaf1")["ports"] == {"p1": {"drops": 7}}
