#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: roce_enable
short_description: Turn RoCE on or off with devlink
version_added: 1.0.0
description:
  - On mlx5 this reloads the driver. On ice it replugs the RDMA device, and turning RoCE on turns iWARP off.
  - The GID table decides whether RoCE is on, because devlink shows a value that is only staged.
  - The MTU and QoS values that a reload resets are put back. The RDMA device's own defaults go with it, and a
    rollback restores them.
  - A NIC that has no RDMA device is chosen by its netdev's name, a glob or V(all).
options:
  enabled:
    description: Whether RoCE is on. To decide it for the next boot of an mlx5 NIC, see M(rdmaops.fabric.nic_firmware).
    type: bool
    default: true
author: rdmaops.fabric maintainers (!UNKNOWN)
extends_documentation_fragment:
  - rdmaops.fabric.change
  - rdmaops.fabric.ports
  - rdmaops.fabric.nic
"""

EXAMPLES = r"""
- name: Turn RoCE on
  become: true
  rdmaops.fabric.roce_enable:
    devices: [eth1]
    allow_disruption: true
"""

RETURN = r"""
change_id:
  description: The change under which the old values were journalled. Null if none was given and nothing was written.
  returned: success
  type: str
plan:
  description: Each write, with C(setting), C(target), C(before), C(after), C(disruptive), C(irreversible), C(reason).
  returned: success, or when a consent is missing
  type: list
  elements: dict
rollback:
  description: The records that M(rdmaops.fabric.roce_rollback) takes.
  returned: success, or when a write failed
  type: list
  elements: dict
not_applied:
  description: What a port cannot do, with C(target), C(setting), C(reason) and C(required).
  returned: success, or when a port cannot do what was asked
  type: list
  elements: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import run_module
from ..module_utils._console.api import local_node
from ..module_utils._host.nic.interlock import INTERLOCK_SPEC
from ..module_utils._host.nic.writers import write_roce_enable
from ..module_utils._host.ports import PORT_SPEC
from ..module_utils._writer import WRITER_SPEC, writer_options


def main() -> None:
    own = {"enabled": {"type": "bool", "default": True}}
    module = AnsibleModule(
        argument_spec={**WRITER_SPEC, **PORT_SPEC, **INTERLOCK_SPEC, **own}, supports_check_mode=True
    )
    params = module.params
    run_module(
        module,
        lambda system: write_roce_enable(
            local_node(system, params["journal_dir"]), params, writer_options(params, module.check_mode)
        ),
    )


if __name__ == "__main__":
    main()
