"""The audit against a real kernel and real LLDP. Its predictions are held against the packets that verify captures."""

import json

import pytest

from lab.kernel.inventory import HOSTS
from lab.kernel.support import wait_until


def audit_and_verify(lab):
    lab.playbook("audit", roce_audit_fail_on="never")
    result = json.loads((lab.evidence / "audit/findings.json").read_text())
    lab.playbook("verify", check=False, roce_verify_switch_counters=False)
    rows = json.loads((lab.evidence / "verify/verify.json").read_text())["rows"]
    predicted = {
        (node, program["program"]): program
        for entry in result["applications"]
        for node in entry["nodes"]
        for program in entry["programs"]
    }
    return result, predicted, {(row["client"], row["path"]): row for row in rows}


@pytest.mark.slow
def test_links_come_from_lldp_and_predictions_match_the_wire(lab):
    wait_until(lambda: all("leaf1" in lab.ssh(host, "lldpctl eth1") for host in HOSTS), "LLDP from the switch", 90)
    result, predicted, rows = audit_and_verify(lab)
    links = {(*link["a"].values(), *link["b"].values(), link["source"]) for link in result["topology"]["links"]}
    assert links == {("host1", "eth1", "leaf1", "swp1", "lldp"), ("host2", "eth1", "leaf1", "swp2", "lldp")}
    assert (result["findings"][0]["rule"], result["findings"][0]["node"]) == ("cm-v1-routed", "host[1-2]")
    for host in HOSTS:
        assert predicted[host, "rdma_cm"]["version"] == 1 and rows[host, "cm"]["verdict"] == "fail"
        assert predicted[host, "verbs"]["verdict"] == rows[host, "gid"]["verdict"] == "pass"
        assert predicted[host, "verbs"]["gid_index"] == rows[host, "gid"]["ends"]["client"]["gid_index"]

    lab.set_cm("host1", mode=2, tos=106)
    lab.set_cm("host2", mode=2, tos=26)
    result, predicted, rows = audit_and_verify(lab)
    assert (result["findings"][0]["rule"], result["findings"][0]["node"]) == ("dscp-as-tos", "host2")
    assert [predicted[host, "rdma_cm"]["dscp"] for host in HOSTS] == [26, 6]
    for host in HOSTS:
        assert rows[host, "cm"]["dscp"]["forward"]["sent"] == [predicted[host, "rdma_cm"]["dscp"]]
