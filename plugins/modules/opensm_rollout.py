#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: opensm_rollout
short_description: "Internal: one step of the opensm role for all hosts"
description:
  - Internal to the role C(rdmaops.fabric.opensm). It runs once, on the controller, and decides from what
    M(rdmaops.fabric.opensm_node) has recorded.
options:
  step:
    description: The step.
    type: str
    required: true
    choices: [begin, resolve, admit, judge, finish]
  managers:
    description: With O(step=begin), hosts that must all be in the play.
    type: list
    elements: str
    default: []
  gates:
    description: With O(step=begin), the gates to enforce. A gated run needs C(roce_change_id) and keeps evidence.
    type: list
    elements: dict
author: rdmaops.fabric maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Sum up
  rdmaops.fabric.opensm_rollout:
    step: finish
  run_once: true
"""

RETURN = r"""
outcome:
  description: V(planned), V(unchanged), V(confirmed), V(refused), V(rolled_back) or V(rollback_incomplete).
  returned: at the last step
  type: str
problem:
  description: Why the run has failed; empty if it has not.
  returned: at the last step
  type: str
"""
