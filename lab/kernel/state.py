"""Everything that a change window may touch, read with the distribution's tools and not with the collection."""

from __future__ import annotations

import json
from typing import Any

from .guests import Guests, on_each
from .inventory import GUESTS, NETDEV, SWITCH

HOST_SETTINGS = {
    "cm": "lab-cm",
    **{kind: f"dcb -N {kind} show dev {NETDEV}" for kind in ("pfc", "ets", "buffer", "app", "dcbx")},
    "pause": f"ethtool -a {NETDEV}",
    "mtu": f"cat /sys/class/net/{NETDEV}/mtu",
    "configfs": "ls /sys/kernel/config/rdma_cm",
    "links": "find /etc -type l -printf '%p %l\\n' | sort",
    "files": "find /etc -type f -exec md5sum {} + | sort -k 2",
}
SWITCH_SETTINGS = {"applied": "nv config show -o json", "startup": "nv config show -r startup -o json"}
SEPARATOR = "@@@@"


def node_state(lab: Guests, guest: str) -> dict[str, Any]:
    commands = SWITCH_SETTINGS if guest == SWITCH else HOST_SETTINGS
    outputs = lab.ssh(guest, "set -e; " + f"; echo {SEPARATOR}; ".join(commands.values())).split(SEPARATOR)
    if guest == SWITCH:
        # The header says who applied the configuration, and when.
        return {
            name: [part for part in json.loads(text) if "header" not in part] for name, text in zip(commands, outputs)
        }
    return {name: text.strip().splitlines() for name, text in zip(commands, outputs)}


def fabric_state(lab: Guests) -> dict[str, dict[str, Any]]:
    return on_each(GUESTS, lambda guest: node_state(lab, guest))
