# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: opensm_partitions
short_description: Read a partitions.conf as opensm does
version_added: 1.0.0
description:
  - Gives the partitions that a freshly started opensm would take from the text, with repeated definitions merged.
  - Fails, with the line, where opensm would reject the file and so make every port a full member of the default
    partition.
  - Warns where opensm would read the file differently than it looks, such as C(=Full), which means limited.
  - The result can be given to M(rdmaops.fabric.opensm_partitions) as it is.
author: rdmaops.fabric maintainers (!UNKNOWN)
options:
  _input:
    description: The file's text, up to 4 MiB.
    type: str
    required: true
  strict:
    description: Fail instead of warning.
    type: bool
    default: false
  build:
    description: Whose opensm reads the file. V(nvidia) admits the member C(ALL_VCAS).
    type: str
    choices: [inbox, nvidia]
    default: inbox
"""

EXAMPLES = r"""
- name: Print a site's own file as inventory data
  ansible.builtin.debug:
    msg: "{{ lookup('ansible.builtin.file', 'partitions.conf', rstrip=false) | rdmaops.fabric.opensm_partitions }}"
"""

RETURN = r"""
_value:
  description:
    - The partitions in the order of their first definition.
    - Before it reads the file, opensm makes every port a limited member of 0x7fff and its own port a full one.
      That is not repeated here.
    - The flags C(mtu), C(rate), C(sl), C(scope), C(q_key), C(tclass) and C(flow_label) are present where the file
      sets them, as the file's numbers.
  type: list
  elements: dict
  contains:
    name:
      description: The name that opensm keeps, which is V(Default) for 0x7fff.
      type: str
    pkey:
      description: The pkey without its membership bit, such as V(0x0010).
      type: str
    ipoib:
      description: Whether the partition has an IPoIB broadcast group.
      type: bool
    indx0:
      description: Whether the pkey goes to index 0 of every member's table. If only of some, they have the key.
      type: bool
    mgids:
      description: Further multicast groups, each with C(mgid) and the flags in which it differs.
      type: list
      elements: dict
    members:
      description:
        - Each has C(member), a keyword or a port GUID such as V(0x0002c90300000041), and C(membership), which is
          V(full), V(limited) or V(both).
        - Where several cover one port, the last decides.
      type: list
      elements: dict
    warnings:
      description: The warnings about this partition and about the file as a whole.
      type: list
      elements: str
"""

from typing import Any, Callable

from ansible.errors import AnsibleFilterError
from ansible.utils.display import Display

from ..module_utils._errors import FabricError, InvalidInput
from ..module_utils._opensm.partitions_reader import read_partitions
from ..module_utils._values import to_bool, to_choice

_MOST_SHOWN = 20


def _read(text: object, strict: object, build: object) -> list[dict[str, Any]]:
    # Formatting comes first so that an undefined variable raises Ansible's own error.
    shown = f"{text}"[:80]
    if not isinstance(text, (str, bytes)):
        raise InvalidInput(f"{shown!r} is not text; give the content of a partitions.conf")
    data = text.encode("utf-8", "surrogateescape") if isinstance(text, str) else text
    reading = read_partitions(data, to_choice(build, "build", ("inbox", "nvidia")) == "nvidia")
    warnings = [str(surprise) for surprise in reading.surprises[:_MOST_SHOWN]]
    if len(reading.surprises) > _MOST_SHOWN:
        warnings.append(f"{len(reading.surprises) - _MOST_SHOWN} more warnings are in the result")
    if to_bool(strict, "strict") and warnings:
        raise InvalidInput(". ".join(warnings))
    for warning in warnings:
        Display().warning(f"opensm_partitions: {warning}")
    about: dict[int | None, list[str]] = {}
    for surprise in reading.surprises:
        about.setdefault(surprise.pkey, []).append(str(surprise))
    general = about.get(None, [])[:_MOST_SHOWN]
    return [{**item.as_dict(), "warnings": about.get(item.pkey, []) + general} for item in reading.partitions]


def opensm_partitions(text: object, strict: object = False, build: object = "inbox") -> list[dict[str, Any]]:
    try:
        return _read(text, strict, build)
    except FabricError as error:
        raise AnsibleFilterError(f"opensm_partitions: {error}") from None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"opensm_partitions": opensm_partitions}
