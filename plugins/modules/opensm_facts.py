#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: opensm_facts
short_description: Read an InfiniBand subnet and this host's subnet managers
version_added: 1.0.0
description:
  - Reads the host's opensm processes with their files and logs, and the subnet with its nodes, LIDs, subnet
    managers and pkey tables. It changes nothing.
  - Each subnet manager is asked by itself, because a plain C(sminfo) shows one master even when there are two.
  - A part that cannot be read is named in C(errors), and the module still succeeds.
  - It needs infiniband-diags, and normally root.
author: rdmaops.fabric maintainers (!UNKNOWN)
options:
  tables:
    description: Read every port's pkey table, with one query for each port.
    type: bool
    default: true
  managers:
    description: Port GUIDs at which to ask for a subnet manager, besides those that the master lists.
    type: list
    elements: raw
    default: []
  settle:
    description:
      - How long to wait for the election to end and, on the master, for the tables to follow its file.
      - Seconds, or a number with V(s) or V(m); an hour at most. What is found then is returned either way.
    type: raw
    default: 0
attributes:
  check_mode:
    description: The module only reads.
    support: full
  diff_mode:
    description: There is no diff to show.
    support: none
"""

EXAMPLES = r"""
- name: Read the subnet
  rdmaops.fabric.opensm_facts:

- name: Show every subnet manager
  ansible.builtin.debug:
    var: ansible_facts.opensm_snapshot.subnets[0].managers
"""

RETURN = r"""
ansible_facts:
  description: The facts.
  returned: success
  type: dict
  contains:
    opensm_snapshot:
      description: The snapshot. It holds no key from opensm.conf.
      type: dict
      contains:
        format:
          description: The version of this layout.
          type: int
        build:
          description: C(version), C(nvidia), C(units) and C(config_file); null if opensm is not installed.
          type: dict
        ports:
          description: The host's InfiniBand ports, with C(device), C(port), C(guid), C(lid), C(state), C(link_up),
            C(has_sm) and C(virtual_function).
          type: list
          elements: dict
        instances:
          description:
            - Each running opensm, with C(pid), C(unit), C(guid), C(config_file), C(partitions_file) and C(log_file).
            - C(options) are as opensm reads them, and C(complaints) are its words about lines that it skips.
            - C(partitions) has C(exists), C(error), C(warnings) and C(partitions).
            - C(log) has the C(routing_engine) in effect, C(sweeps), C(size) and, for the last ten minutes,
              C(recent_sweeps), C(minutes_with_sweeps) and C(recent_errors).
          type: list
          elements: dict
        idle:
          description: Where no opensm runs, the same for one that would be started now; otherwise null.
          type: dict
        subnets:
          description:
            - Each subnet that an instance serves, or with no instance, that the host is cabled to.
            - C(managers) have C(guid), C(lid), C(state) and C(priority).
            - C(ports) have C(guid), C(type), C(lid), C(description), C(pkeys) and C(capacity). In C(pkeys), bit
              0x8000 means full membership; it is null for a table that was not read.
          type: list
          elements: dict
        errors:
          description: Why each part that is missing could not be read.
          type: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import run_module
from ..module_utils._io import System
from ..module_utils._opensm.facts import gather
from ..module_utils._opensm.partitions_input import parse_guids
from ..module_utils._values import to_seconds

ARGUMENTS = {
    "tables": {"type": "bool", "default": True},
    "managers": {"type": "list", "elements": "raw", "default": []},
    "settle": {"type": "raw", "default": 0},
}


def main() -> None:
    module = AnsibleModule(argument_spec=ARGUMENTS, supports_check_mode=True)
    params = module.params

    def work(system: System) -> dict[str, Any]:
        managers, settle = parse_guids(params["managers"], "managers"), to_seconds(params["settle"], "settle", 0, 3600)
        snapshot = gather(system, managers, params["tables"], settle)
        return {"changed": False, "ansible_facts": {"opensm_snapshot": snapshot}}

    run_module(module, work)


if __name__ == "__main__":
    main()
