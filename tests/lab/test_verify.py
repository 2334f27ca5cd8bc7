"""verify and the drill against real packets: each fault is made by hand, and must be named."""

import json
import subprocess

import pytest

from lab.kernel.inventory import ADDRESSES, HOSTS, SWITCH
from lab.kernel.lab import open_window
from lab.kernel.support import wait_until
from lab.kernel.traffic import data_packet_tos

pytestmark = pytest.mark.slow

TRAFFIC = """
- hosts: roce_hosts
  gather_facts: false
  tasks:
    - ansible.builtin.import_role: {name: rdmaops.fabric.roce_verify, tasks_from: traffic}
"""
LEFTOVERS = "pgrep -l -x 'ib_write_bw|tcpdump'; ls /run/rdmaops-probe"
REWRITE = f"""nft -f - <<END
table ip lab {{
  chain forward_hook {{
    type filter hook forward priority 0
    ip saddr {ADDRESSES["host1"]} ip dscp set 0
  }}
}}
END"""
FIREWALL = """nft -f - <<END
table ip lab {{
  chain firewall {{
    type filter hook {hook} priority 0
    {rule} drop
  }}
}}
END"""
# A second rail with no routes: a tunnel between the hosts, since the lab has one cable for each.
SECOND_PORT = """set -e
ip link add rail1 type vxlan id 7 remote {peer} dstport 4789
ip address add {address}/24 dev rail1
ip link set rail1 mtu 1400 up
rdma link add rxe1 type rxe netdev rail1
"""


@pytest.fixture
def good(lab):
    for host in HOSTS:
        lab.set_cm(host, mode=2, tos=106)
    return lab


def start_traffic(lab, *args, **variables):
    playbook = lab.workdir / "traffic.yml"
    playbook.write_text(TRAFFIC)
    return lab.start_playbook(playbook, *args, **{"roce_verify_switch_counters": False, **variables})


def read_proof(lab):
    proof = json.loads((lab.evidence / "verify/verify.json").read_text())
    print((lab.evidence / "verify/verify.txt").read_text())
    return proof, {(row["client"], row["path"]): row for row in proof["rows"]}


def traffic(lab, *args, **variables):
    start_traffic(lab, *args, **variables).wait()
    assert [lab.run(host, LEFTOVERS).stdout for host in HOSTS] == ["", ""]
    return read_proof(lab)


def faults(rows):
    return {key: row["fault"] for key, row in rows.items()}


def test_traffic_passes_where_cm_is_right_and_names_cm_at_v1(lab):
    lab.set_cm("host1", mode=2, tos=106)
    proof, rows = traffic(lab, "--forks", "1")

    assert faults(rows) == {
        ("host1", "gid"): None,
        ("host1", "cm"): None,
        ("host2", "gid"): None,
        ("host2", "cm"): "cm_v1",
    }
    assert proof["nodes"] == {"host1": "pass", "host2": "fail"}
    # Soft-RoCE cannot send v1, so none may be claimed.
    assert rows["host2", "cm"]["encapsulation"] is None
    row = rows["host1", "cm"]
    assert row["evidence"] == "wire" and row["gbps"] > 0 and row["routed"] is True
    assert row["ends"]["client"]["counters"]["sent_pkts"] > 64
    for end in row["ends"].values():
        capture = lab.evidence / "verify" / end["capture"]
        assert {sender: set(seen) for sender, seen in data_packet_tos(capture).items()} == {
            address: {106} for address in ADDRESSES.values()
        }
        command = ["tshark", "-r", capture, "-Y", "infiniband.bth.destqp > 1", "-T", "fields", "-e", "frame.cap_len"]
        lengths = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
        assert max(map(int, lengths)) == 14 + 20 + 8 + 12 + 16


def test_verify_passes_on_a_good_fabric(lab):
    setup = lab.workdir / "setup.yml"
    setup.write_text(
        "- {hosts: roce_hosts, gather_facts: false, roles: [rdmaops.fabric.roce_host]}\n"
        "- {hosts: roce_switches, gather_facts: false, roles: [rdmaops.fabric.roce_switch]}\n"
    )
    lab.playbook(setup, roce_allow_disruption=True, roce_allow_irreversible=True)
    run = lab.playbook("verify")

    proof, rows = read_proof(lab)
    assert (proof["verdict"], proof["evidence"], len(rows)) == ("pass", "wire", 4)
    assert {node["verdict"] for node in proof["readback"].values()} == {"pass"}
    assert proof["switches"][SWITCH]["ports"] is not None
    assert run.output.count("RoCE v2 (UDP 4791)") == 4
    assert set(run.changed.values()) == {0}


def test_tos_26_for_106_is_named_from_a_peer_outside_the_limit_with_its_port_taken(good):
    good.set_cm("host1", mode=2, tos=26)
    stale = [
        good.ssh("host2", f"timeout 300 ib_write_bw -d rxe0 {path} >/dev/null 2>&1 & echo $!")
        for path in ("-x 3", "-R")
    ]
    start_traffic(good, "--limit", "host1").wait()

    proof, rows = read_proof(good)
    assert faults(rows) == {("host1", "gid"): None, ("host1", "cm"): "dscp_as_tos"}
    assert rows["host1", "cm"]["dscp"]["forward"] == {"sent": [6], "arrived": [6]}
    assert "Set it to 106" in rows["host1", "cm"]["detail"]
    assert proof["nodes"] == {"host1": "fail"}
    assert sorted(good.ssh("host2", "pgrep -x timeout").split()) == sorted(stale)


def test_a_router_that_rewrites_dscp_one_way_is_named(good):
    good.ssh(SWITCH, REWRITE)
    proof, rows = traffic(good)

    assert set(faults(rows).values()) == {"dscp_rewritten"} and len(rows) == 4
    for (client, path), row in rows.items():
        assert "from host1:rxe0/1 to host2:rxe0/1" in row["detail"], path
        rewritten, kept = ("forward", "reverse") if client == "host1" else ("reverse", "forward")
        assert row["dscp"] == {rewritten: {"sent": [26], "arrived": [0]}, kept: {"sent": [26], "arrived": [26]}}
    assert proof["verdict"] == "fail"


@pytest.mark.parametrize(
    ("node", "hook", "rule", "expected"),
    [
        ("host2", "input", "tcp dport 18515", {"gid": "tcp_blocked", "cm": None}),
        (SWITCH, "forward", "udp dport 4791", {"gid": "dropped", "cm": "udp_blocked"}),
    ],
    ids=["tcp", "udp"],
)
def test_a_firewall_is_named(good, node, hook, rule, expected):
    good.ssh(node, FIREWALL.format(hook=hook, rule=rule))
    rows = traffic(good, "--limit", "host1", roce_verify_timeout=12)[1]

    assert {path: row["fault"] for (client, path), row in rows.items()} == expected
    assert f"port {rule.split()[-1]}" in rows["host1", "gid"]["unprovable"]
    assert all(row["evidence"] == "wire" for row in rows.values() if not row["fault"])


def test_a_path_mtu_too_small_for_the_rdma_mtu_is_named(good):
    for host in HOSTS:
        good.ssh(host, "ip link set eth1 mtu 9000")
    good.ssh(SWITCH, "ip link set swp1 mtu 9000 && ip link set swp2 mtu 1500")
    proof, rows = traffic(good, "--limit", "host1", roce_verify_timeout=15)

    assert faults(rows) == {("host1", "gid"): "path_mtu", ("host1", "cm"): "path_mtu"}
    assert "RDMA MTU 4096" in rows["host1", "cm"]["detail"]
    assert proof["verdict"] == "fail"


def test_two_ports_of_a_host_are_tested_together_each_by_its_own_defaults(good):
    for number, (host, peer) in enumerate(zip(HOSTS, reversed(HOSTS)), 1):
        good.ssh(host, SECOND_PORT.format(address=f"198.18.0.{number}", peer=ADDRESSES[peer]))
    proof = traffic(good, "--limit", "host1", roce_devices="rxe*")[0]

    # The new device has the kernel's ToS of 0.
    assert {row["id"]: (row["ends"]["server"]["port"], row["fault"]) for row in proof["rows"]} == {
        "host1:rxe0/1:gid": ("rxe0/1", None),
        "host1:rxe0/1:cm": ("rxe0/1", None),
        "host1:rxe1/1:gid": ("rxe1/1", None),
        "host1:rxe1/1:cm": ("rxe1/1", "cm_tos"),
    }


def test_the_drill_runs_and_restores(good):
    run = good.playbook("cm_mode_drill", roce_drill_pair="host1,host2", **open_window())

    (path,) = good.evidence.glob("drill-*/drill.json")
    lessons = json.loads(path.read_text())["lessons"]
    assert [(item["phase"], item["test"].rpartition(":")[2], item["observed"]) for item in lessons] == [
        ("before", "gid", "RoCE v2 (UDP 4791)"),
        ("before", "gid_v1", "no connection"),
        ("before", "cm", "RoCE v2 (UDP 4791)"),
        ("v1", "gid", "RoCE v2 (UDP 4791)"),
        ("v1", "cm", "no connection"),
        ("restored", "gid", "RoCE v2 (UDP 4791)"),
        ("restored", "cm", "RoCE v2 (UDP 4791)"),
    ]
    assert [good.cm(host) for host in HOSTS] == [(2, 106), (2, 106)]
    assert "already at RoCE v1" not in run.output
    assert "rdmaops" not in good.ssh("host1", "systemctl list-timers --no-legend")


def test_a_drill_whose_controller_dies_restores_itself_and_its_servers_end(good):
    run = good.start_playbook("cm_mode_drill", roce_confirm_timeout=60, roce_verify_timeout=15, **open_window())
    running = "pgrep -c -x 'ib_write_bw|tcpdump'"
    wait_until(lambda: "Try both paths again" in run.output, "the mode to be switched", 600)
    assert good.cm("host1") == (1, 106)
    # Watch the evidence, since polling an emulated guest starves it.
    wait_until(lambda: list(good.evidence.glob("drill-*/v1/.steps/listen/*.json")), "a server")
    run.kill()

    assert good.ssh("host2", running) == "2"
    wait_until(lambda: good.cm("host1") == (2, 106), "the timer to restore the mode", interval=5)
    wait_until(lambda: all(good.run(host, running).returncode == 1 for host in HOSTS), "the server to end", interval=5)
