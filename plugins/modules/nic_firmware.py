#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: nic_firmware
short_description: Set the next boot's firmware configuration of NVIDIA NICs
version_added: 1.0.0
description:
  - Uses C(mstconfig) or C(mlxconfig). It writes only values that differ for the next boot, and never reboots.
  - Under Secure Boot these tools need a signed C(mstflint_access) module, or MFT's own.
  - O(devices) also takes PCI addresses, which is how to reach a port that is in InfiniBand mode.
options:
  values:
    description:
      - Names and values. A value is a number, true or false, or a word such as V(eth) or V(dscp).
      - A name without its C(_P1) or C(_P2) suffix means the port of each chosen device. Arrays are not supported.
    type: dict
    required: true
    aliases: [parameters]
author: rdmaops.fabric maintainers (!UNKNOWN)
extends_documentation_fragment:
  - rdmaops.fabric.change
  - rdmaops.fabric.ports
"""

EXAMPLES = r"""
- name: Trust DSCP from power-on, with ECN on every priority
  become: true
  rdmaops.fabric.nic_firmware:
    devices: ["mlx5_*"]
    values:
      QOS_TRUST_STATE: dscp
      ROCE_CC_PRIO_MASK: 255
  register: firmware

- name: Say so if a reboot is due
  ansible.builtin.debug:
    var: firmware.pending
  when: firmware.reboot_required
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
reboot_required:
  description: Whether any wanted value is not yet in force, even if an earlier run wrote it.
  returned: success
  type: bool
pending:
  description: Those values. Where the firmware cannot say what is in force, the ones that this run wrote.
  returned: success
  type: list
  elements: str
  sample: ["0000:03:00.0/QOS_TRUST_STATE_P1"]
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import run_module
from ..module_utils._console.api import local_node
from ..module_utils._host.nic.writers import write_firmware
from ..module_utils._host.ports import PORT_SPEC
from ..module_utils._writer import WRITER_SPEC, writer_options


def main() -> None:
    own = {"values": {"type": "dict", "required": True, "aliases": ["parameters"]}}
    module = AnsibleModule(argument_spec={**WRITER_SPEC, **PORT_SPEC, **own}, supports_check_mode=True)
    params = module.params
    run_module(
        module,
        lambda system: write_firmware(
            local_node(system, params["journal_dir"]), params, writer_options(params, module.check_mode)
        ),
    )


if __name__ == "__main__":
    main()
