# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: tos_to_dscp
short_description: The DSCP in a ToS byte
version_added: 1.0.0
description:
  - The upper six bits, so 104 and 106 both give 26.
author: rdmaops.fabric maintainers (!UNKNOWN)
options:
  _input:
    description: A ToS byte, 0 to 255. V(0x6a) works too.
    type: raw
    required: true
"""

EXAMPLES = r"""
- name: Show 26
  ansible.builtin.debug:
    msg: "{{ 106 | rdmaops.fabric.tos_to_dscp }}"
"""

RETURN = r"""
_value:
  description: The DSCP.
  type: int
"""

from typing import Any, Callable

from ansible.errors import AnsibleFilterError

from ..module_utils import _profile
from ..module_utils._errors import FabricError


def tos_to_dscp(tos: object) -> int:
    try:
        return _profile.tos_to_dscp(tos)
    except FabricError as error:
        raise AnsibleFilterError(f"tos_to_dscp: {error}") from None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"tos_to_dscp": tos_to_dscp}
