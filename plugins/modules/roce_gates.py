#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: roce_gates
short_description: Check that a change may begin
version_added: 1.0.0
description:
  - Checks, on the controller, that the time is inside C(roce_window_start) and C(roce_window_end), that
    C(roce_oob_confirmed) is set, and that no node is in the group C(production) without C(roce_allow_production).
  - Under AWX it also checks that the journals of REST switches outlive the job.
  - Check mode reports the gates without enforcing them.
options:
  nodes:
    description: The nodes that would be changed. The default is the play's.
    type: list
    elements: str
  enforce:
    description: Fail unless every gate passes.
    type: bool
    default: true
  preflight:
    description: Also require each node's pre-flight snapshot for C(roce_change_id).
    type: bool
    default: false
  never_production:
    description: Refuse production nodes even with C(roce_allow_production).
    type: bool
    default: false
author: rdmaops.fabric maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Check the gates
  rdmaops.fabric.roce_gates:
    preflight: true
  run_once: true
"""

RETURN = r"""
gates:
  description: One C({gate, passed, detail}) for each gate.
  returned: unless a variable is invalid
  type: list
  elements: dict
passed:
  description: Whether all of them passed.
  returned: success
  type: bool
"""
