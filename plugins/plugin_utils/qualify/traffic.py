"""What the pair's test traffic says about the assumptions of docs/reference/verify.md."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils._checks import HELD, NOT_APPLICABLE, UNKNOWN, Check, check, judged
from ...module_utils._values import some

_PROOF = "traffic proves the profile"
_CAPTURE = "a capture on the RDMA device"
_NIC_COUNTERS = "the NICs count bytes by priority"
_SWITCH_COUNTERS = "the switch counts bytes by queue"
_IPV6 = "traffic over IPv6"
_BINDING = "perftest binds to its address"
_UNTRIED = (
    check("RoCE v1 frames", UNKNOWN, "not tried: the playbook cm_mode_drill sends them"),
    check("rings of more hosts", NOT_APPLICABLE, "a pair is no ring"),
)


def without_traffic(why: str) -> list[Check]:
    names = (_PROOF, _CAPTURE, _NIC_COUNTERS, _SWITCH_COUNTERS, _IPV6, _BINDING)
    return [*(check(name, UNKNOWN, f"no traffic was sent: {why}") for name in names), *_UNTRIED]


def traffic_checks(proof: Mapping[str, Any]) -> list[Check]:
    """A proof that cannot be had fails, as it would stop a window."""
    rows = proof["rows"]
    faults = [row["detail"] for row in rows if row["verdict"] != "pass"]
    problem = some(dict.fromkeys(faults), 2) if rows else proof.get("error") or "no result was recorded"
    return [judged(_PROOF, problem, proof.get("statement", "")), *_assumptions(proof), *_UNTRIED]


def _assumptions(proof: Mapping[str, Any]) -> Iterator[Check]:
    passed = [row for row in proof["rows"] if row["verdict"] == "pass" and row["ends"]]
    ends = [end for row in passed for end in row["ends"].values()]
    seen = [end for row in passed if row["evidence"] == "wire" for end in row["ends"].values()]

    def shown(name: str, holds: bool, how: str, otherwise: str) -> Check:
        return check(name, HELD, how) if holds else check(name, UNKNOWN, otherwise if passed else "no test passed")

    def counted_by(row: Mapping[str, Any]) -> set[str]:
        return {place.rpartition(":")[0] for place in row["counted_by"]}

    on_device = any(end["captured_on"] == end["port"].partition("/")[0] for end in seen)
    yield shown(_CAPTURE, on_device, "it shows the test", "only the netdev shows the test, or nothing does")
    by_nics = bool(passed) and all({row["client"], row["server"]} <= counted_by(row) for row in passed)
    yield shown(_NIC_COUNTERS, by_nics, "both ends counted each test in its class", "not each end counted each test")
    by_switch = any(counted_by(row) - {row["client"], row["server"]} for row in passed)
    yield shown(_SWITCH_COUNTERS, by_switch, "it counted a test in its class", "no test was judged by its counters")
    if ends and not any(":" in (end["address"] or "") for end in ends):
        yield check(_IPV6, NOT_APPLICABLE, "the pair uses IPv4")
    else:
        yield shown(_IPV6, bool(ends), "it passed", "")
    bound = any("--bind_source_ip" in str(end["command"]) for end in ends)
    yield shown(_BINDING, bound, "tests passed with --bind_source_ip", "no test used --bind_source_ip")
