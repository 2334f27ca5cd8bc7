# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: roce_stage
short_description: The nodes of one play of the collection's playbooks
description:
  - Internal to the C(change_window), C(rollback) and C(status) playbooks, whose plays take their C(hosts) and C(serial)
    from it. A stage that is not due has no nodes, and so costs nothing.
author: rdmaops.fabric maintainers (!UNKNOWN)
options:
  _terms:
    description: The stage. V(roce) and V(everything) give those of the collection's groups that the inventory has.
    required: true
    type: list
    elements: str
  sizes:
    description: Give the batches' sizes, for C(serial), instead of their nodes.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Change the hosts in batches
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'hosts') }}"
  serial: "{{ query('rdmaops.fabric.roce_stage', 'hosts', sizes=true) }}"
"""

RETURN = r"""
_list:
  description: Node or group names in order, or batch sizes.
  type: list
  elements: raw
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils.inventory import GROUPS, HOST, SWITCH
from ..plugin_utils.window.ledger import Ledger
from ..plugin_utils.window.stages import batches_for

# Hosts first, since variables of the whole run are read from the first node.
_GROUP_STAGES = {"roce": (HOST, SWITCH), "everything": tuple(GROUPS)}


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: dict[str, Any] | None = None, **kwargs: Any) -> list[Any]:
        self.set_options(direct=kwargs)
        stage = terms[0]
        if stage in _GROUP_STAGES:
            # Naming an absent group would draw a warning, and any may be absent.
            present = (variables or {}).get("groups", {})
            return [GROUPS[kind] for kind in _GROUP_STAGES[stage] if GROUPS[kind] in present]
        ledger = Ledger()
        run = ledger.load()
        batches = [batch for batch in batches_for(ledger, run, stage) if batch] if run else []
        if self.get_option("sizes"):
            return [len(batch) for batch in batches] or [0]
        return [node for batch in batches for node in batch]
