# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from ansible.errors import AnsibleError

from ..module_utils._errors import describe
from ..plugin_utils.action import FabricAction
from ..plugin_utils.verify import steps
from ..plugin_utils.verify.workspace import Workspace


class ActionModule(FabricAction):
    _requires_connection = True
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {
        "directory": {"type": "str", "required": True},
        "node": {"type": "str", "required": True},
        "step": {"type": "int"},
    }

    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        self.target = args["node"]
        try:
            worked = self._work(Workspace(Path(args["directory"])), args["step"])
        except Exception as error:
            # The verdict will miss this step's files, and say unknown.
            return {"warnings": [f"{self.target}: {describe(error)}"]}
        return {} if worked else {"skipped": True, "msg": f"{self.target} has no part in this step"}

    def _work(self, workspace: Workspace, step: int | None) -> bool:
        job = workspace.get("job", self.target)
        # A test's own time does not count against roce_task_timeout.
        self._test_seconds = job.get("limits", {}).get("timeout", 0)
        if step is None:
            if job:
                steps.list_ports(workspace, self.target, self.variables_of(self.target), self._run_there)
            return bool(job)
        moment = job.get("moments", {}).get(str(step))
        if moment:
            steps.read_switch(workspace, self.target, moment, self.variables_of(self.target), self._run_there)
        return bool(moment) or steps.probe(workspace, self.target, step, self._run_there)

    def _run_there(self, module: str, options: Mapping[str, Any]) -> dict[str, Any]:
        timeout = self.variables_of(self.target)["roce_task_timeout"]
        try:
            result = self.run_module(module, options, timeout=timeout and timeout + self._test_seconds)
        except AnsibleError as error:
            return {"failed": True, "msg": " ".join(str(error).split())}
        if result.get("failed"):
            # Under delegation, the message names the host that delegated.
            result["msg"] = str(result.get("msg")).removeprefix(f"{self.node} is ").removeprefix(f"{self.node}: ")
        return result
