#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: roce_proof_step
short_description: "Internal: do one node's part of one step of a proof with traffic"
version_added: 1.0.0
description:
  - Internal to the role C(roce_verify). It runs M(rdmaops.fabric.roce_probe) on a host, or
    reads a switch's counters, as M(rdmaops.fabric.roce_proof_stage) has planned.
  - It never fails, and keeps an unreachable node in the play.
options:
  node:
    description: The node to which the task is delegated.
    type: str
    required: true
  step:
    description: One of the planned steps. Without it, the host's ports are listed.
    type: int
  directory:
    description: Where the proof is kept on the controller.
    type: str
    required: true
author: rdmaops.fabric maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Find the host's fabric ports
  rdmaops.fabric.roce_proof_step:
    directory: evidence/verify
    node: "{{ inventory_hostname }}"
"""

RETURN = r"""
skipped:
  description: The node has no part in this step.
  returned: if so
  type: bool
"""
