"""The only callback of a hook's ansible-playbook. It reports to the runner, and carries facts from hook to hook.

Both files are rewritten as each task starts, so a hook that is stopped loses nothing that it had done before.
"""

from __future__ import annotations

import json
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible.plugins.callback import CallbackBase

_KEPT_LINES = 200
# The facts of the play's host are saved under this name, because the next hook may have another host.
_PLAY_HOST = ""


def _replace(path: Path, content: bytes) -> None:
    partial = path.with_suffix(".partial")
    partial.touch(0o600)
    partial.write_bytes(content)
    partial.replace(path)


def _parts(result: Any) -> tuple[Any, Mapping[str, Any]]:
    """The task and its values, from which Ansible has already removed what no_log hides."""
    return (result.task, result.result) if hasattr(result, "result") else (result._task, result._result)


def _why(values: Mapping[str, Any]) -> str:
    if "censored" in values:
        return "no_log hides the reason"
    for item in values.get("results") or ():
        if isinstance(item, Mapping) and (item.get("failed") or item.get("unreachable")):
            return _why(item)
    if values.get("rc") and "cmd" in values:
        words = " ".join(str(values.get("stderr") or values.get("msg") or "").split())
        return f"exit status {values['rc']}: {words[-300:]}"
    message = str(values.get("msg") or values.get("reason") or "its failed_when or until condition failed it")
    # ansible-core before 2.19 goes on to quote the file, which may hold secrets.
    message = message.partition("The error appears to be in")[0]
    return " ".join(f"{message} {str(values.get('module_stderr') or '')[-200:]}".split())


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "roce_hook_report"

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self.variables = play.get_variable_manager()
        self.hook = self.variables.extra_vars["__roce_hook"]
        self.report: dict[str, Any] = {"succeeded": False, "output": []}
        # Relative paths and playbook_dir then mean what they do in the user's own playbook.
        play.get_loader().set_basedir(self.hook["playbook_dir"])
        facts = Path(self.hook["facts"])
        for host, values in (pickle.loads(facts.read_bytes()) if facts.exists() else {}).items():
            self.variables.set_nonpersistent_facts(host or self.hook["node"], values)

    def v2_playbook_on_no_hosts_matched(self) -> None:
        self.report["unmatched"] = True
        self.report["failure"] = f"{self.hook['node']} is not in the inventory"

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        self.report["task"] = task.name or task.action
        self.lost_delegates: list[str] = []
        self._save()

    def v2_playbook_on_handler_task_start(self, task: Any) -> None:
        self.v2_playbook_on_task_start(task, False)

    def v2_runner_on_ok(self, result: Any) -> None:
        task, values = _parts(result)
        if task.action.rpartition(".")[2] == "debug" and "results" not in values:
            self._show_debug(values)
        elif values.get("changed"):
            self._show(f"changed: {self.report['task']}")

    def v2_runner_item_on_ok(self, result: Any) -> None:
        task, values = _parts(result)
        if task.action.rpartition(".")[2] == "debug":
            self._show_debug(values)

    def v2_on_file_diff(self, result: Any) -> None:
        values = _parts(result)[1]
        for item in values.get("results") or [values]:
            if item.get("changed") and item.get("diff"):
                self._show(self._get_diff(item["diff"]))

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        why = _why(_parts(result)[1])
        self._show(f"failed{' (ignored)' if ignore_errors else ''}: {self.report['task']}: {why}")
        if not ignore_errors:
            self.report["failure"] = f"task '{self.report['task']}' failed: {why}"
            self.report["reason"] = why

    def v2_runner_item_on_failed(self, result: Any) -> None:
        # The result of a whole loop has only the template of its delegate_to.
        task, values = _parts(result)
        if values.get("unreachable"):
            self.lost_delegates.append(str(task.delegate_to))

    def v2_runner_on_unreachable(self, result: Any) -> None:
        task, values = _parts(result)
        host = next(iter(self.lost_delegates), task.delegate_to or self.hook["node"])
        why = f"{host} is unreachable: {_why(values)}"
        self._show(f"failed: {self.report['task']}: {why}")
        if not task.ignore_unreachable:
            self.report["failure"] = f"task '{self.report['task']}' failed: {why}"
            self.report["reason"] = why

    def v2_playbook_on_stats(self, stats: Any) -> None:
        # The exit status is not enough: it is 0 when `meta: end_play` follows a failure.
        failed = any(stats.failures.values()) or any(stats.dark.values()) or self.report.get("unmatched")
        self.report["succeeded"] = not failed
        self._save()

    def _show_debug(self, values: Mapping[str, Any]) -> None:
        if "censored" in values:
            return
        if "msg" in values:
            message = values["msg"]
            for line in message if isinstance(message, list) else [message]:
                self._show(str(line))
            return
        loop_keys = ("ansible_loop", "ansible_loop_var", "ansible_index_var", values.get("ansible_loop_var"))
        for name, value in values.items():
            if not name.startswith("_ansible") and name not in ("changed", "failed", "skipped", *loop_keys):
                self._show(f"{name}: {value}")

    def _show(self, text: str) -> None:
        self.report["output"] = [*self.report["output"], *text.splitlines()][-_KEPT_LINES:]

    def _save(self) -> None:
        _replace(Path(self.hook["report"]), json.dumps(self.report).encode())
        facts = dict(self.variables._nonpersistent_fact_cache)
        facts[_PLAY_HOST] = facts.pop(self.hook["node"], {})
        _replace(Path(self.hook["facts"]), pickle.dumps(facts))
