#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: roce_discover
short_description: Write the inventory variables that describe a running fabric
version_added: 1.1.0
description:
  - The controller's part of the C(discover) playbook. Run it once, not for each node.
  - It reaches no node, and replaces C(discover/) in C(roce_evidence_dir), in check mode too.
  - It fails if no node could be read, or if that directory holds an inventory of yours.
options:
  step:
    description:
      - V(start) checks the variables and makes a directory for live snapshots.
      - V(write) describes those, or the saved ones in C(roce_snapshots_dir).
    type: str
    choices: [start, write]
    default: write
author: rdmaops.fabric maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Describe the fabric of the last audit
  rdmaops.fabric.roce_discover:
  vars:
    roce_snapshots_dir: evidence/audit/snapshots
  run_once: true
  register: found
"""

RETURN = r"""
fabrics:
  description:
    - Each fabric, as C(group), C(nodes), C(profile), C(fresh), C(reason), C(outliers) and C(notes).
    - C(profile) is null where none was found, and C(reason) then says why. C(outliers) maps a node to how it departs.
  returned: when O(step=write)
  type: list
  elements: dict
unread:
  description: By node, why it was not counted.
  returned: when O(step=write)
  type: dict
unplaced:
  description: The nodes that nothing places in one of several fabrics.
  returned: when O(step=write)
  type: list
  elements: str
directory:
  description: Where the variables are or, after V(start), where to save live snapshots.
  returned: success
  type: str
live:
  description: Whether snapshots have to be taken.
  returned: when O(step=start)
  type: bool
"""
