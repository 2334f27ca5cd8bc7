# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import time
from typing import Any, ClassVar

from ..module_utils._change.journal import timestamp
from ..module_utils._errors import FabricError, InvalidInput
from ..plugin_utils import inventory
from ..plugin_utils.action import FabricAction
from ..plugin_utils.evidence import NODE_FORMAT, change_dir, local_path, node_file, write_json
from ..plugin_utils.inventory import HOST, SUBNET_MANAGER, SWITCH

_COLLECTORS = {
    HOST: ("roce_facts", "roce_snapshot"),
    SWITCH: ("nvue_qos_facts", "nvue_qos_snapshot"),
    SUBNET_MANAGER: ("opensm_facts", "opensm_snapshot"),
}
_PLAN_FIELDS = ("plan", "persist_plan", "not_applied")


class ActionModule(FabricAction):
    _requires_connection = True
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {
        "directory": {"type": "str"},
        "preflight": {"type": "bool", "default": False},
        "plan": {"type": "bool", "default": False},
        "required": {"type": "bool", "default": False},
    }

    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        if not (args["directory"] or args["preflight"]):
            raise InvalidInput("there is nowhere to save the snapshot; give directory, or preflight: true")
        try:
            intent = inventory.intent_of(self.variables)
        except InvalidInput as error:
            raise InvalidInput(f"{self.node}: {error}") from error
        first = node_file(change_dir(self.variables) / "before", self.node) if args["preflight"] else None
        kinds = inventory.kinds_of(self.task_vars["group_names"]) or [HOST]
        saved: dict[str, Any] = {
            "format": NODE_FORMAT,
            "node": self.node,
            "taken_at": timestamp(time.time()),
            "kinds": kinds,
            "intent": intent,
            "errors": {},
        }
        result = self._plan(kinds[0], saved) if args["plan"] and kinds[0] in inventory.PROFILE_MODULES else {}
        for kind in kinds:
            if kind not in saved and kind not in saved["errors"]:
                self._collect(kind, saved)

        path = node_file(local_path(args["directory"]), self.node) if args["directory"] else None
        if path:
            write_json(path, saved, compact=True)
        # A node that could not be read must not use up the one pre-flight record.
        if first and kinds[0] in saved and not first.exists():
            write_json(first, saved, compact=True)
        if args["required"] and saved["errors"]:
            raise FabricError("; ".join(saved["errors"].values()))
        return {**result, "path": str(path or first), "errors": saved["errors"]}

    def _collect(self, kind: str, saved: dict[str, Any]) -> None:
        module, fact = _COLLECTORS[kind]
        options = inventory.connection_options(kind, self.node, self.variables)
        # Each port's RoCE status would cost two more requests, and no rule reads it.
        result = self.run_module(module, {**options, "gather_subset": ["counters"]} if kind == SWITCH else options)
        if result.get("failed"):
            saved["errors"][kind] = str(result.get("msg"))
        else:
            saved[kind] = result["ansible_facts"][fact]

    def _plan(self, kind: str, saved: dict[str, Any]) -> dict[str, Any]:
        """One module run gives both the plan and the snapshot."""
        options = {
            **inventory.journal_options(kind, self.node, self.variables),
            **inventory.profile_options(kind, self.variables),
            **inventory.change_option(self.variables),
            # Consent is judged for the whole fleet at once, not warned about node by node.
            "allow_disruption": True,
            "allow_irreversible": True,
            "snapshot": True,
        }
        result = self.run_module(inventory.PROFILE_MODULES[kind], options, check_mode=True)
        saved.update({name: result.get(name) or [] for name in _PLAN_FIELDS})
        saved.update({name: result.get(name) for name in ("change_state", "open_change")})
        saved["plan_error"] = str(result.get("msg")) if result.get("failed") else None
        if result.get("snapshot"):
            saved[kind] = result["snapshot"]
        elif result.get("lost"):
            saved["errors"][kind] = result["msg"]
        if not (self.check_mode and saved["plan"]):
            return {}
        return {"changed": True, **({"diff": result["diff"]} if "diff" in result else {})}
