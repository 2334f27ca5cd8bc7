# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: roce_bth
short_description: Decode a RoCE Base Transport Header from hex
version_added: 1.0.0
description:
  - Decodes the 12-byte Base Transport Header (BTH), and the DETH, RETH, AETH and immediate data that follow it.
  - An unknown opcode is reported by its value, and nothing after its BTH is decoded.
author: rdmaops.fabric maintainers (!UNKNOWN)
options:
  _input:
    description:
      - Hex text that starts at the BTH, which follows the UDP header in RoCE v2 and the GRH in RoCE v1.
      - C(0x), white space, colons, commas, hyphens and underscores are ignored.
      - Quote it, or YAML may read it as a number.
    type: str
    required: true
seealso:
  - module: rdmaops.fabric.roce_capture_info
"""

EXAMPLES = r"""
- name: Name the operation in a pasted header
  ansible.builtin.debug:
    msg: "{{ ('0a 40 ff ff 00 00 00 d2 80 00 00 07' | rdmaops.fabric.roce_bth).opcode_name }}"
  # RC_RDMA_WRITE_ONLY
"""

RETURN = r"""
_value:
  description: The header's fields.
  type: dict
  contains:
    opcode:
      description: The opcode.
      type: int
    opcode_hex:
      description: The same, such as V(0x0A).
      type: str
    opcode_name:
      description: Transport and operation, such as V(RC_RDMA_WRITE_ONLY); V(CNP); or the hex of an unknown opcode.
      type: str
    transport_service:
      description: Such as C(RC (Reliable Connection)).
      type: str
    solicited:
      description: The solicited event bit.
      type: bool
    mig_req:
      description: The migration state bit.
      type: bool
    pad_count:
      description: Bytes of padding after the payload, 0 to 3.
      type: int
    header_version:
      description: The transport header version.
      type: int
    p_key:
      description: The partition key, such as V(0xFFFF).
      type: str
    fecn:
      description: The forward congestion bit.
      type: bool
    becn:
      description: The backward congestion bit.
      type: bool
    dest_qp:
      description: The destination queue pair, such as V(0x0000D2).
      type: str
    ack_req:
      description: Whether the sender asks for an acknowledgement.
      type: bool
    psn:
      description: The packet sequence number.
      type: int
    deth:
      description: C(q_key) and C(source_qp), if the packet has them.
      type: dict
    reth:
      description: C(address), C(r_key) and C(length), if the packet has them.
      type: dict
    aeth:
      description: C(syndrome), C(kind), C(msn) and the reason of a C(nak), if the packet has them.
      type: dict
    immediate:
      description: The immediate data in hex, if the packet has it.
      type: str
    payload_hex:
      description: All that follows the BTH, extension headers and ICRC included. Absent if nothing does.
      type: str
    notes:
      description: What was not decoded or checked, and what looks odd.
      type: list
      elements: str
"""

from typing import Any, Callable

from ansible.errors import AnsibleFilterError

from ..module_utils._errors import FabricError
from ..module_utils._wire.bth import decode_hex


def roce_bth(text: object) -> dict[str, Any]:
    try:
        return decode_hex(text)
    except FabricError as error:
        raise AnsibleFilterError(f"roce_bth: {error}") from None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"roce_bth": roce_bth}
