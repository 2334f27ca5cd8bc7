# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import Any, ClassVar

from ..module_utils._change.journal import timestamp
from ..module_utils._errors import FabricError, Refused, describe
from ..module_utils._values import some
from ..plugin_utils.action import FabricAction, say
from ..plugin_utils.evidence import change_dir, change_id_of
from ..plugin_utils.infiniband import decisions
from ..plugin_utils.infiniband.conclusion import conclude
from ..plugin_utils.infiniband.rollout import Rollout, own_ledger
from ..plugin_utils.inventory import flag
from ..plugin_utils.window import gates
from ..plugin_utils.window.clock import read_clock
from ..plugin_utils.window.start import take_directory


class ActionModule(FabricAction):
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {
        "step": {"type": "str", "required": True, "choices": ["begin", "resolve", "admit", "judge", "finish"]},
        "managers": {"type": "list", "elements": "str", "default": []},
        "gates": {"type": "list", "elements": "dict"},
    }

    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        step, ledger = args["step"], own_ledger()
        if step == "begin":
            ledger.clear()
            self._begin(args["managers"], args["gates"]).save(ledger)
            return {}
        run = Rollout.load(ledger)
        if step == "finish":
            result, lines = conclude(ledger, run, self.variables)
            say(lines)
            return result
        # A failure here would end the play before its rollback, so it is kept for the last task.
        try:
            if step == "resolve" and not run.halts:
                decisions.resolve(ledger, run, self.task_vars["groups"], self.variables_of)
            elif step == "admit" and not run.halts:
                say(decisions.admit(ledger, run, self.variables, self.variables_of))
            elif step == "judge" and run.admitted:
                say(decisions.judge(ledger, run, self.variables))
        except Exception as error:
            run.halts.append(describe(error) if isinstance(error, FabricError) else f"unexpected {describe(error)}")
        run.save(ledger)
        return {}

    def _begin(self, managers: list[str], checked: list[dict[str, Any]] | None) -> Rollout:
        variables, now = self.variables, time.time()
        excluded = gates.excluded_nodes(variables, self.members("all"))
        nodes = [node for node in self.task_vars["ansible_play_batch"] if node not in excluded]
        everyone = dict.fromkeys([*managers, *self.task_vars["ansible_play_hosts_all"]])
        left_out = [node for node in everyone if node not in (*nodes, *excluded)]
        if left_out or not nodes:
            raise Refused(
                f"all subnet managers must get the same partitions, but this run leaves out {some(left_out) or 'all'}; "
                "drop --limit and serial, and name one that is down in roce_exclude. Nothing was changed"
            )
        # Bad values are refused now, not halfway.
        read_clock(variables)
        decisions.settle_seconds(variables)
        decisions.unread_allowed(variables)
        flag(variables, "roce_allow_disruption")

        gated = checked is not None
        if gated or variables("roce_change_id", None) is not None:
            change_id = change_id_of(variables)
        else:
            change_id = f"opensm-{timestamp(now).replace(':', '').replace('-', '')}-{os.urandom(3).hex()}"
        directory = str(change_dir(variables)) if gated else None
        run = Rollout(change_id, self.check_mode, now, nodes, [n for n in excluded if n in everyone], directory)
        if directory:
            take_directory(Path(directory))
        run.gates = checked or []
        run.halts = [] if self.check_mode else gates.failures(run.gates)
        return run
