# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: roce_whole_run
short_description: "Internal: refuse options that would run only part of a playbook"
description:
  - Internal to the collection's playbooks, whose first play takes its C(hosts) from it. Ansible evaluates that keyword
    even where it skips every task.
  - It fails under C(--start-at-task), under C(--skip-tags) with V(all), V(always) or V(tagged), and under a C(--limit)
    on an empty inventory.
author: rdmaops.fabric maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Check that the whole playbook will run
  hosts: "{{ query('rdmaops.fabric.roce_whole_run') }}"
"""

RETURN = r"""
_list:
  description: Host patterns that match under any C(--limit), if the play must check the tags. Otherwise empty.
  type: list
  elements: str
"""

from collections.abc import Mapping
from typing import Any

from ansible import constants, context
from ansible.errors import AnsibleError
from ansible.inventory.manager import split_host_pattern
from ansible.plugins.lookup import LookupBase

_LISTINGS = ("syntax", "listhosts", "listtasks", "listtags")
# These skip the roles' argument checks, or the task that checks the tags.
_NEVER_SKIPPED = {"all", "always", "tagged"}


def _refusal(options: Mapping[str, Any], has_hosts: bool) -> str | None:
    if options.get("start_at_task"):
        return "This playbook runs only as a whole. Run it without --start-at-task."
    if skipped := _NEVER_SKIPPED.intersection(options.get("skip_tags") or ()):
        return f"This playbook runs only as a whole. Run it without --skip-tags {','.join(sorted(skipped))}."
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
        # Only a task can tell whether a wrapper has given our plays the selected tags.
        selects = "all" not in (options.get("tags") or ["all"]) or "untagged" in (options.get("skip_tags") or ())
        return ["all", "localhost"] if selects else []
