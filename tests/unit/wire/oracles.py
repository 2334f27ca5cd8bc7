"""Compare our reading of a capture file with tshark's and scapy's."""

import ipaddress
import shutil
import subprocess
from collections import Counter, defaultdict

import pytest
from scapy.contrib.roce import AETH, BTH, GRH
from scapy.layers.inet import UDP
from scapy.layers.l2 import CookedLinux, CookedLinuxV2, Dot1AD
from scapy.packet import bind_layers
from scapy.utils import PcapReader

from ansible_collections.rdmaops.fabric.plugins.module_utils._wire.summary import MAX_HEADERS, summarize

# scapy does not expect RoCE v1 or QinQ behind a cooked header.
for cooked in (CookedLinux, CookedLinuxV2):
    bind_layers(cooked, GRH, proto=0x8915)
    bind_layers(cooked, Dot1AD, proto=0x88A8)

NUMBERS = {
    "infiniband.bth.opcode": lambda header: header["opcode"],
    "infiniband.bth.se": lambda header: header["solicited"],
    "infiniband.bth.m": lambda header: header["mig_req"],
    "infiniband.bth.padcnt": lambda header: header["pad_count"],
    "infiniband.bth.tver": lambda header: header["header_version"],
    "infiniband.bth.p_key": lambda header: header["p_key"],
    "infiniband.bth.destqp": lambda header: header["dest_qp"],
    "infiniband.bth.a": lambda header: header["ack_req"],
    "infiniband.bth.psn": lambda header: header["psn"],
    "infiniband.reth.va": lambda header: header.get("reth", {}).get("address"),
    "infiniband.reth.r_key": lambda header: header.get("reth", {}).get("r_key"),
    "infiniband.reth.dmalen": lambda header: header.get("reth", {}).get("length"),
    "infiniband.aeth.syndrome": lambda header: header.get("aeth", {}).get("syndrome"),
    "infiniband.aeth.msn": lambda header: header.get("aeth", {}).get("msn"),
    "infiniband.deth.q_key": lambda header: header.get("deth", {}).get("q_key"),
    "infiniband.deth.srcqp": lambda header: header.get("deth", {}).get("source_qp"),
}
OUTER = {
    "src": ("infiniband.grh.sgid", "ip.src", "ipv6.src"),
    "dst": ("infiniband.grh.dgid", "ip.dst", "ipv6.dst"),
    "tos": ("infiniband.grh.tclass", "ip.dsfield", "ipv6.tclass"),
    "priority": ("ieee8021ad.priority", "vlan.priority"),
}
ANSWERS = ("ack", "rnr_nak", "reserved", "nak")
PFC_TIMES = [f"macc.cbfc.pause_time.c{priority}" for priority in range(8)]
OTHERS = ["frame.number", "infiniband.immdt", "infiniband.aeth.syndrome.opcode", "macc.pause_time", "macc.cbfc.enbv"]


def read_file(path):
    with open(path, "rb") as stream:
        summary = summarize(stream, headers=MAX_HEADERS)
    assert 0 < summary["roce_packets"] == len(summary["headers"])
    return summary


def number(value):
    return None if value in (None, "") else int(value, 0) if isinstance(value, str) else int(value)


def tshark_rows(path):
    if not shutil.which("tshark"):
        pytest.skip("tshark is not installed")
    fields = [*NUMBERS, *(field for group in OUTER.values() for field in group), *PFC_TIMES, *OTHERS]
    command = ["tshark", "-n", "-r", str(path), "-T", "fields", "-E", "occurrence=f", *(f"-e{name}" for name in fields)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    rows = [dict(zip(fields, line.split("\t"))) for line in lines]
    for row in rows:
        row.update({name: next((row[field] for field in group if row[field]), "") for name, group in OUTER.items()})
    return rows


def short(address):
    parsed = ipaddress.ip_address(address)
    return str(getattr(parsed, "ipv4_mapped", None) or parsed)


def assert_agrees_with_tshark(path):
    summary, rows = read_file(path), tshark_rows(path)
    roce = [row for row in rows if row["infiniband.bth.opcode"]]
    assert (summary["packets"], summary["roce_packets"]) == (len(rows), len(roce))
    flows = defaultdict(lambda: defaultdict(Counter))
    for header, row in zip(summary["headers"], roce):
        assert header["number"] == int(row["frame.number"])
        # tshark reads no extension header of XRC, we read none of RD, and it files an atomic's address under RETH.
        extensions = header["opcode"] >> 5 not in (2, 5) and header["opcode"] not in (0x13, 0x14)
        compared = [name for name in NUMBERS if extensions or ".bth." in name]
        assert [number(NUMBERS[name](header)) for name in compared] == [number(row[name]) for name in compared], header
        if extensions:
            assert header.get("immediate", "0x")[2:].lower() == row["infiniband.immdt"].replace(":", ""), header
        version = 1 if row["infiniband.grh.sgid"] else 2
        counts = flows[short(row["src"]), short(row["dst"]), number(row["infiniband.bth.destqp"]), version]
        tos = number(row["tos"])
        counts["dscp"][str(tos >> 2)] += 1
        counts["ecn"][str(tos & 3)] += 1
        counts["vlan_priority"].update(row["priority"].split())
        counts["p_keys"][f"0x{number(row['infiniband.bth.p_key']):04X}"] += 1
        counts["opcodes"][header["opcode_name"]] += 1
        counts["totals"]["immediates"] += "immediate" in header
        if header["opcode"] in (0x11, 0x12, 0xB1, 0xB2):
            counts["totals"][header["aeth"]["kind"]] += 1
        if row["infiniband.aeth.syndrome.opcode"] and extensions:
            assert header["aeth"]["kind"] == ANSWERS[number(row["infiniband.aeth.syndrome.opcode"])]

    assert len(summary["flows"]) == len(flows)
    for flow in summary["flows"]:
        counts = flows[flow["src"], flow["dst"], number(flow["dest_qp"]), flow["version"]]
        for mark in ("dscp", "ecn", "vlan_priority", "p_keys", "opcodes"):
            assert flow[mark] == counts[mark], (mark, flow)
        assert (flow["packets"], flow["ce_marks"]) == (sum(counts["dscp"].values()), counts["ecn"]["3"])
        totals = [counts["totals"][name] for name in ("immediates", "rnr_nak", "nak")]
        assert [flow["immediates"], flow["rnr_naks"], sum(flow["naks"].values())] == totals
    assert summary["opcodes"] == sum((counts["opcodes"] for counts in flows.values()), Counter())
    assert_flow_control_agrees(summary, rows)
    return summary


def assert_flow_control_agrees(summary, rows):
    pauses = [number(row["macc.pause_time"]) for row in rows if row["macc.pause_time"]]
    assert summary["pause"] == {"frames": len(pauses), "xoff": len(pauses) - pauses.count(0), "xon": pauses.count(0)}
    pfc = [row for row in rows if row["macc.cbfc.enbv"]]
    priorities = defaultdict(lambda: {"xoff": 0, "xon": 0})
    for row in pfc:
        for priority, field in enumerate(PFC_TIMES):
            if number(row["macc.cbfc.enbv"]) >> priority & 1:
                priorities[str(priority)]["xoff" if number(row[field]) else "xon"] += 1
    assert summary["pfc"] == {"frames": len(pfc), "priorities": priorities}


def assert_agrees_with_scapy(path):
    """For captures of whole packets. scapy computes the ICRC of RoCE v2 only."""
    summary = read_file(path)
    with PcapReader(str(path)) as reader:
        packets = [packet for packet in reader if BTH in packet]
    assert summary["roce_packets"] == len(packets)
    names = BTH.fields_desc[0].i2s
    for header, packet in zip(summary["headers"], packets):
        bth = packet[BTH]
        theirs = [bth.opcode, bth.pkey, bth.fecn, bth.becn, bth.dqpn, bth.ackreq, bth.psn, bth.padcount]
        ours = ["opcode", "p_key", "fecn", "becn", "dest_qp", "ack_req", "psn", "pad_count"]
        assert [number(header[name]) for name in ours] == theirs
        assert bth.opcode not in names or header["opcode_name"] == names[bth.opcode]
        # scapy puts the AETH of an RD acknowledgement where its RDETH is.
        if AETH in packet and bth.opcode == 0x11:
            assert (header["aeth"]["syndrome"], header["aeth"]["msn"]) == (packet[AETH].syndrome, packet[AETH].msn)
        if UDP in packet:
            right = bth.compute_icrc(b"") == bth.icrc.to_bytes(4, "big")
            assert header["icrc"] == ("good" if right else "bad"), header
    assert +Counter(summary["icrc"]) == Counter(header["icrc"] for header in summary["headers"])
    return summary
