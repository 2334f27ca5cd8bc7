"""Write the roles' specs and defaults, and the docs' tables of variables: python -m tools.variable_reference"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import yaml

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.variable_table import SECTIONS, TABLE, Scope, Variable

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/reference/variables.md"
# Only the entry `main` has a specification: checking one for another entry could fail a node in mid-window.
ROLES = {
    "opensm": "Give InfiniBand subnet managers their options and the same partitions, verify, or roll back",
    "roce_audit": "Audit the play's nodes, or saved snapshots",
    "roce_gates": "Check that a change may begin",
    "roce_host": "Bring a host to the RoCE profile, and keep it so across reboots",
    "roce_preflight": "Save each node's pre-flight snapshot, once per change",
    "roce_rollback": "Restore what a change recorded on a host, switch or subnet manager",
    "roce_switch": "Bring a switch to the RoCE profile",
    "roce_verify": "Read the settings back, prove them with RDMA traffic, and fail unless both hold",
}
_HEADER = "---\n# Written by `python -m tools.variable_reference` from plugins/plugin_utils/variable_table.py.\n"
_MARKED_TABLE = re.compile(r"(<!-- variables: ([a-z-]+) -->\n).*?(<!-- end -->)", re.DOTALL)


class _IndentingDumper(yaml.SafeDumper):
    """ansible-lint wants a list's items indented."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _yaml(document: dict[str, Any]) -> str:
    return _HEADER + yaml.dump(document, Dumper=_IndentingDumper, sort_keys=False, width=100)


def _default(variable: Variable) -> str:
    value = variable.fallback or variable.default
    if value is None or value in ([], {}):
        return ""
    return f"`{str(value).lower() if isinstance(value, bool) else value}`"


def _ansible_markup(variable: Variable, more: str = "") -> str:
    default = f" The default is {_default(variable)}." if _default(variable) else ""
    unlinked = re.sub(r"\[([^]`]+)\]\([^)]+\)", r"\1", variable.description + more + default)
    return re.sub(r"`([^`]+)`", r"C(\1)", unlinked)


def _option(variable: Variable) -> dict[str, str]:
    label, ansible_type = variable.type.label, variable.type.ansible_type
    # Where Ansible's type says less than ours.
    kind = f" Type: {label}." if ansible_type == "raw" or label not in ("text", "list", "path", "paths", "flag") else ""
    option = {"description": _ansible_markup(variable, kind), "type": ansible_type}
    return {**option, "elements": "str"} if option["type"] == "list" else option


def _argument_spec(role: str) -> str:
    taken = [variable for variable in TABLE.values() if role in variable.roles]
    entry: dict[str, Any] = {"short_description": ROLES[role], "version_added": "1.0.0"}
    # Ansible templates every option to check it, and its errors quote the value.
    secrets = [f"Also takes the secret C({item.name}). {_ansible_markup(item)}" for item in taken if item.secret]
    entry["description"] = [f"{ROLES[role]}. Its README has an example.", *secrets]
    entry["options"] = {variable.name: _option(variable) for variable in taken if not variable.secret}
    return _yaml({"argument_specs": {"main": entry}})


def _row(variable: Variable) -> str:
    scope = "run" if variable.scope is Scope.RUN else "node"
    kind = f"secret {variable.type.label}" if variable.secret else variable.type.label
    cells = (f"`{variable.name}`", kind, _default(variable), scope, variable.description)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"


def _page() -> str:
    text = PAGE.read_text(encoding="utf-8")
    missing = SECTIONS.keys() - {match[2] for match in _MARKED_TABLE.finditer(text)}
    if missing:
        raise ValueError(f"{PAGE} has no place for the tables {sorted(missing)}")
    heading = "| Variable | Type | Default | One per | Meaning |\n|---|---|---|---|---|\n"
    return _MARKED_TABLE.sub(lambda at: f"{at[1]}\n{heading}{''.join(map(_row, SECTIONS[at[2]]))}\n{at[3]}", text)


def render() -> dict[Path, str]:
    files = {PAGE: _page()}
    for role in ROLES:
        files[ROOT / "roles" / role / "meta/argument_specs.yml"] = _argument_spec(role)
        defaults = [item for item in TABLE.values() if item.role_default and role in item.roles]
        if defaults:
            lines = (f'{item.name}: "{item.role_default}"\n' for item in defaults)
            files[ROOT / "roles" / role / "defaults/main.yml"] = _HEADER + "".join(lines)
    return files


if __name__ == "__main__":
    for path, content in render().items():
        path.write_text(content, encoding="utf-8")
