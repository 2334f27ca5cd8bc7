# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, Callable, ClassVar

from ..module_utils._errors import InvalidInput
from ..plugin_utils import inventory, node_modules
from ..plugin_utils.action import FabricAction
from ..plugin_utils.node_modules import Call, Target
from ..plugin_utils.variables import Variables

_CALLS: dict[str, Callable[[Target], Call | None]] = {
    "open": node_modules.open_call,
    "apply": node_modules.apply_call,
    "persist": node_modules.persist_call,
    "confirm": node_modules.confirm_call,
    "survey": node_modules.survey_call,
    "rollback": node_modules.rollback_call,
    "status": node_modules.status_call,
}


class ActionModule(FabricAction):
    _requires_connection = True
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {
        "step": {"type": "str", "required": True, "choices": list(_CALLS)},
        "kind": {"type": "str", "choices": list(inventory.GROUPS)},
        "change_id": {"type": "str"},
    }

    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        step = args["step"]
        kind = args["kind"] or next(iter(inventory.kinds_of(self.task_vars["group_names"])), inventory.HOST)
        stated = Variables({"roce_change_id": args["change_id"]}.get)
        variables = Variables.combined(lambda name: stated if stated.given(name) else self.variables)
        try:
            # A role's own `timeout` keyword bounds this task.
            target = Target(self.node, kind, variables, self.module_runner(None))
            excluded = step == "status" and self.node in inventory.excluded_nodes(variables, self.members("all"))
            call = None if excluded else _CALLS[step](target)
        except InvalidInput as error:
            raise InvalidInput(f"{self.node}: {error}") from error
        if call is None:
            return {"skipped": True, "msg": f"the {step} step is not due on this node"}
        return {**target.run(call), "stated_change_id": variables["roce_change_id"] or ""}
