"""What a hook's ansible-playbook takes over from the run.

Variables are handed over untemplated and pickled, as between Ansible's own processes. That keeps vaulted values
encrypted and untrusted text untrusted. The inventory's sources are not read again: they may be slow, or have changed.
"""

from __future__ import annotations

import multiprocessing
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

from ansible import constants, context
from ansible.inventory.host import Host
from ansible.plugins.action import ActionBase
from ansible.utils.collection_loader import AnsibleCollectionConfig

CONTROLLER_NAMES = ("localhost", "127.0.0.1", "::1")

_OPTIONS = (
    *("connection", "remote_user", "private_key_file", "timeout", "module_path", "force_handlers"),
    *("ssh_common_args", "ssh_extra_args", "sftp_extra_args", "scp_extra_args"),
    *("become", "become_method", "become_user"),
)
# The child has its own values of these. The others that Ansible sets simply override what is handed over.
_NOT_HANDED_OVER = frozenset(("hostvars", "vars", "groups", "omit", "environment", "play_hosts", "ansible_limit"))
_NOT_HANDED_OVER_PREFIXES = ("__roce", "ansible_play_", "ansible_role_", "ansible_parent_role_")


class Job(TypedDict):
    options: dict[str, Any]
    passwords: tuple[str | None, str | None]
    user_environment: dict[str, str | None]
    playbook_dir: str
    groups: dict[str, list[str]]
    common_vars: dict[str, Any]
    host_vars: dict[str, dict[str, Any]]
    extra_vars: dict[str, Any]


def playbook_directories() -> list[Path]:
    """Of the playbooks on the command line; one that is named through its collection has none."""
    return [Path(name).absolute().parent for name in context.CLIARGS.get("args", ()) if os.path.isfile(name)]


def project_directory() -> Path:
    return next(iter(playbook_directories()), Path.cwd())


def settings(action: ActionBase, directory: Path) -> dict[str, str]:
    """The environment variables that override ansible.cfg in the child. Writes the vault passwords to `directory`."""
    vault_files = []
    for index, (label, secret) in enumerate(action._loader._vault.secrets or ()):
        path = directory / f"vault-{index}"
        path.touch(0o600)
        path.write_bytes(secret.bytes)
        vault_files.append((label, str(path)))
    vault = {"ANSIBLE_VAULT_IDENTITY_LIST": ",".join(f"{label}@{path}" for label, path in vault_files)}
    if vault_files and constants.DEFAULT_VAULT_PASSWORD_FILE:
        # It may be a script that asks for something.
        vault["ANSIBLE_VAULT_PASSWORD_FILE"] = vault_files[-1][1]
    roles = [project_directory() / "roles", *constants.DEFAULT_ROLES_PATH, project_directory()]
    return {
        **(vault if vault_files else {}),
        "ANSIBLE_ASK_VAULT_PASS": "0",
        "ANSIBLE_COLLECTIONS_PATH": os.pathsep.join(AnsibleCollectionConfig.collection_paths),
        "ANSIBLE_ROLES_PATH": os.pathsep.join(map(str, roles)),
        # The site's callbacks, AWX's among them, would take the hook for a job of its own.
        "ANSIBLE_CALLBACK_PLUGINS": str(Path(__file__).with_name("callback")),
        "ANSIBLE_STDOUT_CALLBACK": "roce_hook_report",
        "ANSIBLE_CALLBACKS_ENABLED": "roce_hook_report",
        "ANSIBLE_FORCE_COLOR": "0",
        "ANSIBLE_INVENTORY_ENABLED": "host_list",
        "ANSIBLE_INVENTORY_UNPARSED_FAILED": "0",
        "ANSIBLE_RUN_TAGS": "all",
        # Nothing is written to the controller's disk, which may be full.
        "ANSIBLE_LOCAL_TEMP": str(directory),
        "ANSIBLE_LOG_PATH": os.devnull,
        "ANSIBLE_CACHE_PLUGIN": "memory",
        "ANSIBLE_RETRY_FILES_ENABLED": "0",
    }


def job(
    action: ActionBase,
    task_vars: Mapping[str, Any],
    directory: Path,
    *,
    node: str,
    hook_host: str,
    overridden: Mapping[str, str],
    hook_vars: Mapping[str, Any],
) -> Job:
    task = action._task
    manager = task.get_variable_manager()

    def in_this_play(host: Host) -> dict[str, Any]:
        return _portable(manager.get_vars(play=task.get_play(), host=host, task=task, include_hostvars=False))

    groups = {group: list(names) for group, names in task_vars["groups"].items()}
    host_vars = {name: _portable(task_vars["hostvars"].raw_get(name)) for name in groups["all"]}
    for name in (node, hook_host, "localhost"):
        if host := manager._inventory.get_host(name):
            host_vars[name] = in_this_play(host)
    host_vars["localhost"].update(
        ansible_connection="local",
        ansible_python_interpreter=sys.executable,
        ansible_shell_type="sh",
        ansible_remote_tmp=str(directory),
        # None leaves it to the task's keyword, whose default under --become is meant for the nodes.
        ansible_become=False if context.CLIARGS.get("become") else None,
    )
    # As extra variables, connection settings would override the controller's. Each host already has them.
    extra_vars = {name: value for name, value in manager.extra_vars.items() if not name.startswith("ansible_")}
    # The action's copy has this node's passwords in place of those that were typed.
    typed = getattr(multiprocessing.current_process(), "_play_context", action._play_context)
    return Job(
        options={
            **{name: context.CLIARGS[name] for name in _OPTIONS if name in context.CLIARGS},
            "check": bool(task.check_mode),
            "diff": bool(task.diff),
        },
        passwords=(typed.password or None, typed.become_pass or None),
        user_environment={name: os.environ.get(name) for name in overridden},
        playbook_dir=str(project_directory()),
        groups=groups,
        # What a delegate outside the inventory gets: the variables of `all` and of the play.
        common_vars=in_this_play(Host("roce-hook-delegate")),
        host_vars=host_vars,
        extra_vars={**extra_vars, **hook_vars},
    )


def _portable(variables: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in variables.items()
        if name not in _NOT_HANDED_OVER and not str(name).startswith(_NOT_HANDED_OVER_PREFIXES)
    }
