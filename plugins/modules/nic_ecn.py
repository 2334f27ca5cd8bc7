#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: nic_ecn
short_description: Set ECN, CNP marks and DCQCN parameters on RoCE NICs
version_added: 1.0.0
description:
  - Uses OFED's sysfs, mlx5's or bnxt_re's debugfs, or Broadcom's or Intel's configfs, whichever the host has.
  - Drivers mask values that are out of range, so each is checked first. An option that a NIC lacks fails the task.
  - No write interrupts traffic. Nothing here survives a reboot without M(rdmaops.fabric.roce_persist).
options:
  priorities:
    description:
      - The priorities on which ECN is on, such as V([3]), V(all) or V([]). It is turned off on the others.
      - OFED only. For the inbox mlx5 driver, set C(ROCE_CC_PRIO_MASK) with M(rdmaops.fabric.nic_firmware).
    type: raw
  np_priorities:
    description: Like O(priorities), but only for sending CNPs.
    type: raw
  rp_priorities:
    description: Like O(priorities), but only for obeying CNPs.
    type: raw
  enabled:
    description: Whether congestion control is on, for Broadcom and Intel NICs.
    type: raw
  cnp_dscp:
    description: The DSCP of the CNPs that the NIC sends, from 0 to 63.
    type: raw
  cnp_priority:
    description: Their priority, from 0 to 7.
    type: raw
  roce_dscp:
    description: The DSCP of RoCE data on a Broadcom NIC. Map it first with M(rdmaops.fabric.nic_qos).
    type: raw
  roce_priority:
    description: The priority of RoCE data on a Broadcom NIC. Where the firmware takes it from ETS, it is only checked.
    type: raw
  dcqcn:
    description: DCQCN parameters of mlx5, by their debugfs names, such as C(rp_ai_rate) or C(np_min_time_between_cnps).
    type: raw
  roce_accl:
    description:
      - Fields of mlx5's ROCE_ACCL register, such as C(roce_slow_restart_en), each true or false.
      - Needs C(mstreg) or C(mlxreg).
    type: raw
seealso:
  - module: rdmaops.fabric.nic_qos
author: rdmaops.fabric maintainers (!UNKNOWN)
extends_documentation_fragment:
  - rdmaops.fabric.change
  - rdmaops.fabric.ports
"""

EXAMPLES = r"""
- name: Mark CNPs for the switches' strict class
  become: true
  rdmaops.fabric.nic_ecn:
    devices: all
    cnp_dscp: 48
    cnp_priority: 6

- name: Recover faster after congestion
  become: true
  rdmaops.fabric.nic_ecn:
    devices: ["mlx5_*"]
    dcqcn: {rp_ai_rate: 50, rp_time_reset: 100}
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
from ..module_utils._host.nic.options import ECN_OPTIONS
from ..module_utils._host.nic.writers import write_ecn
from ..module_utils._host.ports import PORT_SPEC
from ..module_utils._writer import WRITER_SPEC, writer_options


def main() -> None:
    own = {name: {"type": "raw"} for name in (*ECN_OPTIONS, "roce_accl")}
    module = AnsibleModule(argument_spec={**WRITER_SPEC, **PORT_SPEC, **own}, supports_check_mode=True)
    params = module.params
    run_module(
        module,
        lambda system: write_ecn(
            local_node(system, params["journal_dir"]), params, writer_options(params, module.check_mode)
        ),
    )


if __name__ == "__main__":
    main()
