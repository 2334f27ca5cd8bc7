# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: dscp_to_tos
short_description: The ToS byte that carries a DSCP
version_added: 1.0.0
description:
  - Four times the DSCP, plus the ECN bits. A number above 63 is refused, since it is already a ToS.
author: rdmaops.fabric maintainers (!UNKNOWN)
options:
  _input:
    description: A DSCP, 0 to 63.
    type: raw
    required: true
  ecn:
    description: The two ECN bits, 0 to 3. The default is ECT(0), as is V(true); V(false) is 0.
    type: raw
    default: 2
positional: ecn
"""

EXAMPLES = r"""
- name: Show 106, then 104
  ansible.builtin.debug:
    msg: "{{ 26 | rdmaops.fabric.dscp_to_tos }}, {{ 26 | rdmaops.fabric.dscp_to_tos(ecn=0) }}"
"""

RETURN = r"""
_value:
  description: The ToS byte.
  type: int
"""

from typing import Any, Callable

from ansible.errors import AnsibleFilterError

from ..module_utils import _profile
from ..module_utils._errors import FabricError


def dscp_to_tos(dscp: object, ecn: object = _profile.ECT0) -> int:
    try:
        return _profile.dscp_to_tos(dscp, _profile.ECT0 * ecn if isinstance(ecn, bool) else ecn)
    except FabricError as error:
        raise AnsibleFilterError(f"dscp_to_tos: {error}") from None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"dscp_to_tos": dscp_to_tos}
