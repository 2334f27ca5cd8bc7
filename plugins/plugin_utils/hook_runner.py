"""Runs users' hooks, each in a process of its own, so that no hook can end or hold up the window's playbook."""

from __future__ import annotations

import json
import os
import pickle
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.unsafe_proxy import wrap_var

from ..module_utils._errors import InvalidInput
from .hook_process import bounded, handover

_PLAYBOOK_PROGRAM = Path(__file__).with_name("hook_process") / "playbook.py"
_OUTPUT_LINES = 20
_LINE_LENGTH = 400
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class HookResult:
    failure: str | None
    output: list[str]


class HookRunner:
    """`scratch` is a private directory that lasts for the run. The facts that hooks set are kept there."""

    def __init__(self, action: ActionBase, task_vars: Mapping[str, Any], scratch: Path) -> None:
        self._action = action
        self._task_vars = task_vars
        self._scratch = scratch

    def find(self, path: str) -> str:
        """The absolute path of a task file."""
        sources = [Path(source) for source in self._task_vars.get("ansible_inventory_sources", ())]
        inventories = [source if source.is_dir() else source.parent for source in sources if os.path.exists(source)]
        directories = [Path.cwd(), *handover.playbook_directories(), *inventories]
        places = list(dict.fromkeys(str(place.absolute() / os.path.expanduser(path)) for place in directories))
        found = next(filter(os.path.isfile, places), None)
        if found is None:
            raise InvalidInput(f"there is no task file {path}; looked for {', '.join(places)}")
        try:
            tasks = self._action._loader.load_from_file(found)
        except (AnsibleError, OSError) as error:
            raise InvalidInput(f"{found} cannot be read as YAML: {_load_error(error)}") from None
        if not isinstance(tasks, list) or not all(isinstance(task, Mapping) for task in tasks):
            raise InvalidInput(f"{found} is not a list of tasks; write it like a role's tasks/main.yml")
        if any("hosts" in task or "import_playbook" in task for task in tasks):
            raise InvalidInput(f"{found} is a playbook; give a file that holds only the list of tasks")
        return found

    def run_tasks(
        self, path: str, roce_run: Mapping[str, Any], *, node: str, hook_host: str | None, timeout: int
    ) -> HookResult:
        def run(directory: Path) -> HookResult:
            task = {"ansible.builtin.import_tasks": "{{ __roce_hook.path }}"}
            ending, report = self._play(directory, task, {"path": path}, roce_run, node, hook_host, timeout)
            if ending.stopped and "task" in report:
                return HookResult(f"{ending.stopped}, in task '{report['task']}'", report["output"])
            return HookResult(_play_failure(ending, report, "failure"), report.get("output", []))

        return self._contained(run)

    def run_command(
        self, argv: Sequence[str], change_id: str, *, node: str, hook_host: str | None, timeout: int
    ) -> HookResult:
        def on_controller(directory: Path) -> HookResult:
            with bounded.run(argv, {**os.environ, "ROCE_CHANGE_ID": change_id}, directory, timeout) as ending:
                why = ending.stopped or (f"exit status {ending.status}" if ending.status else None)
            words = " ".join(ending.stderr.split())[-300:]
            return HookResult(f"{why}: {words}" if why and words else why, ending.stdout.splitlines())

        def on_hook_host(directory: Path) -> HookResult:
            task = {
                "ansible.builtin.command": {"argv": "{{ __roce_hook.argv }}", "expand_argument_vars": False},
                "environment": {"ROCE_CHANGE_ID": "{{ __roce_hook.change_id }}"},
                "changed_when": False,
                "register": "__roce_command",
            }
            show = {"ansible.builtin.debug": {"msg": "{{ __roce_command.stdout_lines }}"}}
            values = {"argv": list(argv), "change_id": change_id}
            ending, report = self._play(directory, {"block": [task, show]}, values, {}, node, hook_host, timeout)
            failure = _play_failure(ending, report, "reason")
            return HookResult(failure, [] if failure else report["output"])

        if self._action._task.check_mode:
            return HookResult(None, ["not run in check mode"])
        return self._contained(on_hook_host if self._target(hook_host) != "localhost" else on_controller)

    def _target(self, hook_host: str | None) -> str:
        """A loopback address that the inventory lists may be a tunnel to another machine."""
        is_alias = hook_host in handover.CONTROLLER_NAMES and hook_host not in self._task_vars["groups"]["all"]
        return "localhost" if not hook_host or is_alias else hook_host

    def _contained(self, run: Callable[[Path], HookResult]) -> HookResult:
        """Gives `run` a directory that is removed afterwards, and makes its result short and plain."""
        try:
            with TemporaryDirectory(prefix="hook-", dir=self._scratch) as directory:
                result = run(Path(directory))
        except Exception as error:  # Whatever it was, the window must still reach its rollback.
            result = HookResult(f"it could not be run: {error}", [])
        output = [_plain(line) for line in result.output if line.strip()]
        if len(output) > _OUTPUT_LINES:
            output = ["(earlier lines are left out)", *output[-_OUTPUT_LINES:]]
        return HookResult(result.failure and _plain(" ".join(result.failure.split())), output)

    def _play(
        self,
        directory: Path,
        task: Mapping[str, Any],
        values: Mapping[str, Any],
        roce_run: Mapping[str, Any],
        node: str,
        hook_host: str | None,
        timeout: int,
    ) -> tuple[bounded.Ending, dict[str, Any]]:
        """Runs `task`, which finds `values` in __roce_hook. Returns how it ended, and the callback's report."""
        report = directory / "report"
        hook = {
            **values,
            "node": node,
            "host": self._target(hook_host),
            "report": str(report),
            "facts": str(self._scratch / "hook-facts"),
            "playbook_dir": str(handover.project_directory()),
        }
        # JSON drops any mark of trust that the text carries; wrap_var is what ansible-core before 2.19 needs.
        hook_vars = wrap_var(json.loads(json.dumps({"__roce_hook": hook, "roce_run": dict(roce_run)})))
        settings = handover.settings(self._action, directory)
        job = handover.job(
            self._action,
            self._task_vars,
            directory,
            node=node,
            hook_host=self._target(hook_host),
            overridden=settings,
            hook_vars=hook_vars,
        )
        (directory / "job").write_bytes(pickle.dumps(job))
        (directory / "play.json").write_text(json.dumps([_play_of(task)]))
        # A temporary file that one hook makes is still there for the next.
        temporary = self._scratch / "hook-tmp"
        temporary.mkdir(exist_ok=True)
        environment = {**os.environ, **settings, "TMPDIR": str(temporary)}
        # These may be pipes, which the controller has already read.
        environment.pop("_ANSIBLE_SECRETS_INPUT_FILES", None)
        argv = [sys.executable, str(_PLAYBOOK_PROGRAM), str(directory)]
        with bounded.run(argv, environment, directory, timeout) as ending:
            return ending, json.loads(report.read_text()) if report.exists() else {}


def _play_of(task: Mapping[str, Any]) -> dict[str, Any]:
    """The play is the node's and is delegated, so tasks see the node's variables but not its connection."""
    return {
        "hosts": ["{{ __roce_hook.node }}"],
        "gather_facts": False,
        "strategy": "ansible.builtin.linear",
        "debugger": "never",
        # If ansible.cfg sets it, it overrides a task's ignore_unreachable.
        "any_errors_fatal": False,
        "tasks": [{"block": [task], "delegate_to": "{{ __roce_hook.host }}"}],
    }


def _play_failure(ending: bounded.Ending, report: Mapping[str, Any], key: str) -> str | None:
    if ending.status == 0 and report.get("succeeded"):
        return None
    # The first paragraph only: the rest quotes the file, which may hold secrets.
    errors = re.findall(r"^(?:ERROR!|\[ERROR\]:) (.+?)(?:\n\n|\Z)", ending.stderr, re.MULTILINE | re.DOTALL)
    place = re.search(r"appears to be in '(.+?)': line (\d+)", ending.stderr)
    fatal = errors[-1] + (f" Origin: {place[1]}:{place[2]}" if place else "") if errors else None
    ended = f"ansible-playbook ended early, with exit status {ending.status}: {ending.stderr[-200:]}"
    return ending.stopped or fatal or report.get(key) or ended


def _load_error(error: Exception) -> str:
    """The YAML parser's own complaint, without the lines of the file that Ansible quotes."""
    cause = getattr(error, "__cause__", None) or getattr(error, "__context__", None)
    mark = getattr(cause, "problem_mark", None)
    if mark:
        return f"line {mark.line + 1}: {getattr(cause, 'problem', '')}"
    return str(error).partition("\n")[0]


def _plain(line: str) -> str:
    line = _CONTROL_CHARACTERS.sub("?", line)
    return line if len(line) <= _LINE_LENGTH else f"{line[: _LINE_LENGTH - 3]}..."
