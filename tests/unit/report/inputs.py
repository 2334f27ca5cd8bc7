"""What the reports are made of: large fabrics, window records and proofs."""

import json
import re
from collections import Counter

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.verify.result import make_result
from tests.unit.verify.test_faults import CASES, row

MARKUP = "<img src=x onerror=\"document.title='run'\"></title></svg><b id=injected>&amp;{{ 7*7 }}]]>"
CONTROLS = "a\x00b\x1b[31mc\ud800d\u202ee\uffff"
ROLLBACK = "ansible-playbook rdmaops.fabric.rollback -e roce_change_id=CHG0042"


def grown(nodes, hosts, leaves, spines):
    """A large fabric of copies of host1 and leaf1, each leaf carrying one rail. Reading so many would take minutes."""
    rails = list(nodes["host1"]["host"]["lldp"])
    switch = nodes["leaf1"]["switch"]
    names = [f"leaf{n + 1}" for n in range(leaves)] + [f"spine{n + 1}" for n in range(spines)]
    fleet = {
        name: {**nodes["leaf1"], "node": name, "switch": {**switch, "hostname": name, "ports": {}}} for name in names
    }
    used = Counter()

    def plug(name, neighbour, port):
        used[name] += 1
        seen = {**switch["ports"]["swp1"]["neighbors"][0], "system": neighbour, "port": port}
        fleet[name]["switch"]["ports"][f"swp{used[name]}"] = {**switch["ports"]["swp1"], "neighbors": [seen]}
        return f"swp{used[name]}"

    model = json.dumps(nodes["host1"]["host"]).replace("192.0.2.0/24", "198.18.0.0/15")
    for number in range(hosts):
        name = f"host{number + 1}"

        def address(match, first=number * 64):
            return "198.18.{}.{}".format(*divmod(first + int(match[1]), 256))

        host = {**json.loads(re.sub(r"192\.0\.2\.([0-9]+)", address, model)), "hostname": name}
        for rail, netdev in enumerate(rails):
            leaf = names[number * (leaves // len(rails)) // hosts * len(rails) + rail]
            host["lldp"][netdev][0].update(system=leaf, chassis_id=leaf, port=plug(leaf, name, netdev))
        fleet[name] = {**nodes["host1"], "node": name, "host": host}
    for leaf in names[:leaves]:
        for spine in names[leaves:]:
            plug(leaf, spine, plug(spine, leaf, f"swp{used[leaf] + 1}"))
    return fleet


def window(nodes, outcome="confirmed", states=None, **fields):
    """Every node shares the outcome, except those in `states`."""
    records = {
        name: {
            "kind": node["kinds"][0],
            "state": {"refused": "unchanged", "rollback_incomplete": "rolled_back"}.get(outcome, outcome),
            "detail": "",
            "restores_at": None,
            "plan": node.get("plan", []),
            "not_applied": node.get("not_applied", []),
            **(states or {}).get(name, {}),
        }
        for name, node in nodes.items()
    }
    return {
        "format": 1,
        "change_id": "CHG0042",
        "check_mode": outcome == "planned",
        "outcome": outcome,
        "reasons": [],
        "started_at": "2026-01-01T03:00:00Z",
        "finished_at": "2026-01-01T03:04:10Z",
        "gates": [{"gate": "out_of_band", "passed": True, "detail": "confirmed by the operator"}],
        "digest": "5e" * 32,
        "batches": [[name for name in nodes if nodes[name]["kinds"] == [kind]] for kind in ("switch", "host")],
        "proof": {"required": "readback", "statement": "Proof: read-back only."},
        "known_faults": [],
        "rollback_command": ROLLBACK,
        "nodes": records,
        **fields,
    }


def proof(*faults, passes=2):
    rows = [row("gid" if number % 2 else "cm") for number in range(passes)]
    rows += [row(*CASES[fault][:3]) for fault in faults]
    return make_result("wire", ["host1"], [{**one, "id": f"test{number}"} for number, one in enumerate(rows)])


def lose(nodes, name, reason="unreachable"):
    kind = nodes[name]["kinds"][0]
    del nodes[name][kind]
    nodes[name]["errors"] = {kind: reason}
    return nodes
