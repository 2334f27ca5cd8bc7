# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import Any, ClassVar

from ansible import constants

from ..module_utils._errors import InvalidInput
from ..module_utils._values import some
from ..plugin_utils.action import FabricAction, say
from ..plugin_utils.hook_runner import HookRunner
from ..plugin_utils.inventory import GROUPS, HOST, SWITCH
from ..plugin_utils.rehearsal.originals import SAVED, Originals
from ..plugin_utils.rehearsal.procedure import nodes_to_copy, rehearse, requested_faults
from ..plugin_utils.rehearsal.site import Inventory


class ActionModule(FabricAction):
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {
        "step": {"type": "str", "choices": ["start", "run"], "default": "run"},
    }

    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        # Private to this ansible-playbook, so a file from another run can never pass for a fresh one.
        staging = Path(constants.DEFAULT_LOCAL_TMP) / "rdmaops-rehearsal"
        inventory = self._inventory(staging)
        saved = [Path(path) for path in inventory.run_variables[SAVED]]
        if not saved and any(SAVED in self._raw_variables(node) for node in inventory.kinds):
            # An unset environment variable in a CI job must not turn into a visit to the fabric.
            raise InvalidInput(
                f"{SAVED} is empty; give a directory of snapshots, or do not define it to read the nodes"
            )
        if args["step"] == "start":
            requested_faults(inventory)
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir()
            say([] if saved else [f"{SAVED} is not set, so the nodes are read first, as for an audit."])
            return {"to_read": [] if saved else list(nodes_to_copy(inventory)), "directory": str(staging)}
        originals = Originals(saved, some(map(str, saved))) if saved else Originals([staging], "the fresh read")
        summary = rehearse(inventory, originals, say)
        result = {
            "passed": not summary.failures,
            "digest": summary.digest,
            "stages": summary.stages,
            "report": summary.report,
        }
        return {**result, "not_modelled": summary.not_modelled, "problem": summary.problem, "artifact": result}

    def _inventory(self, scratch: Path) -> Inventory:
        groups = {str(group): self.members(group) for group in self.task_vars["groups"]}
        members = {kind: set(groups.get(GROUPS[kind], ())) for kind in (HOST, SWITCH)}
        if both := sorted(members[HOST] & members[SWITCH]):
            raise InvalidInput(f"{some(both)} is in both roce_hosts and roce_switches; keep it in one")
        playing = map(str, self.task_vars["ansible_play_hosts_all"])
        kinds = {node: kind for node in playing for kind in members if node in members[kind]}
        if not kinds:
            raise InvalidInput("no node of roce_hosts, roce_switches is in reach; check the inventory and --limit")
        hooks = HookRunner(self, self.task_vars, scratch)

        def find_hook(path: str) -> str:
            # Molecule leaves the directory in which it was started, from which the window's paths count.
            in_project = Path(os.getenv("MOLECULE_PROJECT_DIRECTORY", ""), path)
            return hooks.find(str(in_project) if in_project.is_file() else path)

        return Inventory(kinds, groups, self.run_variables(), self.variables_of, find_hook)
