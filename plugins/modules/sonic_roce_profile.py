#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: sonic_roce_profile
short_description: Make a SONiC switch carry a RoCE profile
version_added: 1.1.0
description:
  - Works out what CONFIG_DB lacks for O(profile), writes that with the ports up, and waits until ASIC_DB shows it.
  - On each port that has QoS it sets the classes of data and CNPs, their queues, PFC with headroom, ECN for data and
    strict scheduling for CNPs. With an C(mtu) it raises each smaller MTU of a port, LAG or VLAN to that.
  - The site's weights, thresholds, pools, cable lengths, watchdog and other priorities are kept.
  - Enterprise SONiC, multi-ASIC and VOQ systems, and a switch without QoS tables are refused.
author: rdmaops.fabric maintainers (!UNKNOWN)
extends_documentation_fragment:
  - rdmaops.fabric.change
options:
  profile:
    description: The fabric's C(roce_profile). Every key is optional.
    type: raw
  overrides:
    description: This switch's C(roce_profile_overrides), merged into O(profile).
    type: raw
  settings:
    description: This switch's C(roce_switch_settings), which must be empty.
    type: dict
  snapshot:
    description: Also return the switch's snapshot, read after any write.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Carry lossless RoCE, and undo that unless it is confirmed within ten minutes
  become: true
  rdmaops.fabric.sonic_roce_profile:
    profile: {dscp: 26, priority: 3}
    change_id: CHG0042
    confirm_timeout: 10m
"""

RETURN = r"""
change_id:
  description: The id under which the old values are journalled; generated if none was given and something was written.
  returned: success
  type: str
plan:
  description:
    - Each field that differs, as C(setting), C(target), C(before), C(after), C(disruptive), C(irreversible), C(reason).
    - A target is a key of CONFIG_DB and one of its fields, and null stands for a field that is not set.
  returned: success
  type: list
  elements: dict
  sample: [{setting: sonic_config, target: "DSCP_TO_TC_MAP|AZURE|26", before: "1", after: "3"}]
rollback:
  description: Records that M(rdmaops.fabric.sonic_rollback) accepts unchanged.
  returned: success, and when a write failed
  type: list
  elements: dict
release:
  description: The switch's release.
  returned: success
  type: str
  sample: SONiC.202505.1
outcome:
  description: V(restored), V(partly restored) or V(not restored).
  returned: when a write failed
  type: str
snapshot:
  description: As M(rdmaops.fabric.sonic_qos_facts) returns it.
  returned: with O(snapshot), also after a failure if the switch can be read
  type: dict
not_applied:
  description: Always empty, since what a switch cannot do is refused. Hosts return this key too.
  returned: success
  type: list
  elements: dict
persist_plan:
  description: Always empty, since a switch saves when the change is confirmed. Hosts return this key too.
  returned: success
  type: list
  elements: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import run_module
from ..module_utils._console.sonic import drive
from ..module_utils._profile import parse_profile
from ..module_utils._switch.driver import converge_profile
from ..module_utils._switch.sonic.driver import SonicDriver
from ..module_utils._writer import WRITER_SPEC, writer_options


def main() -> None:
    spec = {
        **WRITER_SPEC,
        "profile": {"type": "raw"},
        "overrides": {"type": "raw"},
        "settings": {"type": "dict"},
        "snapshot": {"type": "bool", "default": False},
    }
    module = AnsibleModule(argument_spec=spec, supports_check_mode=True)
    params = module.params

    def work(driver: SonicDriver) -> dict[str, Any]:
        driver.ask_for(parse_profile(params["profile"], params["overrides"]), params["settings"] or {})
        return converge_profile(driver, writer_options(params, module.check_mode), params["snapshot"])

    run_module(module, lambda system: drive(system, params["journal_dir"], work))


if __name__ == "__main__":
    main()
