# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: roce_whole_run
short_description: "Internal: refuse options that would run only part of a playbook"
version_added: 1.1.0
description:
  - Internal to the collection's playbooks, whose first play takes its C(hosts) from it. Ansible evaluates that keyword
    even where it skips every task.
  - It fails under C(--start-at-task), under C(--skip-tags) with V(all), V(always) or V(tagged), and under a C(--limit)
    on an empty inventory.
  - It also fails if the command line names one of the collection's playbooks, and the tags leave out its tasks.
    A playbook that is imported is run or skipped whole, by the import's tags.
author: rdmaops.fabric maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Check that the whole playbook will run
  hosts: "{{ query('rdmaops.fabric.roce_whole_run') }}"
"""

RETURN = r"""
_list:
  description: Always empty, so that the play runs on no host.
  type: list
  elements: str
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible import constants, context
from ansible.errors import AnsibleError
from ansible.inventory.manager import split_host_pattern
from ansible.plugins.lookup import LookupBase

_LISTINGS = ("syntax", "listhosts", "listtasks", "listtags")
# These skip the roles' argument checks.
_NEVER_SKIPPED = {"all", "always", "tagged"}
_COLLECTION = "rdmaops.fabric."
_PLAYBOOKS = Path(__file__).parents[2] / "playbooks"
_FIRST_PLAY = b"import_playbook: plays/require_whole_run.yml"


def _is_ours(playbook: str) -> bool:
    """A path is judged by its content, since it may lead to another copy of the collection."""
    path = Path(playbook)
    if playbook.startswith(_COLLECTION) and not path.exists():
        path = _PLAYBOOKS / f"{playbook.removeprefix(_COLLECTION).removesuffix('.yml')}.yml"
    return path.is_file() and _FIRST_PLAY in path.read_bytes()


def _skips_untagged(options: Mapping[str, Any]) -> bool:
    selected = {"all", "untagged"}.intersection(options.get("tags") or ["all"])
    return not selected or "untagged" in (options.get("skip_tags") or ())


def _refusal(options: Mapping[str, Any], has_hosts: bool) -> str | None:
    if options.get("start_at_task"):
        return "This playbook runs only as a whole. Run it without --start-at-task."
    if skipped := _NEVER_SKIPPED.intersection(options.get("skip_tags") or ()):
        return f"This playbook runs only as a whole. Run it without --skip-tags {','.join(sorted(skipped))}."
    # No task of ours has a tag of its own, so tags take all or none. None is what a wrapper's user may well mean.
    if _skips_untagged(options) and any(map(_is_ours, options.get("args") or ())):
        return "This playbook runs only as a whole, and the tags leave out its tasks. Run it without tags."
    limit = options.get("subset")
    if limit and not has_hosts and set(constants.LOCALHOST).isdisjoint(split_host_pattern(limit)):
        return "The inventory is empty, so --limit matches no node. Give the inventory with -i."
    return None


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: dict[str, Any] | None = None, **kwargs: Any) -> list[str]:
        options = context.CLIARGS
        if any(options.get(listing) for listing in _LISTINGS):
            return []
        if refusal := _refusal(options, bool((variables or {}).get("groups", {}).get("all"))):
            raise AnsibleError(refusal)
        return []
