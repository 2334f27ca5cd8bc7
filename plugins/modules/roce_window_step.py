#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: roce_window_step
short_description: "Internal: one node's part of a change window's current order"
version_added: 1.1.0
description:
  - Internal to the role C(roce_window). It runs the modules that the order needs, and records the outcome.
  - An unreachable node fails the task instead of leaving the play, so that a rollback can still follow.
options:
  node:
    description: The node that the task is delegated to, if it is outside the run.
    type: str
author: rdmaops.fabric maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Run a change window
  ansible.builtin.import_playbook: rdmaops.fabric.change_window
"""

RETURN = r"""#"""
