# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import time
from pathlib import Path
from typing import Any, ClassVar

from ..module_utils._errors import FabricError, InvalidInput
from ..plugin_utils.action import FabricAction, say
from ..plugin_utils.evidence import read_json_if_present, write_json
from ..plugin_utils.inventory import GROUPS, HOST, profile_of
from ..plugin_utils.variable_table import READBACK
from ..plugin_utils.verify import drill
from ..plugin_utils.verify.documents import VerifyDocument
from ..plugin_utils.verify.options import parse_pair, read_options
from ..plugin_utils.verify.table import proof_lines
from ..plugin_utils.verify.workspace import RESULT

# Unless roce_confirm_timeout is given. Its default is meant for a whole window.
_RESTORE_AFTER = 900
_GATE_VARIABLES = (
    "roce_window_start",
    "roce_window_end",
    "roce_rollback_reserve",
    "roce_oob_confirmed",
    "roce_exclude",
)


class ActionModule(FabricAction):
    _requires_connection = True
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {
        "step": {"type": "str", "required": True, "choices": ["begin", "switch", "restore", "report"]},
        "drill": {"type": "dict"},
        "switched": {"type": "dict", "default": {}},
        "restored": {"type": "dict", "default": {}},
    }

    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        if args["step"] == "begin":
            return {"drill": self._begin()}
        if not args["drill"]:
            raise InvalidInput(f"the step {args['step']} needs the drill that the step begin returned; give it")
        self.drill = args["drill"]
        if args["step"] == "report":
            return self._report(args["switched"], args["restored"])
        return self._switch() if args["step"] == "switch" else self._restore()

    def _begin(self) -> dict[str, Any]:
        fleet = self.members(GROUPS[HOST])
        here = [host for host in self.task_vars["ansible_play_hosts_all"] if host in fleet]
        variables = self.run_variables()
        variables.check(*_GATE_VARIABLES)
        named = variables["roce_drill_pair"] or (here if len(here) == 2 else None)
        if named is None:
            raise InvalidInput("roce_drill_pair is not set; name client and server: -e roce_drill_pair=host1,host2")
        client, server = parse_pair(named, "roce_drill_pair", fleet)
        if client.host not in here:
            raise InvalidInput(f"roce_drill_pair: the client {client.host} is outside --limit; include it")
        if read_options(variables, fleet).level == READBACK:
            raise InvalidInput("roce_proof is readback, and the drill needs traffic; set it to auto")
        # Never roce_change_id: the drill ends by rolling its change back, and must not take a window's with it.
        change_id = time.strftime("drill-%Y%m%dT%H%M%SZ", time.gmtime())
        self.variables_of(client.host).check("roce_task_timeout")
        has_timeout = variables.given("roce_confirm_timeout")
        return {
            "change_id": change_id,
            "directory": str(Path(variables["roce_evidence_dir"], change_id)),
            "hosts": [client.host, server.host],
            "pair": [":".join(filter(None, side)) for side in (client, server)],
            "restore_after": variables["roce_confirm_timeout"] if has_timeout else _RESTORE_AFTER,
        }

    def _proof(self, phase: str) -> VerifyDocument | None:
        proof: VerifyDocument | None = read_json_if_present(Path(self.drill["directory"]) / phase / RESULT)
        return proof

    def _run(self, module: str, options: dict[str, Any]) -> dict[str, Any]:
        return self.run_module(module, options, timeout=self.variables["roce_task_timeout"])

    def _switch(self) -> dict[str, Any]:
        proof = self._proof("before")
        modes = drill.ports_to_switch(proof) if proof else {}
        if not modes:
            return {"tried": False, "problem": "RDMA-CM could not be tested as found, so nothing was changed"}
        options = {"change_id": self.drill["change_id"], "confirm_timeout": self.drill["restore_after"]}
        result = self._run("cma_roce_mode", {"devices": list(modes), "mode": 1, **options})
        problem = str(result.get("msg")) if result.get("failed") else None
        return {"changed": bool(result.get("changed")), "tried": True, "modes": modes, "problem": problem}

    def _restore(self) -> dict[str, Any]:
        result = self._run("roce_rollback", {"change_id": self.drill["change_id"], "missing_ok": True})
        problem = str(result.get("msg")) if result.get("failed") else None
        return {"changed": bool(result.get("changed")), "problem": problem}

    def _report(self, switched: dict[str, Any], restored: dict[str, Any]) -> dict[str, Any]:
        if self.check_mode:
            say([f"Check mode: nothing was sent. The drill would set RDMA-CM on {self.node} to v1, and restore it."])
            return {}
        proofs = {phase: proof for phase in drill.PHASES if (proof := self._proof(phase))}
        learnt = drill.lessons(proofs, profile_of(self.variables).version)
        for phase, proof in proofs.items():
            say(["", f"{drill.PHASES[phase]}:", *proof_lines(proof)])
        say(["", *drill.lesson_lines(learnt), f"The evidence is in {self.drill['directory']}", ""])

        problems = [switched["problem"]] if switched.get("problem") else []
        if restored.get("problem"):
            problems.insert(0, self._not_restored(restored["problem"]))
        problems += [
            f"{item['test']} ({item['phase']}) should show {item['expected']}, but showed {item['observed']}"
            for item in learnt
            if item["outcome"] == drill.UNEXPECTED
        ]
        modes = switched.get("modes", {})
        warnings = drill.warnings(self.node, modes, learnt)
        summary = {"recorded_modes": modes, "restored": not restored.get("problem"), "lessons": learnt}
        write_json(Path(self.drill["directory"]) / "drill.json", {"format": 1, **self.drill, **summary})
        if problems:
            raise FabricError(f"The drill failed: {'; '.join(problems)}", warnings=warnings)
        return {**summary, "warnings": warnings}

    def _not_restored(self, why: str) -> str:
        return (
            f"RDMA-CM on {self.node} may still be at RoCE v1 ({why}). The host restores itself within "
            f"{self.drill['restore_after']} s; or run `rdmaops rollback {self.drill['change_id']}` on its console"
        )
