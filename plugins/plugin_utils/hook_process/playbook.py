"""A program: ansible-playbook, with the inventory, variables and options of the run that started it.

Usage: playbook.py DIRECTORY

DIRECTORY holds the play and the job, a pickle of `handover.Job`. No command line can express the job: it has
passwords that were typed, hosts and facts that exist only in memory, and text that must not be templated.
"""

from __future__ import annotations

import os
import pickle
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .handover import Job


def _fill(job: Job, inventory: Any, variables: Any) -> None:
    for group, names in job["groups"].items():
        inventory.add_group(group)
        for name in names:
            inventory.add_host(name, group)
    inventory.reconcile_inventory()
    inventory.groups["all"].vars.update(job["common_vars"])
    for name, values in job["host_vars"].items():
        variables.set_host_facts(name, values.pop("ansible_facts", {}))
        inventory.get_host(name).vars.update(values)
    variables.extra_vars.update(job["extra_vars"])


def main(directory: Path) -> None:
    # Imported here, because importing the command line sets up the whole process.
    from ansible.cli.playbook import PlaybookCLI
    from ansible.plugins.loader import add_all_plugin_dirs

    job: Job = pickle.loads((directory / "job").read_bytes())
    (directory / "job").unlink()
    # Ansible has read its settings. The hook's own commands, which may be Ansible's too, get the user's.
    for name, value in job["user_environment"].items():
        if value is None:
            del os.environ[name]
        else:
            os.environ[name] = value

    class HookCLI(PlaybookCLI):  # type: ignore[misc]
        def post_process_args(self, options: Any) -> Any:
            options = super().post_process_args(options)
            vars(options).update(job["options"])
            return options

        def ask_passwords(self) -> tuple[str | None, str | None]:
            return job["passwords"]

        def _play_prereqs(self) -> tuple[Any, Any, Any]:
            loader, inventory, variables = super()._play_prereqs()
            add_all_plugin_dirs(job["playbook_dir"])
            _fill(job, inventory, variables)
            return loader, inventory, variables

    HookCLI.cli_executor(["ansible-playbook", "--inventory", ",", str(directory / "play.json")])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
