import json
import os
import subprocess
import sys

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._errors import InvalidInput
from ansible_collections.rdmaops.fabric.plugins.module_utils._wire.verdict import Expectation, judge
from tests.unit.wire.builders import CNP, UD_SEND, A, B, C, answer, pcap, roce, summary_of

GOOD = [roce(1, icrc=True), answer(1, icrc=True)]
CM = {"opcode": UD_SEND, "body": bytes(40), "qp": 1, "tos": 0}
A_CNP = roce(0, CNP, bytes(16), tos=194)

CASES = {
    "good": (GOOD, {"version": "v2", "tos": "106", "no_loss": "yes", "icrc": True}, "pass", "DSCP 26"),
    "empty": ([], {"dscp": 26}, "unknown", "no RoCE among its 0 packets"),
    "empty, nothing expected": ([], {}, "unknown", "no RoCE"),
    "QP 1 and CNPs are not data": ([*GOOD, roce(**CM), A_CNP], {"tos": 106, "cnp_dscp": 48}, "pass", "All 2 data"),
    "no connection": ([roce(**CM)], {"version": 2, "dscp": 26}, "unknown", "no data"),
    "v1": ([roce(version=1)], {"version": 2}, "fail", "have RoCE v1, not RoCE v2"),
    "only the CM at v1": ([*GOOD, roce(version=1, **CM)], {"version": 2}, "fail", "management packets have RoCE v1"),
    "ToS 26": ([roce(tos=26)], {"dscp": 26}, "fail", "DSCP 6 is what ToS 26 gives; DSCP 26 needs ToS 106"),
    "one way rewritten": ([roce(1), answer(1, tos=2)], {"dscp": 26}, "fail", f"{B} -> {A}: 1 of 1 data packets"),
    "one stray packet": ([*GOOD, roce(2, tos=2)], {"dscp": 26}, "fail", "1 of 2 data packets have DSCP 0"),
    "DSCP 0 expected": (GOOD, {"dscp": 0}, "fail", "not DSCP 0"),
    "ECN cleared": ([roce(tos=104)], {"tos": 106}, "fail", "not ECN-capable"),
    "ECN not asked for": ([roce(tos=104)], {"dscp": 26}, "pass", "DSCP 26"),
    "CE and bare ACKs": ([roce(tos=107), answer(0, tos=104)], {"ecn": True}, "pass", "are ECN-capable"),
    "ECN unwanted": (GOOD, {"ecn": False}, "fail", "ECN field 2"),
    "priority": ([roce(tci=3 << 13 | 100)], {"vlan_priority": 3}, "pass", "VLAN priority 3"),
    "wrong priority": ([roce(tci=100)], {"vlan_priority": 3}, "fail", "VLAN priority 0"),
    "untagged": (GOOD, {"vlan_priority": 3}, "unknown", "no VLAN tag"),
    "limited member": ([roce(p_key=0x7FFF)], {"p_key": "0xffff"}, "pass", "P_Key"),
    "other partition": ([roce(p_key=0x8001)], {"p_key": 0xFFFF}, "fail", "P_Key 0x8001"),
    "wrong CNPs": ([*GOOD, A_CNP], {"cnp_dscp": 46}, "fail", "CNPs have DSCP 48"),
    "no CNPs": (GOOD, {"cnp_dscp": 48}, "unknown", "No CNPs"),
    "CM marking": ([*GOOD, roce(**CM)], {"cm_dscp": 26}, "fail", "management packets have DSCP 0"),
    "wrong ICRC": ([roce()], {"icrc": True}, "fail", "wrong ICRC"),
    "ICRC not captured": (pcap(GOOD, snap=58), {"icrc": True}, "unknown", "1 of 2 packets were captured whole"),
    "too few": (GOOD, {"min_packets": 3}, "unknown", "3 are needed"),
    "one way": (GOOD[:1], {"both_directions": True}, "unknown", f"in answer to {A} -> {B}"),
    "a fault beats a doubt": (GOOD[:1], {"both_directions": True, "dscp": 1}, "fail", "not DSCP 1"),
    "bystander": ([*GOOD, roce(src=C, tos=0)], {"dscp": 26, "addresses": [f"::ffff:{A}", B]}, "pass", "All 2"),
    "one address": ([*GOOD, roce(src=C, tos=0)], {"dscp": 26, "addresses": B}, "fail", f"{C} -> {B}"),
    "absent address": (GOOD, {"addresses": [C]}, "unknown", f"no RoCE for {C}"),
}


@pytest.mark.parametrize("name", CASES)
def test_verdict(name):
    capture, expect, verdict, reason = CASES[name]
    result = judge(summary_of(capture), Expectation.parse(expect))
    assert result["verdict"] == verdict
    assert reason in result["reason"]


@pytest.mark.parametrize(
    ("expect", "message"),
    [
        ({"dscp": 106}, "106 is a ToS"),
        ({"dscp": 26, "tos": 26}, "make them agree"),
        ({"dcsp": 26}, "did you mean dscp"),
        ({"version": 3}, "expect.version"),
        ({"addresses": ["gpu1"]}, "gpu1"),
        ({"min_packets": 0}, "out of range"),
    ],
)
def test_a_wrong_expectation(expect, message):
    with pytest.raises(InvalidInput, match=message):
        Expectation.parse(expect)


def run_module(tmp_path, path, **arguments):
    (tmp_path / "arguments").write_text(json.dumps({"ANSIBLE_MODULE_ARGS": {"path": str(path), **arguments}}))
    module = "ansible_collections.rdmaops.fabric.plugins.modules.roce_capture_info"
    done = subprocess.run(
        [sys.executable, "-m", module, tmp_path / "arguments"],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        timeout=120,
    )
    return json.loads(done.stdout)


def test_the_module_warns_and_judges_without_failing(tmp_path):
    (tmp_path / "cut.pcap").write_bytes(pcap(GOOD)[:-1])
    result = run_module(tmp_path, tmp_path / "cut.pcap", expect={"dscp": "24"}, _ansible_check_mode=True)
    assert (result["changed"], result["verdict"], result.get("failed")) == (False, "fail", None)
    assert (result["opcodes"], result["flows"][0]["dest_qp"]) == ({"RC_SEND_ONLY": 1}, "0x000011")
    assert "cut off after 1 whole" in str(result["warnings"])


@pytest.mark.parametrize(("create", "message"), [(str, "delegate_to"), (os.mkfifo, "pipe"), (os.mkdir, "directory")])
def test_the_module_needs_a_file(tmp_path, create, message):
    create(tmp_path / "capture")
    result = run_module(tmp_path, tmp_path / "capture")
    assert result["failed"]
    assert message in result["msg"]
