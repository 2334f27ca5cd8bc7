#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: opensm_partitions
short_description: Set the InfiniBand partitions of one subnet manager
version_added: 1.0.0
description:
  - Writes opensm's whole partition file from data, makes opensm read it, and on a master reads every port's pkey
    table back. If the tables do not follow, the old file is restored.
  - The default partition is always there, and the master's own port is a full member of it. Unless O(partitions)
    says otherwise, every other port is a limited member, and it has IPoIB.
  - Taking access away from any port needs O(allow_disruption). A fabric with no partition file is open, so the first
    run normally does.
  - Each subnet manager reads its own file. The role C(rdmaops.fabric.opensm) gives all of them the same one.
options:
  partitions:
    description: Every partition; those not listed are removed. Up to 100,000 members in all.
    type: list
    elements: dict
    required: true
    suboptions:
      name:
        description: Up to 31 letters, digits, spaces or C(_ . + -).
        type: str
        required: true
      pkey:
        description:
          - From V(0x0001) to V(0x7ffe); V(0x7fff) is the default partition, which needs none if named V(Default).
          - Bit 0x8000 is ignored.
        type: raw
      full:
        description:
          - Members that reach every other member.
          - A member is a port GUID, or V(ALL), V(ALL_CAS), V(ALL_SWITCHES), V(ALL_ROUTERS) or V(SELF), the master's
            port. NVIDIA's build also has V(ALL_VCAS). What is said of a GUID overrides any keyword.
        type: list
        elements: raw
      limited:
        description: Members that reach only the full ones.
        type: list
        elements: raw
      both:
        description: Members that hold the pkey in both forms if opensm has C(allow_both_pkeys); otherwise full.
        type: list
        elements: raw
      members:
        description:
          - Instead of those three, a list of C(member) and C(membership), as the filter
            P(rdmaops.fabric.opensm_partitions#filter) gives it. The last that covers a port decides.
        type: list
        elements: raw
      ipoib:
        description: Create the IPoIB broadcast group. Left out, only the default partition has one.
        type: bool
      indx0:
        description: Put this pkey at index 0 of its members' tables.
        type: bool
      mtu:
        description:
          - The IPoIB group's MTU, in bytes such as V(4096), or as opensm's code such as V(5).
          - Changing a flag of a group that exists restarts opensm, and needs O(allow_disruption).
        type: raw
      rate:
        description: The group's rate as opensm's code, not in Gb/s; V(3) is 10 Gb/s and V(7) is 40.
        type: raw
      sl:
        description: The service level, 0 to 15. It counts only if opensm has C(qos) on.
        type: raw
      scope:
        description: The group's scope, 1 to 15, or several.
        type: raw
      q_key:
        description: The group's Q_Key.
        type: raw
      tclass:
        description: The group's traffic class.
        type: raw
      flow_label:
        description: The group's flow label.
        type: raw
      mgids:
        description: Further multicast groups, each a GID, or a mapping of C(mgid) and any of the flags above.
        type: list
        elements: raw
      warnings:
        description: Ignored, so that the filter's result can be passed on as it is.
        type: raw
  path:
    description: The file. Left out, it is the one that the running opensm uses, or else the installed build's own.
    type: path
author: rdmaops.fabric maintainers (!UNKNOWN)
extends_documentation_fragment: rdmaops.fabric.change
"""

EXAMPLES = r"""
- name: Let compute nodes reach storage and not each other
  rdmaops.fabric.opensm_partitions:
    partitions:
      - name: storage
        pkey: "0x0010"
        ipoib: true
        mtu: 4096
        full: ["0x0002c90300000031"]
        limited: ["0x0002c90300000041", "0x0002c90300000051"]
    allow_disruption: true
"""

RETURN = r"""
path:
  description: The file.
  returned: success
  type: str
access:
  description:
    - C(gains) and C(losses), each a list of C(partition), C(pkey), C(ports), C(peers) and C(summary).
    - C(summary) has them all as lines, which diff mode prints too.
  returned: success
  type: dict
drift:
  description: Ports whose tables differed although the file was right, for which opensm was made to sweep.
  returned: success
  type: list
  elements: str
change_id:
  description: The change that holds the old value.
  returned: success
  type: str
plan:
  description: Each write, with C(before), C(after), whether it is C(disruptive), and the C(reason).
  returned: success
  type: list
  elements: dict
rollback:
  description: Records for M(rdmaops.fabric.roce_rollback).
  returned: success
  type: list
  elements: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import run_module
from ..module_utils._console.api import local_node
from ..module_utils._io import System
from ..module_utils._opensm.manage_partitions import manage_partitions
from ..module_utils._writer import WRITER_SPEC, writer_options

ARGUMENTS = {
    **WRITER_SPEC,
    "partitions": {
        "type": "list",
        "elements": "dict",
        "required": True,
        "options": {
            "name": {"type": "str", "required": True},
            "pkey": {"type": "raw", "no_log": False},
            "q_key": {"type": "raw", "no_log": False},
            **{name: {"type": "bool"} for name in ("ipoib", "indx0")},
            **{name: {"type": "raw"} for name in ("mtu", "rate", "sl", "scope", "tclass", "flow_label", "warnings")},
            **{name: {"type": "list", "elements": "raw"} for name in ("full", "limited", "both", "members", "mgids")},
        },
    },
    "path": {"type": "path"},
}


def main() -> None:
    module = AnsibleModule(argument_spec=ARGUMENTS, supports_check_mode=True)
    params = module.params

    def work(system: System) -> dict[str, Any]:
        options = writer_options(params, module.check_mode)
        return manage_partitions(
            local_node(system, params["journal_dir"]), params["partitions"], params["path"], options
        )

    run_module(module, work)


if __name__ == "__main__":
    main()
