# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import time
from typing import Any, ClassVar

from ..module_utils._change.journal import timestamp
from ..module_utils._errors import FabricError, Refused, describe
from ..plugin_utils.action import FabricAction
from ..plugin_utils.evidence import NODE_FORMAT, node_file, write_json
from ..plugin_utils.infiniband.decisions import plan_lines, settle_seconds
from ..plugin_utils.infiniband.intent import CONFIG, keys_of
from ..plugin_utils.infiniband.rollout import WRITES, Rollout, own_ledger
from ..plugin_utils.inventory import SUBNET_MANAGER, flag, intent_of

# Each step that reads the subnet, and its directory in the evidence.
_READINGS = {"survey": "current", "read_back": "after", "settle": "settled"}
_STEPS = ["plan", "open", *WRITES, "confirm", "undo", *_READINGS]


class ActionModule(FabricAction):
    """It never fails, since Ansible would then drop the host before its rollback. The ledger has what went wrong."""

    _requires_connection = True
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {"step": {"type": "str", "required": True, "choices": _STEPS}}

    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        step, self._ledger = args["step"], own_ledger()
        run = self._run = Rollout.load(self._ledger)
        if self.node not in run.nodes or not self._is_due(step):
            return {"skipped": True, "msg": f"the {step} step is not due on this host"}
        self._ledger.record(step, self.node, {"ok": False})
        try:
            outcome = {"ok": True, **self._perform(step)}
        except Exception as error:
            lost = getattr(error, "details", {}).get("lost", False)
            message = describe(error) if isinstance(error, FabricError) else f"unexpected {describe(error)}"
            message = message if message.startswith(self.node) else f"{self.node}: {message}"
            outcome = {
                "ok": False,
                "lost": lost,
                "msg": message.replace("consent: set allow_", "consent: set roce_allow_"),
            }
        # These two are Ansible's own objects, and only for the screen.
        shown = {name: outcome.pop(name, None) for name in ("diff", "warnings")}
        self._ledger.record(step, self.node, outcome)
        shown.update(changed=outcome.get("changed"), msg=outcome.get("msg"))
        return {name: value for name, value in shown.items() if value}

    def _is_due(self, step: str) -> bool:
        run, ledger = self._run, self._ledger
        if step in ("survey", "plan"):
            return not run.halts
        if step in WRITES:
            return self.node in run.turns.get(step, []) and run.may_write(ledger, step)
        if step == "read_back":
            return run.admitted and not run.failures(ledger, ["open", *WRITES])
        if step in ("undo", "settle") and (run.is_kept(ledger) or (step == "settle" and not run.directory)):
            return False
        return run.admitted and self.node in run.claimed and (step != "confirm" or run.verified)

    def _perform(self, step: str) -> dict[str, Any]:
        change = {"change_id": self._run.change_id}
        if step in _READINGS:
            return self._read(step)
        if step == "plan":
            return self._plan()
        if step in WRITES:
            return self._write(step)
        if step == "undo":
            options = {**change, "allow_disruption": True, "missing_ok": True}
            return {"changed": self._module("roce_rollback", options)["changed"]}
        state = {"state": "open", **self._timer()} if step == "open" else {"state": "confirmed"}
        self._module("roce_change", {**change, **state})
        return {}

    def _module(self, name: str, options: dict[str, Any], check_mode: bool | None = None) -> dict[str, Any]:
        if name == CONFIG:
            options = {**options, "keys": keys_of(self.variables) or None}
        result = self.run_module(name, {key: value for key, value in options.items() if value is not None}, check_mode)
        if result.get("failed"):
            raise FabricError(str(result.get("msg")), lost=bool(result.get("lost")))
        return result

    def _timer(self) -> dict[str, int]:
        if self._run.deadline is None:
            return {}
        left = int(self._run.deadline - time.time())
        if left < 1:
            raise Refused("the deadline has passed; book a longer window, or raise roce_confirm_timeout")
        return {"confirm_timeout": left}

    def _read(self, step: str) -> dict[str, Any]:
        run = self._run
        settle = settle_seconds(self.variables) if step != "survey" and run.claimed else 0
        tables = step == "read_back" or run.directory is not None
        options = {"managers": run.manager_guids, "tables": tables, "settle": settle}
        snapshot = self._module("opensm_facts", options)["ansible_facts"]["opensm_snapshot"]
        if run.directory:
            head = {"format": NODE_FORMAT, "node": self.node, "taken_at": timestamp(time.time())}
            saved = {**head, "kinds": [SUBNET_MANAGER], "intent": intent_of(self.variables), "errors": {}}
            first = node_file(run.path("before"), self.node)
            also = [first] if step == "survey" and not snapshot["errors"] and not first.exists() else []
            for path in (node_file(run.path(_READINGS[step]), self.node), *also):
                write_json(path, {**saved, SUBNET_MANAGER: snapshot}, compact=True)
        return {"snapshot": snapshot}

    def _plan(self) -> dict[str, Any]:
        # Consent is judged for all hosts at once.
        common = {"change_id": self._run.change_id, "allow_disruption": True}
        modules = self._run.intents[self.node].modules
        results = {name: self._module(name, {**options, **common}, True) for name, options in modules.items()}
        due = [name for name, result in results.items() if result["changed"]]
        return {
            "due": due,
            "plan": [step for result in results.values() for step in result["plan"]],
            "lines": [line for result in results.values() for line in plan_lines(result)],
            "change_state": next((result["change_state"] for result in results.values()), None),
            "changed": self.check_mode and bool(due),
            "diff": _diffs([results[name] for name in due]) if self.check_mode else None,
            "warnings": [warning for result in results.values() for warning in result.get("warnings", [])],
        }

    def _write(self, step: str) -> dict[str, Any]:
        modules, due = self._run.intents[self.node].modules, self._ledger.outcome("plan", self.node)["due"]
        common = {"change_id": self._run.change_id, "allow_disruption": flag(self.variables, "roce_allow_disruption")}
        results = [
            self._module(name, {**modules[name], **common, **self._timer()}) for name in WRITES[step] if name in due
        ]
        return {"changed": any(result["changed"] for result in results), "diff": _diffs(results)}


def _diffs(results: list[dict[str, Any]]) -> list[Any]:
    diffs = [result["diff"] for result in results if "diff" in result]
    return [item for diff in diffs for item in (diff if isinstance(diff, list) else [diff])]
