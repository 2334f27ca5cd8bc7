# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import time
from typing import Any, ClassVar

from ansible import constants

from ..plugin_utils.action import FabricAction
from ..plugin_utils.inventory import GROUPS
from ..plugin_utils.window.ansible_site import BRIEFING, OUTCOME, VALUES
from ..plugin_utils.window.ledger import Ledger
from ..plugin_utils.window.orders import Briefing, Step
from ..plugin_utils.window.steps import perform


class ActionModule(FabricAction):
    _requires_connection = True
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {"node": {"type": "str"}}

    @property
    def contacted(self) -> str:
        return str(self._task.args.get("node") or self.node)

    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        ledger, node = Ledger(), self.contacted
        briefing: Briefing | None = ledger.read(BRIEFING)
        if (
            briefing is None
            or node not in briefing.kinds
            or (ledger.read(OUTCOME, node) or {}).get("turn") == briefing.turn
        ):
            return {"skipped": True, "msg": "nothing is due on this node"}
        # Ansible builds a module's payload there, and a full disk must not stop a rollback. This process is a fork.
        constants.DEFAULT_LOCAL_TMP = str(ledger.directory)

        kinds = [kind for kind, group in GROUPS.items() if node in self.task_vars["groups"].get(group, ())]
        live, recorded = self.variables_of(node), ledger.read(VALUES, node)
        outcome, work = perform(briefing, node, kinds, live, recorded, self.module_runner, time.time)
        if "values" in outcome and not briefing.order.outsiders:
            ledger.write(outcome["values"], VALUES, node)
        ledger.write(outcome, OUTCOME, node)

        # The ledger has the rest, and a thousand full results would only weigh on the controller.
        result: dict[str, Any] = {"changed": bool(work and work.changed)}
        if work and work.diffs:
            result["diff"] = work.diffs
        if briefing.order.step is Step.PLAN:
            result["warnings"] = outcome.get("warnings", [])
        return result if outcome["ok"] else {**result, "failed": True, "msg": outcome["msg"]}
