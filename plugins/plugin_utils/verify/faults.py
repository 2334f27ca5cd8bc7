"""From what both ends of a test saw to a verdict that names the fault. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...module_utils._probe.request import CM
from ...module_utils._profile import dscp_to_tos
from ...module_utils._wire.verdict import FAIL, PASS, UNKNOWN
from ..variable_table import AUTO, COUNTERS, TRAFFIC
from .provability import gap, why_uncaptured
from .tally import Count
from .trial import Side, Trial

ENCAPSULATIONS = {1: "RoCE v1 (0x8915)", 2: "RoCE v2 (UDP 4791)"}
# The counters work, and the settings as they are keep them from singling the test out.
UNCLEAR = "unclear_counters"
# Something outside the profile's settings stops all RoCE.
BLOCKED = ("dropped", "udp_blocked")

# How perftest says that no write was ever acknowledged, and that RDMA-CM's request got no answer.
_NEVER_ACKNOWLEDGED = re.compile(r"Failed status 12:.*ccnt=0\b")
_CM_UNREACHABLE = "Unexpected CM event bl blka 7"
_ADMIT = "see that firewalls and ACLs on the way admit UDP port 4791"


class Outcome(NamedTuple):
    verdict: str
    fault: str | None
    detail: str


def assess(trial: Trial, level: str, min_gbps: float | None) -> Outcome:
    if "status" not in trial.client.seen:
        return _not_run(trial)
    if not trial.completed:
        return _cm_version(trial) or next(_why_it_failed(trial))
    fault = _cm_version(trial) or next(_marking_faults(trial), None) or _cm_tos(trial) or _priority(trial, level)
    return fault or _floor(trial, min_gbps) or _by_evidence(trial, level)


def _by_evidence(trial: Trial, level: str) -> Outcome:
    """For a test in which nothing was seen to be wrong."""
    if trial.captured:
        return Outcome(PASS, None, "traffic passed, and arrived at both ends with the intended version and DSCP")
    if missing := gap(trial, level):
        return Outcome(UNKNOWN, missing.fault, f"traffic passed, but {missing.detail}")
    if all(witness.count is Count.RIGHT for witness in trial.witnesses):
        counted = ", and ".join(dict.fromkeys(witness.words for witness in trial.witnesses))
        return Outcome(PASS, None, f"traffic passed, and counters show its class: {counted}")
    if level == TRAFFIC:
        return Outcome(PASS, None, f"traffic passed; its marking was not seen: {why_uncaptured(trial)}")
    doubts = [witness.words for witness in (*trial.nics, trial.queue) if witness.count is Count.UNCLEAR]
    return Outcome(UNKNOWN, UNCLEAR, f"traffic passed, but {'; '.join(doubts) or 'perftest counted no bytes'}")


def _not_run(trial: Trial) -> Outcome:
    side = trial.server if trial.server.seen.get("problem") and not trial.client.seen.get("problem") else trial.client
    problem = side.seen.get("problem") or "its step never ran"
    if side.seen.get("fault") and side is trial.client:
        return Outcome(FAIL, side.seen["fault"], f"{side.port.name}: {problem}")
    return Outcome(UNKNOWN, "not_run", f"{side.port.name}: {problem}")


def _cm_version(trial: Trial) -> Outcome | None:
    mode = trial.client.seen.get("cm_mode")
    used = set(trial.versions if trial.completed and trial.versions else [mode] if mode else trial.versions)
    if trial.path != CM or used <= {trial.version}:
        return None
    found = 3 - trial.version
    effect = f"it connected by RoCE v{found}" if trial.completed else "no connection"
    if found == 1 and (trial.client.seen.get("route") or {}).get("gateway"):
        effect += "; RoCE v1 cannot cross a router"
    return Outcome(
        FAIL,
        f"cm_v{found}",
        f"RDMA-CM on {trial.client.port.name} defaults to RoCE v{found}, not v{trial.version}: {effect}. "
        f"Set it with the change_window playbook, or cma_roce_mode with mode {trial.version}",
    )


def _why_it_failed(trial: Trial) -> Iterator[Outcome]:
    """The likeliest cause first. The last one always applies."""
    client, server = trial.client, trial.server
    seen, between = client.seen, f"{client.port.name} to {server.port.name}"
    route, ping = seen.get("route") or {}, seen.get("ping") or {}
    words = seen.get("complaint") or server.seen.get("complaint")
    said = f" (perftest: {words})" if words else ""
    if server.seen.get("problem") or (server.seen.get("timed_out") and not seen.get("qps")):
        why = server.seen.get("problem") or "its time ran out before the client came; raise forks or the time-out"
        yield Outcome(UNKNOWN, "not_run", f"the server on {server.port.name} was gone: {why}")
    if route and route["netdev"] is None:
        yield Outcome(FAIL, "no_route", f"{client.port.name} has no route to {server.port.address}; add one")
    if trial.version == 1 and route.get("gateway"):
        yield Outcome(FAIL, "v1_routed", f"no connection from {between}: RoCE v1 cannot cross a router{said}")
    size = _size_that_vanished(trial) if seen.get("qps") else None
    if size:
        limit = f" The kernel has learnt a path MTU of {route['mtu']}." if route.get("mtu") else ""
        yield Outcome(
            FAIL,
            "path_mtu",
            f"the path MTU from {between} is too small for RDMA MTU {seen.get('rdma_mtu')}: small packets pass, and "
            f"those of {size} bytes do not.{limit} Raise the MTU on every hop, then run `ip route flush cache` on both",
        )
    if route and route["netdev"] != client.port.netdev:
        yield Outcome(
            FAIL,
            "wrong_route",
            f"{client.port.host} routes {server.port.address} from {client.port.address} through {route['netdev']}, "
            f"not {client.port.netdev}; add a route or a source rule for that port{said}",
        )
    if ping.get("small") is False:
        advice = "check links, routes and firewalls"
        yield Outcome(FAIL, "no_connectivity", f"neither RDMA nor ping passes from {between}; {advice}")
    # A firewall that rejects is reported. One that drops leaves perftest waiting, before it has printed anything.
    silent = seen.get("timed_out") and not (seen.get("qps") or seen.get("rdma_mtu") or words)
    if trial.path != CM and (silent or "Couldn't connect to" in (words or "")):
        yield Outcome(
            UNKNOWN,
            "tcp_blocked",
            f"perftest's connection from {between} failed, so no RDMA was tried{said}. Open TCP port "
            f"{server.seen.get('tcp_port')} in the firewall of {server.port.host}, or set roce_verify_first_port",
        )
    if "allocate MR" in (words or ""):
        yield Outcome(UNKNOWN, "not_run", f"perftest could not register memory{said}; raise the memlock limit")
    if client.marks(client) and server.capture.get("seen") == 0 and server.capture.get("sees_roce"):
        yield Outcome(FAIL, "dropped", f"RoCE left {client.port.name}, and none reached {server.port.name}; {_ADMIT}")
    if trial.version == 2 and ping.get("small") and _unanswered(trial):
        yield Outcome(FAIL, "udp_blocked", f"ping passes from {between}, and RoCE gets no answer{said}; {_ADMIT}")
    if seen.get("timed_out"):
        stage = "connected, then stalled" if seen.get("qps") else "did not connect"
        advice = "check MTUs, pause, and that firewalls admit UDP port 4791"
        yield Outcome(FAIL, "timed_out", f"{between} {stage} until the time-out; {advice}{said}")
    if seen.get("qps"):
        yield Outcome(FAIL, "transfer_failed", f"{between} connected, but no data came through{said}")
    yield Outcome(FAIL, "no_connection", f"no connection from {between}{said}")


def _unanswered(trial: Trial) -> bool:
    """Not one RoCE packet came back. Without a ping of full size, a small MTU on the way would look the same."""
    client, seen = trial.client, trial.client.seen
    words = seen.get("complaint") or ""
    if client.marks(trial.server):
        return False
    if not seen.get("qps"):
        return trial.path == CM and (
            _CM_UNREACHABLE in words or bool(seen.get("timed_out") and not seen.get("rdma_mtu"))
        )
    watched = client.capture.get("sees_roce") and client.marks(client)
    nothing_done = seen.get("status") == 0 or _NEVER_ACKNOWLEDGED.search(words)
    return trial.path != CM and bool((seen.get("ping") or {}).get("large") and (watched or nothing_done))


def _size_that_vanished(trial: Trial) -> int | None:
    ping = trial.client.seen.get("ping") or {}
    if ping.get("small") and ping.get("large") is not None:
        return None if ping["large"] else int(ping["size"])
    sent, arrived = (side.capture.get("largest", 0) for side in (trial.client, trial.server))
    return int(sent) if 0 < arrived < (trial.client.seen.get("rdma_mtu") or 0) < sent else None


def _others(counts: dict[str, int], wanted: int) -> list[int]:
    return sorted(int(value) for value in counts if value != str(wanted))


def _marking_faults(trial: Trial) -> Iterator[Outcome]:
    for sender, receiver in trial.ways:
        # An RDMA-CM server mirrors its client's ToS.
        marker = trial.client if trial.path == CM else sender
        wanted, way = marker.profile, f"{sender.port.name} to {receiver.port.name}"
        sent, arrived = sender.marks(sender), receiver.marks(sender)
        for marks in filter(None, (sent, arrived)):
            for version in _others(marks["versions"], trial.version):
                yield Outcome(FAIL, "wrong_version", f"{way} is RoCE v{version}, not v{trial.version}; check the GIDs")
        for dscp in _others(sent["dscp"], wanted.dscp) if sent else []:
            yield _sent_wrongly(trial, marker, way, dscp)
        for dscp in _others(arrived["dscp"], wanted.dscp) if arrived else []:
            if not sent:
                detail = f"{way} arrives with DSCP {dscp}, not {wanted.dscp}; check the sender's ToS, then the switches"
                yield Outcome(FAIL, "wrong_dscp", detail)
            yield Outcome(
                FAIL,
                "dscp_rewritten",
                f"the network rewrites DSCP from {way}: it leaves as {wanted.dscp} and arrives as {dscp}. "
                "Check trust and remarking on the switches in that direction",
            )
        if wanted.tos & 3 and sent and sent["not_ecn_capable"]:
            detail = f"{way} is sent without ECN, which ToS {wanted.tos} asks for; check the ToS and the NIC's ECN"
            yield Outcome(FAIL, "no_ecn", detail)
        if wanted.tos & 3 and arrived and arrived["not_ecn_capable"]:
            detail = f"{way} arrives without ECN, which ToS {wanted.tos} asks for; check the switches in that direction"
            yield Outcome(FAIL, "ecn_cleared", detail)


def _sent_wrongly(trial: Trial, marker: Side, way: str, dscp: int) -> Outcome:
    wanted, tos = marker.profile, marker.seen.get("cm_tos")
    found = f"{way} is sent with DSCP {dscp}, not {wanted.dscp}"
    if trial.path == CM and (tos is None or tos >> 2 != wanted.dscp):
        setting = f"RDMA-CM's default ToS on {marker.port.name}"
        if tos == wanted.dscp or (tos is None and dscp and dscp == wanted.dscp >> 2):
            cause = f"{setting} is {wanted.dscp}, a DSCP typed as a ToS. Set it to {dscp_to_tos(wanted.dscp)}"
            return Outcome(FAIL, "dscp_as_tos", f"{found}: {cause}")
        value = "wrong" if tos is None else tos
        return Outcome(FAIL, "cm_tos", f"{found}: {setting} is {value}. Set it to {wanted.tos}")
    cause = "Something on the sender overrides the ToS; check its traffic_class and its firewall's rules"
    return Outcome(FAIL, "sender_marking", f"{found}. {cause}")


def _cm_tos(trial: Trial) -> Outcome | None:
    """Without a capture, the default that was read says what was sent. Counters cannot: DSCPs share priorities."""
    client, tos = trial.client, trial.client.seen.get("cm_tos")
    if trial.path != CM or tos is None or tos >> 2 == client.profile.dscp or client.marks(client) or trial.captured:
        return None
    return _sent_wrongly(trial, client, f"{client.port.name} to {trial.server.port.name}", tos >> 2)


def _priority(trial: Trial, level: str) -> Outcome | None:
    for nic in trial.nics:
        if nic.count is Count.WRONG:
            return Outcome(FAIL, "wrong_priority", f"{nic.words}; check its trust mode and DSCP map")
    if trial.queue.count is Count.WRONG and (level == COUNTERS or (level == AUTO and not trial.captured)):
        advice = f"check the ToS that {trial.client.port.name} sends, and trust and remarking on the switches"
        return Outcome(FAIL, "wrong_queue", f"{trial.queue.words}; {advice}")
    return None


def _floor(trial: Trial, min_gbps: float | None) -> Outcome | None:
    gbps = trial.client.seen["gbps"] or 0
    if min_gbps is None or gbps >= min_gbps:
        return None
    between = f"{trial.client.port.name} to {trial.server.port.name}"
    detail = f"{between} carried {gbps:g} Gb/s, under the floor of {min_gbps:g}; check link speed, PCIe and other load"
    return Outcome(FAIL, "low_bandwidth", detail)
