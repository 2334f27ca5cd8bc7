#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: nvue_qos
short_description: Configure RoCE and QoS on a Cumulus Linux switch
version_added: 1.0.0
description:
  - Each call makes at most one NVUE revision, tagged with the change id. With O(confirm_timeout) it is applied with
    commit-confirm; confirm it with M(rdmaops.fabric.nvue_change).
  - Values are compared with the effective state, so one that equals RoCE's default is no change.
  - RoCE, PFC, link pause, pools, queue mapping and MTU may drop packets, and need O(allow_disruption).
  - Pending edits, a revision that awaits confirmation, or files edited by hand stop the run and stay untouched.
  - Everything under C(qos) except O(roce) needs Cumulus Linux 5.3. What a release lacks is refused by name.
notes:
  - Tested against a simulator and NVIDIA's schemas for 5.0 to 5.18, never on a real switch.
author: rdmaops.fabric maintainers (!UNKNOWN)
extends_documentation_fragment:
  - rdmaops.fabric.change
  - rdmaops.fabric.nvue
  - rdmaops.fabric.nvue.apply
seealso:
  - module: rdmaops.fabric.nvue_qos_facts
  - module: rdmaops.fabric.nvue_rollback
options:
  state:
    description:
      - V(merged) sets what is given and keeps the rest. A list of priorities is one value.
      - V(replaced) also returns to its default whatever else is set in each profile, pool or interface that is named.
        For an interface that is its QoS and its MTU.
      - V(deleted) removes the keys that are named, whatever their values, or the whole entry if it has only its name.
        Defaults return in their place.
    type: str
    choices: [merged, replaced, deleted]
    default: merged
  roce:
    description:
      - RoCE, for the whole switch. V({}) turns it on.
      - A change of mode removes the pools and PFC that the new mode forbids, and keeps the split of the memory.
    type: dict
    suboptions:
      enabled:
        description: Whether RoCE is on. True unless given.
        type: raw
        aliases: [enable, state]
      mode:
        description:
          - V(lossless), V(lossy), V(lossless-single-ipool) from 5.12, V(lossy-multi-tc) from 5.14, or V(dci-1) or
            V(dci-custom) from 5.18.
          - Unless given, the switch's present mode, or else V(lossless).
        type: str
        choices: [lossless, lossy, lossless-single-ipool, lossy-multi-tc, dci-1, dci-custom]
      cable_length:
        description: Metres, up to 5.2. Later releases have it under O(pfc).
        type: raw
  mappings:
    description:
      - How packets get their switch priority.
      - Narrowing the trust removes the table that is no longer trusted.
    type: list
    elements: dict
    suboptions:
      profile: &profile
        description: The profile's name. V(default-global) covers every port that is bound to no other.
        type: str
        default: default-global
        aliases: [name]
      trust:
        description: V(l2) (or V(pcp)), V(l3) (or V(dscp)), V(both) or V(port). A new profile trusts V(l2).
        type: str
        choices: [l2, l3, both, port, pcp, dscp, "pcp,dscp"]
      port_default_priority:
        description: The switch priority of packets that no trusted field classifies.
        type: raw
        aliases: [port_default_sp]
      dscp:
        description: DSCP, or a range such as V(40-47), to switch priority.
        type: dict
      pcp:
        description: PCP, or a range, to switch priority.
        type: dict
  egress_queue_mapping:
    description: Switch priority, or a range, to traffic class, for the whole switch.
    type: dict
  schedulers:
    description:
      - Egress scheduling. In V(default-global), classes that are not named keep their weights.
    type: list
    elements: dict
    suboptions:
      profile: *profile
      traffic_classes:
        description: The rows to set.
        type: list
        elements: dict
        suboptions:
          traffic_class: &traffic_class
            description: 0 to 7, or several, such as V(0,3).
            type: raw
            required: true
          mode:
            description: V(dwrr) or V(strict). V(dwrr) unless given.
            type: str
            choices: [dwrr, strict]
          bw_percent:
            description: The weight under V(dwrr). Weights total at most 100.
            type: raw
  traffic_pools:
    description:
      - Buffer pools, whose shares total at most 100 percent.
    type: list
    elements: dict
    suboptions:
      name:
        description: V(default-lossy), V(default-lossless), V(mc-lossy), V(roce-lossy) or V(roce-lossless).
        type: raw
        required: true
      memory_percent:
        description: The pool's share, 1 to 100.
        type: raw
      priorities:
        description: Its switch priorities. A lossless pool takes none, as it holds those that have PFC.
        type: raw
        aliases: [switch_priority]
  pfc:
    description:
      - Priority flow control. It needs a lossless RoCE mode or a lossless pool.
    type: list
    elements: dict
    suboptions:
      profile: *profile
      priorities:
        description: The switch priorities to pause, such as V(3) or V([3, 4]).
        type: raw
        aliases: [switch_priority]
      tx: &tx
        description: Whether to send pause frames.
        type: raw
      rx: &rx
        description: Whether to honour pause frames.
        type: raw
      cable_length: &cable_length
        description: Metres, from which the headroom is calculated.
        type: raw
      xoff_threshold: &xoff_threshold
        description: Bytes at which pausing starts. Goes with C(xon_threshold) and C(port_buffer).
        type: raw
      xon_threshold: &xon_threshold
        description: Bytes at which pausing stops.
        type: raw
      port_buffer: &port_buffer
        description: Bytes reserved on each port.
        type: raw
      small_packet_probability:
        description: Percent, for the headroom. From 5.17.
        type: raw
  pfc_watchdog:
    description:
      - The timing of the PFC watchdog, which O(interfaces[].pfc_watchdog) turns on. From 5.6.
    type: dict
    suboptions:
      polling_interval:
        description: Milliseconds, 100 to 5000.
        type: raw
      robustness:
        description: How many polls in a row must see a pause storm.
        type: raw
  congestion_control:
    description:
      - ECN and RED. In V(default-global), classes that are not named keep their marking.
    type: list
    elements: dict
    suboptions:
      profile: *profile
      traffic_classes:
        description: The rows to set.
        type: list
        elements: dict
        suboptions:
          traffic_class: *traffic_class
          ecn:
            description: Whether to mark packets. True in a new row.
            type: raw
          red:
            description: Whether to drop packets early. False in a new row.
            type: raw
          min_threshold:
            description: Bytes of queue at which marking starts.
            type: raw
          max_threshold:
            description: Bytes of queue at which every packet is marked.
            type: raw
          probability:
            description: Percent marked just below the maximum.
            type: raw
          mode:
            description: V(absolute) or V(relative) thresholds. From 5.17.
            type: str
            choices: [absolute, relative]
          min_threshold_percent:
            description: The relative minimum. From 5.17, on Spectrum-4 and later.
            type: raw
          max_threshold_percent:
            description: The relative maximum.
            type: raw
  link_pause:
    description:
      - Pause for a whole link, which excludes PFC on the same port. From 5.4.
    type: list
    elements: dict
    suboptions:
      profile: *profile
      tx: *tx
      rx: *rx
      cable_length: *cable_length
      xoff_threshold: *xoff_threshold
      xon_threshold: *xon_threshold
      port_buffer: *port_buffer
  remarks:
    description:
      - Rewriting markings on egress. From 5.4.
    type: list
    elements: dict
    suboptions:
      profile: *profile
      rewrite:
        description: V(l2), V(l3) or V(both).
        type: str
        choices: [l2, l3, both]
      dscp:
        description: Switch priority to new DSCP.
        type: dict
      pcp:
        description: Switch priority to new PCP.
        type: dict
  shapers:
    description:
      - Egress rate limits. From 5.4.
    type: list
    elements: dict
    suboptions:
      profile: *profile
      port_max_rate:
        description: The port's limit.
        type: raw
      mode:
        description: The unit, V(kbps) or V(pps). From 5.16.
        type: str
        choices: [kbps, pps]
      traffic_classes:
        description: The rows to set.
        type: list
        elements: dict
        suboptions:
          traffic_class: *traffic_class
          min_rate:
            description: The guaranteed rate.
            type: raw
          max_rate:
            description: The limit.
            type: raw
  interfaces:
    description:
      - Profiles and MTU for ports. Bind a profile to a bond, not to its members. V(default-global) unbinds.
      - NVUE brings a port up when it first gets any configuration.
    type: list
    elements: dict
    suboptions:
      name:
        description: Names or ranges, such as V(swp1-32) or V(swp32s0-3); 8192 interfaces at most.
        type: raw
        required: true
      mtu:
        description: 552 to 9216.
        type: raw
      mapping:
        description: A profile from O(mappings).
        type: str
      pfc:
        description: A profile from O(pfc).
        type: str
      congestion_control:
        description: A profile from O(congestion_control).
        type: str
      scheduler:
        description: A profile from O(schedulers).
        type: str
      link_pause:
        description: A profile from O(link_pause).
        type: str
      remark:
        description: A profile from O(remarks).
        type: str
      shaper:
        description: A profile from O(shapers).
        type: str
      pfc_watchdog:
        description: Whether the watchdog is on. Only for physical ports that have PFC or link pause.
        type: raw
"""

EXAMPLES = r"""
- name: Lossless RoCE with a 40/60 split of the buffer
  become: true
  rdmaops.fabric.nvue_qos:
    roce: {mode: lossless}
    traffic_pools:
      - {name: default-lossy, memory_percent: 40}
      - {name: roce-lossless, memory_percent: 60}
    allow_disruption: true

- name: Tune ECN on the RoCE class over REST, with ten minutes to confirm
  delegate_to: localhost
  rdmaops.fabric.nvue_qos:
    transport: rest
    host: "{{ inventory_hostname }}"
    username: automation
    password: "{{ vault_switch_password }}"
    ca_file: files/switch-ca.pem
    congestion_control:
      - traffic_classes:
          - {traffic_class: 3, min_threshold: 300000}
    change_id: CHG0042
    confirm_timeout: 10m

- name: Give the storage ports their own mapping
  become: true
  rdmaops.fabric.nvue_qos:
    mappings:
      - {profile: storage, trust: l3, dscp: {40-47: 3}}
    interfaces:
      - {name: "swp1-8,swp32s0-3", mapping: storage}

- name: Remove it again
  become: true
  rdmaops.fabric.nvue_qos:
    state: deleted
    mappings:
      - profile: storage
    interfaces:
      - {name: "swp1-8,swp32s0-3", mapping: storage}
"""

RETURN = r"""
change_id:
  description: The id under which the old values are journalled; generated if none was given and something was written.
  returned: success
  type: str
plan:
  description:
    - Each key that differs, as C(setting), C(target), C(before), C(after), C(disruptive), C(irreversible), C(reason).
    - A target is a key path of the explicit configuration, and null stands for a key that is not set.
  returned: success
  type: list
  elements: dict
  sample: [{setting: nvue_config, target: qos/roce/mode, before: lossy, after: lossless, disruptive: true}]
rollback:
  description: Records that M(rdmaops.fabric.nvue_rollback) accepts unchanged.
  returned: success, and when a write failed
  type: list
  elements: dict
revision:
  description: The NVUE revision that was applied, or null.
  returned: success, and when a revision failed
  type: str
release:
  description: The switch's release.
  returned: success
  type: str
  sample: 5.16.5
outcome:
  description: V(restored), V(partly restored) or V(not restored). The last also covers a revision that has not ended.
  returned: when a write failed
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import run_module
from ..module_utils._switch.nvue.configure import configure_qos
from ..module_utils._switch.nvue.connection import APPLY_SPEC, CONNECTION_SPEC, node_name
from ..module_utils._switch.nvue.model import qos_spec
from ..module_utils._switch.nvue.planning import MERGED, STATES
from ..module_utils._writer import WRITER_SPEC


def main() -> None:
    spec = {
        **WRITER_SPEC,
        **CONNECTION_SPEC,
        **APPLY_SPEC,
        **qos_spec(),
        "state": {"type": "str", "choices": list(STATES), "default": MERGED},
    }
    module = AnsibleModule(argument_spec=spec, supports_check_mode=True)
    params = module.params
    run_module(module, lambda system: configure_qos(system, params, module.check_mode), node_name(params))


if __name__ == "__main__":
    main()
