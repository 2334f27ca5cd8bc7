"""What the controller-side actions share."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._errors import FabricError, InvalidInput, describe
from .inventory import Variables

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(lines: Iterable[str]) -> None:
    """Plain lines for the operator. Some of their text came from devices, so none of it may steer the terminal."""
    text = _CONTROL_CHARACTERS.sub("?", "\n".join(lines))
    if text:
        Display().display(text)


def _or_default(value: Any, default: Any) -> Any:
    return default if value is None or (isinstance(value, str) and not value.strip()) else value


class FabricAction(ActionBase):  # type: ignore[misc]
    """Subclasses set ARGUMENTS and implement `act`. A FabricError becomes the task's failure."""

    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {}
    # True for an action that runs modules.
    _requires_connection = False
    task_vars: dict[str, Any]

    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        self.task_vars = task_vars or {}
        result: dict[str, Any] = super().run(tmp, task_vars)
        args = self.validate_argument_spec(self.ARGUMENTS)[1]
        try:
            return {"changed": False, **result, **self.act(args)}
        except (FabricError, OSError) as error:
            return {**result, **getattr(error, "details", {}), "failed": True, "msg": describe(error)}

    @property
    def node(self) -> str:
        return str(self.task_vars["inventory_hostname"])

    @property
    def check_mode(self) -> bool:
        return bool(self._task.check_mode)

    def variables(self, name: str, default: Any = None) -> Any:
        """This node's `Variables`."""
        if name not in self.task_vars:
            return default
        try:
            return _or_default(self._templar.template(self.task_vars[name]), default)
        except AnsibleError as error:
            raise InvalidInput(f"{name} cannot be evaluated: {error}") from error

    def variables_of(self, node: str) -> Variables:
        """Another node's `Variables`: its inventory's, then this task's play and role variables for the rest."""
        if node == self.node:
            return self.variables
        theirs, ours = self.task_vars["hostvars"][node], self.task_vars["hostvars"][self.node]

        def lookup(name: str, default: Any = None) -> Any:
            try:
                if name in theirs:
                    return _or_default(theirs[name], default)
            except AnsibleError as error:
                raise InvalidInput(f"{name} cannot be evaluated: {error}") from error
            return default if name in ours else self.variables(name, default)

        return lookup

    def members(self, group: str) -> list[str]:
        return [str(node) for node in self.task_vars["groups"].get(group, [])]

    def run_module(self, name: str, options: Mapping[str, Any], check_mode: bool | None = None) -> dict[str, Any]:
        """One of our modules on this node. A lost connection gives a failed result with `lost`, and keeps the node
        in the play, where an unreachable one would end the playbook before its rollback."""
        task_check_mode = self._task.check_mode
        self._task.check_mode = task_check_mode if check_mode is None else check_mode
        try:
            result: dict[str, Any] = self._execute_module(
                module_name=f"rdmaops.fabric.{name}", module_args=dict(options), task_vars=self.task_vars
            )
        except AnsibleConnectionFailure as error:
            return {"failed": True, "lost": True, "msg": f"{self.node} is unreachable: {' '.join(str(error).split())}"}
        finally:
            self._task.check_mode = task_check_mode
        if result.get("failed") and result.get("module_stderr"):
            last_words = str(result["module_stderr"]).strip().splitlines()[-1:]
            result["msg"] = f"{self.node}: {name} did not finish: {''.join(last_words) or result.get('msg')}"
        return result
