#!/usr/bin/python
# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: roce_probe
short_description: Run one end of an RDMA test, with a capture
version_added: 1.0.0
description:
  - Runs this host's ends of C(ib_write_bw) tests, each under C(tcpdump), and takes the port's counters around them.
    The role C(roce_verify) pairs the ports, drives this module and judges what it returns.
  - A test takes three tasks. The server's host is given it under O(listen), the client's under O(connect), and the
    server's again under O(collect). One task may hold all three kinds, and does them in the opposite order.
  - A server runs detached, so no fork waits for it. O(collect) stops it; otherwise it ends after O(lifetime).
  - A test that fails does not fail the task. Its result says what happened.
  - It needs root and changes no setting. In check mode it surveys, and starts nothing.
author: rdmaops.fabric maintainers (!UNKNOWN)
requirements: [perftest, tcpdump, iproute2]
options:
  survey:
    description:
      - Describe the fabric ports, under RV(survey). The keys are all optional.
      - C(devices) chooses ports by RDMA device, netdev or glob, C(profile) is a C(roce_profile), and
        C(expected_ports) is how many must match.
    type: dict
  listen:
    description:
      - Servers to start. Each has an C(id), the RDMA C(device), its own IP C(address) and the C(peer)'s.
      - C(path) is V(gid) (the default), which passes the GID index that C(address) has at that moment and C(tos)
        (default 106); or V(cm), which connects by RDMA-CM and leaves version and ToS to the host's defaults.
      - C(port) is the RDMA port (default 1), and C(version) the GID's RoCE version (default 2).
    type: list
    elements: dict
  connect:
    description: Clients to run, all at once. Each is written as under O(listen), plus the server's C(tcp_port).
    type: list
    elements: dict
  collect:
    description: Servers to stop and report on, written as under O(listen).
    type: list
    elements: dict
  session:
    description: A name that keeps these tests apart from those of another run.
    type: str
    default: manual
  seconds:
    description: How long each test sends, up to 600 seconds. Both ends must agree.
    type: raw
    default: 2
  timeout:
    description: When a client is stopped, up to 1200 seconds.
    type: raw
    default: 30
  lifetime:
    description: When a server that nobody collects ends, with its capture. Up to 7200 seconds.
    type: raw
    default: 180
  capture:
    description:
      - V(headers) cuts each packet after its transport headers. V(full) keeps the test's own packets whole.
    type: str
    choices: [headers, full, none]
    default: headers
  packets:
    description: How many packets each end captures, from 100 to 10000.
    type: raw
    default: 1000
  first_port:
    description: A server takes the first free port from this one on.
    type: raw
    default: 18515
seealso:
  - module: rdmaops.fabric.roce_capture_info
"""

EXAMPLES = r"""
- name: Start the server
  rdmaops.fabric.roce_probe:
    listen:
      - {id: one, device: mlx5_0, path: cm, address: 198.51.100.10, peer: 192.0.2.10}
  delegate_to: host2
  register: server

- name: Run the client
  rdmaops.fabric.roce_probe:
    connect:
      - id: one
        device: mlx5_0
        path: cm
        address: 192.0.2.10
        peer: 198.51.100.10
        tcp_port: "{{ server.listen.one.tcp_port }}"

- name: Stop the server and fetch its capture
  rdmaops.fabric.roce_probe:
    collect:
      - {id: one, device: mlx5_0, path: cm, address: 198.51.100.10, peer: 192.0.2.10}
  delegate_to: host2
"""

RETURN = r"""
survey:
  description:
    - C(ports), each with C(device), C(port), C(netdev), C(address), C(subnet), C(routed) and the LLDP neighbour
      C(leaf), or with a C(fault) and a C(problem).
    - A port's C(cables) are the switch and switch port of each of its NICs. C(shows_marking) is false if the host
      has neither counters by priority nor a software device to capture on.
    - C(problem) says why the host cannot be tested at all.
  returned: with O(survey)
  type: dict
listen:
  description: By id, the server's C(tcp_port), C(gid_index) and C(command), or a C(problem) if it did not start.
  returned: with O(listen), O(connect) or O(collect)
  type: dict
connect:
  description:
    - By id, a C(problem) if the client did not start.
    - Otherwise perftest's exit C(status), C(timed_out), C(gbps), C(rdma_mtu) and C(complaint); the C(counters) that
      rose; the C(route); C(cm_mode) and C(cm_tos) on the path V(cm); and after a failure, C(ping).
    - C(counting) has a C(problem) if the bytes by priority are missing or were reset, and C(by_queue) if the priorities
      of one queue share a counter.
    - C(capture) has the C(interface) and C(pcap), a pcap file compressed with zlib and written in base64.
  returned: with O(listen), O(connect) or O(collect)
  type: dict
collect:
  description: By id, as for RV(connect), without C(route), C(ping) and the RDMA-CM defaults.
  returned: with O(listen), O(connect) or O(collect)
  type: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import run_module
from ..module_utils._io import System
from ..module_utils._probe.request import CAPTURES, DEFAULT_LIMITS


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "survey": {"type": "dict"},
            **{kind: {"type": "list", "elements": "dict"} for kind in ("listen", "connect", "collect")},
            "session": {"type": "str", "default": "manual"},
            **{name: {"type": "raw", "default": value} for name, value in DEFAULT_LIMITS.items()},
            "capture": {"type": "str", "choices": list(CAPTURES), "default": DEFAULT_LIMITS["capture"]},
        },
        required_one_of=[("survey", "listen", "connect", "collect")],
        supports_check_mode=True,
    )
    params = module.params

    def work(system: System) -> dict[str, Any]:
        result: dict[str, Any] = {"changed": False}
        if params["survey"] is not None:
            from ..module_utils._probe.survey import survey

            result["survey"] = survey(system, params["survey"])
        if any(params[kind] is not None for kind in ("listen", "connect", "collect")):
            from ..module_utils._probe.session import run_session

            result.update(run_session(system, params, module.check_mode))
        return result

    run_module(module, work)


if __name__ == "__main__":
    main()
