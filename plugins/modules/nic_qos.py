#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: nic_qos
short_description: Set trust, PFC, ETS, buffers and MTU on RoCE NICs
version_added: 1.0.0
description:
  - Sets a NIC's QoS with C(dcb), C(ethtool) and C(ip), in the order that its driver needs, and reads each value back.
  - An option that is left out leaves its setting alone. Nothing here survives a reboot without
    M(rdmaops.fabric.roce_persist).
  - After a write that interrupts the link, the module waits for the carrier and the GIDs to return.
  - A virtual function takes only O(mtu). The rest is reported in RV(not_applied).
options:
  trust:
    description:
      - V(dscp) or V(pcp). Linux has no trust switch, so V(pcp) empties the DSCP map.
      - V(dscp) lists all 64 DSCPs on mlx5, and wherever the map is empty, each new one on priority DSCP / 8.
    type: str
    choices: [dscp, pcp]
  dscp_map:
    description:
      - DSCP to priority, merged into the entries that exist. A null priority removes an entry.
      - A mapping, a list of pairs, or text such as V(26:3,48:6).
      - Any entry turns DSCP trust on.
    type: raw
  pfc:
    description:
      - The lossless priorities, such as V([3]). V([]) turns PFC off. A mask of eight 0s and 1s works too.
      - So does a mapping of priorities to true or false, in which a priority that is left out is off.
      - Turning PFC on turns global pause off.
    type: raw
  pause:
    description: Global pause. True, false, or a mapping with C(rx) and C(tx). It cannot be on together with PFC.
    type: raw
  ets:
    description:
      - A mapping with any of C(prio_tc) (each priority's class), C(tsa) (each class's V(strict), V(ets), V(vendor)
        or V(cbs)) and C(bandwidth) (each class's share in percent).
      - Each is a list of eight, or a mapping of the positions to change. The shares of V(ets) classes must total 100.
      - The names that C(dcb) and C(mlnx_qos) use, such as C(tc_bw), work here and in O(buffers).
      - Under DSCP trust an Intel E810 keeps each priority in the class of its number, and refuses another map.
    type: raw
  buffers:
    description:
      - A mapping with C(prio_buffer) (each priority's buffer), C(sizes) (each buffer's bytes), or both.
      - Each is a list of eight, or a mapping of the positions to change. mlx5 rounds sizes down to 128 bytes.
    type: raw
  cable_length:
    description: Metres, from 1 to 999, on mlx5. An unknown driver gets the number as PFC's delay.
    type: raw
  dcbx:
    description: Who runs DCBX, V(host) (or V(os)) or V(firmware) (or V(fw)). On mlx5, firmware needs C(mlnx_qos).
    type: str
    choices: [host, os, firmware, fw]
  mtu:
    description:
      - The netdev's MTU, from 576 to 9978. An RDMA MTU of 4096 needs 4192.
      - It is set on the bond where there is one, and on a VLAN only if O(devices) names it.
    type: raw
seealso:
  - module: rdmaops.fabric.nic_ecn
author: rdmaops.fabric maintainers (!UNKNOWN)
extends_documentation_fragment:
  - rdmaops.fabric.change
  - rdmaops.fabric.ports
  - rdmaops.fabric.nic
"""

EXAMPLES = r"""
- name: Make priority 3 lossless
  become: true
  rdmaops.fabric.nic_qos:
    devices: ["mlx5_*"]
    trust: dscp
    dscp_map: {26: 3, 48: 6}
    pfc: [3]
    allow_disruption: true
    allow_irreversible: true  # mlx5 hides its first DSCP map

- name: Give RoCE 80 percent under load, and send CNPs first
  become: true
  rdmaops.fabric.nic_qos:
    devices: [eth1]
    ets:
      prio_tc: [0, 0, 0, 1, 0, 0, 2, 0]
      tsa: [ets, ets, strict, strict, strict, strict, strict, strict]
      bandwidth: [20, 80, 0, 0, 0, 0, 0, 0]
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
from ..module_utils._host.nic.options import QOS_OPTIONS
from ..module_utils._host.nic.writers import write_qos
from ..module_utils._host.ports import PORT_SPEC
from ..module_utils._values import Choices
from ..module_utils._writer import WRITER_SPEC, writer_options


def main() -> None:
    own = {
        **{name: {"type": "raw"} for name in QOS_OPTIONS},
        "trust": {"type": "str", "choices": Choices(["dscp", "pcp"])},
        "dcbx": {"type": "str", "choices": Choices(["host", "os", "firmware", "fw"])},
    }
    module = AnsibleModule(
        argument_spec={**WRITER_SPEC, **PORT_SPEC, **INTERLOCK_SPEC, **own}, supports_check_mode=True
    )
    params = module.params
    run_module(
        module,
        lambda system: write_qos(
            local_node(system, params["journal_dir"]), params, writer_options(params, module.check_mode)
        ),
    )


if __name__ == "__main__":
    main()
