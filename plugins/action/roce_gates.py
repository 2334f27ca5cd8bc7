# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import time
from typing import Any, ClassVar

from ..module_utils._errors import Refused
from ..plugin_utils.action import FabricAction, say
from ..plugin_utils.evidence import change_dir
from ..plugin_utils.inventory import excluded_nodes
from ..plugin_utils.window import gates


class ActionModule(FabricAction):
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {
        "nodes": {"type": "list", "elements": "str"},
        "enforce": {"type": "bool", "default": True},
        "preflight": {"type": "bool", "default": False},
        "never_production": {"type": "bool", "default": False},
    }

    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        variables = self.run_variables()
        excluded = excluded_nodes(variables, self.members("all"))
        nodes = [node for node in args["nodes"] or self.task_vars["ansible_play_hosts_all"] if node not in excluded]
        groups = self.task_vars["groups"]
        checked = gates.entry_gates(nodes, variables, self.variables_of, groups, time.time(), args["never_production"])
        if args["preflight"]:
            checked.append(gates.preflight_gate(change_dir(variables) / "before", nodes))

        say(gates.gate_lines(checked))
        failures = gates.failures(checked)
        if failures and args["enforce"] and not self.check_mode:
            raise Refused(f"Refused, and nothing was changed: {'. '.join(failures)}", gates=checked)
        return {"gates": checked, "passed": not failures}
