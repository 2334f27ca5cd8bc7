"""Reading how ansible-playbook was started, for the commands that a run prints."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from ansible import constants, context
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.splitter import parse_kv

from ..variable_types import plain
from ..variables import TABLE, Variables
from .awx import under_awx
from .run import Invocation

# By Ansible's name for it, an option and the setting that gives its default.
_VALUED = {
    "remote_user": ("--user", "DEFAULT_REMOTE_USER"),
    "private_key_file": ("--private-key", "DEFAULT_PRIVATE_KEY_FILE"),
    "connection": ("--connection", "DEFAULT_TRANSPORT"),
    "become_user": ("--become-user", "DEFAULT_BECOME_USER"),
    "become_method": ("--become-method", "DEFAULT_BECOME_METHOD"),
    "forks": ("--forks", "DEFAULT_FORKS"),
}
_SWITCHED = {"become": "--become", "ask_pass": "--ask-pass", "become_ask_pass": "--ask-become-pass"}
_WITHHELD = {
    "your vault options": ("vault_ids", "ask_vault_pass", "vault_password_files"),
    # A ProxyCommand may hold a password.
    "your SSH arguments": ("ssh_common_args", "ssh_extra_args"),
    "your password files": ("connection_password_file", "become_password_file"),
}
# What it says of the job, and the artifacts of earlier jobs.
_SET_BY_AWX = re.compile(r"(awx|tower)_.*|roce_.*_(result|summary)")


def read_invocation(play_variables: Mapping[str, Any], task_vars: Mapping[str, Any], loader: DataLoader) -> Invocation:
    given = context.CLIARGS
    from_job = under_awx(Variables(task_vars.get))
    options = ["--limit", str(given["subset"])] if given.get("subset") else []
    if from_job:
        withheld = ["an inventory and credentials like the job's"]
    else:
        options = [*_inventory_options(task_vars), *options, *_connection_options(given)]
        withheld = [words for words, names in _WITHHELD.items() if any(map(given.get, names))]

    variables = dict(play_variables)
    for item in map(str, given.get("extra_vars", ())):
        if not item.startswith("@"):
            variables.update(loader.load(item) if item.startswith(("[", "{")) else parse_kv(item))
        elif not os.path.isfile(os.path.expanduser(item[1:])):
            withheld.append(f"what -e {item} held")
        elif from_job:
            in_file = loader.load_from_file(item[1:]) or {}
            variables.update({name: value for name, value in in_file.items() if not _SET_BY_AWX.fullmatch(name)})
        else:
            options += ["-e", item]
    # Vaulted text is never decrypted for printing: the braces have it named in place of shown.
    written = {
        plain(name): plain(value, _text) if name in TABLE and not TABLE[name].secret else None
        for name, value in variables.items()
        if not name.startswith("__roce")
    }
    return Invocation(options, written, withheld, from_job)


def _inventory_options(task_vars: Mapping[str, Any]) -> list[str]:
    sources = map(str, task_vars.get("ansible_inventory_sources", ()))
    return [word for source in sources for word in ("-i", source.removeprefix(f"{os.getcwd()}/"))]


def _connection_options(given: Mapping[str, Any]) -> list[str]:
    valued = [
        f"{option}={given[name]}"
        for name, (option, setting) in _VALUED.items()
        if given.get(name) and given[name] != getattr(constants, setting)
    ]
    return [*valued, *(option for name, option in _SWITCHED.items() if given.get(name))]


def _text(value: object) -> str:
    return "{{ vaulted }}" if hasattr(value, "_ciphertext") else str(value)
