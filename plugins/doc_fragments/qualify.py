# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  step:
    description:
      - V(inspect) only reads. V(arm) leaves one write to a short timer.
      - V(try) judges that timer, tries each write and its rollback, and leaves the profile applied under a timer.
      - V(put_back) rolls everything back, and compares the node with O(start).
    type: str
    required: true
    choices: [inspect, arm, try, put_back]
  change_id:
    description: The id of the profile's change. Those of the trials add C(-timer) and C(-writes).
    type: str
    required: true
  confirm_timeout:
    description: The seconds after which the node undoes the writes by itself.
    type: int
    default: 3600
  start:
    description: The values that V(inspect) returned.
    type: dict
    default: {}
  lasting:
    description: The names of the values that the profile itself writes irreversibly.
    type: list
    elements: str
    default: []
  allow_disruption:
    description: Consent to writes that interrupt traffic.
    type: bool
    default: false
  allow_irreversible:
    description: Consent to writes that a rollback cannot wholly undo.
    type: bool
    default: false
  allow_incomplete_rollback:
    description: Go ahead although the node's last change is not fully rolled back.
    type: bool
    default: false
"""
