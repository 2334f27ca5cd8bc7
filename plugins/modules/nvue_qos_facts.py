#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: nvue_qos_facts
short_description: Read the RoCE and QoS state of a Cumulus Linux switch
version_added: 1.0.0
description:
  - Reads the effective QoS tables, ports, neighbours, counters, the release, and what a reboot would change.
  - A part that cannot be read is recorded with the reason. On a virtual switch, buffering and marking are reported as
    not verifiable.
author: rdmaops.fabric maintainers (!UNKNOWN)
extends_documentation_fragment:
  - rdmaops.fabric.nvue
options:
  gather_subset:
    description:
      - The parts that cost requests for each port. The rest is always read.
      - V(counters) takes one request a port. V(status) takes two in all, or up to two a port on releases before 5.14
        and on 5.16.0 to 5.16.4. V(min) leaves both out.
    type: list
    elements: str
    choices: [all, min, counters, status]
    default: [all]
  interfaces:
    description: The ports for O(gather_subset), such as V(swp1-8). Unless given, every physical port that is up.
    type: raw
attributes:
  check_mode:
    description: The module only reads.
    support: full
  diff_mode:
    description: There is no diff to show.
    support: none
  facts:
    description: Sets C(ansible_facts.nvue_qos_snapshot).
    support: full
"""

EXAMPLES = r"""
- name: Read the switch
  rdmaops.fabric.nvue_qos_facts:
    gather_subset: min

- name: Require PFC on priority 3
  ansible.builtin.assert:
    that: 3 in ansible_facts.nvue_qos_snapshot.tables['default-global'].pfc.priorities
"""

RETURN = r"""
ansible_facts:
  description: The facts.
  returned: success
  type: dict
  contains:
    nvue_qos_snapshot:
      description: The switch, in the format that C(docs/reference/switch-snapshot.md) gives.
      type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import run_module
from ..module_utils._switch.nvue.connection import CONNECTION_SPEC, node_name
from ..module_utils._switch.nvue.snapshot import SUBSETS, gather_facts


def main() -> None:
    spec = {
        **CONNECTION_SPEC,
        "gather_subset": {"type": "list", "elements": "str", "choices": ["all", "min", *SUBSETS], "default": ["all"]},
        "interfaces": {"type": "raw"},
    }
    module = AnsibleModule(argument_spec=spec, supports_check_mode=True)
    params = module.params
    run_module(module, lambda system: gather_facts(system, params), node_name(params))


if __name__ == "__main__":
    main()
