#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: roce_gid_facts
short_description: Read the GID table of each RDMA port
version_added: 1.0.0
description:
  - Reads sysfs, and needs neither root nor a tool. Unused slots are left out, wherever they are in the table.
  - A host without RDMA gives an empty list.
author: rdmaops.fabric maintainers (!UNKNOWN)
options:
  devices:
    description: RDMA device names, netdev names, globs of either, or V(all), the default. An unknown name fails.
    type: list
    elements: str
attributes:
  check_mode:
    description: The module only reads.
    support: full
  diff_mode:
    description: There is no diff to show.
    support: none
seealso:
  - plugin: rdmaops.fabric.roce_gid
    plugin_type: filter
"""

EXAMPLES = r"""
- name: Read the GID tables
  rdmaops.fabric.roce_gid_facts:

- name: Show the index for perftest's -x
  ansible.builtin.debug:
    msg: "{{ (ansible_facts.roce_gids | rdmaops.fabric.roce_gid(device='mlx5_0'))['index'] }}"
"""

RETURN = r"""
ansible_facts:
  description: The facts.
  returned: success
  type: dict
  contains:
    roce_gids:
      description: The used slots, by device, port and index.
      type: list
      elements: dict
      contains:
        device:
          description: The RDMA device.
          type: str
        port:
          description: Its port number.
          type: int
        index:
          description: The slot.
          type: int
        gid:
          description: The GID as sysfs prints it.
          type: str
        address:
          description: The GID as a short IPv4 or IPv6 address.
          type: str
        version:
          description: The RoCE version, 1 or 2. Null on InfiniBand, or if the kernel does not show it.
          type: int
        netdev:
          description: The interface that holds the address. Null on InfiniBand, or if it is not visible here.
          type: str
        link_layer:
          description: V(Ethernet), V(InfiniBand) or V(Unknown).
          type: str
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import run_module
from ..module_utils._host.gids import read_gids
from ..module_utils._host.ports import list_ports, matching_ports
from ..module_utils._io import System


def main() -> None:
    module = AnsibleModule(argument_spec={"devices": {"type": "list", "elements": "str"}}, supports_check_mode=True)

    def work(system: System) -> dict[str, Any]:
        ports = matching_ports(list_ports(system), module.params["devices"] or ["all"])
        gids = [entry for port in ports for entry in read_gids(system, port)]
        return {"changed": False, "ansible_facts": {"roce_gids": gids}}

    run_module(module, work)


if __name__ == "__main__":
    main()
