#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: sonic_change
short_description: Open or confirm a change on a SONiC switch
version_added: 1.1.0
description:
  - Confirming checks that CONFIG_DB and ASIC_DB still hold the change, puts its fields into
    C(/etc/sonic/config_db.json), and stops the timer. Nothing else is saved.
  - A writer that is given a C(change_id) opens that change by itself. Opening it here claims the switch beforehand.
author: rdmaops.fabric maintainers (!UNKNOWN)
extends_documentation_fragment:
  - rdmaops.fabric.change.lifecycle
"""

EXAMPLES = r"""
- name: Keep the change
  become: true
  rdmaops.fabric.sonic_change:
    change_id: CHG0042
    state: confirmed
"""

RETURN = r"""
change:
  description: The change, as M(rdmaops.fabric.sonic_change_info) shows it. Null if check mode did not open it.
  returned: success
  type: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import run_module
from ..module_utils._console.sonic import on_node
from ..module_utils._io import System
from ..module_utils._writer import CHANGE_SPEC, run_change


def main() -> None:
    module = AnsibleModule(argument_spec=CHANGE_SPEC, supports_check_mode=True)
    params = module.params

    def work(system: System) -> dict[str, Any]:
        return on_node(system, params["journal_dir"], lambda node: run_change(node, params, module.check_mode))

    run_module(module, work)


if __name__ == "__main__":
    main()
