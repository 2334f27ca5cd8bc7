# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import time
from typing import Any, ClassVar

from ..module_utils._errors import Refused
from ..plugin_utils.action import FabricAction, say
from ..plugin_utils.evidence import change_dir
from ..plugin_utils.inventory import GROUPS, SWITCH, uses_rest
from ..plugin_utils.window import gates
from ..plugin_utils.window.clock import read_clock


class ActionModule(FabricAction):
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {
        "nodes": {"type": "list", "elements": "str"},
        "enforce": {"type": "bool", "default": True},
        "preflight": {"type": "bool", "default": False},
        "never_production": {"type": "bool", "default": False},
    }

    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        variables = self.variables
        excluded = gates.excluded_nodes(variables, self.members("all"))
        nodes = [node for node in args["nodes"] or self.task_vars["ansible_play_hosts_all"] if node not in excluded]
        groups = [group for group in self.task_vars["groups"] if group.lower() == "production"]
        production = {node for group in groups for node in self.members(group)}
        checked = [
            gates.window_gate(read_clock(variables), time.time()),
            gates.console_gate(variables),
            gates.production_gate(
                {node: self.variables_of(node) for node in nodes if node in production}, not args["never_production"]
            ),
        ]
        if args["preflight"]:
            checked.append(gates.preflight_gate(change_dir(variables) / "before", nodes))
        if gates.under_awx(variables):
            switches = {node: self.variables_of(node) for node in self.members(GROUPS[SWITCH]) if node in nodes}
            on_controller = {node: its("roce_journal_dir", None) for node, its in switches.items() if uses_rest(its)}
            checked += [gates.journal_gate(on_controller)] if on_controller else []

        say(gates.gate_lines(checked))
        failures = gates.failures(checked)
        if failures and args["enforce"] and not self.check_mode:
            raise Refused(f"Refused, and nothing was changed: {'. '.join(failures)}", gates=checked)
        return {"gates": checked, "passed": not failures}
