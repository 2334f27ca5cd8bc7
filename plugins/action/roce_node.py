# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import time
from typing import Any, ClassVar

from ..module_utils._errors import InvalidInput, Refused
from ..plugin_utils import inventory
from ..plugin_utils.action import FabricAction
from ..plugin_utils.evidence import change_id_of
from ..plugin_utils.inventory import HOST, SWITCH, flag
from ..plugin_utils.window.gates import excluded_nodes
from ..plugin_utils.window.ledger import Ledger, Run

# For each step, the module on a switch and on any other node.
_MODULES = {
    "open": ("nvue_change", "roce_change"),
    "apply": (inventory.PROFILE_MODULES[SWITCH], inventory.PROFILE_MODULES[HOST]),
    "persist": (None, "roce_persist"),
    "confirm": ("nvue_change", "roce_change"),
    "survey": ("nvue_rollback", "roce_rollback"),
    "rollback": ("nvue_rollback", "roce_rollback"),
    "status": ("nvue_change_info", "roce_change_info"),
}
_RECORDED = ("msg", "state", "was_confirmed", "held_by")


class ActionModule(FabricAction):
    _requires_connection = True
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {
        "step": {"type": "str", "required": True, "choices": list(_MODULES)},
        "kind": {"type": "str", "choices": list(inventory.GROUPS)},
    }

    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        step, ledger = args["step"], Ledger()
        kind = args["kind"] or next(iter(inventory.kinds_of(self.task_vars["group_names"])), HOST)
        module, run = _MODULES[step][kind != SWITCH], ledger.load()
        excluded = step == "status" and self.node in excluded_nodes(self.variables, self.task_vars["groups"]["all"])
        if module is None or excluded or (run and not self._is_due(run, step)):
            return {"skipped": True, "msg": f"the {step} step is not due on this node"}
        if not run and step != "status":
            return self._run_step(module, step, kind, None)

        # If this task dies, the ledger still shows that the node may have been written to.
        ledger.record(step, self.node, {"ok": False})
        result = self._run_step(module, step, kind, run)
        outcome = {"ok": not result.get("failed"), **{name: result.get(name) for name in _RECORDED}}
        outcome["warnings"] = [] if step == "survey" else self._warnings(result)
        if result.get("switch_error"):
            outcome.update(ok=False, msg=result["switch_error"])
        if step == "open" and (result.get("change") or {}).get("seconds_left") is not None:
            outcome["expires"] = time.time() + result["change"]["seconds_left"]
        if step == "survey":
            outcome["plan"] = result.get("plan")
            outcome["opensm"] = any(item["setting"].startswith("opensm") for item in result.get("records", []))
        elif step == "rollback":
            irreversible = (item for item in result.get("records", []) if item["outcome"] == "irreversible")
            outcome["notes"] = [f"{item['setting']} on {item['target']} is irreversible" for item in irreversible]
        elif step == "status" and result.get("changes"):
            latest = result["changes"][-1]
            outcome["change"] = {**latest, "records": None, "values": len(latest["records"])}
        ledger.record(step, self.node, outcome)
        # The ledger has the rest, and a thousand full results would only weigh on the controller.
        shown = ("failed", "msg", "changed", "diff") if step != "survey" or self.check_mode else ("failed", "msg")
        return {name: result[name] for name in shown if name in result}

    def _warnings(self, result: dict[str, Any]) -> list[str]:
        # From core 2.19 a warning is an object around its message.
        texts = [str(getattr(getattr(item, "event", None), "msg", item)) for item in result.get("warnings") or []]
        reboot = [f"{self.node}: its firmware settings take effect at its next reboot"]
        return texts + (reboot if result.get("reboot_required") else [])

    def _is_due(self, run: Run, step: str) -> bool:
        if step == "open":
            return run.deadline is not None
        if step == "apply":
            return self.node in run.admitted
        if step == "rollback":
            return self.node not in run.held_back
        return self.node in run.kinds

    def _run_step(self, module: str, step: str, kind: str, run: Run | None) -> dict[str, Any]:
        try:
            options = {**inventory.journal_options(kind, self.node, self.variables), **self._options(step, kind, run)}
        except (InvalidInput, Refused) as error:
            return {"failed": True, "msg": f"{self.node}: {error}"}
        result = self.run_module(module, options, check_mode=True if step == "survey" else None)
        if result.get("msg"):
            result["msg"] = str(result["msg"]).replace("consent: set allow_", "consent: set roce_allow_")
        return result

    def _options(self, step: str, kind: str, run: Run | None) -> dict[str, Any]:
        variables = self.variables
        if step == "status":
            return inventory.change_option(variables)
        if step in ("apply", "persist"):
            return {
                **inventory.profile_options(kind, variables),
                **inventory.change_option(variables),
                **self._timer(kind, run),
                **({"keep_other_ports": True} if step == "persist" else {}),
                "allow_disruption": flag(variables, "roce_allow_disruption"),
                "allow_irreversible": flag(variables, "roce_allow_irreversible"),
            }
        change = {"change_id": change_id_of(variables), **inventory.commit_options(kind, variables)}
        if step == "open" and not (run and self.node in run.confirmed_earlier):
            return {**change, "state": "open", **self._timer(kind, run)}
        if step in ("open", "confirm"):
            return {**change, "state": "confirmed"}
        # In a run, consent and missing journals are judged for the whole fleet before any node is touched.
        return {
            **change,
            "force": flag(variables, "roce_rollback_force"),
            "allow_disruption": run is not None or flag(variables, "roce_allow_disruption"),
            "missing_ok": run is not None,
        }

    @staticmethod
    def _timer(kind: str, run: Run | None) -> dict[str, int]:
        """The window's one deadline, in seconds from now, so that the node's own clock does not matter."""
        if run is None or run.deadline is None:
            return {}
        left = int(run.deadline - time.time())
        if left < 1:
            raise Refused("the window's deadline has passed; book a longer window, or raise roce_confirm_timeout")
        return {"confirm_timeout": left + (run.switch_grace if kind == SWITCH else 0)}
