# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: roce_gid
short_description: Choose the one right entry of a GID table
version_added: 1.0.0
description:
  - Of the entries that fit and are bound to a visible netdev, it takes a routable address before a link-local one.
    Unique-local IPv6 is routable, and 169.254.0.0/16 comes before C(fe80::).
  - It fails if no entry fits, or if several addresses do and nothing tells them apart. It never falls back to index 0.
author: rdmaops.fabric maintainers (!UNKNOWN)
options:
  _input:
    description: C(ansible_facts.roce_gids), from M(rdmaops.fabric.roce_gid_facts).
    type: list
    elements: dict
    required: true
  device:
    description: An RDMA device's name, a glob, or a list of them. V(mlx5_0/1) and V(mlx5_0:1) name the port too.
    type: raw
  port:
    description: A port number.
    type: int
  netdev:
    description: The name of the interface that holds the address, a glob, or a list of them.
    type: raw
  subnet:
    description: A subnet that holds the address, or a list of them.
    type: raw
  family:
    description: V(ipv4) or V(ipv6); V(4) and V(6) work too.
    type: raw
  version:
    description: The RoCE version. V(any) or null also admits InfiniBand.
    type: raw
    default: 2
"""

EXAMPLES = r"""
- name: Find this host's index on the fabric
  ansible.builtin.set_fact:
    gid_index: "{{ (ansible_facts.roce_gids | rdmaops.fabric.roce_gid(subnet='192.0.2.0/24'))['index'] }}"
"""

RETURN = r"""
_value:
  description: The entry, with its C(device), C(port), C(index), C(gid), C(address), C(version) and C(netdev).
  type: dict
"""

from typing import Any, Callable

from ansible.errors import AnsibleFilterError

from ..module_utils._errors import FabricError
from ..module_utils._host.gid_choice import choose_gid


def roce_gid(
    gids: object,
    device: object = None,
    port: object = None,
    netdev: object = None,
    subnet: object = None,
    family: object = None,
    version: object = 2,
) -> dict[str, Any]:
    try:
        return dict(choose_gid(gids, device, port, netdev, subnet, family, version))
    except FabricError as error:
        raise AnsibleFilterError(f"roce_gid: {error}") from None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"roce_gid": roce_gid}
