"""Which keys and values each release accepts. A release is its minor number: 16 for 5.16.5."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

NEWEST = 18


class Value(NamedTuple):
    """A leaf's type, or "member" for the empty object that marks membership of a set."""

    kind: str
    low: int | None = None
    high: int | None = None
    choices: tuple[str, ...] = ()
    pattern: str = ""

    def complaint(self, value: Any) -> str | None:
        if self.kind == "enum":
            return None if value in self.choices else f"{value!r} is not one of {list(self.choices)}"
        if isinstance(value, bool) or not isinstance(value, int if self.kind == "integer" else str):
            return f"{value!r} is not of type '{self.kind}'"
        size, what = (len(value), f"the length of {value!r}") if isinstance(value, str) else (value, str(value))
        if self.low is not None and size < self.low:
            return f"{what} is less than the minimum of {self.low}"
        if self.high is not None and size > self.high:
            return f"{what} is greater than the maximum of {self.high}"
        if self.pattern and not re.search(self.pattern, str(value)):
            return f"{value!r} does not match {self.pattern!r}"
        return None


def integer(low: int | None = None, high: int | None = None) -> Value:
    return Value("integer", low, high)


def one_of(words: str) -> Value:
    return Value("enum", choices=tuple(words.split()))


TEXT = Value("string")
MEMBER = Value("member")
ON_OFF = one_of("on off")
ENABLE = one_of("enable disable")
ENABLED = one_of("enabled disabled")
THREE_BITS = integer(0, 7)
PERCENT = integer(0, 100)
BYTES = integer(0, 2**32 - 1)
RATE = integer(0, 2**31 - 1)
POWERS = [2**n for n in range(7)]
ALPHA = one_of("alpha_0 alpha_infinity " + " ".join(f"alpha_{n} alpha_1_{2 * n}" for n in POWERS))
CERTIFICATE = Value("string", 1, 64)

# What may stand for each <placeholder>, and which of them take ranges.
KEY_PATTERNS = {
    "<0-7>": "[0-7]",
    "<dscp>": "[0-9]|[1-5][0-9]|6[0-3]",
    "<number>": "[1-9][0-9]{0,4}",
    "<port>": r"lo|[a-z][a-z_]*[0-9]*(s[0-9]+)?(\.[0-9]+)?",
    "<name>": "[A-Za-z0-9][A-Za-z0-9_.-]*",
    "<global>": "default-global",
    "<pool>": "default-lossy|default-lossless|mc-lossy|roce-lossy|roce-lossless",
    "<up-down>": "up|down",
    "<split>": "[1248]x|disabled",
    "<text>": ".+",
}
RANGED_KEYS = {"<0-7>", "<dscp>", "<number>", "<port>"}

BUFFER = "qos advance-buffer-config <name>"
LOSSY_OUT = f"{BUFFER} egress-lossy-buffer"
LOSSY_IN = f"{BUFFER} ingress-lossy-buffer priority-group <name>"
QUEUE_BUFFERS = (
    (f"{BUFFER} egress-lossless-buffer", 4),
    (f"{LOSSY_OUT} multicast-switch-priority|traffic-class <0-7>", 4),
    (LOSSY_IN, 4),
    (f"{BUFFER} egress-mgmt-buffer|ingress-mgmt-buffer", 10),
)
OLD_POOL = f"{BUFFER} ingress-pool|egress-pool <0-7>"
NEW_POOL = f"{BUFFER} ingress-service-pool|egress-service-pool <0-7>"
ECN = "qos congestion-control <name> traffic-class <0-7>"
PORT = "interface <port>"
DCBX = "dcbx-pfc-tlv|dcbx-ets-config-tlv|dcbx-ets-recomm-tlv"
TYPES = "swp eth bond loopback svi sub peerlink"

# Rows are (path, value, first release[, last release]). A later row for the same path takes over.
Row = tuple[Any, ...]
QOS_ROWS: tuple[Row, ...] = (
    ("qos roce enable", ON_OFF, 0, 14),
    ("qos roce state", ENABLED, 15),
    ("qos roce mode", one_of("lossy lossless"), 0),
    ("qos roce mode", one_of("lossy lossless lossless-single-ipool"), 12),
    ("qos roce mode", one_of("lossy lossless lossless-single-ipool lossy-multi-tc"), 14),
    ("qos roce mode", one_of("lossy lossless lossless-single-ipool lossy-multi-tc dci-1 dci-custom"), 18),
    ("qos roce cable-length", integer(1, 2000), 0, 0),
    ("qos roce cable-length", integer(1, 100000), 1, 2),
    ("qos mapping <name> trust", one_of("l2 l3 port both"), 3),
    ("qos mapping <name> port-default-sp", THREE_BITS, 3),
    ("qos mapping <name> dscp <dscp> switch-priority", THREE_BITS, 3),
    ("qos mapping <name> pcp <0-7> switch-priority", THREE_BITS, 3),
    ("qos egress-queue-mapping <global> switch-priority <0-7> traffic-class", THREE_BITS, 3),
    ("qos egress-scheduler <name> traffic-class <0-7> mode", one_of("dwrr strict"), 3),
    ("qos egress-scheduler <name> traffic-class <0-7> bw-percent", PERCENT, 3),
    ("qos traffic-pool <pool> memory-percent", integer(1, 100), 3),
    ("qos traffic-pool <pool> switch-priority <0-7>", MEMBER, 3),
    ("qos pfc <name> switch-priority <0-7>", MEMBER, 3),
    ("qos pfc <name> small-packet-probability", PERCENT, 17),
    *(
        (f"qos {feature} <name> {keys}", value, since)
        for feature, since in (("pfc", 3), ("link-pause", 4))
        for keys, value in (
            ("tx|rx", ENABLE),
            ("cable-length", integer(1, 100000)),
            ("xon-threshold|xoff-threshold|port-buffer", integer(1)),
        )
    ),
    (f"{ECN} ecn|red", ENABLE, 3),
    (f"{ECN} min-threshold|max-threshold", integer(1), 3),
    (f"{ECN} probability", PERCENT, 3),
    (f"{ECN} mode", one_of("absolute relative"), 17),
    (f"{ECN} min-threshold-percent|max-threshold-percent", PERCENT, 17),
    ("qos pfc-watchdog polling-interval", integer(100, 5000), 6),
    ("qos pfc-watchdog robustness", integer(1, 1000), 6),
    ("qos remark <name> rewrite", one_of("l2 l3 both"), 4),
    ("qos remark <name> switch-priority <0-7> dscp", integer(0, 63), 4),
    ("qos remark <name> switch-priority <0-7> pcp", THREE_BITS, 4),
    ("qos egress-shaper <name> port-max-rate", RATE, 4),
    ("qos egress-shaper <name> traffic-class <0-7> min-rate|max-rate", RATE, 4),
    ("qos egress-shaper <name> mode", one_of("kbps pps"), 16),
    *(
        (f"{buffer} {keys}", value, since)
        for buffer, since in QUEUE_BUFFERS
        for keys, value in (("reserved|shared-bytes", BYTES), ("service-pool", integer()), ("shared-alpha", ALPHA))
    ),
    (f"{LOSSY_OUT} multicast-port reserved|shared-bytes", BYTES, 4),
    (f"{LOSSY_IN} name", TEXT, 4),
    (f"{LOSSY_IN} switch-priority <0-7>", MEMBER, 4),
    (f"{LOSSY_IN} headroom", BYTES, 10),
    (f"{BUFFER} ingress-mgmt-buffer headroom", BYTES, 10),
    (f"{BUFFER} ingress-lossless-buffer service-pool", integer(), 4),
    (f"{BUFFER} ingress-lossless-buffer shared-alpha", ALPHA, 4),
    (f"{BUFFER} ingress-lossless-buffer shared-bytes", BYTES, 4),
    *(
        (f"{pool} {keys}", value, since, until)
        for pool, since, until in ((OLD_POOL, 4, 10), (NEW_POOL, 11, NEWEST))
        for keys, value in (
            ("infinite", one_of("true false")),
            ("memory-percent", integer(1, 100)),
            ("mode", one_of("static dynamic")),
            ("reserved|shared-bytes", BYTES),
            ("shared-alpha", ALPHA),
        )
    ),
    (f"{OLD_POOL} memory-percent", PERCENT, 4, 8),
    (f"{BUFFER} shared-headroom exclusive-headroom-per-pg|required-headroom-per-pg", integer(19456, 2621440), 17),
    (f"{BUFFER} shared-headroom oversubscription-ratio", integer(1, 256), 17),
)
INTERFACE_ROWS: tuple[Row, ...] = (
    (f"{PORT} type", one_of(TYPES), 0),
    (f"{PORT} type", one_of(f"{TYPES} tunnel"), 1),
    (f"{PORT} type", one_of(f"{TYPES} tunnel bridge vrf"), 4),
    (f"{PORT} link mtu", integer(552, 9216), 0),
    (f"{PORT} qos mapping|pfc|congestion-control|egress-scheduler profile", TEXT, 3),
    (f"{PORT} qos link-pause|remark|egress-shaper profile", TEXT, 4),
    (f"{PORT} qos pfc-watchdog state", ENABLE, 6),
    (f"{PORT} qos headroom lossy extra-threshold", integer(192, 1236480), 16),
    (f"{PORT} qos shared-headroom-pool", ENABLED, 17),
    (f"{PORT} lldp {DCBX}", ON_OFF, 1),
    (f"{PORT} lldp {DCBX}", ENABLED, 15),
    (f"{PORT} lldp application-tlv app <name>", MEMBER, 9),
    (f"{PORT} lldp application-tlv tcp-port|udp-port <number>", MEMBER, 9),
    (f"{PORT} lldp state", ENABLED, 11),
    (f"{PORT} lldp tlv profile", TEXT, 17),
)
SYSTEM_ROWS: tuple[Row, ...] = (
    ("system config apply ignore <text>", MEMBER, 0),
    ("system config apply overwrite", one_of("all controlled"), 0),
    ("system config snippet <name>", MEMBER, 0),
    ("system config auto-save enable", ON_OFF, 4, 9),
    ("system config auto-save state", ENABLED, 10),
    ("system config backup state", ENABLED, 18),
    ("system api state", ENABLED, 6),
    ("system api port", integer(1, 65535), 6),
    ("system api listening-address <text>", MEMBER, 6),
    ("system api certificate", CERTIFICATE, 7),
    ("system api mtls ca-certificate", CERTIFICATE, 11),
    ("system api mtls crl", Value("string", 1, 128, pattern="^[a-zA-Z][a-zA-Z0-9_]*$"), 13),
    ("system api token-expiration", integer(0, 10080), 14),
    ("system api compression", one_of("gzip"), 16),
)
# Enough of the rest of a switch for tests to make changes that have nothing to do with QoS.
UNRELATED_ROWS: tuple[Row, ...] = (
    ("system hostname|timezone|contact|location", TEXT, 0),
    ("system message pre-login|post-login", TEXT, 0),
    ("service lldp tx-interval", integer(5, 32768), 0, 14),
    ("system lldp tx-interval", integer(5, 32768), 15),
    (f"{PORT} description", TEXT, 0),
    (f"{PORT} link speed", TEXT, 0),
    (f"{PORT} link state <up-down>", MEMBER, 0),
    (f"{PORT} link breakout <split>", MEMBER, 0),
    (f"{PORT} bond member <port>", MEMBER, 0),
    (f"{PORT} bond mode", one_of("lacp static"), 0),
    (f"{PORT} ip address <text>", MEMBER, 0, 14),
    (f"{PORT} ipv4|ipv6 address <text>", MEMBER, 15),
    (f"{PORT} bridge domain <name> access", integer(1, 4094), 0),
    ("bridge domain <name> vlan <number>", MEMBER, 0),
    ("router bgp autonomous-system", integer(1, 2**32 - 1), 0),
    ("router bgp router-id", TEXT, 0),
)


class Node:
    """An object with fixed children, a map (one child, named by a placeholder) or a leaf."""

    def __init__(self) -> None:
        self.children: dict[str, Node] = {}
        self.placeholder = ""
        self.value: Value | None = None

    @property
    def is_scalar(self) -> bool:
        return self.value is not None and self.value is not MEMBER

    @property
    def takes_ranges(self) -> bool:
        return self.placeholder in RANGED_KEYS

    def child(self, key: str) -> Node | None:
        if not self.placeholder:
            return self.children.get(key)
        return self.children[self.placeholder] if re.fullmatch(KEY_PATTERNS[self.placeholder], key) else None

    def find(self, *path: str) -> Node | None:
        child = self.child(path[0]) if path else None
        return self if not path else child and child.find(*path[1:])


def _grow(node: Node, words: list[str]) -> Iterator[Node]:
    if not words:
        yield node
        return
    for key in words[0].split("|"):
        if key in KEY_PATTERNS:
            node.placeholder = key
        yield from _grow(node.children.setdefault(key, Node()), words[1:])


@cache
def model(minor: int) -> Node:
    root = Node()
    for path, value, since, *until in (*QOS_ROWS, *INTERFACE_ROWS, *SYSTEM_ROWS, *UNRELATED_ROWS):
        if since <= minor <= (until[0] if until else NEWEST):
            for leaf in _grow(root, path.split()):
                leaf.value = value
    return root


def minor_of(release: str) -> int:
    found = re.fullmatch(r"5\.([0-9]+)(\.[0-9]+)?", release)
    if not found or int(found[1]) > NEWEST:
        raise ValueError(f"release {release!r} is not simulated: choose 5.0 to 5.{NEWEST}, such as 5.16.5")
    return int(found[1])


def roce_switch(minor: int) -> tuple[str, str, str]:
    """The key that turns RoCE on, with its values for on and off."""
    return ("state", "enabled", "disabled") if minor >= 15 else ("enable", "on", "off")
