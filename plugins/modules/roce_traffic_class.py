#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: roce_traffic_class
short_description: Force the traffic class of verbs programs on OFED
version_added: 1.0.0
description:
  - The class overrides the one that a program asks for, and may re-mark queue pairs that are already running.
    Rules for single addresses are left alone.
  - Only NVIDIA's OFED driver has this setting. Elsewhere each program sets its own class.
  - A reboot or a driver reload clears it, unless M(rdmaops.fabric.roce_persist) keeps it.
options:
  tos:
    description: The whole ToS byte, from 0 to 255. V(0) forces class 0; it does not clear the setting.
    type: raw
  dscp:
    description: The DSCP, from 0 to 63, which is sent as ECN-capable. Given with O(tos), the two must agree.
    type: raw
  state:
    description: V(absent) clears the class, so that programs choose their own again.
    type: str
    choices: [present, absent]
    default: present
author: rdmaops.fabric maintainers (!UNKNOWN)
extends_documentation_fragment:
  - rdmaops.fabric.change
  - rdmaops.fabric.ports
"""

EXAMPLES = r"""
- name: Mark all verbs traffic with DSCP 26
  become: true
  rdmaops.fabric.roce_traffic_class:
    devices: ["mlx5_*"]
    dscp: 26

- name: Let programs choose again
  become: true
  rdmaops.fabric.roce_traffic_class:
    devices: all
    state: absent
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
live_connections:
  description:
    - The open connections, which keep their ToS when this task changes it, as C(target), C(kind), C(owner), C(count)
      and C(peers). A warning says how to reconnect each kind.
    - The kind is V(NVMe), V(NFS), V(iSER), V(Lustre) or V(other), or V(unknown) if they could not be listed.
  returned: success
  type: list
  elements: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import run_module
from ..module_utils._console.api import local_node
from ..module_utils._host.nic.writers import write_traffic_class
from ..module_utils._host.ports import PORT_SPEC
from ..module_utils._writer import WRITER_SPEC, writer_options


def main() -> None:
    own = {
        "tos": {"type": "raw"},
        "dscp": {"type": "raw"},
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    }
    module = AnsibleModule(argument_spec={**WRITER_SPEC, **PORT_SPEC, **own}, supports_check_mode=True)
    params = module.params
    run_module(
        module,
        lambda system: write_traffic_class(
            local_node(system, params["journal_dir"]), params, writer_options(params, module.check_mode)
        ),
    )


if __name__ == "__main__":
    main()
