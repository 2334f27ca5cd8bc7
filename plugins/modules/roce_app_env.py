#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: roce_app_env
short_description: Set the traffic class in NCCL's and UCX's configuration files
version_added: 1.0.0
description:
  - Sets C(NCCL_IB_TC) and C(UCX_IB_TRAFFIC_CLASS), and leaves every other line alone.
  - It warns where the environment or the login user's own file outranks what it wrote.
author: rdmaops.fabric maintainers (!UNKNOWN)
options:
  tos:
    description: The whole ToS byte, 0 to 255, such as V(106).
    type: raw
  dscp:
    description: The DSCP, 0 to 63, such as V(26). The ToS is then four times this, plus 2 for ECN.
    type: raw
  applications:
    description: V(nccl), V(ucx) or both, the default.
    type: list
    elements: str
    choices: [nccl, ucx]
  gid_index:
    description:
      - Pins C(NCCL_IB_GID_INDEX), which only NCCL before 2.21 needs. Left out, an existing pin stays as it is.
      - A number, or V(auto) to look it up. Either is refused unless it is a routable RoCE v2 entry on every port.
      - V(absent) removes the pin.
    type: raw
  devices:
    description: The ports that O(gid_index) must suit, as RDMA device names, netdev names or globs. The default is all.
    type: list
    elements: str
  subnets:
    description: The subnets in which the address at O(gid_index) must lie.
    type: list
    elements: str
  state:
    description: V(absent) removes the traffic class and the pin.
    type: str
    choices: [present, absent]
    default: present
  nccl_file:
    description: NCCL's file.
    type: path
    default: /etc/nccl.conf
  ucx_file:
    description: UCX's file.
    type: path
    default: /etc/ucx/ucx.conf
notes:
  - Running jobs keep their values, and a container sees these files only if they are mounted into it.
extends_documentation_fragment: rdmaops.fabric.change
"""

EXAMPLES = r"""
- name: Mark NCCL and UCX traffic with DSCP 26
  become: true
  rdmaops.fabric.roce_app_env:
    dscp: 26

- name: Remove a stale GID pin
  become: true
  rdmaops.fabric.roce_app_env:
    gid_index: absent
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
from ..module_utils._host.app_env import app_env_wants, app_env_warnings, requested_variables
from ..module_utils._host.app_files import NCCL_CONF, UCX_CONF
from ..module_utils._host.connections import with_connections
from ..module_utils._host.marking import tos_warnings
from ..module_utils._io import System
from ..module_utils._values import Choices
from ..module_utils._writer import WRITER_SPEC, writer_options


def main() -> None:
    spec = {
        **WRITER_SPEC,
        **{name: {"type": "raw"} for name in ("tos", "dscp", "gid_index")},
        **{name: {"type": "list", "elements": "str"} for name in ("devices", "subnets")},
        "applications": {"type": "list", "elements": "str", "choices": Choices(["nccl", "ucx"])},
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        "nccl_file": {"type": "path", "default": NCCL_CONF},
        "ucx_file": {"type": "path", "default": UCX_CONF},
    }
    module = AnsibleModule(argument_spec=spec, supports_check_mode=True)
    params = module.params

    def work(system: System) -> dict[str, Any]:
        variables, options = requested_variables(system, params), writer_options(params, module.check_mode)
        paths = {"nccl": params["nccl_file"], "ucx": params["ucx_file"]}
        wants = app_env_wants(system, variables, paths)
        warnings = app_env_warnings(system, variables, paths.values())
        warnings += tos_warnings(params["tos"], params["dscp"])
        applied = apply_change(local_node(system, params["journal_dir"]), wants, options)
        applied.warnings += warnings
        return with_connections(system, applied.as_result())

    run_module(module, work)


if __name__ == "__main__":
    main()
