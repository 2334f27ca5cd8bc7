# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  change_id:
    description:
      - The change under which the old values are journalled, such as V(CHG0042).
      - The change stays open until it is confirmed or rolled back, and a node has one open change at a time.
      - Without it, the write gets a generated id and is confirmed at once.
    type: str
  confirm_timeout:
    description:
      - The node undoes the change by itself unless it is confirmed within this time. Needs O(change_id).
      - Seconds, or a number with V(s), V(m) or V(h); 24 hours at most.
    type: raw
  allow_disruption:
    description: Consent to the writes that the plan marks as disruptive.
    type: bool
    default: false
  allow_irreversible:
    description: Consent to the writes that the plan marks as irreversible.
    type: bool
    default: false
  allow_incomplete_rollback:
    description: Take a new change although the node's latest one is V(rollback_incomplete).
    type: bool
    default: false
    version_added: 1.1.0
  claim:
    description:
      - Set by the change window, to name its run in C(run) and the change's nodes in C(members).
      - The node then refuses if another run holds the change, unless C(replaces) lists that run.
    type: dict
    version_added: 1.1.0
  journal_dir:
    description: Where the journal is kept. On a node, the default is C(/var/lib/rdmaops).
    type: path
attributes:
  check_mode:
    description: Returns the plan and writes nothing. A missing consent is only a warning.
    support: full
  diff_mode:
    description: Shows each value before and after.
    support: full
notes:
  - The result also describes the node's journals, if the call has a change id.
    C(change_state) is that change's state, C(recorded_values) is how many old values it holds,
    and C(claim) names the run that holds it. C(open_change) is the id of the node's open change,
    and C(incomplete_change) is that of its latest one if that is V(rollback_incomplete). Each is null or 0 otherwise.
"""

    ROLLBACK = r"""
options:
  change_id:
    description: The change to undo, from its journal. Give this or O(records).
    type: str
  records:
    description: The C(rollback) lists that writers returned, joined in the order in which they ran.
    type: list
    elements: dict
  force:
    description: Also restore values that someone has changed since, which are otherwise reported and left alone.
    type: bool
    default: false
  allow_disruption:
    description: Consent to interrupting traffic when undoing a confirmed O(change_id). An open change needs none.
    type: bool
    default: false
  missing_ok:
    description: Succeed, changing nothing, on a node that has no journal for O(change_id).
    type: bool
    default: false
  claim:
    description:
      - Set by the change window, to name its run in C(run) and the change's nodes in C(members).
      - The node then refuses if another run holds the change, unless C(replaces) lists that run.
    type: dict
    version_added: 1.1.0
  journal_dir:
    description: Where the journal is kept. On a node, the default is C(/var/lib/rdmaops).
    type: path
attributes:
  check_mode:
    description: Returns what would be restored and writes nothing.
    support: full
  diff_mode:
    description: Shows each value now and after the rollback.
    support: full
"""

    LIFECYCLE = r"""
options:
  change_id:
    description: The change, such as V(CHG0042).
    type: str
    required: true
  state:
    description:
      - V(open) claims the node, so that it refuses writes under any other id.
      - V(confirmed) keeps the change and stops its timer. It fails once the change has expired.
    type: str
    choices: [open, confirmed]
    required: true
  confirm_timeout:
    description:
      - With O(state=open), how long from now the change may stay unconfirmed.
      - Seconds, or a number with V(s), V(m) or V(h); 24 hours at most.
    type: raw
  allow_incomplete_rollback:
    description: Take a new change although the node's latest one is V(rollback_incomplete).
    type: bool
    default: false
    version_added: 1.1.0
  claim:
    description:
      - Set by the change window, to name its run in C(run) and the change's nodes in C(members).
      - The node then refuses if another run holds the change, unless C(replaces) lists that run.
    type: dict
    version_added: 1.1.0
  journal_dir:
    description: Where the journal is kept. On a node, the default is C(/var/lib/rdmaops).
    type: path
attributes:
  check_mode:
    description: Says whether the step would succeed, and writes nothing.
    support: full
  diff_mode:
    description: There is no diff to show.
    support: none
"""

    INFO = r"""
options:
  change_id:
    description: Show only this change.
    type: str
  journal_dir:
    description: Where the journal is kept. On a node, the default is C(/var/lib/rdmaops).
    type: path
attributes:
  check_mode:
    description: The module only reads.
    support: full
  diff_mode:
    description: There is no diff to show.
    support: none
"""
