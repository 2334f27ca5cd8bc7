"""The lab's InfiniBand subnet: adapters on two linked switches."""

from __future__ import annotations

from collections.abc import Mapping

MANAGERS = ("sm1", "sm2")
# Each host's port GUID.
HOSTS = {
    name: 0x0002C90300000011 + 0x10 * position
    for position, name in enumerate((*MANAGERS, "storage1", "compute1", "compute2"))
}
SWITCHES = {"leaf1": 0x0002C90300B00000, "leaf2": 0x0002C90300B00100}


def net_file(hosts: Mapping[str, int]) -> str:
    """In ibsim's format, where a port's GUID is its node's plus the port number. Port 1 joins the switches."""
    leaves = list(SWITCHES)
    cables = {name: (leaves[position % 2], position // 2 + 2) for position, name in enumerate(hosts)}
    blocks = []
    for leaf, other in zip(leaves, reversed(leaves)):
        lines = [f"switchguid={SWITCHES[leaf]:#x}", f'Switch {len(hosts) + 2} "{leaf}"', f'[1] "{other}"[1]']
        blocks.append(lines + [f'[{port}] "{name}"[1]' for name, (end, port) in cables.items() if end == leaf])
    for name, (leaf, port) in cables.items():
        blocks.append([f"caguid={hosts[name] - 1:#x}", f'Hca 1 "{name}"', f'[1] "{leaf}"[{port}]'])
    return "\n".join("\n".join(block) + "\n" for block in blocks)
