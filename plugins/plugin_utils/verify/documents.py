"""The layout of verify.json, format 1. A verdict is pass, fail or unknown."""

from __future__ import annotations

from typing import Any, TypedDict


class ProofEnd(TypedDict):
    """The client's or the server's side of a test."""

    port: str
    address: str | None
    leaf: str | None
    gid_index: int | None
    command: Any
    captured_on: str | None
    # The pcap's path, relative to verify.json.
    capture: str | None
    counters: dict[str, int] | None
    # What they say of the test's priority: right, wrong, unclear, blind, or idle if nothing was sent.
    count: str


class DscpSeen(TypedDict):
    sent: list[int]
    arrived: list[int]


class ProofRow(TypedDict):
    """A test, or a host or port that could not be tested. The latter has no server, path or ends."""

    id: str
    client: str
    server: str | None
    path: str | None
    verdict: str
    fault: str | None
    detail: str
    # wire, counters, traffic or none: the best that this test got.
    evidence: str
    # For counters, the NICs' and the switch's ports that showed the test in its class.
    counted_by: list[str]
    # Why this path cannot give the evidence that is required, even with the right settings.
    unprovable: str | None
    # The nodes whose counters cannot give it until RoCE has a class of its own there.
    shared_queues: list[str]
    # By client and server.
    ends: dict[str, ProofEnd] | None
    routed: bool | None
    crosses_leaves: bool | None
    cm_mode: int | None
    cm_tos: int | None
    encapsulation: str | None
    # By forward and reverse.
    dscp: dict[str, DscpSeen] | None
    gbps: float | None
    connected: bool
    notes: list[str]


class SwitchCounters(TypedDict):
    # By port, the counters that rose.
    ports: dict[str, dict[str, int]] | None
    problem: str | None


class ReadBack(TypedDict):
    verdict: str
    detail: str


class _TrafficProof(TypedDict):
    format: int
    finished_at: str
    # roce_proof, or None if the variables were refused.
    required: str | None
    verdict: str
    evidence: str
    statement: str
    error: str | None
    # Each proved host's verdict.
    nodes: dict[str, str]
    rows: list[ProofRow]
    switches: dict[str, SwitchCounters]


class VerifyDocument(_TrafficProof, total=False):
    # By node. The entry `traffic` of the role leaves it out.
    readback: dict[str, ReadBack]
