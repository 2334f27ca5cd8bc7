#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: roce_window
short_description: "Internal: the controller's steps of the change_window, rollback and status playbooks"
description:
  - Internal to those playbooks, which call it once per step. It plans, admits batches, judges the proof and reports.
  - It touches no node.
options:
  step:
    description: The step.
    type: str
    required: true
  gates:
    description: The result of M(rdmaops.fabric.roce_gates), for the first step.
    type: list
    elements: dict
  hook:
    description: The result of the drain or resume command, for the step after it.
    type: dict
author: rdmaops.fabric maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Run a change window
  ansible.builtin.import_playbook: rdmaops.fabric.change_window
"""

RETURN = r"""
outcome:
  description: V(planned), V(unchanged), V(confirmed), V(refused), V(rolled_back) or V(rollback_incomplete).
  returned: from the last step of a window or rollback
  type: str
problem:
  description: Why the playbook fails; empty if it does not.
  returned: from the last step
  type: str
artifacts:
  description: What is handed to C(set_stats).
  returned: from the last step
  type: dict
"""
