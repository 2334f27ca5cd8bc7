#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: roce_rehearsal
short_description: Run the inventory's change window on a simulated copy of its nodes
version_added: 1.1.0
description:
  - The controller's part of the playbook C(rehearse), whose variables it reads. Run it once, not for each node.
  - It reaches no node and runs no hook. It does the same in check mode.
  - It fails for bad variables and snapshots only. RV(problem) says whether the rehearsal failed.
options:
  step:
    description:
      - V(start) checks the variables and makes a directory for fresh snapshots.
      - V(run) rehearses on those, or on the saved ones in C(roce_snapshots_dir).
    type: str
    choices: [start, run]
    default: run
author: rdmaops.fabric maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Rehearse on last night's snapshots
  rdmaops.fabric.roce_rehearsal:
  vars:
    roce_snapshots_dir: evidence/audit/snapshots
  run_once: true
  register: rehearsal
  failed_when: rehearsal is failed or not rehearsal.passed
"""

RETURN = r"""
passed:
  description: Whether every stage went as expected.
  returned: when O(step=run)
  type: bool
digest:
  description: The plan's digest.
  returned: when O(step=run)
  type: str
stages:
  description: Each stage in order, with C(stage), C(passed) and C(detail).
  returned: when O(step=run)
  type: list
  elements: dict
not_modelled:
  description: What the copy leaves out or assumes.
  returned: when O(step=run)
  type: list
  elements: str
report:
  description: The path of C(report.html). Null if the window refused its variables.
  returned: when O(step=run)
  type: str
problem:
  description: Why the rehearsal failed. Empty if it passed.
  returned: when O(step=run)
  type: str
artifact:
  description: RV(passed), RV(digest), RV(stages) and RV(report), for AWX.
  returned: when O(step=run)
  type: dict
to_read:
  description: The nodes of which snapshots have to be taken.
  returned: when O(step=start)
  type: list
  elements: str
directory:
  description: Where to save them.
  returned: when O(step=start)
  type: str
"""
