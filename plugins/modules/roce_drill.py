#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: roce_drill
short_description: "Internal: run one step of the RDMA-CM mode drill"
version_added: 1.0.0
description:
  - Internal to the playbook C(cm_mode_drill), whose variables it reads.
  - The steps V(switch) and V(restore) never fail or lose the host, so that the restore always follows.
options:
  step:
    description:
      - V(begin) checks the pair and names the change. V(switch) sets the client's RDMA-CM default to RoCE v1 under a
        dead-man timer, and V(restore) rolls that back.
      - V(report) prints what was seen, and fails if that was unexpected or the mode is not back.
    type: str
    required: true
    choices: [begin, switch, restore, report]
  drill:
    description: RV(drill), for the later steps.
    type: dict
  switched:
    description: The result of V(switch), for V(report).
    type: dict
    default: {}
  restored:
    description: The result of V(restore), for V(report).
    type: dict
    default: {}
author: rdmaops.fabric maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Choose the pair
  rdmaops.fabric.roce_drill:
    step: begin
  run_once: true
"""

RETURN = r"""
drill:
  description: The pair, the change's id and the evidence directory.
  returned: by the step V(begin)
  type: dict
lessons:
  description: For each test, what was expected and what was observed.
  returned: by the step V(report)
  type: list
  elements: dict
"""
