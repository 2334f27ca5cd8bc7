"""Runs one of the collection's modules in this process, against a given System."""

from __future__ import annotations

import contextlib
import importlib
import io
import json
from collections.abc import Mapping
from typing import Any
from unittest import mock

from ansible.module_utils import basic

from ...module_utils import _ansible
from ...module_utils._io import System


def run_module(
    system: System, name: str, args: Mapping[str, Any] | None = None, check: bool = False, diff: bool = False
) -> dict[str, Any]:
    """The result as Ansible would get it, always with `changed`, `failed` and `warnings` (a list of text)."""
    module = importlib.import_module(f"ansible_collections.rdmaops.fabric.plugins.modules.{name}")
    internal = {"check_mode": check, "diff": diff, "no_log": True, "module_name": name}
    arguments = {**(args or {}), **{f"_ansible_{key}": value for key, value in internal.items()}}
    output = io.StringIO()
    warnings: list[str] = []
    with (
        mock.patch.object(basic, "_ANSIBLE_ARGS", json.dumps({"ANSIBLE_MODULE_ARGS": arguments}).encode()),
        mock.patch.object(basic, "_ANSIBLE_PROFILE", "legacy", create=True),
        mock.patch.object(basic.AnsibleModule, "warn", lambda self, warning: warnings.append(warning)),
        mock.patch.object(_ansible, "System", lambda runner: system),
        contextlib.redirect_stdout(output),
        contextlib.suppress(SystemExit),
    ):
        module.main()
    return {"changed": False, "failed": False, **json.loads(output.getvalue()), "warnings": warnings}
