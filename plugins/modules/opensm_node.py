#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: opensm_node
short_description: "Internal: one step of the opensm role on one host"
description:
  - Internal to the role C(rdmaops.fabric.opensm). It runs the modules that the step needs, if it is due on this host.
  - It records a failure instead of failing, so that the host stays in the play for its rollback.
options:
  step:
    description: The step.
    type: str
    required: true
    choices: [survey, plan, open, reunite, partition_standbys, partition_master, configure_master, configure_standbys,
              read_back, confirm, undo, settle]
author: rdmaops.fabric maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Read the subnet
  rdmaops.fabric.opensm_node:
    step: survey
"""

RETURN = r"""
msg:
  description: What went wrong.
  returned: if the step did not succeed
  type: str
"""
