"""Each fault, from captures built frame by frame."""

import io

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._profile import Profile
from ansible_collections.rdmaops.fabric.plugins.module_utils._wire.summary import summarize
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.verify.drill import lesson, ports_to_switch, warnings
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.verify.result import make_result, make_row, switch_deltas
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.verify.table import proof_lines
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.verify.trial import Side, Trial
from tests.unit.verify.fabric import options, port
from tests.unit.wire.builders import CNP, UD_SEND, A, B, answer, pcap, roce

ROUTED = {"netdev": "eth0", "gateway": "192.0.2.254", "mtu": None}
DONE = {"status": 0, "gbps": 92.5, "bytes": 10**9, "qps": [17, 18], "rdma_mtu": 4096, "route": ROUTED, "gid_index": 3}
REFUSED = {"status": 1, "gbps": None, "qps": [], "capture": {}}
HUNG = {"status": 124, "timed_out": True, "gbps": None}
PINGS = {"small": True, "large": True}
NO_TCPDUMP = {"capture": {"interface": None, "problem": "tcpdump is not installed"}}


def captured(*frames, **more):
    directions = summarize(io.BytesIO(pcap(frames)))["directions"]
    return {"capture": {"interface": "mlx5_0", "directions": directions, "seen": len(frames), **more}}


def wire(out=106, back=106, version=2):
    """With connection management and a CNP, whose markings must not count."""
    others = [roce(0, UD_SEND, bytes(32), qp=1, tos=0, version=version), roce(0, CNP, bytes(16), tos=0xC2)]
    return captured(*others, roce(tos=out, version=version), answer(0, tos=back, version=version))


def row(path="cm", client=None, server=None, version=2, server_profile=None, **variables):
    cm = {"cm_mode": 2, "cm_tos": 106} if path == "cm" else {}
    sides = (
        Side(port("host1", address=A), Profile(), {**DONE, **cm, **wire(), **(client or {})}),
        Side(port("host2", address=B), server_profile or Profile(), {"gid_index": 5, **wire(), **(server or {})}),
    )
    return make_row("id", Trial(path, version, *sides), options(**variables))


CASES = {
    "cm_v1": ("cm", {**REFUSED, "cm_mode": 1}, {}, "cannot cross a router"),
    "cm_v1 seen": ("cm", {**wire(version=1), "cm_mode": None}, wire(version=1), "it connected by RoCE v1"),
    "cm_v1 unseen": ("cm", {**NO_TCPDUMP, "cm_mode": 1}, NO_TCPDUMP, "defaults to RoCE v1"),
    "wrong_version": ("gid", wire(version=1), wire(version=1), "is RoCE v1, not v2"),
    "dscp_as_tos": ("cm", {**wire(26, 26), "cm_tos": 26}, wire(26, 26), "DSCP 6, not 26"),
    "dscp_as_tos unread": ("cm", {**wire(26, 26), "cm_tos": None}, wire(26, 26), "Set it to 106"),
    "cm_tos": ("cm", {**wire(0, 0), "cm_tos": 0}, wire(0, 0), "default ToS on host1:mlx5_0/1 is 0"),
    "sender_marking": ("cm", wire(162), wire(162), "traffic_class"),
    "sender_marking back": ("gid", wire(back=0), wire(back=0), "host2:mlx5_0/1 to host1:mlx5_0/1 is sent with DSCP 0"),
    "dscp_rewritten": ("gid", {}, wire(out=2), "from host1:mlx5_0/1 to host2:mlx5_0/1: it leaves as 26"),
    "dscp_rewritten back": ("cm", wire(back=2), {}, "from host2:mlx5_0/1 to host1:mlx5_0/1"),
    "wrong_dscp": ("gid", NO_TCPDUMP, wire(out=2), "arrives with DSCP 0"),
    "no_ecn": ("cm", wire(104), wire(104), "sent without ECN"),
    "ecn_cleared": ("gid", {}, wire(104), "arrives without ECN"),
    "wrong_priority": ("gid", {}, {"counters": {"rx_prio0_bytes": 10**9}}, "received the test on priority 0, not 3"),
    "path_mtu": ("gid", {**HUNG, "ping": {"small": True, "large": False, "size": 4156}}, {}, "4156 bytes"),
    "path_mtu no ping": ("cm", {**HUNG, **captured(largest=4156)}, captured(largest=308), "RDMA MTU 4096"),
    "no_route": ("gid", {**REFUSED, "route": {**ROUTED, "netdev": None}}, {}, f"no route to {B}"),
    "wrong_route": ("cm", {**REFUSED, "route": {**ROUTED, "netdev": "mgmt0"}}, {}, "through mgmt0, not eth0"),
    "no_connectivity": ("cm", {**REFUSED, "ping": {"small": False}}, {}, "neither RDMA nor ping"),
    "dropped": ("gid", HUNG, captured(sees_roce=True), "none reached host2"),
    "udp_blocked": ("gid", {**HUNG, **captured(roce(), sees_roce=True), "ping": PINGS}, captured(roce()), "port 4791"),
    "udp_blocked cm": ("cm", {**REFUSED, **HUNG, "rdma_mtu": None, "ping": PINGS}, NO_TCPDUMP, "UDP port 4791"),
    "cm_tos unseen": ("cm", {**NO_TCPDUMP, "cm_tos": 0}, NO_TCPDUMP, "default ToS on host1:mlx5_0/1 is 0"),
    "timed_out": ("gid", {**HUNG, "ping": {"small": True, "large": True}}, captured(), "connected, then stalled"),
    "transfer_failed": ("gid", {"status": 1, "gbps": None, "complaint": "Failed status 12"}, {}, "Failed status 12"),
    "no_connection": ("cm", {**REFUSED, "complaint": "Unexpected CM event"}, {}, "Unexpected CM event"),
}


@pytest.mark.parametrize("name", CASES)
def test_the_fault_is_named(name):
    path, client, server, words = CASES[name]
    found = row(path, client, server)
    assert (found["verdict"], found["fault"]) == ("fail", name.split()[0])
    assert words in found["detail"]


@pytest.mark.parametrize("path", ["gid", "cm"])
def test_good_traffic_passes_congestion_marks_and_other_traffic_included(path):
    busy = {"counters": {"tx_prio3_bytes": 10**9, "tx_prio0_bytes": 10**11}}
    found = row(path, busy, wire(out=107), roce_verify_min_gbps="90")
    assert (found["verdict"], found["fault"], found["evidence"]) == ("pass", None, "wire")


def test_a_run_in_which_perftest_counted_nothing_passes_only_if_writes_were_acknowledged():
    nothing = {"gbps": None, "bytes": None}
    assert row(client=nothing)["verdict"] == "pass"
    assert row(client=nothing, roce_verify_min_gbps=1)["fault"] == "low_bandwidth"
    for capture in (captured(roce()), captured(roce(), answer(0, 0x60), naks=1), NO_TCPDUMP):
        assert row(client={**nothing, **capture}, roce_proof="traffic")["fault"] == "transfer_failed"


def test_a_floor():
    assert row(roce_verify_min_gbps=95)["fault"] == "low_bandwidth"


def test_a_server_marks_by_its_own_profile_except_under_rdma_cm():
    other = Profile(dscp=24, tos=98)
    assert row("gid", wire(back=98), wire(back=98), server_profile=other)["verdict"] == "pass"
    assert row("cm", server_profile=other)["verdict"] == "pass"


@pytest.mark.parametrize("server", [NO_TCPDUMP, captured(), captured(answer(0)), {"problem": "lost", "capture": {}}])
def test_an_empty_or_missing_capture_is_unknown_unless_traffic_is_enough(server):
    levels = ("wire", "auto", "counters", "traffic")
    assert [row(server=server, roce_proof=level)["verdict"] for level in levels] == [*["unknown"] * 3, "pass"]
    assert row(server=server)["evidence"] == "traffic"


def test_a_capture_is_more_than_counters_and_counters_are_not_a_capture():
    counted = {**NO_TCPDUMP, "counting": {"problem": None, "by_queue": False}}
    ends = [{**counted, "counters": {f"{way}_prio3_bytes": 10**9}} for way in ("tx", "rx")]
    rows = [row(roce_proof="counters"), row("cm", *ends), row("cm", *ends, roce_proof="wire")]
    assert [(found["fault"], found["evidence"]) for found in rows] == [
        (None, "wire"),
        (None, "counters"),
        ("no_capture", "counters"),
    ]
    mixed = make_result("auto", ["host1"], rows[:2])
    assert mixed["evidence"] == "counters" and "1 on wire, 1 on counters" in mixed["statement"]


def test_accepting_less_does_not_excuse_a_fault_that_was_seen():
    assert row("gid", {}, wire(out=2), roce_proof="traffic")["verdict"] == "fail"


@pytest.mark.parametrize(
    ("client", "server", "fault"),
    [
        ({**REFUSED, "complaint": "Couldn't connect to x", "ping": {"small": True}}, {}, "tcp_blocked"),
        ({**REFUSED, "complaint": "Couldn't allocate MR"}, {}, "not_run"),
        (REFUSED, {"timed_out": True}, "not_run"),
        (HUNG, {"problem": "unreachable"}, "not_run"),
    ],
)
def test_trouble_with_the_test_itself_is_not_held_against_the_fabric(client, server, fault):
    found = row("gid", client, server)
    assert (found["verdict"], found["fault"]) == ("unknown", fault)


def test_the_table_shows_a_rewrite_and_a_long_one_keeps_what_failed():
    rows = [row("cm"), row("gid", {}, wire(out=2))]
    lines = [" ".join(line.split()) for line in proof_lines(make_result("wire", ["host1"], rows))]
    pair = "host1:mlx5_0/1 -> host2:mlx5_0/1"
    assert lines[1:3] == [
        f"{pair} -R CM v2, ToS 106 RoCE v2 (UDP 4791) 26 26 92.5 pass wire",
        f"{pair} -x GID 3 -> 5 RoCE v2 (UDP 4791) 26 -> 0 26 92.5 fail: dscp_rewritten wire",
    ]
    short = proof_lines(make_result("wire", ["host1"], rows[:1] * 99 + rows[1:]), most=40)
    assert "dscp_rewritten" in short[1] and short[2] == "99 more rows are in verify.txt."


def test_a_host_without_a_row_and_a_proof_without_a_host_are_unknown():
    assert make_result("wire", ["host1", "host2"], [row()])["nodes"] == {"host1": "pass", "host2": "unknown"}
    assert make_result("wire", [])["verdict"] == "unknown"


def test_switch_counters_are_deltas_and_discards_are_shown():
    def reading(frames, discards):
        queue = {"tx_frames": frames, "tx_uc_buffer_discards": discards, "wred_discards": None}
        return {"virtual": False, "ports": {"swp1": {"egress_queues": {"3": queue}}, "swp2": {"in_drops": 4}}}

    moved = switch_deltas(reading(10, 7), reading(110, 9))
    assert moved["ports"] == {"swp1": {"egress_queues/3/tx_frames": 100, "egress_queues/3/tx_uc_buffer_discards": 2}}
    lines = proof_lines(make_result("wire", [], switches={"leaf1": moved}))
    assert "note: leaf1 swp1: egress_queues/3/tx_uc_buffer_discards +2" in lines
    assert switch_deltas(reading(1, 1), {"problem": "lost"}) == {"ports": None, "problem": "lost"}


@pytest.mark.parametrize(
    ("gateway", "client", "observed", "outcome"),
    [
        ("192.0.2.254", REFUSED, "no connection", "as expected"),
        (None, captured(roce(version=1), answer(0, version=1)), "RoCE v1 (0x8915)", "as expected"),
        (None, REFUSED, "no connection", "unexpected"),
        (None, NO_TCPDUMP, "connected, but nothing was captured", "not shown"),
        ("192.0.2.254", NO_TCPDUMP, "connected, but nothing was captured", "unexpected"),
    ],
)
def test_what_the_drill_expects_of_v1(gateway, client, observed, outcome):
    found = lesson(row("gid_v1", {**client, "route": {**ROUTED, "gateway": gateway}}, NO_TCPDUMP, version=1), 2)
    assert (found["observed"], found["outcome"]) == (observed, outcome)


@pytest.mark.parametrize(("client", "count"), [({}, 0), ({**REFUSED, "cm_mode": 1}, 1)])
def test_the_drill_warns_only_of_a_recorded_mode_of_v1(client, count):
    found = warnings("host1", ports_to_switch({"rows": [row("gid"), row("cm", client)]}), [])
    assert len(found) == count
    assert all("host1: RDMA-CM on mlx5_0/1 was already at RoCE v1" in text for text in found)
