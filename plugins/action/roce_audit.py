# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import gc
import shutil
from pathlib import Path
from typing import Any, ClassVar

from ansible import constants

from ..module_utils._errors import InvalidInput
from ..plugin_utils.action import FabricAction, say
from ..plugin_utils.audit.options import PREVIOUS, SAVED, Options, failure, read_options
from ..plugin_utils.audit.run import audit
from ..plugin_utils.audit.saved import NodeFile, keep_snapshots, load_saved, unread_node
from ..plugin_utils.evidence import load_nodes, read_json_if_present, write_json
from ..plugin_utils.inventory import GROUPS, HOST, intent_of
from ..plugin_utils.report.terminal import summary
from ..plugin_utils.report.write import write_reports
from ..plugin_utils.variables import Variables

_MOST_ARTIFACT_FINDINGS = 20
_ARTIFACT_FIELDS = ("rule", "severity", "node", "target", "setting", "summary", "fix", "waived")


class ActionModule(FabricAction):
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {
        "step": {"type": "str", "choices": ["start", "report"], "default": "report"},
    }

    @property
    def _staging(self) -> Path:
        """Private to this ansible-playbook, so a file from another run can never pass for a live one."""
        return Path(constants.DEFAULT_LOCAL_TMP) / "rdmaops-audit"

    @property
    def _evaluated_at_start(self) -> Path:
        return self._staging.with_suffix(".json")

    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        if args["step"] == "start":
            return self._start()
        options = read_options(self._as_at_start())
        # The snapshots are millions of objects that all live to the end; the collector would only walk them.
        gc.disable()
        try:
            return self._report(options)
        finally:
            gc.enable()

    def _as_at_start(self) -> Variables:
        """A variable whose definition has not changed since the step start keeps the value that it had then."""
        earlier = read_json_if_present(self._evaluated_at_start) or {"definitions": {}, "values": {}}
        self._evaluated_at_start.unlink(missing_ok=True)
        then, now = Variables.recorded(earlier["values"]), self.run_variables()
        return Variables.combined(
            lambda name: then if earlier["definitions"].get(name) == self.definition_of(name) else now
        )

    def _start(self) -> dict[str, Any]:
        agreed = self.run_variables()
        options = read_options(agreed)
        used = agreed.evaluated_names()
        definitions = {name: self.definition_of(name) for name in used}
        write_json(self._evaluated_at_start, {"definitions": definitions, "values": agreed.record(used)})
        if not options.saved:
            _check_node(self.variables)
            options.output.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(self._staging, ignore_errors=True)
            self._staging.mkdir()
        return {"live": not options.saved, "directory": str(self._staging)}

    def _report(self, options: Options) -> dict[str, Any]:
        previous = load_saved(options.previous, PREVIOUS)[0] if options.previous else None
        nodes, refusals = self._saved(options) if options.saved else self._live()
        if not nodes:
            raise InvalidInput(
                f"there is nothing to audit; put nodes in the groups {', '.join(GROUPS.values())}, or set {SAVED}"
            )
        result = audit(nodes, previous, options.waivers)
        if not options.saved and self._staging.is_dir():
            keep_snapshots(self._staging, options.output / "snapshots")
        write_reports(options.output, result, nodes)
        report = options.output / "report.html"
        say([*summary(result), f"Report: {report}"])
        brief = [{key: item[key] for key in _ARTIFACT_FIELDS} for item in result["findings"][:_MOST_ARTIFACT_FINDINGS]]
        outcome = {"verdict": result["verdict"], "counts": result["counts"], "findings": brief, "report": str(report)}
        return {**outcome, "problem": "; ".join(refusals[:3]) or failure(result, options.fail_on)}

    def _expected(self) -> dict[str, list[str]]:
        """The kinds of each of the play's nodes that is in one of the collection's groups."""
        playing = set(map(str, self.task_vars["ansible_play_batch"]))
        kinds: dict[str, list[str]] = {}
        for kind, group in GROUPS.items():
            for node in playing.intersection(self.members(group)):
                kinds.setdefault(node, []).append(kind)
        return kinds

    def _saved(self, options: Options) -> tuple[dict[str, NodeFile], list[str]]:
        nodes, damaged = load_saved(options.saved, SAVED)
        expected = self._expected()
        for name in {*expected, *damaged} - nodes.keys():
            reason = damaged.get(name, f"{SAVED} has no snapshot of it")
            nodes[name] = unread_node(name, expected.get(name, [HOST]), reason)
        return nodes, []

    def _live(self) -> tuple[dict[str, NodeFile], list[str]]:
        """Also gives the faults in the inventory that kept a node from being read."""
        nodes: dict[str, Any] = load_nodes(self._staging) if self._staging.is_dir() else {}
        refusals = []
        for name, kinds in sorted(self._expected().items()):
            if name not in nodes:
                attempt = self.task_vars["hostvars"][name].get("__roce_audit_snapshot") or {}
                nodes[name] = unread_node(name, kinds, str(attempt.get("msg") or "no snapshot was taken"))
                try:
                    _check_node(self.variables_of(name))
                except InvalidInput as error:
                    refusals.append(f"{name}: {error}")
        return nodes, refusals


def _check_node(variables: Variables) -> None:
    intent_of(variables)
    variables.check("roce_task_timeout")
