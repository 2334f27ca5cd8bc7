#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: roce_change
short_description: Open or confirm a change on a host
version_added: 1.0.0
description:
  - A writer that is given a C(change_id) opens that change by itself. This module claims a host ahead of the first
    write, and confirms the change after the last.
author: rdmaops.fabric maintainers (!UNKNOWN)
extends_documentation_fragment: rdmaops.fabric.change.lifecycle
seealso:
  - module: rdmaops.fabric.roce_change_info
  - module: rdmaops.fabric.roce_rollback
"""

EXAMPLES = r"""
- name: Keep the change
  rdmaops.fabric.roce_change:
    change_id: CHG0042
    state: confirmed
"""

RETURN = r"""
change:
  description: The change, as M(rdmaops.fabric.roce_change_info) shows it. Null if check mode did not open it.
  returned: success
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import run_module
from ..module_utils._console.api import local_node
from ..module_utils._writer import CHANGE_SPEC, run_change


def main() -> None:
    module = AnsibleModule(argument_spec=CHANGE_SPEC, supports_check_mode=True)
    params = module.params
    run_module(module, lambda system: run_change(local_node(system, params["journal_dir"]), params, module.check_mode))


if __name__ == "__main__":
    main()
