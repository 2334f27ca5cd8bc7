#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: opensm_config
short_description: Set options in opensm.conf
version_added: 1.0.0
description:
  - Sets the options that are given, and keeps every other line and comment.
  - The installed opensm reads the new text first. Whatever it would ignore or misread is refused, as is an option
    that its command line overrides.
  - A running opensm is reloaded where that is enough. A restart, which a new file or a new routing engine needs,
    happens only with O(allow_disruption). So does a change that can break traffic by itself, such as one of
    C(max_op_vls), C(sm_key) or C(m_key).
options:
  priority:
    description: From 0 to 15. The highest becomes master, displacing a running one; then the lowest port GUID.
    type: raw
    aliases: [sm_priority]
  routing_engine:
    description: One engine or several to try in turn, such as V(ftree,updn). opensm falls back to V(minhop).
    type: raw
  virt_enabled:
    description: V(2) or V(true) serves SR-IOV virtual functions, V(1) or V(false) disables them, V(0) ignores them.
      Only NVIDIA's build has it.
    type: raw
  log_max_size:
    description: The size at which the log is emptied, in MiB or with V(M) or V(G). V(0) is unlimited.
    type: raw
  sweep_interval:
    description: Seconds between light sweeps.
    type: raw
  polling_timeout:
    description: Milliseconds between a standby's polls of the master.
    type: raw
    aliases: [sminfo_polling_timeout]
  polling_retries:
    description: How many polls may go unanswered before a standby takes over.
    type: raw
    aliases: [polling_retry_number]
  options:
    description: Any other options, by their names in the file. A null value returns one to its default.
    type: dict
  keys:
    description:
      - The secrets C(sm_key), C(sa_key), C(m_key), C(cc_key) and C(key_mgr_seed), each a 64-bit number.
      - Plans, diffs and journals never hold a key. A copy for rollback is kept beside the file, with mode 0600.
      - Setting one takes read access to the file away from other users.
    type: dict
  path:
    description: The file. Left out, it is the one that the running opensm uses, or else the installed build's own.
    type: path
author: rdmaops.fabric maintainers (!UNKNOWN)
extends_documentation_fragment: rdmaops.fabric.change
"""

EXAMPLES = r"""
- name: Prefer this subnet manager, and cap its log
  rdmaops.fabric.opensm_config:
    priority: 15
    log_max_size: 512M
    options:
      force_log_flush: true
"""

RETURN = r"""
path:
  description: The file.
  returned: success
  type: str
changed_options:
  description: One line for each option that changes, with its old and new value.
  returned: success
  type: list
  elements: str
action:
  description: What opensm needs for the change, one of V(none), V(reload) and V(restart).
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
from ..module_utils._opensm.manage_config import manage_config
from ..module_utils._writer import WRITER_SPEC, writer_options

ARGUMENTS = {
    **WRITER_SPEC,
    "priority": {"type": "raw", "aliases": ["sm_priority"]},
    "routing_engine": {"type": "raw"},
    "virt_enabled": {"type": "raw"},
    "log_max_size": {"type": "raw"},
    "sweep_interval": {"type": "raw"},
    "polling_timeout": {"type": "raw", "aliases": ["sminfo_polling_timeout"]},
    "polling_retries": {"type": "raw", "aliases": ["polling_retry_number"]},
    "options": {"type": "dict"},
    "keys": {"type": "dict", "no_log": True},
    "path": {"type": "path"},
}


def main() -> None:
    module = AnsibleModule(argument_spec=ARGUMENTS, supports_check_mode=True)
    params = module.params

    def work(system: System) -> dict[str, Any]:
        options = writer_options(params, module.check_mode)
        return manage_config(local_node(system, params["journal_dir"]), params, options)

    run_module(module, work)


if __name__ == "__main__":
    main()
