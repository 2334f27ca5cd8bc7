#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: roce_snapshot
short_description: Save a node's snapshot on the controller
version_added: 1.0.0
description:
  - Runs the facts modules that the node's groups call for, and saves the result and the node's intent as JSON.
  - It changes nothing on the node, and saves the file in check mode too.
  - A node that cannot be read or reached gets a file that says why.
options:
  directory:
    description: Where to save C(<node>.json), relative to where the command was started.
    type: str
  preflight:
    description: Also save it in C(<roce_evidence_dir>/<roce_change_id>/before/), unless the node already has one there.
    type: bool
    default: false
  plan:
    description: Add the writes that would bring the node to its profile.
    type: bool
    default: false
  required:
    description: Fail if the node could not be read.
    type: bool
    default: false
author: rdmaops.fabric maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Save tonight's state
  rdmaops.fabric.roce_snapshot:
    directory: snapshots/tonight
"""

RETURN = r"""
path:
  description: The file.
  returned: success
  type: str
errors:
  description: Why the node could not be read, by kind of node. Empty if it could.
  returned: success
  type: dict
"""
