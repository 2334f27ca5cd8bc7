#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cma_roce_tos
short_description: Set the ToS byte that RDMA-CM connections are marked with
version_added: 1.0.0
description:
  - Sets C(default_roce_tos) on each chosen port, and reads it back. A program's own ToS wins.
  - Give O(tos) or O(dscp). Given both, they must agree.
author: rdmaops.fabric maintainers (!UNKNOWN)
options:
  tos:
    description: The whole ToS byte, 0 to 255, such as V(106).
    type: raw
  dscp:
    description: The DSCP, 0 to 63, such as V(26). The ToS is then four times this, plus 2 for ECN.
    type: raw
notes:
  - Only new RDMA-CM connections are affected. Plain verbs programs, such as NCCL or perftest without C(-R), are not.
  - A reboot or a driver reload resets the value; M(rdmaops.fabric.roce_persist) brings it back.
  - Needs root, in check mode too, and the kernel module C(rdma_cm), which it does not load.
extends_documentation_fragment:
  - rdmaops.fabric.change
  - rdmaops.fabric.ports
"""

EXAMPLES = r"""
- name: Mark RDMA-CM traffic with DSCP 26, which is ToS 106
  become: true
  rdmaops.fabric.cma_roce_tos:
    devices: all
    dscp: 26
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
live_connections:
  description:
    - The open connections, which keep their ToS when this task changes it, as C(target), C(kind), C(owner), C(count)
      and C(peers). A warning says how to reconnect each kind.
    - The kind is V(NVMe), V(NFS), V(iSER), V(Lustre) or V(other), or V(unknown) if they could not be listed.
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
from ..module_utils._host.connections import with_connections
from ..module_utils._host.marking import tos_warnings
from ..module_utils._host.ports import PORT_SPEC, select_ports
from ..module_utils._io import System
from ..module_utils._profile import resolve_tos
from ..module_utils._writer import WRITER_SPEC, writer_options


def main() -> None:
    spec = {**WRITER_SPEC, **PORT_SPEC, "tos": {"type": "raw"}, "dscp": {"type": "raw"}}
    module = AnsibleModule(argument_spec=spec, required_one_of=[("tos", "dscp")], supports_check_mode=True)
    params = module.params

    def work(system: System) -> dict[str, Any]:
        tos, options = resolve_tos(params["tos"], params["dscp"]), writer_options(params, module.check_mode)
        wants = cm_wants(select_ports(system, params["devices"], params["port"], needs_cm=True), tos=tos)
        applied = apply_change(local_node(system, params["journal_dir"]), wants, options)
        applied.warnings += tos_warnings(params["tos"], params["dscp"])
        return with_connections(system, applied.as_result())

    run_module(module, work)


if __name__ == "__main__":
    main()
