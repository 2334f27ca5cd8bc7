#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: opensm_service
short_description: Start or stop opensm, now and at boot
version_added: 1.0.0
description:
  - Finds the systemd unit of Debian's, RHEL's or NVIDIA's build, and journals its state like any other setting.
  - Starting waits until opensm is master or standby, and is refused on a host with no live InfiniBand port.
  - A live port is a physical one with a link. It need not be active, since that takes a subnet manager.
options:
  state:
    description:
      - V(started) starts and enables the unit.
      - V(stopped) stops and disables it. On a live port that needs O(allow_disruption).
      - V(stopped_without_port) does so only on a host with no live InfiniBand port, and leaves others alone.
    type: str
    choices: [started, stopped, stopped_without_port]
    required: true
author: rdmaops.fabric maintainers (!UNKNOWN)
extends_documentation_fragment: rdmaops.fabric.change
"""

EXAMPLES = r"""
- name: Stop opensm where a driver package enabled it for nothing
  rdmaops.fabric.opensm_service:
    state: stopped_without_port
"""

RETURN = r"""
unit:
  description: The unit, or null if there is none.
  returned: success
  type: str
change_id:
  description: The change that holds the old value.
  returned: success
  type: str
plan:
  description: Each write, with C(before), C(after), whether it is C(disruptive), and the C(reason).
  returned: success
  type: list
  elements: dict
rollback:
  description: Records for M(rdmaops.fabric.roce_rollback).
  returned: success
  type: list
  elements: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import run_module
from ..module_utils._console.api import local_node
from ..module_utils._io import System
from ..module_utils._opensm.manage_service import manage_service
from ..module_utils._writer import WRITER_SPEC, writer_options

ARGUMENTS = {
    **WRITER_SPEC,
    "state": {"type": "str", "required": True, "choices": ["started", "stopped", "stopped_without_port"]},
}


def main() -> None:
    module = AnsibleModule(argument_spec=ARGUMENTS, supports_check_mode=True)
    params = module.params

    def work(system: System) -> dict[str, Any]:
        options = writer_options(params, module.check_mode)
        return manage_service(local_node(system, params["journal_dir"]), params["state"], options)

    run_module(module, work)


if __name__ == "__main__":
    main()
