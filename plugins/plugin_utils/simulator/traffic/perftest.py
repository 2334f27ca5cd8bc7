"""ib_write_bw between two simulated hosts. No packet exists: a test only adds to counters.

These keys of a host's model are optional:
`firewall`, such as {"tcp": "reject", "udp": "drop"}, for perftest's TCP port and UDP 4791 towards this host;
`old_perftest`, for one from before 23.07; and `other_traffic`, as [DSCP, bytes] rows that pass during each test.
"""

from __future__ import annotations

import ipaddress
import json
import os
from typing import NamedTuple

from ..kernel import bond_of, gid_table
from ..machine import MODEL_FILE, Machine, Model
from ..plugin import Outcome
from . import counters
from .processes import TIMED_OUT, Process, running

TOOL = "ib_write_bw"
_BIND = "--bind_source_ip"
_RULE = "-" * 87 + "\n"
_LINK_SHARE = 0.92
# Ethernet, IP, UDP, BTH and the two checksums.
_HEADERS = 62
_NO_SOCKET = "Unable to open file descriptor for socket connection\n Unable to init the socket connection\n"
_NO_CM = "Unable to perform rdma_client function\n Unable to init the socket connection\n"
_NO_ACK = " Completion with error at client\n Failed status 12: wr_id 0 syndrom 0x81\nscnt=16, ccnt=0\n"


class _End(NamedTuple):
    machine: Machine
    port: Model

    @property
    def nic(self) -> str:
        """Of a bond, the last member that is up: the hash may choose any."""
        bond = bond_of(self.machine, self.port["netdev"])
        members = self.machine.netdevs[bond]["lowers"] if bond else []
        return str(next(filter(self.machine.has_carrier, reversed(members)), self.port["netdev"]))

    @property
    def link(self) -> Model:
        return self.machine.netdevs[self.nic]

    @property
    def rdma_mtu(self) -> int:
        return max((size for size in (512, 1024, 2048, 4096) if size + 96 <= self.link["mtu"]), default=256)

    def carry(self, way: str, dscp: int, size: int) -> None:
        for its_dscp, its_size in [(dscp, size), *self.machine.model.get("other_traffic", ())]:
            counters.count(self.machine, self.nic, way, its_dscp, its_size)
            if way == "rx":
                counters.count_on_switch(self.machine, self.nic, its_dscp, its_size)


def usage(machine: Machine, arguments: list[str], stdin: str) -> Outcome | None:
    source = "--source_ip" if machine.model.get("old_perftest") else _BIND
    return (1, f"Usage:\n  -p, --port=<port>\n      {source}\n", "") if arguments == ["--help"] else None


def is_server(process: Process) -> bool:
    """A client's last word is the server's address, and belongs to no option."""
    last, before = process.argv[-1], process.argv[-2]
    return process.argv[0] == TOOL and (last.startswith("-") or before in (_BIND, "--source_ip"))


def _end_at(machine: Machine, address: str) -> _End | None:
    for device in machine.devices.values():
        for port in device["ports"].values():
            netdevs = {row[2] for row in gid_table(machine, device, port).values() if row[2] in machine.netdevs}
            held = (text for name in netdevs for text in machine.netdevs[str(name)]["addresses"])
            if any(str(ipaddress.ip_interface(text).ip) == address for text in held):
                return _End(machine, port)
    return None


def find_peer(machine: Machine, address: str) -> _End | None:
    """The nodes of one fabric are directories side by side."""
    nodes = os.path.dirname(machine.directory)
    others = (f"{nodes}/{name}" for name in sorted(os.listdir(nodes)))
    machines = (
        Machine(path) for path in others if path != machine.directory and os.path.exists(f"{path}/{MODEL_FILE}")
    )
    return next(filter(None, (_end_at(other, address) for other in machines)), None)


def _heading(mtu: int, qps: tuple[int, int]) -> str:
    return (
        f"{_RULE}                    RDMA_Write BW Test\n Mtu             : {mtu}[B]\n{_RULE}"
        f" local address: LID 0000 QPN {qps[0]:#06x} PSN 0x1\n remote address: LID 0000 QPN {qps[1]:#06x} PSN 0x1\n"
        f"{_RULE} #bytes     #iterations    BW peak[MB/sec]    BW average[MB/sec]   MsgRate[Mpps]\n"
    )


def _source(machine: Machine, process: Process, route: Model) -> tuple[_End | None, int, int]:
    """The port that the client really sends from, its RoCE version and its ToS."""
    if "-R" in process.argv:
        end = _end_at(machine, process.option(_BIND) or route["prefsrc"])
        return (end, 2 if end.port["cm_mode"] == "RoCE v2" else 1, end.port["cm_tos"]) if end else (None, 0, 0)
    device = machine.devices[str(process.option("-d"))]
    port = device["ports"][process.option("-i")]
    version = 2 if gid_table(machine, device, port)[str(process.option("-x"))][1] == "RoCE v2" else 1
    tos = next(int(word.partition("=")[2]) for word in process.argv if word.startswith("--tclass="))
    return _End(machine, port), version, tos


def _refusal(process: Process, server: _End | None, version: int, routed: bool) -> tuple[int, str] | None:
    """The exit status and words of a client that does not get as far as a connection."""
    firewall = server.machine.model.get("firewall", {}) if server else {}
    if "-R" in process.argv:
        unanswered = not server or firewall.get("udp") or (version == 1 and routed)
        return (1, f"Unexpected CM event bl blka 7\n{_NO_CM}") if unanswered else None
    if firewall.get("tcp") == "drop":
        return TIMED_OUT, ""
    if not server or firewall.get("tcp"):
        return 1, f"Couldn't connect to {process.argv[-1]}:{process.option('-p')}\n{_NO_SOCKET}"
    return None


def run(machine: Machine, process: Process) -> None:
    if is_server(process):
        process.say("* Waiting for client to connect... *\n")
        return
    address = process.argv[-1]
    route = next(iter(json.loads(machine.run(["ip", "-j", "route", "get", address])[1] or "[]")), None)
    client, version, tos = _source(machine, process, route) if route else (None, 0, 0)
    server, routed = find_peer(machine, address) if client else None, bool(route and route.get("gateway"))
    listeners = [
        other
        for other in (running(server.machine) if server else ())
        if is_server(other) and other.option("-p") == process.option("-p")
        if ("-R" in other.argv) == ("-R" in process.argv)
    ]
    refusal = _refusal(process, server if listeners else None, version, routed)
    if refusal or not (client and server):
        process.end(machine, *(refusal or (1, "")))
        return
    mtu = min(client.rdma_mtu, server.rdma_mtu)
    process.say(_heading(mtu, (0x11, 0x12)))
    if server.machine.model.get("firewall", {}).get("udp") or (version == 1 and routed):
        process.end(machine, 1, _NO_ACK)
        return
    result = _transfer(process, client, server, tos, mtu)
    listeners[0].end(server.machine, 0, _heading(mtu, (0x12, 0x11)) + result)
    process.end(machine, 0, result)


def _transfer(process: Process, client: _End, server: _End, tos: int, mtu: int) -> str:
    """Counts the bytes, and gives the table's last line. perftest reports only the middle of a timed run."""
    seconds, size = int(str(process.option("-D"))), int(str(process.option("-s")))
    rate = _LINK_SHARE * min(client.link["speed"], server.link["speed"]) * 125_000 * mtu / (mtu + _HEADERS)
    forced = client.link["hw"].get("traffic_class")
    dscp, on_wire = (tos if forced is None else forced) >> 2, int(rate * seconds * (mtu + _HEADERS) / mtu)
    client.carry("tx", dscp, on_wire)
    server.carry("rx", dscp, on_wire)
    writes = int(rate * (seconds - 2 * (seconds // 4)) / size)
    return f" {size}      {writes}      0.00      {rate / 2**20:.2f}      {rate / size / 1e6:.6f}\n{_RULE}"
