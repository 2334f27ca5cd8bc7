#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cma_roce_mode
short_description: Set the RoCE version that RDMA-CM connections use
version_added: 1.0.0
description:
  - Sets C(default_roce_mode) on each chosen port, and reads it back. RoCE v1 cannot cross a router.
author: rdmaops.fabric maintainers (!UNKNOWN)
options:
  mode:
    description: V(1) or V(2). V(v2) and the kernel's own spellings work too.
    type: raw
    required: true
notes:
  - Only new RDMA-CM connections are affected. Plain verbs programs, such as NCCL or perftest without C(-R), are not.
  - A reboot or a driver reload resets the value; M(rdmaops.fabric.roce_persist) brings it back.
  - Needs root, in check mode too, and the kernel module C(rdma_cm), which it does not load.
extends_documentation_fragment:
  - rdmaops.fabric.change
  - rdmaops.fabric.ports
"""

EXAMPLES = r"""
- name: Let RDMA-CM programs cross subnets
  become: true
  rdmaops.fabric.cma_roce_mode:
    devices: ["mlx5_*"]
    mode: 2
"""

RETURN = r"""
change_id:
  description: The change that holds the writes; generated if none was given and something was written.
  returned: success
  type: str
plan:
  description: Each write, as C(setting), C(target), C(before), C(after), C(disruptive), C(irreversible) and C(reason).
  returned: success
  type: list
  elements: dict
rollback:
  description: Records that M(rdmaops.fabric.roce_rollback) accepts unchanged.
  returned: success
  type: list
  elements: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import run_module
from ..module_utils._change.apply import apply_change
from ..module_utils._console.api import local_node
from ..module_utils._host.cm import cm_wants
from ..module_utils._host.ports import PORT_SPEC, select_ports
from ..module_utils._io import System
from ..module_utils._profile import parse_version
from ..module_utils._writer import WRITER_SPEC, writer_options


def main() -> None:
    spec = {**WRITER_SPEC, **PORT_SPEC, "mode": {"type": "raw", "required": True}}
    module = AnsibleModule(argument_spec=spec, supports_check_mode=True)
    params = module.params

    def work(system: System) -> dict[str, Any]:
        mode, options = parse_version(params["mode"], "mode"), writer_options(params, module.check_mode)
        wants = cm_wants(select_ports(system, params["devices"], params["port"], needs_cm=True), mode=mode)
        return apply_change(local_node(system, params["journal_dir"]), wants, options).as_result()

    run_module(module, work)


if __name__ == "__main__":
    main()
