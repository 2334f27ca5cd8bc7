"""Faults that people have reported, each laid over a healthy host."""

import copy
import ipaddress
import json

import pytest

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.run import audit

_KINDS = {"link-local": "fe80::1", "ipv6-ula": "fd00::1", "ipv4": "192.0.2.9", "fabric-address": "192.0.2.9"}
# Case: the rules that must fire, each with words that its findings must hold.
EXPECTED = {
    "01": {"gid-pin-stale": "link-local address; the right index is 3"},
    "03": {"gid-pin-stale": "FI_VERBS_GID_IDX=0 names a link-local address; the right index is 1"},
    "04": {"nccl-gid-choice": "the right index is 1"},
    "06": {"gid-pin-stale": "no single index suits", "gid-index-varies": "unset on NCCL 2.21"},
    "07": {"gid-index-varies": "No cluster-wide GID index"},
    "09": {},
    "13": {"gid-unusable": "macvlan or a VF"},
    "14": {"shared-subnet": "ARP flux"},
    "16": {"route-missing": "cross-rail"},
    "18": {
        "library-tos": "UCX_IB_TRAFFIC_CLASS does not reach it",
        "cm-tos": "DSCP 0, not 26",
        "priority-unused": "received",
    },
    "19": {"cm-tos": "to 106"},
    "20": {"priority-unused": "timeouts are not zero", "past-loss": "no proof of ECN marking"},
    "21": {"memlock": "8192 KiB"},
    "22": {"zero-node-guid": "administrative MAC"},
    "23": {"mixed-link-layers": "InfiniBand"},
}
# What a report does not show, and the case therefore lacks.
LACKING = {"21": {"port-missing"}, "22": {"port-down"}, "23": {"gid-unusable"}}


def as_entry(row, port):
    address = ipaddress.ip_address(row["gid"] or _KINDS[row["gid_kind"]])
    address = getattr(address, "ipv4_mapped", None) or address
    version = 1 if row["type"] == "IB/RoCE v1" else 2
    return {
        "index": row["index"],
        "address": str(address),
        "version": version,
        "netdev": row["netdev"] or port["netdev"],
    }


def as_node(template, case, told):
    node = copy.deepcopy(template)
    host = node["host"]
    model, link = host["ports"][0], host["netdevs"]["eth1"]
    host.update(ports=[], netdevs={}, routes=[], lldp={})
    for number, given in enumerate(told["ports"]):
        netdev = given.get("netdev") or f"net{number + 1}"
        port = copy.deepcopy(model)
        port.update(device=given["device"] or f"rdma{number}", netdev=netdev, physical=[netdev])
        port.update({key: given[key] for key in ("link_layer", "state", "node_guid") if given.get(key)})
        port["nic"]["netdev"], port["cm"]["tos"] = netdev, given.get("wire_tos", 106)
        port["gids"] = given["gids"] and [as_entry(row, port) for row in given["gids"]]
        shown = {
            entry["address"]
            for entry in port["gids"] or ()
            if entry["address"].startswith("192.0.2.") and case["kind"] == "multi-nic-routing"
        }
        rates = {f"{name}_packets": value for name, value in given.get("packets_per_second", {}).items()}
        port["counters"].update(given.get("counters", {}), port_xmit_packets=sum(rates.values()))
        counters = {**link["counters"], **given.get("counters", {}), **rates}
        addresses = [f"{address}/24" for address in given.get("addresses", shown)]
        host["netdevs"][netdev] = {**link, "addresses": addresses, "counters": counters}
        host["ports"].append(port)
    host["memlock"]["session_kib"] = told.get("memlock_kib", "unlimited")
    settings = {
        name: {"value": str(value), "source": "environment"} for name, value in case.get("settings", {}).items()
    }
    if "UCX_IB_TRAFFIC_CLASS" in settings:
        host["applications"]["nccl"]["values"] = {}
    host["applications"]["ucx"]["values"].update(settings)
    return node


def test_every_case_is_known(reference):
    assert {path.name[:2] for path in (reference / "field-cases").glob("*.json")} == set(EXPECTED)


@pytest.mark.parametrize("number", EXPECTED)
def test_field_case(number, reference, nodes):
    (path,) = (reference / "field-cases").glob(f"{number}-*.json")
    case = json.loads(path.read_text())
    result = audit({name: as_node(nodes["host1"], case, told) for name, told in case["hosts"].items()})
    for rule, words in EXPECTED[number].items():
        assert words in json.dumps([item for item in result["findings"] if item["rule"] == rule]), rule
    raised = {item["rule"] for item in result["findings"] if item["severity"] in ("error", "warning")}
    assert raised <= {*EXPECTED[number], *LACKING.get(number, ()), *(["route-missing"] if number == "18" else [])}
    chosen = {
        (name, entry["target"].partition("/")[0]): program["gid_index"]
        for entry in result["applications"]
        for name in entry["nodes"]
        for program in entry["programs"]
        if program["program"] == "verbs"
    }
    for name, wanted in case.get("expect_gid_index", {}).items():
        for device, index in (wanted if isinstance(wanted, dict) else {"rdma0": wanted}).items():
            assert chosen[name, device] == index
